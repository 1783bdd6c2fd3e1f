#!/usr/bin/env bash
# Installs the peers and runs the benchmark. See docs/caching.md.
# usage: scripts/bench.sh [--cmake-only] [WORKLOAD...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/setup-toolchain.sh hip7
apt_install ninja-build ccache libclang-rt-22-dev
install_conda_tools

# Debian's CMake files for HIP expect Debian's layout and library name.
hip7=$HIP_TEST_TOOLCHAINS/hip7 root=$HIP_TEST_TOOLCHAINS/cmake-root
lib=$root/usr/lib/$(uname -m)-linux-gnu
rm -rf "$root"
mkdir -p "$lib"
cp -r "$hip7/lib/cmake" "$lib/"
ln -s "$hip7/include" "$root/"
ln -s "$hip7/include" "$root/usr/"
ln -s "$hip7/lib/libamdhip64.so" "$lib/$(grep -ohE 'libamdhip64\.so(\.[0-9]+){3}' "$lib"/cmake/hip-lang/* | sort -u)"

cargo run --quiet --package hip-bench -- "$@"
