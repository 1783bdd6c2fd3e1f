#!/usr/bin/env bash
# Sets up one test toolchain. docs/toolchains.md lists their parts.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

name=${1:-}
prefix=$HIP_TEST_TOOLCHAINS/$name
unpacked=$prefix/unpacked
conda_rocm=$HIP_TEST_TOOLCHAINS/conda-rocm
conda_clang=$HIP_TEST_TOOLCHAINS/conda-clang23
# A prefix that another version of these scripts made is made again.
recipe=$(cat scripts/setup-toolchain.sh scripts/backport.c | sha256sum)

# make_once COMMAND...: fills an empty prefix, unless it is ready.
make_once() {
    [ "$(cat "$prefix/.ready" 2>/dev/null)" != "$recipe" ] || return 0
    rm -rf "$prefix"
    mkdir -p "$prefix"/{amdgcn,lib/cmake,share}
    "$@"
    rm -rf "$unpacked"
    echo "$recipe" >"$prefix/.ready"
}

install_llvm() {
    apt_install g++ patchelf "clang-$1" "lld-$1" "clang-tools-$1" "llvm-$1"
}

# arrange LLVM SUITE [PACKAGE...]: all but the runtime, in AMD's layout. ggml includes BLAS's headers.
arrange() {
    local llvm=$1 suite=$2 bitcode
    shift 2
    unpack_from_suite "$suite" "$unpacked" libamdhip64-dev librocprim-dev \
        libhipblas-dev libhipblas-common-dev librocblas-dev "$@"
    mv "$unpacked/usr/include" "$prefix/include"
    mv "$unpacked/usr/share/hip" "$prefix/share/hip"
    cp -r "$unpacked"/usr/lib/*/cmake/hip-lang "$prefix/lib/cmake/"
    bitcode=$(find "$unpacked" -name ocml.bc -type f -print -quit)
    [ -n "$bitcode" ] || bitcode=$(find "$conda_rocm/" -name ocml.bc -type f -print -quit)
    cp -rL "$(dirname "$bitcode")" "$prefix/amdgcn/bitcode"
    ln -s "/usr/lib/llvm-$llvm" "$prefix/llvm"
}

# backport DIR: lets the files in it, from a newer suite, run here with their code unchanged. They take
# the C and C++ libraries through one that has every version that they ask for.
backport() {
    local dir=$1 library=libbackport.so versions=$unpacked/versions files file old
    mapfile -t files < <(find "$dir" -maxdepth 1 -type f)
    {
        readelf --version-info "${files[@]}" | grep -oP 'Name: \K(GLIBC|GLIBCXX|CXXABI)_\S+'
        grep -oP '@@\K[^"]+' scripts/backport.c
    } | sort -u | sed 's/$/ {};/' >"$versions"
    gcc -shared -fPIC scripts/backport.c -o "$dir/$library" -Wl,-soname,$library \
        -Wl,--version-script="$versions" -Wl,--no-as-needed -lstdc++ -lm
    for file in "${files[@]}"; do
        for old in libc.so.6 libm.so.6 libstdc++.so.6; do
            patchelf --replace-needed $old $library "$file"
        done
        # GNU ld passes over a library that does not name the C library.
        patchelf --add-needed libc.so.6 "$file"
        # shellcheck disable=SC2016 # the loader's own placeholder
        patchelf --set-rpath '$ORIGIN' "$file"
    done
}

# Moves every unpacked shared library into the prefix.
add_runtime() {
    apt_install libdrm-amdgpu1 libelf1 libnuma1
    find "$unpacked"/usr/lib/*/ -maxdepth 1 -name '*.so*' ! -name '*blas*' -exec mv -t "$prefix/lib" {} +
    find "$prefix/lib" -xtype l -delete
    backport "$prefix/lib"
}

hip6() {
    arrange 19 forky
    ln -s "$conda_rocm"/lib/lib{amdhip64,hiprtc}.so* "$prefix/lib/"
}

hip64() {
    arrange 19 forky libamdhip64-6 libhiprtc6 libhsa-runtime64-1 libamd-comgr3 libllvm21 libxml2-16
    add_runtime
}

hip7() {
    arrange 22 experimental rocm-device-libs-22 libamdhip64-7 libhiprtc7 libhsa-runtime64-1 libamd-comgr3
    add_runtime
}

# conda-forge has clang 23 without lld and the offload tools, so those are Debian's.
clang23() {
    local hip7=$HIP_TEST_TOOLCHAINS/hip7 tools=$prefix/tools
    cp -r "$hip7/include" "$prefix/"
    # These two use functions that clang 23 no longer declares, so they get clang 22's declarations.
    sed 's/__CLANG_HIP_LIBDEVICE_DECLARES_H__/DECLARES_OF_22/' \
        /usr/lib/llvm-22/lib/clang/22/include/__clang_hip_libdevice_declares.h >"$prefix/include/hip/declares_of_22.h"
    sed -i '1i #include <hip/declares_of_22.h>' "$prefix"/include/hip/amd_detail/amd_hip_{fp16,bf16}.h
    ln -s "$hip7/share/hip" "$prefix/share/"
    ln -s "$hip7/amdgcn/bitcode" "$prefix/amdgcn/"
    ln -s "$hip7"/lib/*.so* "$prefix/lib/"
    ln -s "$conda_clang" "$prefix/llvm"
    unpack_from_suite sid "$unpacked" lld-23 clang-tools-23 llvm-23 libllvm23 libclang-cpp23 libxml2-16
    mkdir "$tools"
    cp -L "$unpacked"/usr/lib/llvm-23/bin/{lld,clang-{offload-bundler,linker-wrapper}} "$tools/"
    cp -L "$unpacked"/usr/lib/llvm-23/bin/llvm-{offload-binary,objdump,objcopy,readelf,nm,ar,dis,mc,dwarfdump} "$tools/"
    cp -L "$unpacked"/usr/lib/*-gnu/lib{LLVM.so.23.1,clang-cpp.so.23.1,xml2.so.16} "$tools/"
    backport "$tools"
    ln -s lld "$tools/ld.lld"
    ln -sf "$tools"/{lld,ld.lld,clang-*,llvm-*} "$conda_clang/bin/"
    ln -s "$conda_clang/bin/clang" "$tools/"
}

case $name in
hip5) apt_install g++ hipcc libamdhip64-dev rocm-device-libs llvm-15 ;;
hip6 | hip64)
    conda_install "$conda_rocm" hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
    install_llvm 19
    make_once "$name"
    ;;
hip7)
    install_llvm 22
    make_once hip7
    ;;
clang23)
    scripts/setup-toolchain.sh hip7
    conda_install "$conda_clang" clangxx=23
    make_once clang23
    ;;
*)
    echo "usage: $0 hip5|hip6|hip64|hip7|clang23" >&2
    exit 2
    ;;
esac
