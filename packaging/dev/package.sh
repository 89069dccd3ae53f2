# shellcheck shell=bash
# ./dev package: every package is built from the source tarball, which proves that the tarball is whole.

project_version() { sed -n 's/^project(flamewatch VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt; }

# make_tarball FILE NAME: what git tracks or would track, else all but the build output.
make_tarball() {
    if git rev-parse --is-inside-work-tree &>/dev/null; then
        git ls-files -z --cached --others --exclude-standard
    else
        find . \( -path './build*' -o -path ./dist -o -name node_modules \) -prune -o -type f -printf '%P\0'
    fi | sort -z | tar --null --files-from=- --ignore-failed-read --transform="s,^,$2/,S" --owner=0 --group=0 \
        --mode=go-w -czf "$1"
}

# make_deb TARBALL WORK OUT [OPTION]...
make_deb() {
    mkdir "$2/deb"
    tar -xf "$1" -C "$2/deb"
    (
        cd "$2"/deb/flamewatch-*/ || exit
        cp -r packaging/debian debian
        sed -e "s/@VERSION@/$(project_version)/" -e "s/@DATE@/$(date -R)/" debian/changelog.in >debian/changelog
        DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS:-}" dpkg-buildpackage -b -us -uc -d "${@:4}"
    ) &>"$2/deb.log" || die "dpkg-buildpackage failed: $(tail -n 40 "$2/deb.log")"
    mv "$2"/deb/*.deb "$3"
}

# make_rpm TARBALL WORK OUT [OPTION]...
make_rpm() {
    local options=("${@:4}")
    # On Debian, rpm's database is empty, and its default directories are not those of an RPM system.
    ! command -v dpkg >/dev/null || options+=(--nodeps --define "_dbpath $2/rpmdb")
    rpmbuild -tb --define "_topdir $2/rpm" "${options[@]}" "$1" &>"$2/rpm.log" ||
        die "rpmbuild failed: $(tail -n 40 "$2/rpm.log")"
    mv "$2"/rpm/RPMS/*/*.rpm "$3"
}

dev_package() {
    local target=${1:-$(uname -m)} out=${FLAMEWATCH_DIST:-$PWD/dist} deb=() rpm=() name
    [ "$target" != arm64 ] || target=aarch64
    need BUILD PACKAGE
    if [ "$target" != "$(uname -m)" ]; then
        [ "$target" = aarch64 ] || die "usage: ./dev package [aarch64]"
        is_debian || die "building for another architecture needs Debian 12; or run ./dev package on the ARM host"
        need CROSS
        FLAMEWATCH_SYSROOT=$(packaging/make-root arm64-sysroot)
        export FLAMEWATCH_SYSROOT
        deb=(--host-arch arm64)
        rpm=(--target aarch64-linux --define "__strip aarch64-linux-gnu-strip" --define "optflags -O2"
            --define "cmake_options -DCMAKE_TOOLCHAIN_FILE=$PWD/packaging/cmake/aarch64.cmake")
    fi
    name=flamewatch-$(project_version)
    mkdir -p "$out"
    PACKAGE_WORK=$(mktemp -d)
    trap 'rm -rf "$PACKAGE_WORK"' EXIT
    make_tarball "$out/$name.tar.gz" "$name"
    if command -v dpkg-buildpackage >/dev/null; then
        say "Building the DEB packages for $target"
        make_deb "$out/$name.tar.gz" "$PACKAGE_WORK" "$out" "${deb[@]}"
    fi
    say "Building the RPM packages for $target"
    make_rpm "$out/$name.tar.gz" "$PACKAGE_WORK" "$out" "${rpm[@]}"
    ls -1 "$out"/flamewatch*
}
