//! Host code registers its kernels and variables under names that the device code has.

use hip_tests::*;

/// Two files get this code, so each `static` name exists twice.
pub fn every_kind(name: &str, base: i32) -> String {
    format!(
        "static __device__ int private_variable = 1;
         static __constant__ int private_constant = 2;
         __device__ int {name}_variable = 3;
         __constant__ int {name}_constant = 4;
         __managed__ int {name}_managed = 5;
         static int set() {{
             int values[] = {{{base}, 20, 300, 4000}};
             {name}_managed += 49995;
             return hipMemcpyToSymbol(private_variable, values, 4) | \
             hipMemcpyToSymbol(private_constant, values + 1, 4)
                 | hipMemcpyToSymbol({name}_variable, values + 2, 4) | \
                 hipMemcpyToSymbol({name}_constant, values + 3, 4);
         }}
         extern \"C\" int {name}_set() {{ return set(); }}
         static __global__ void sum(int *out) {{
             *out = private_variable + private_constant + {name}_variable + {name}_constant + \
             {name}_managed;
         }}
         template <int N> __global__ void fill(int *out) {{ *out = N; }}
         namespace {{ __global__ void hidden(int *out) {{ *out = -{base} * -2; }} }}
         extern \"C\" int {name}_sum() {{ return result_of(sum); }}
         extern \"C\" int {name}_others() {{ return result_of(fill<100>) + result_of(hidden); }}"
    )
}

pub const CALLS: [&str; 6] = ["a_set", "b_set", "a_sum", "b_sum", "a_others", "b_others"];
pub const EXPECTED: [i32; 6] = [0, 0, 54321, 54322, 102, 104];

on!(of_every_kind: hip6, hip7);
fn of_every_kind(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .source("a", &every_kind("a", 1))
        .source("b", &every_kind("b", 2))
        .prints(&[], &CALLS);
    for settings in ["", "rdc = true", "rdc = true\nhost-flags = [\"-O2\"]"] {
        p.app.settings(settings);
        assert_eq!(p.results(), EXPECTED, "{settings}");
    }
}

on!(a_name_that_one_arch_lacks_is_an_error_unless_listed: hip5, hip6, hip7);
fn a_name_that_one_arch_lacks_is_an_error_unless_listed(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let other = hip.archs[1];
    p.app
        .source(
            "a",
            &format!("#ifndef __{other}__\n__device__ int counter;\nPROBE(a, 5)\n#endif"),
        )
        .prints(&[], &["a"]);
    for settings in ["", "rdc = true\nhost-flags = [\"-O2\"]"] {
        p.app.settings(settings);
        p.run_script().fails_with(&[
            "`a_kernel`",
            &format!("`counter` is missing for {other}"),
            "arch-specific",
        ]);
    }
    p.app
        .settings("arch-specific = [\"a_kernel\", \"counter\"]");
    p.cargo("build").ok();
    assert_eq!(p.printed_on("gfx90a"), [5]);
}

on!(clangs_lost_static_variable_is_explained: hip6, hip7);
fn clangs_lost_static_variable_is_explained(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("rdc = true").source(
        "a",
        "static __device__ int x;\nPROBE(a, x)\n\
         extern \"C\" int set(int to) { return hipMemcpyToSymbol(x, &to, 4); }",
    );
    p.run_script()
        .fails_with(&["bug in clang", "Move the host code's use above the kernel"]);
}

on!(under_the_new_driver_comes_early_and_once: hip7);
fn under_the_new_driver_comes_early_and_once(hip: Hip) {
    let mut p = Project::new(hip);
    let uses = |name: &str| format!("extern __managed__ int shared;\nPROBE({name}, ++shared)\n");
    let at_start = "static int early = a();\nextern \"C\" int at_start() { return early; }";
    let defines = "__managed__ int shared = 10;\nextern \"C\" int on_host() { return shared; }";
    p.app
        .settings("rdc = true\nflags = ['--offload-new-driver']")
        .source("a", &(uses("a") + at_start))
        .source("b", &uses("b"))
        .source("c", defines)
        .prints(&[], &["at_start", "b", "on_host"]);
    assert_eq!(p.results(), [11, 12, 12]);
    let mut logged = p.on_stand_in(&p.program(), "gfx90a");
    let log = logged.env("AMD_LOG_LEVEL", "3").run().messages();
    assert_eq!(log.matches("ihipMallocManaged ptr").count(), 1);
}
