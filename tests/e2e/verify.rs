//! `cargo hip verify` passes what equals the driver's build, and names what does not.

use std::collections::BTreeSet;
use std::fs;

use hip_tests::*;
use serde_json::Value;

/// A header with everything that precompiling reorders, and with each kind of address.
const SHARED: &str = r#"#pragma once
    #include <hip/hip_runtime.h>
    static const __device__ int table[4] = {1, 5, 3, 9};
    extern "C" inline __device__ __noinline__ int zebra(int x) { return table[x - 1]; }
    extern "C" inline __device__ __noinline__ int aardvark(int x) { return "letters"[x] + zebra(x); }
    template <int N> __global__ void add(int *x) { *x = aardvark(*x) + N; }
    static __global__ void clear(int *x) { *x = zebra(*x); }
    inline void run(int *x) { add<1><<<1, 1>>>(x); clear<<<1, 1>>>(x); }"#;

fn with_sources(p: &Project) {
    p.app.write("kernels/shared.h", SHARED);
    for name in ["a", "b"] {
        let code = format!(
            r#"#include "shared.h"
            __device__ const char *{name}_words[] = {{"one", "two"}};
            __device__ int (*{name}_pick)(int) = zebra;
            __global__ void {name}(int *x) {{ *x = {name}_words[*x][1] + {name}_pick(*x); }}
            extern "C" void run_{name}(int *x) {{ run(x); add<2><<<1, 1>>>(x); }}
            int no_result_{name}() {{}}"#
        );
        p.app.write(&format!("kernels/{name}.hip"), &code);
    }
}

on!(passes_with_and_without_rdc: hip5, hip6, hip7);
fn passes_with_and_without_rdc(hip: Hip) {
    let mut p = Project::new(hip);
    with_sources(&p);
    p.app
        .write("kernels/host_only.hip", "int host_only() { return 1; }");
    let compared = &p.verify()["units"][0]["compared"];
    let counts = [
        "code_objects",
        "kernels",
        "host_objects",
        "registered_names",
        "diagnostics",
    ];
    assert_eq!(
        counts.map(|key| compared[key].as_u64().unwrap()),
        [2, 8, 3, 12, 2]
    );

    p.app.remove("kernels/host_only.hip");
    // Without symbols, the addresses of local functions and tables are matched by what is there.
    let linker = if hip.name == "hip6" {
        "--strip-all"
    } else {
        "--no-undefined"
    };
    p.app.settings(&format!(
        "rdc = true\nmllvm = [\"-align-all-functions=10\"]\noffload-linker = [{linker:?}]"
    ));
    assert_eq!(p.verify()["units"][0]["compared"]["code_objects"], 1);
}

on!(passes_with_thin_lto_and_the_new_driver: hip7);
fn passes_with_thin_lto_and_the_new_driver(hip: Hip) {
    let mut p = Project::new(hip);
    with_sources(&p);
    for settings in ["lto = \"thin\"", "flags = [\"--offload-new-driver\"]"] {
        p.app.settings(&format!("rdc = true\n{settings}"));
        assert_eq!(
            p.verify()["units"][0]["compared"]["registered_names"],
            12,
            "{settings}"
        );
    }
}

