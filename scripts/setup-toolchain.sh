#!/usr/bin/env bash
# Sets up one test toolchain: hip5, hip6 or hip7. docs/toolchains.md lists their parts.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

conda=$HIP_TEST_TOOLCHAINS/conda-rocm

# arrange NAME LLVM SUITE [PACKAGE...]: builds a prefix in AMD's layout.
arrange() {
    local prefix=$HIP_TEST_TOOLCHAINS/$1 llvm=$2 suite=$3
    shift 3
    conda_install "$conda" hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
    apt_install g++ "clang-$llvm" "lld-$llvm" "clang-tools-$llvm" "llvm-$llvm"
    [ ! -e "$prefix/.ready" ] || return 0

    rm -rf "$prefix"
    local unpacked=$prefix/unpacked bitcode
    unpack_from_suite "$suite" "$unpacked" libamdhip64-dev librocprim-dev "$@"
    mkdir -p "$prefix"/{amdgcn,lib/cmake,share}
    mv "$unpacked/usr/include" "$prefix/include"
    mv "$unpacked/usr/share/hip" "$prefix/share/hip"
    cp -r "$unpacked"/usr/lib/*/cmake/hip-lang "$prefix/lib/cmake/"
    bitcode=$(find "$unpacked" "$conda/" -name ocml.bc -type f -print -quit)
    cp -rL "$(dirname "$bitcode")" "$prefix/amdgcn/bitcode"
    ln -s "$conda"/lib/libamdhip64.so* "$prefix/lib/"
    ln -s "/usr/lib/llvm-$llvm" "$prefix/llvm"
    rm -rf "$unpacked"
    touch "$prefix/.ready"
}

# add_blas_headers NAME SUITE: ggml includes these. A prefix may be ready without them.
add_blas_headers() {
    local prefix=$HIP_TEST_TOOLCHAINS/$1 suite=$2
    [ ! -e "$prefix/.blas-ready" ] || return 0

    local unpacked=$prefix/unpacked
    rm -rf "$unpacked"
    unpack_from_suite "$suite" "$unpacked" libhipblas-dev libhipblas-common-dev librocblas-dev
    cp -r "$unpacked/usr/include/." "$prefix/include/"
    rm -rf "$unpacked"
    touch "$prefix/.blas-ready"
}

case ${1:-} in
hip5) apt_install g++ hipcc libamdhip64-dev rocm-device-libs llvm-15 ;;
hip6)
    arrange hip6 19 forky
    add_blas_headers hip6 forky
    ;;
hip7)
    arrange hip7 22 experimental rocm-device-libs-22
    add_blas_headers hip7 experimental
    ;;
*)
    echo "usage: $0 hip5|hip6|hip7" >&2
    exit 2
    ;;
esac
