//! Keeping units' kernels apart does not change what host C++ means.

use std::process::Command;

use hip_tests::*;

/// Host state that leads to kernels in every way. `fill` depends on `VALUE`, and the others do not.
const SHARED: &str = r#"#pragma once
    #include "probe.h"
    #include <cstdlib>
    template <class T> __global__ void zero(T *) {}
    template <class T> __global__ void fill(T *out) { *out = VALUE; }
    __global__ void strong();
    #define LAUNCH(kernel, ...) if (getenv("X")) kernel<<<1, 1>>>(__VA_ARGS__)

    struct Pool { long next = 0; Pool() { LAUNCH(fill<int>, nullptr); } };
    inline Pool pool;
    struct Base { int next = 0; virtual void run() { LAUNCH(zero<int>, nullptr); } };
    inline Base singleton;
    inline int calls() { static int n; LAUNCH(strong); return ++n; }
    inline void go() { LAUNCH(zero<int>, nullptr); }
    inline int counted_fill() { static int n; return 10 * ++n + result_of(fill<int>); }
    inline int through_constant() {
        static void (*const table[])(int *) = {fill<int>, zero<int>};
        return result_of(table[getenv("X") != nullptr]);
    }
    __attribute__((weak)) int replaceable() { return result_of(fill<int>); }

    // These kernels have the same instructions in each unit, and differ in what those lead to.
    template <int N> __device__ __noinline__ int callee() { return N; }
    template <class T> __global__ void calls_same(T *out) { *out = callee<5>(); }
    template <class T> __global__ void calls_other(T *out) { *out = callee<VALUE>(); }
    static const __device__ int same[12] = {3, 1, 4, 1}, other[12] = {3, 1, 4, VALUE};
    template <class T> __global__ void reads_both(T *out) { *out = same[*out] + other[out[1]]; }
    // The only address in this one is that of `same`.
    template <class T> __global__ void reads_other(T *out) { *out = other[*out - 12L]; }
    template <class T> __global__ void literal(T *out) { *out = (VALUE > 1 ? "ab" : "ac")[*out]; }
    template <class T> __global__ __launch_bounds__(64 * VALUE) void bounded(T *) {}
    static __device__ int counter;
    template <class T> __global__ void counts(T *out) { *out = ++counter; }
    #define ADDRESSES {(void *)go, (void *)zero<int>, (void *)calls_same<int>, \
        (void *)reads_both<int>, (void *)fill<int>, (void *)calls_other<int>, \
        (void *)reads_other<int>, (void *)literal<int>, (void *)bounded<int>, (void *)counts<int>}
    extern void *in_a[10];"#;

/// A script that builds kernels/a.hip and kernels/b.hip as two units, with `VALUE` 1 and 2.
const TWO_UNITS: &str = r#"for (name, other, value) in [("a", "b", "1"), ("b", "a", "2")] {
        let mut build = Build::from_manifest();
        build.exclude(&format!("kernels/{other}.hip")).define("VALUE", value).compile(name);
    }"#;

