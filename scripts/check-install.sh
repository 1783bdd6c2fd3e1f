#!/usr/bin/env bash
# Installs the committed cargo-hip from a git URL and from `cargo package`'s output, and uses each outside the checkout.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=$work/target
git clone --quiet . "$work/repository"

# try NAME TEXT: a project from the cargo-hip in that root must depend on the hip-build that TEXT names.
try() {
    local cargo_hip=$work/$1/bin/cargo-hip
    "$cargo_hip" new "$work/from-$1"
    grep -F "$2" "$work/from-$1/Cargo.toml"
    (cd "$work/from-$1" && "$cargo_hip" build --quiet && "$cargo_hip" inspect --quiet | grep saxpy)
}

cargo install --quiet --debug --locked --root "$work/git" --git "file://$work/repository" cargo-hip
try git "git = \"file://$work/repository\""

(cd "$work/repository" && cargo package --quiet --no-verify --package hip-build --package cargo-hip)
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -xzf "$crate" -C "$work"; done
hip_build=$(echo "$work"/hip-build-*)
cargo install --quiet --debug --root "$work/package" --path "$work"/cargo-hip-* \
    --config "patch.crates-io.hip-build.path='$hip_build'"
try package "path = \"$hip_build\""
