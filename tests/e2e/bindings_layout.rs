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
        template <class T> __device__ T seven() { return sizeof(T) + 3; }
        static __global__ void fill(int *out) {
            assert(out);
            if (!out) printf(\"in \" __FILE__);
            *out = seven<int>();
        }
        static __device__ int helper() { return OWN; }
        static __global__ void differs(int *out) { *out = helper(); }
        static __device__ int count;
        static __global__ void counts() { count++; }
        template <class T> __global__ void instance(T *out) { *out = OWN; }
    }";
    p.app
        .settings("bindings = true")
        .write("kernels/fill.h", header);
    let explicit = "template __device__ int ns::seven<int>();";
    for (name, path, rest) in [("a", "fill.h", explicit), ("b", "../kernels/fill.h", "")] {
        let source = format!(
            "#define OWN '{name}'\n#include \"{path}\"\nusing namespace ns; {rest}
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

on!(a_kernel_may_use_what_only_one_source_defines: hip7);
fn a_kernel_may_use_what_only_one_source_defines(hip: Hip) {
    let mut p = Project::new(hip);
    let shared = "extern __device__ int table[4];
        __device__ int step(int);
        template <int N> __global__ void same(int *out) { *out = step(table[N]); }
        template <int N> __global__ void differs(int *out) { *out = step(OWN); }";
    let defined = "__device__ int table[4]; __device__ int step(int x) { return x + 1; }";
    for (name, rest) in [("a", defined), ("b", "")] {
        let used = format!("void *{name}[] = {{ (void *)same<1>, (void *)differs<1> }};");
        let source = format!("#define OWN '{name}'\n{shared}\n{rest}\n{used}");
        p.app.source(name, &source);
    }
    p.app.settings("bindings = true\nrdc = true");
    p.run_script().warns(&["each with other code"]);
    let rust = generated(&p);
    assert!(rust.contains("fn same_1(") && !rust.contains("fn differs"));
}

// The compiler's dump of layouts spells each of these otherwise than its debug information does.
on!(records_with_the_same_size_and_offsets_keep_their_own_alignment: hip5, hip7);
fn records_with_the_same_size_and_offsets_keep_their_own_alignment(hip: Hip) {
    let mut p = Project::new(hip);
    let source = "template <class T> struct S { T v[4]; };
        template <> struct alignas(16) S<uint32_t> { uint32_t v[4]; };
        typedef unsigned short word;
        template <> struct __attribute__((packed)) S<word> { word v[4]; };
        enum class Mode { Plain, Wide };
        template <class T, Mode M = Mode::Plain>
        struct alignas(M == Mode::Wide ? 16 : 4) Q { T v[4]; };
        typedef struct __attribute__((packed)) { struct { long x; } inner; } Tight;
        template <class T, int N = 8 / sizeof(T)> struct Pack { T v[N]; };
        struct Two { struct { double d; } a; struct { char c[8]; } b; };
        struct P { int a, b; };
        __device__ int local() { struct alignas(8) P { int a, b; } p{}; return p.a; }
        __global__ void k(S<int>, S<uint32_t>, S<short>, S<word>, Q<float>, Q<float, Mode::Wide>,
                          Pack<float>, Pack<float *>, Pack<char, 8>, Two, P, Pack<Tight>) {
            local();
        }";
    p.app.settings("bindings = true").source("a", source);
    let messages = p.run_script().ok();
    assert!(!messages.contains("has no Rust binding"), "{messages}");
    let rust = generated(&p);
    let (_, rest) = rust.split_once("fn k(launch: Launch, ").unwrap();
    let parameters = rest.split_once(')').unwrap().0.split(", ");
    let alignments = parameters.map(|parameter| {
        let start = format!(
            "align_of::<{}>() == ",
            parameter.split_once(": ").unwrap().1
        );
        let (_, rest) = rust.split_once(&start).unwrap();
        rest.split_once(')').unwrap().0
    });
    assert_eq!(
        Vec::from_iter(alignments).join(" "),
        "4 16 2 1 4 16 4 8 1 8 4 1"
    );
}