on!(host_state_has_one_copy_and_only_different_kernels_stay_apart: hip5, hip7);
fn host_state_has_one_copy_and_only_different_kernels_stay_apart(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.write("kernels/shared.h", SHARED).source(
        "a",
        r#"#include "shared.h"
        __global__ void strong() {}
        void *in_a[] = ADDRESSES;
        extern "C" int a_pool() { return pool.next; }
        extern "C" int a_singleton() { return singleton.next; }
        extern "C" int a_calls() { return calls(); }
        extern "C" int a_fill() { return counted_fill(); }
        extern "C" int a_constant() { return through_constant(); }
        extern "C" int a_replaced() { return replaceable(); }"#,
    );
    p.app.source(
        "b",
        r#"#define replaceable not_used
        #include "shared.h"
        #undef replaceable
        int replaceable() { return 9; }
        // It moves all that follows it in the code object.
        PROBE(b_only, callee<77>())
        extern "C" int b_sets() { return pool.next = singleton.next = 7; }
        extern "C" int b_calls() { return calls(); }
        extern "C" int b_fill() { return counted_fill(); }
        extern "C" int b_constant() { return through_constant(); }
        extern "C" int equal_addresses() {
            void *in_b[] = ADDRESSES;
            int digits = 0;
            for (int i = 0; i < 10; i++) digits = 10 * digits + (in_a[i] == in_b[i]);
            return digits;
        }"#,
    );
    let expected = [
        ("b_sets", 7),
        ("a_pool", 7),
        ("a_singleton", 7),
        ("a_calls", 1),
        ("b_calls", 2),
        ("a_fill", 11),
        ("b_fill", 22),
        ("a_constant", 1),
        ("b_constant", 2),
        ("a_replaced", 9),
        ("equal_addresses", 1_110_000_000),
    ];
    p.app.prints(&[], &expected.map(|(name, _)| name));
    // With RDC, clang 15 wants `strong` in the device link of each unit that launches it.
    let optimised = format!("rdc = {}\nhost-flags = [\"-O2\"]", hip.llvm > 15);
    for (settings, linker) in [("", "lld"), (&*optimised, "bfd")] {
        p.app.settings(settings).script(&format!(
            "{TWO_UNITS} println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
        ));
        assert_eq!(p.results(), expected.map(|(_, value)| value), "{settings}");
        assert_bundles_are_marked_large(&p, linker);
    }
}

/// No 32-bit distance in the program then spans them, however large they are.
fn assert_bundles_are_marked_large(p: &Project, linker: &str) {
    if std::env::consts::ARCH != "x86_64" {
        return;
    }
    let sections = p.command("readelf").arg("-SW").arg(p.program()).ok();
    let (before, after) = sections.split_once(" .hip_fatbin ").unwrap();
    assert!(after.lines().next().unwrap().contains(" Al "), "{sections}");
    if linker == "lld" {
        assert!(!before.contains(" .rodata "), "{sections}");
    }
}

/// An array of this size is in the code object in full, since it is not all zeros.
const PAST_TWO_GIBIBYTES: &str = "#ifdef __HIP_DEVICE_COMPILE__
    __device__ __attribute__((used)) char large[2200000000] = {1};
    #endif
    PROBE(a, 7)";

#[test]
#[ignore = "takes a minute, and gigabytes of disk"]
fn device_code_past_two_gibibytes_links() {
    let mut p = Project::new(Hip::named("hip7"));
    p.set("HIP_BUILD_CACHE", "off");
    p.app.source("a", PAST_TWO_GIBIBYTES).prints(&[], &["a"]);
    for linker in ["lld", "bfd"] {
        let build = format!("rustc -- -Clink-arg=-fuse-ld={linker}");
        assert_eq!(p.results_of(&build), [7], "{linker}");
        assert!(p.program().metadata().unwrap().len() > 2 << 30);
    }
    p.app.settings("output = \"module\"").prints(&[], &[]);
    let messages = p.cargo("build").messages();
    assert!(messages.contains("`kernels` is over 2 GiB"), "{messages}");
}

/// Each defines `use`, and has a variable that is wrong for one unit if `VALUE` differs.
const TIED: [(&str, &str, &str); 4] = [
    (
        "struct B { virtual int run() { return result_of(fill<int>); } }; inline B singleton;
        inline int use() { B *volatile it = &singleton; return it->run(); }",
        "`singleton`",
        "`fill`",
    ),
    (
        "inline int use() { static void (*k)(int *); if (!k) k = fill<int>; return result_of(k); }",
        "_ZZ3usevE1k",
        "`fill`",
    ),
    (
        "int pick();
        __attribute__((always_inline)) inline int use() {
            static auto k = pick() ? fill<int> : nullptr;
            return result_of(k);
        }",
        "_ZZ3usevE1k",
        "`fill`",
    ),
    (
        "static __device__ int table;
        inline int use() {
            static bool is_set;
            if (int value = 1; !is_set) is_set = !hipMemcpyToSymbol(table, &value, 4);
            return is_set;
        }",
        "_ZZ3usevE6is_set",
        "`table`",
    ),
];

fn using(code: &str, function: &str) -> String {
    format!(
        "template <class T> __global__ void fill(T *out) {{ *out = VALUE; }}
        {code}\nextern \"C\" int {function}() {{ return use(); }}"
    )
}

