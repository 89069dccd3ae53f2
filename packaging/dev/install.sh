# shellcheck shell=bash
# Installing what a command needs.

say() { printf '\n== %s\n' "$*" >&2; }

die() {
    echo "./dev: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "run this as root, then try again: $*"
    fi
}

is_debian() { grep -qx 'ID=debian' /etc/os-release; }

apt_install() {
    local missing=() name
    for name; do
        dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed || missing+=("$name")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with apt: ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

dnf_install() {
    local missing=() name
    for name; do
        rpm -q --whatprovides "$name" >/dev/null || missing+=("$name")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with dnf: ${missing[*]}"
    as_root dnf install -y "${missing[@]}" >&2 ||
        die "dnf failed. On RHEL and its relatives, enable EPEL and CRB (PowerTools) first"
}

# need PURPOSE...: installs the lists APT_PURPOSE or DNF_PURPOSE of packaging/deps.sh.
need() {
    local tool=APT names=() purpose list
    command -v apt-get >/dev/null || tool=DNF
    for purpose; do
        list="${tool}_${purpose}[@]"
        declare -p "${tool}_$purpose" &>/dev/null || die "this command needs a system with apt"
        names+=("${!list}")
    done
    if [ $tool = APT ]; then
        apt_install "${names[@]}"
    elif command -v dnf >/dev/null; then
        dnf_install "${names[@]}"
    else
        say "Neither apt nor dnf is here. Assuming that these, or their equivalents, are installed: ${names[*]}"
    fi
}

has_node() { command -v npm >/dev/null && [ "$(node -p 'parseInt(process.versions.node)')" -ge 18 ]; }

# Fails, saying why, where the distribution has no Node.js 18 or no Chromium. In CI that ends the run.
need_web_tools() {
    if is_debian; then
        has_node || apt_install nodejs npm
        apt_install chromium fonts-dejavu-core
    fi
    if ! has_node || ! command -v chromium chromium-browser >/dev/null; then
        [ -z "${CI:-}" ] || die "the checks of the web pages need Node.js 18 or later, and Chromium"
        say "SKIPPED: the checks of the web pages need Node.js 18 or later, and Chromium, on PATH"
        return 1
    fi
    if [ ! tests/web/node_modules/.package-lock.json -nt tests/web/package-lock.json ]; then
        say "Installing with npm, into tests/web: eslint, typescript, playwright-core"
        npm ci --prefix tests/web --no-audit --no-fund --ignore-scripts >&2 || die "npm failed"
    fi
}
