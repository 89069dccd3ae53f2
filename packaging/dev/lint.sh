# shellcheck shell=bash
# ./dev lint and ./dev format

# Sorts the given files, or all of the project's, into C_FILES, PYTHON_FILES and SHELL_FILES.
sort_sources() {
    local files=("$@") file
    [ $# -gt 0 ] || mapfile -t files < <(find dev .ci agent analyzer collector packaging tests \
        -name node_modules -prune -o -name __pycache__ -prune -o -type f -print | sort)
    C_FILES=() PYTHON_FILES=() SHELL_FILES=()
    for file in "${files[@]}"; do
        case $file in
        *.c | *.h) C_FILES+=("$file") ;;
        *.py) PYTHON_FILES+=("$file") ;;
        *) if head -n 1 "$file" | grep -qaE '^#(!.*sh| shellcheck .*)$'; then SHELL_FILES+=("$file"); fi ;;
        esac
    done
}

lint_c() {
    clang-format --dry-run -Werror "$@" || return 1
    [ -f build/compile_commands.json ] || cmake -S . -B build >/dev/null
    # Test programs for the profilers to watch are not part of the build, so they get plain flags.
    # shellcheck disable=SC2016
    printf '%s\n' "$@" | { grep '\.c$' || true; } | xargs -r -n 1 -P "$(nproc)" sh -c '
        if grep -qF "/$1\"" build/compile_commands.json; then set -- -p build "$1"; else set -- "$1" -- -D_GNU_SOURCE; fi
        out=$(clang-tidy --quiet "$@" 2>&1) || { echo "$out"; exit 1; }' tidy
}

dev_lint() {
    local status=0
    [ $# -gt 0 ] || need BUILD TEST
    sort_sources "$@"
    [ ${#C_FILES[@]} = 0 ] || lint_c "${C_FILES[@]}" || status=1
    [ ${#PYTHON_FILES[@]} = 0 ] || /usr/bin/python3 -m flake8 "${PYTHON_FILES[@]}" || status=1
    [ ${#SHELL_FILES[@]} = 0 ] || shellcheck -x "${SHELL_FILES[@]}" || status=1
    if [ $# = 0 ]; then
        /usr/bin/python3 tests/support/layers.py || status=1
        if need_web_tools; then
            npm run --silent --prefix tests/web lint || status=1
            npm run --silent --prefix tests/web types || status=1
        fi
    fi
    return $status
}

dev_format() {
    sort_sources "$@"
    [ ${#C_FILES[@]} -gt 0 ] || return 0
    clang-format -i "${C_FILES[@]}"
    clang-format -i "${C_FILES[@]}" # One pass does not settle a declaration with an attribute.
}
