//! Generated bindings agree with clang about layouts and linkage.

use hip_tests::*;

const INCLUDE: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));";
const LAYOUTS: &str = include_str!("../fixtures/bindings/layouts.hip");
/// The fixture declares 28 types, and uses 19 of HIP's vectors, `dim3` and `__half2`.
const TYPE_COUNT: usize = 49;

fn generated(p: &Project) -> String {
    let files = p.find("kernels.rs");
    assert_eq!(files.len(), 1, "{files:?}");
    std::fs::read_to_string(&files[0]).unwrap()
}

/// Restates each of the generated file's layout assertions in C++.
fn assertions_in_cpp(rust: &str) -> String {
    let mut cpp = String::new();
    for line in rust.lines() {
        let Some(assertion) = line.trim().strip_prefix("::core::assert!(::core::mem::") else {
            continue;
        };
        // Only Rust has an empty struct's field, and padding.
        if assertion.contains(", unused)") || assertion.to_lowercase().contains("padding") {
            continue;
        }
        let assertion = assertion
            .replace("size_of::<", "sizeof(")
            .replace("align_of::<", "alignof(")
            .replace(">()", ")")
            .replace("offset_of!", "__builtin_offsetof")
            .replace("r#", "");
        cpp += &format!("static_assert({assertion}\n");
    }
    cpp
}

// rustc holds the Rust types to the generated numbers, and clang holds the C++ types to the same
// numbers, for the host and for the GPU.
on!(each_type_has_clangs_size_alignment_and_offsets: hip5, hip6, hip7);
fn each_type_has_clangs_size_alignment_and_offsets(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("bindings = true")
        .write("kernels/layouts.hip", LAYOUTS)
        .write("src/main.rs", &format!("{INCLUDE}\nfn main() {{}}"));
    let messages = p.cargo("check").messages();
    assert!(!messages.contains("has no Rust binding"), "{messages}");

    let assertions = assertions_in_cpp(&generated(&p));
    for operator in ["(sizeof(", "(alignof("] {
        let count = assertions.matches(operator).count();
        assert_eq!(count, TYPE_COUNT, "{assertions}");
    }
    assert!(assertions.contains("__builtin_offsetof(Packed, c) == 5"));
    p.app
        .write("kernels/layouts.hip", &format!("{LAYOUTS}{assertions}"));
    p.cargo("check").ok();
}

on!(kernels_with_internal_linkage_are_never_merged: hip5, hip7);
fn kernels_with_internal_linkage_are_never_merged(hip: Hip) {
    let mut p = Project::new(hip);
    for name in ["a", "b"] {
        let source = format!(
            "namespace ns {{ static __global__ void twin() {{}} }}
             namespace {{ __global__ void anonymous() {{}} }}
             static constexpr int own = 1;
             template <const int *P> __global__ void instance() {{}}
             template <int N> __global__ void common() {{}}
             void *{name}[] = {{ (void *)ns::twin, (void *)anonymous,
                                 (void *)instance<&own>, (void *)common<1> }};"
        );
        p.app.source(name, &source);
    }
    for settings in ["", "rdc = true", "output = \"module\""] {
        p.app.settings(&format!("bindings = true\n{settings}"));
        let warnings = p.run_script().ok();
        let clashes = warnings.matches("would have the same Rust name").count();
        assert_eq!(clashes, 6, "{settings}: {warnings}");
        let rust = generated(&p);
        assert_eq!(rust.matches("pub unsafe fn ").count(), 1, "{settings}");
        assert!(rust.contains("pub unsafe fn common_1("), "{settings}");
    }
}

on!(copies_of_a_headers_kernel_are_bound_once_if_they_are_the_same: hip7);
fn copies_of_a_headers_kernel_are_bound_once_if_they_are_the_same(hip: Hip) {
    let mut p = Project::new(hip);
    let header = "#include <cassert>\nnamespace ns {
        static __global__ void fill(int *out) { assert(out); *out = 7; }
        static __device__ int helper() { return OWN; }
        static __global__ void differs(int *out) { *out = helper(); }
        static __device__ int count;
        static __global__ void counts() { count++; }
        template <class T> __global__ void instance(T *out) { *out = OWN; }
    }";
    p.app
        .settings("bindings = true")
        .write("kernels/fill.h", header);
    for name in ["a", "b"] {
        let source = format!(
            "#define OWN '{name}'\n#include \"fill.h\"\nusing namespace ns;
             void *{name}[] = {{ (void *)fill, (void *)differs, (void *)counts,
                                 (void *)instance<int> }};"
        );
        p.app.source(name, &source);
    }
    p.app.source("c", "#define OWN 0\n#include \"fill.h\"");
    let main = r#"#[allow(dead_code)] mod gpu;
        mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
        fn main() {
            let out = gpu::Buffer::new(&[0]).unwrap();
            unsafe { kernels::ns::fill(kernels::Launch::new(1, 1), out.address()).unwrap() };
            println!("{}", out.to_vec().unwrap()[0]);
        }"#;
    let gpu = include_str!("../../templates/common/src/gpu.rs");
    p.app.write("src/main.rs", main).write("src/gpu.rs", gpu);
    let messages = p.cargo("build").messages();
    assert!(!messages.contains("`fill`"), "{messages}");
    assert!(messages.contains("own copy of `counts`"), "{messages}");
    assert_eq!(
        messages.matches("each with other code").count(),
        2,
        "{messages}"
    );
    let rust = generated(&p);
    assert!(!rust.contains("fn differs") && !rust.contains("fn instance"));
    assert_eq!(p.printed_on("gfx90a"), [7]);
}
