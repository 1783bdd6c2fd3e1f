#!/usr/bin/env bash
# Sets up the toolchains and tools, then runs the lints and all tests. It needs no GPU.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

skipped=()
# optional WHAT PATTERN COMMAND...: outside CI, a failure only leaves out the tests that match the pattern.
optional() {
    local what=$1 pattern=$2
    shift 2
    "$@" && return
    echo "error: $what could not be set up" >&2
    [ -z "${CI:-}" ] || exit 1
    skipped+=(--skip "$pattern")
}

apt_install g++
for component in rustfmt clippy; do
    cargo "${component#rust}" --version >/dev/null 2>&1 || rustup component add "$component"
done
# Downloading leaves the cores idle.
cargo test --quiet --workspace --no-run &
compiling=$!
scripts/setup-toolchain.sh hip5
apt_install shellcheck ccache redis-server strace procps bsdutils git g++-aarch64-linux-gnu
optional hip6 hip6 scripts/setup-toolchain.sh hip6
optional hip7 hip7 scripts/setup-toolchain.sh hip7
optional clang23 clang23 scripts/setup-toolchain.sh clang23
case ${HIP_TEST_WITH:-} in *hip64*) scripts/setup-toolchain.sh hip64 ;; esac
optional "clangd and OpenMP" hip6 apt_install clangd-19 libomp-19-dev
optional sccache sccache install_conda_tools
optional "Rust for the GPU" rust_ install_rust_for_gpu
wait "$compiling"

shellcheck scripts/*.sh .ci/run
cargo fmt --all --check
find examples fuzz -name target -prune -o -name '*.rs' -exec rustfmt --check --edition 2024 {} +
cargo clippy --quiet --workspace --all-targets -- -D warnings
cargo check --quiet --workspace
# A check links nothing, so libFuzzer need not be built.
CUSTOM_LIBFUZZER_PATH=/libunused.a RUSTFLAGS='--cfg fuzzing -D warnings' \
    cargo check --quiet --manifest-path fuzz/Cargo.toml --target-dir target/fuzz
RUSTDOCFLAGS='-D warnings' cargo doc --quiet --workspace --no-deps
cargo test --workspace -- "${skipped[@]}"

if [ ${#skipped[@]} -gt 0 ]; then
    echo "warning: some tests were NOT run, since a part could not be set up: ${skipped[*]}" >&2
fi
