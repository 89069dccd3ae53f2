# shellcheck shell=bash
# ./dev build

# build_in DIR TARGETS [CMAKE OPTION]...
build_in() {
    local dir=$1 targets=$2 target
    shift 2
    cmake -S . -B "$dir" "$@" >/dev/null
    for target in $targets; do
        cmake --build "$dir" --parallel "$(nproc)" --target "$target" | { grep -v 'Built target' >&2 || true; }
    done
}

dev_build() {
    need BUILD
    say "Building into build/bin"
    build_in build programs
}
