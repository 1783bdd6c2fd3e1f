# shellcheck shell=bash
# Helpers that the other scripts source.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that every clone and `cargo clean` keep the downloads.
export HIP_TEST_TOOLCHAINS=${HIP_TEST_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/cargo-hip/toolchains}
cd "$repo" || exit

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
apt_install() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "error: this script installs packages with apt. Install these by hand: ${missing[*]}" >&2
        return 1
    fi
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq || true # one unreachable source must not stop the rest
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_from_suite SUITE DIR PACKAGE...: unpacks another Debian suite's packages without installing them.
unpack_from_suite() {
    local suite=$1 dir=$2 state mirror deb
    shift 2
    # shellcheck disable=SC2016 # apt's own placeholders
    local format='$(REPO_URI)'
    mirror=$(apt-get indextargets --format "$format" 'Label: Debian' | head -n 1)
    if [ -z "$mirror" ]; then
        as_root apt-get update -qq
        mirror=$(apt-get indextargets --format "$format" 'Label: Debian' | head -n 1)
    fi
    state=$(mktemp -d)
    mkdir -p "$state/lists/partial" "$state/cache" "$dir"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state/cache" -o Dir::State::status=/dev/null
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none)
    "${apt[@]}" update
    (cd "$state" && "${apt[@]}" download "$@")
    for deb in "$state"/*.deb; do dpkg-deb -x "$deb" "$dir"; done
    rm -rf "$state"
}

# conda_install DIR PACKAGE...: makes a conda-forge environment, once.
conda_install() {
    local dir=$1 client log
    shift
    [ "$(cat "$dir/.packages" 2>/dev/null)" != "$*" ] || return 0
    if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "error: conda-forge's $* need micromamba, mamba or conda on PATH" >&2
        return 1
    fi
    echo "Installing $*"
    rm -rf "$dir"
    if ! log=$("$client" create -y -p "$dir" --override-channels -c conda-forge "$@" 2>&1); then
        echo "$log" >&2
        return 1
    fi
    echo "$*" >"$dir/.packages"
}

# For device crates: the sources of this Rust's `core`, and the first Rust with a target for the GPU.
install_rust_for_gpu() {
    local version library=lib/rustlib/src/rust/library/core
    version=$(rustc -V | cut -d ' ' -f 2)
    [ -d "$(rustc --print sysroot)/$library" ] ||
        conda_install "$HIP_TEST_TOOLCHAINS/conda-rust-src" "rust-src=$version" ||
        rustup component add rust-src || return
    conda_install "$HIP_TEST_TOOLCHAINS/conda-oldest-rust" rust=1.86.0 rust-src=1.86.0
}

install_conda_tools() {
    conda_install "$HIP_TEST_TOOLCHAINS/conda-tools" 'cmake>=4' sccache
}