on!(a_variable_that_depends_on_a_kernel_that_differs_is_named: hip7);
fn a_variable_that_depends_on_a_kernel_that_differs_is_named(hip: Hip) {
    let p = Project::new(hip);
    p.app.script(TWO_UNITS);
    for (code, variable, target) in TIED {
        p.app
            .source("a", &using(code, "a"))
            .source("b", &using(code, "b"));
        p.cargo("build").fails_with(&[
            "the unit `a` and the unit `b` share the host variable",
            variable,
            target,
            "give each unit its own variable",
        ]);
    }
}

on!(a_dependence_that_is_not_sure_is_warned_of: hip7);
fn a_dependence_that_is_not_sure_is_warned_of(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.script(TWO_UNITS).prints(&[], &["a", "b"]);
    let write = |p: &Project, code: &str, only_in_b: &str| {
        p.app
            .source("a", &using(code, "a"))
            .source("b", &(using(code, "b") + only_in_b));
    };
    p.app.settings("host-flags = ['-O2']");
    write(&p, TIED[1].0, "");
    let messages = p.cargo("build").messages();
    assert!(
        messages.contains("`_ZZ3usevE1k`, which may depend on `fill`"),
        "{messages}"
    );

    let reading = |text: &str| {
        format!(
            "template <class T> __global__ void text(T *out) {{ *out = ((int *)({text}))[*out & 1]; }}
            struct B {{ virtual int run() {{ return result_of(text<int>); }} }}; inline B singleton;
            inline int use() {{ B *volatile it = &singleton; return it->run(); }}"
        )
    };
    let other_string = "__global__ void other(int *out) { *out = \"unrelated\"[*out]; }";
    write(&p, &reading("\"aaaaaaaabbbb\""), other_string);
    let messages = p.cargo("build").messages();
    assert!(messages.contains("may read constant data"), "{messages}");
    assert_eq!(p.results(), [0x6161_6161; 2]);
    write(&p, &reading("VALUE > 1 ? \"aaaaaaaa\" : \"aaaaaaab\""), "");
    p.cargo("build").fails_with(&["each has its own version"]);
}

on!(crates_share_a_variable_only_if_its_kernel_is_the_same: hip7);
fn crates_share_a_variable_only_if_its_kernel_is_the_same(hip: Hip) {
    let mut p = Project::new(hip);
    let singleton = TIED[0].0;
    let mut other = p.library("other");
    other
        .links()
        .settings("export = true\ndefines = { VALUE = 1 }")
        .source("a", &using(singleton, "a"));
    p.app
        .depends_on(&["other"])
        .source("b", &using(singleton, "b"));

    // The binding's handle is one that the linker merges with the other crate's.
    p.app
        .settings("rdc = true\nbindings = true\ndefines = { VALUE = 1 }");
    p.app.write(
        "src/main.rs",
        r#"use other as _;
        include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
        extern "C" { fn a() -> i32; fn b() -> i32; fn hipMalloc(_: *mut *mut i32, _: usize); }
        fn main() { unsafe {
            let mut out = std::ptr::null_mut();
            hipMalloc(&mut out, 4);
            fill_i32(Launch::new(1, 1), out).unwrap();
            println!("{}\n{}\n{}", a(), b(), *out);
        } }"#,
    );
    assert_eq!(p.results(), [1, 1, 1]);

    p.app.settings("defines = { VALUE = 2 }");
    p.app.prints(&["other"], &["a", "b"]);
    for linker in ["lld", "bfd"] {
        p.app.script(&format!(
            "build(); println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
        ));
        p.cargo("build").fails_with(&[
            "hip_build_error__units_share_the_variable__singleton__but_each_has_its_own___Z4fill",
        ]);
    }
    p.app
        .settings("rdc = true\nimport = [\"other\"]\ndefines = { VALUE = 2 }");
    p.cargo("build")
        .fails_with(&["the unit `kernels` and the crate `other` share the host variable"]);
}

