#!/usr/bin/env bash
# Builds and runs the saxpy example for gfx90a, with the distribution's HIP if there is no other. It needs no GPU.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

command -v cc >/dev/null || apt_install g++
cargo build --package cargo-hip
cargo_hip=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug/cargo-hip
report=$("$cargo_hip" doctor || true)
if [[ $report == *'no HIP toolchain found'* ]]; then
    scripts/setup-toolchain.sh hip5
fi
"$cargo_hip" run --manifest-path examples/saxpy/Cargo.toml --offload-arch gfx90a