on!(passes_a_compressed_module_with_defines_for_each_arch: hip7);
fn passes_a_compressed_module_with_defines_for_each_arch(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app.write(
        "kernels/a.hip",
        "extern \"C\" __attribute__((global)) void set(int *x) { *x = VALUE; }",
    );
    p.app.settings(
        "output = \"module\"\ncompress = true\ndefines = { VALUE = 1 }
         [[package.metadata.hip.override]]\narchs = [\"gfx942\"]\ndefines = { VALUE = 2 }",
    );
    let text = p.cargo("hip verify -j1").ok();
    assert!(
        text.contains("the same as")
            && text.contains("2 kernels and 0 variables in 2 code objects for gfx90a, gfx942"),
        "{text}"
    );

    // verify must read the final product, and not the outputs of the steps.
    let product = p.journal().product;
    let old = fs::read(&product).unwrap();
    p.app.write(
        "kernels/a.hip",
        "extern \"C\" __attribute__((global)) void set(int *x) { *x = VALUE + 2; }",
    );
    p.cargo("hip check").ok();
    fs::write(&product, old).unwrap();
    assert_eq!(
        differences(&p),
        ["code set gfx90a", "code set gfx942"]
            .map(String::from)
            .into()
    );
}

/// Verification must fail. Returns each difference as its kind, name and pass or, if it has no
/// name, as its kind and detail.
#[track_caller]
fn differences(p: &Project) -> BTreeSet<String> {
    let run = p.cargo("hip verify --json");
    assert_eq!(run.status.code(), Some(1), "{}\n{}", run.stdout, run.stderr);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(report["version"] == 1 && report["equal"] == false);
    let line = |difference: &Value| {
        let keys = if difference["name"].is_null() {
            &["kind", "detail"][..]
        } else {
            &["kind", "name", "pass"]
        };
        keys.iter()
            .map(|key| difference[key].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    report["units"][0]["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// With `OTHER` defined, each part changes in one way.
const TWO_FACED: &str = r#"#include <hip/hip_runtime.h>
    #ifdef OTHER
    #define PICK(ours, theirs) theirs
    #else
    #define PICK(ours, theirs) ours
    #endif
    __global__ void same(int *x) { *x = 7; }
    __global__ void code(int *x) { *x = PICK(1000, 2000); }
    __global__ void descriptor(int *x) { __shared__ volatile int s[PICK(64, 128)]; s[*x] = 1; }
    __device__ int data[2] = {1, PICK(2, 3)};
    __device__ int left[4], right[4];
    __global__ void address(int *x) { *x = PICK(left, right)[*x]; }
    __global__ void literal(int *x) { *x = PICK("abcdefghij", "abcdefghiJ")[*x]; }
    __global__ void PICK(old_name, new_name)() {}
    __attribute__((visibility(PICK("default", "hidden")))) int visible() { return 1; }
    __attribute__((section(PICK("one", "two")))) int placed = 1;
    const char *file() { return PICK("a.h", "./a.h"); }
    #ifdef OTHER
    #warning only theirs
    #endif
    #ifdef BROKEN
    #error broken
    #endif"#;

on!(names_each_kind_of_difference: hip6);
fn names_each_kind_of_difference(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_BUILD_PRECOMPILE", "0")
        .wrap_compiler("exec $clang \"$@\" $(cat $root/extra-flags)");
    let extra_flags = |flags: &str| fs::write(p.root.join("extra-flags"), flags).unwrap();
    p.app.write("kernels/a.hip", TWO_FACED);
    extra_flags("");
    p.verify();

    extra_flags("-DOTHER");
    let found = differences(&p);
    for expected in [
        "code code(int*) gfx90a",
        "descriptor descriptor(int*) gfx90a",
        "metadata descriptor(int*) gfx90a",
        "data data gfx90a",
        "code address(int*) gfx90a",
        "code literal(int*) gfx90a",
        "data the string \"abcdefghiJ\" is only from the driver",
        "code old_name() gfx90a",
        "registered-name old_name() host",
        "registered-name new_name() host",
        "host-symbol visible() host",
        "host-symbol placed host",
        "host-symbol file() host",
        "host-data the string \"a.h\" is only in the build",
        "diagnostic only from the driver: kernels/a.hip:19:6: warning: only theirs [-W#warnings]",
    ] {
        assert!(found.contains(expected), "no `{expected}` in {found:#?}");
    }
    assert!(
        !found
            .iter()
            .any(|line| line.contains("same(") || line.starts_with("descriptor code")),
        "{found:#?}"
    );

    extra_flags("-DBROKEN");
    let run = p.cargo("hip verify");
    assert_eq!(run.status.code(), Some(1));
    for phrase in [
        "kernels/a.hip [gfx90a]\n    error: the driver failed where the build did not",
        "error: broken",
    ] {
        assert!(run.stdout.contains(phrase), "{}", run.stdout);
    }
}

/// With `SWAPPED` defined, the same definitions come in another order.
const SWAPPABLE: &str = r#"#include <hip/hip_runtime.h>
    #define PART(name, number, word) \
        __constant__ int name##_variable[number] = {number}; \
        extern const __device__ int name##_table[4] = {number, 5, 2, 7}; \
        __device__ __noinline__ int name##_function(int x) { return name##_table[x - 1] + word[x]; } \
        __device__ int (*name##_pointer)(int) = name##_function; \
        __global__ void name(int *x) { *x = name##_function(*x) + name##_variable[*x] + name##_pointer(*x); } \
        const char *name##_text() { return word; }
    #ifdef SWAPPED
    PART(second, 300, "another word") PART(first, 3, "a word")
    #else
    PART(first, 3, "a word") PART(second, 300, "another word")
    #endif
    int start(int);
    #ifdef LATE_FIRST
    int late = start(2), early = start(1);
    #else
    int early = start(1), late = start(2);
    #endif"#;

on!(placement_is_no_difference_but_the_order_of_initialisers_is: hip7);
fn placement_is_no_difference_but_the_order_of_initialisers_is(hip: Hip) {
    let mut p = Project::at(hip, "p", &["gfx1201"]);
    p.set("HIP_BUILD_PRECOMPILE", "0")
        .wrap_compiler("exec $clang \"$@\" $(cat $root/extra-flags)");
    let file = p.root.join("extra-flags");
    let extra_flags = |flags: &str| fs::write(&file, flags).unwrap();
    p.app
        .settings("host-flags = [\"-O2\"]")
        .write("kernels/a.hip", SWAPPABLE);
    extra_flags("");
    p.cargo("hip check").ok();

    extra_flags("-DSWAPPED");
    p.verify();
    extra_flags("-DSWAPPED -DLATE_FIRST");
    assert_eq!(
        differences(&p),
        ["host-symbol _GLOBAL__sub_I_a.hip host".to_owned()].into()
    );
}

on!(never_passes_without_comparing: hip5);
fn never_passes_without_comparing(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1");
    p.cargo("hip check").ok();
    let reference = p.find("reference").remove(0);
    fs::write(&reference, "damaged").unwrap();
    p.cargo("hip verify")
        .fails_with(&["is damaged", "cargo clean -p app"]);
    fs::remove_file(reference).unwrap();
    p.cargo("hip verify")
        .fails_with(&["records no reference commands", "cargo update hip-build"]);
    p.app.probe("a", "wrong");
    p.cargo("hip verify")
        .fails_with(&["the build failed, so there is nothing to verify"]);
}
