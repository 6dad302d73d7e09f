#!/usr/bin/env bash
# Installs Depsilo on Linux or macOS: from a release, or from source when run in a checkout with no release.
#
#   DEPSILO_VERSION      A tag such as v0.9.4. Default: the one that the release offers.
#   DEPSILO_INSTALL_DIR  Default: /usr/local/bin, the only folder for which sudo is used.
#   DEPSILO_BASE_URL     The URL or local folder with the archives and checksums.txt. {tag} stands for the version.
set -euo pipefail

# scripts/release fills these in.
RELEASE_URL=''
RELEASE_TAG=''

DEFAULT_DIR=/usr/local/bin

main() {
    local base=${DEPSILO_BASE_URL:-$RELEASE_URL} wanted=${DEPSILO_VERSION:-latest}
    [[ $wanted == latest ]] && wanted=
    wanted=${wanted#v}
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT

    if [[ -n $base ]]; then
        local tag=${wanted:+v$wanted}
        base=${base//\{tag\}/${tag:-$RELEASE_TAG}}
        unpack_release "${base%/}" "$wanted"
    else
        build_checkout "$wanted"
    fi
    put_in_place "${DEPSILO_INSTALL_DIR:-$DEFAULT_DIR}"
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

platform() {
    local system machine
    system=$(uname -s | tr '[:upper:]' '[:lower:]')
    machine=$(uname -m)
    case $machine in
    x86_64) machine=amd64 ;;
    aarch64) machine=arm64 ;;
    esac
    echo "${system}_$machine"
}

# fetch BASE NAME: copies one file of the release to the work folder.
fetch() {
    case $1 in
    http://* | https://*)
        if command -v curl >/dev/null; then
            curl --fail --silent --show-error --location --output "$work/$2" "$1/$2"
        else
            wget --quiet --output-document "$work/$2" "$1/$2"
        fi
        ;;
    *) cp "${1#file://}/$2" "$work/$2" ;;
    esac || fail "cannot get $2 from the release; check DEPSILO_BASE_URL and DEPSILO_VERSION"
}

sha256() {
    if command -v sha256sum >/dev/null; then
        sha256sum <"$1"
    else
        shasum -a 256 <"$1"
    fi | cut -d ' ' -f 1
}

# unpack_release BASE VERSION: leaves the checked binary in the work folder. An empty version takes the last listed.
unpack_release() {
    local platform sum name archive='' expected='' others=''
    platform=$(platform)
    fetch "$1" checksums.txt
    while read -r sum name || [[ -n $sum ]]; do
        name=${name#\*}
        if [[ $name == */* || $name != depsilo_*_"$platform".tar.gz ]]; then
            continue
        elif [[ -z $2 || $name == "depsilo_${2}_$platform.tar.gz" ]]; then
            archive=$name expected=$(tr '[:upper:]' '[:lower:]' <<<"$sum")
        else
            others+=" $name"
        fi
    done < <(LC_ALL=C tr -cd '[:print:]\t\n' <"$work/checksums.txt")

    [[ -n $archive || -z $others ]] || fail "the release has no version $2; it has$others"
    [[ -n $archive ]] || fail "the release has no archive for $platform; build it from the source with: cargo install --locked --path ."
    fetch "$1" "$archive"
    [[ $(sha256 "$work/$archive") == "$expected" ]] || fail "$archive does not match checksums.txt; nothing was installed"
    tar -xzf "$work/$archive" -C "$work" depsilo
}

# build_checkout VERSION: leaves a binary built from the checkout that holds this script in the work folder.
build_checkout() {
    local checkout binary
    checkout=$(dirname "${BASH_SOURCE[0]:-/}")
    grep -qs '^name = "depsilo"' "$checkout/Cargo.toml" ||
        fail "set DEPSILO_BASE_URL to a release's URL or folder, or run this script in a checkout"
    [[ -z $1 ]] || grep -q "^version = \"$1\"" "$checkout/Cargo.toml" || fail "this checkout is not version $1"
    command -v cargo >/dev/null || fail "building from source needs Rust 1.94 or later, and cargo is not on PATH"
    binary=$("$checkout/scripts/build")
    cp "$binary" "$work/depsilo"
}

# A rename inside the folder replaces the binary at once, and leaves a running server its old one.
put_in_place() {
    local run=(env) draft=$1/.depsilo.$$ version
    [[ $1 != "$DEFAULT_DIR" || -w $1 ]] || run=(sudo)
    "${run[@]}" mkdir -p "$1" || fail "cannot create $1; set DEPSILO_INSTALL_DIR"
    "${run[@]}" install -m 755 "$work/depsilo" "$draft" || fail "cannot write to $1; set DEPSILO_INSTALL_DIR"
    if ! version=$("$draft" version); then
        "${run[@]}" rm -f "$draft"
        fail "the new binary does not run on this machine; nothing was installed"
    fi
    "${run[@]}" mv -f "$draft" "$1/depsilo"
    echo "Installed $version as $1/depsilo. Start it with: depsilo serve"
    [[ :$PATH: == *":$1:"* ]] || echo "Note: $1 is not on your PATH."
}

# Called last, so that a download that was cut short does nothing.
[[ ${DEPSILO_INSTALL_SOURCE_ONLY:-} == 1 ]] || main
