#!/usr/bin/env bash
# Installs the outside programs that the tests use (and with "bench", the benchmarks' peers).
# What cannot be installed here is named; the tests that need it skip, except in CI.
set -uo pipefail
cd "$(dirname "$0")/.."

debian=(chromium-headless-shell default-jre-headless jq libnss3-tools libreoffice-calc
    mariadb-server openssl poppler-utils postgresql prometheus qpdf)
[ "${1:-}" = bench ] && debian+=(default-jdk-headless libpdfbox2-java time)
conda=(cosign mysql-server seaweedfs verapdf)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo --non-interactive "$@"; fi
}

install_debian() {
    command -v apt-get >/dev/null || return 1
    local missing=()
    for package in "${debian[@]}"; do
        dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    debian=("${missing[@]}")
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_conda() {
    ls .tools/bin/{cosign,mysqld,weed,verapdf} >/dev/null 2>&1 && return
    command -v micromamba >/dev/null || return 1
    echo "Installing ${conda[*]}"
    micromamba create --yes --quiet --prefix "$PWD/.tools" --channel conda-forge "${conda[@]}"
}

install_debian || echo "Could not install with apt-get as root: ${debian[*]}" >&2
install_conda || echo "Could not install with micromamba: ${conda[*]}" >&2
