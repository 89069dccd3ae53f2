# shellcheck shell=bash
# ./dev test and ./dev bench

# The pytest of Ubuntu 22.04 is too old to take the path from pytest.ini.
run_pytest() { PYTHONPATH=$PWD/tests PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q -n 2 --durations=8 "$@"; }

quick_tests() {
    need BUILD TEST
    say "Building with warnings as errors: optimised, then with ASan and UBSan"
    build_in build programs -DFW_WERROR=ON
    build_in build-san all -DFW_WERROR=ON -DFW_SANITIZE=ON
    say "Formatters, linters, type checks and the layer check"
    dev_lint
    say "Unit tests, with ASan and UBSan"
    (cd build-san && ctest --output-on-failure --parallel "$(nproc)" --timeout 600)
    say "End-to-end tests, with ASan and UBSan"
    FLAMEWATCH_BIN=$PWD/build-san/bin run_pytest -m 'not promtool' tests/e2e
    if need_web_tools; then
        say "Browser tests"
        FLAMEWATCH_BIN=$PWD/build/bin npm test --silent --prefix tests/web
    fi
}

system_tests() {
    is_debian || die "the system tests need Debian 12"
    need BUILD TEST SYSTEM PACKAGE CROSS
    need_web_tools
    build_in build all
    say "System tests"
    export FLAMEWATCH_BIN=$PWD/build/bin
    if [ $# -gt 0 ]; then
        run_pytest -n 0 tests/system "$@"
        return
    fi
    run_pytest --dist loadfile -m 'not alone' tests/system
    run_pytest -n 0 -m 'alone or promtool' tests/system tests/e2e
}

dev_test() {
    case ${1:-} in
    '') quick_tests ;;
    --system) system_tests "${@:2}" ;;
    *) die "usage: ./dev test [--system]" ;;
    esac
}

dev_bench() {
    local names=("$@") name status=0
    [ $# -gt 0 ] || mapfile -t names < <(find tests/bench -maxdepth 1 \( -name '[a-z]*.py' -o -name '*.js' \) \
        -printf '%f\n' | sed 's/\..*//' | sort -u)
    need BUILD TEST
    build_in build all
    export PYTHONPATH=$PWD/tests PYTHONDONTWRITEBYTECODE=1
    for name in "${names[@]}"; do
        say "Benchmark: $name"
        if [ "$name" = web ]; then
            need_web_tools || continue
        fi
        if [ -f "tests/bench/$name.py" ]; then
            /usr/bin/python3 "tests/bench/$name.py" || status=1
        elif [ -f "tests/bench/$name.js" ]; then
            node "tests/bench/$name.js" || status=1
        else
            die "tests/bench has no benchmark called $name"
        fi
    done
    return $status
}