on!(instrumented_host_code_shows_what_it_registers: hip5, hip6, hip7);
fn instrumented_host_code_shows_what_it_registers(hip: Hip) {
    let mut p = Project::new(hip);
    let variants = [
        "-fsanitize=address",
        "-fsanitize=address,undefined -O2",
        "-fprofile-instr-generate -fcoverage-mapping --coverage -fsanitize=undefined",
        "-fprofile-generate --coverage -O2",
    ];
    let mut settings = "export = true\n".to_owned();
    let mut expected = Vec::new();
    // `newest_clang` has the test of clang 23's profiles.
    let variants = variants
        .iter()
        .filter(|it| hip.llvm < 23 || !it.contains("-fprofile"));
    for (index, flags) in variants.enumerate() {
        let flags: Vec<&str> = flags.split(' ').collect();
        settings += &format!(
            "[[package.metadata.hip.override]]\nfiles = [\"kernels/s{index}.hip\"]\n\
             host-flags = {flags:?}\n"
        );
        p.app.source(
            &format!("s{index}"),
            &format!(
                "extern \"C\" __global__ void c{index}() {{}}
                __device__ int v{index};
                template <int> __global__ void t() {{}}
                inline int unrelated{index}(int x) {{ return x + 1; }}
                int f{index}(int x) {{ t<{index}><<<1, 1>>>(); return unrelated{index}(x); }}"
            ),
        );
        expected.extend([
            format!("_Z1tILi{index}EEvv"),
            format!("c{index}"),
            format!("v{index}"),
        ]);
    }
    p.app.settings(&settings);
    let mut script = p.script_command("out");
    script.env("CARGO_MANIFEST_LINKS", "app").ok();

    let exports = std::fs::read_to_string(&p.find("exports")[0]).unwrap();
    let row = exports.lines().find(|row| row.starts_with("registered"));
    assert!(row.unwrap().split('\t').skip(1).eq(&expected), "{exports}");

    let symbols = Command::new("nm").arg(p.journal().product).ok();
    let is_renamed = |name: &&str| {
        let suffix = name.rsplit_once('.').map_or("", |(_, suffix)| suffix);
        suffix.len() == 16 && u64::from_str_radix(suffix, 16).is_ok()
    };
    let renamed: Vec<&str> = symbols.split_whitespace().filter(is_renamed).collect();
    for name in expected.iter().filter(|name| !name.starts_with('c')) {
        let start = format!("{name}.");
        assert!(renamed.iter().any(|it| it.starts_with(&start)), "{symbols}");
    }
    for name in renamed {
        let starts = ["_Z1t", "_Z16__device_stub__t", "v", "__odr_asan_gen_v"];
        assert!(starts.iter().any(|start| name.starts_with(start)), "{name}");
    }
}

on!(address_sanitizer_leaves_bindings_and_the_check_for_missing_kernels: hip7);
fn address_sanitizer_leaves_bindings_and_the_check_for_missing_kernels(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("bindings = true\nflags = [\"-Xarch_host\", \"-fsanitize=address\"]")
        .source("a", "__global__ void visible(int *) {}");
    p.run_script().ok();
    let bindings = std::fs::read_to_string(&p.find("kernels.rs")[0]).unwrap();
    assert!(bindings.contains("fn visible("), "{bindings}");

    let host_only = "#ifndef __HIP_DEVICE_COMPILE__\n__global__ void absent() {}\n#endif";
    p.app.source("a", host_only);
    p.run_script()
        .fails_with(&["`absent` (_Z6absentv) is missing for gfx90a"]);
}

on!(registration_that_cannot_be_read_is_refused: hip7);
fn registration_that_cannot_be_read_is_refused(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    p.wrap_compiler(
        "$clang \"$@\" || exit
        case \"$*\" in *-emit-pch*) exit;; *--cuda-host-only*) ;; *) exit;; esac
        for word; do
            [ \"$last\" = -o ] && objcopy --redefine-sym __hip_module_ctor=x \
                --redefine-sym __hip_register_globals=y \"$word\"
            last=$word
        done",
    );
    p.set("HIP_BUILD_PRECOMPILE", "0")
        .run_script()
        .fails_with(&["cannot tell which kernels and variables kernels/a.hip registers"]);
}
