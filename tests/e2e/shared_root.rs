//! Archs share the precompiled part of HIP's headers, and each still gets its own macros.

use hip_tests::*;

fn on_shared_root(p: &Project) -> Vec<String> {
    let steps = p.journal().steps;
    let is_root = |step: usize| steps[step].subject == "the headers that archs share";
    steps
        .iter()
        .filter(|step| step.pch.is_some_and(is_root))
        .map(|step| step.pass.to_string())
        .collect()
}

on!(each_arch_gets_the_drivers_code: hip5, hip6, hip7);
fn each_arch_gets_the_drivers_code(hip: Hip) {
    let p = Project::at(hip, "p", &["gfx1030", "gfx90a"]);
    let code = "#ifdef __gfx90a__\n#define ARCH 90\n#endif\n#ifdef __gfx1030__\n\
        #define ARCH 1030\n#endif
        #ifndef ARCH\n#define ARCH 0\n#endif
        __global__ void lanes(int *x) { *x = warpSize + __shfl_xor(*x, 1) + __smid(); \
        printf(\"%d\", *x); }
        PROBE(a, ARCH)";
    p.app.source("a", code).prints(&[], &["a"]);
    p.cargo("build").ok();
    assert_eq!(on_shared_root(&p), ["gfx1030", "gfx90a"]);
    assert_eq!(p.printed_on("gfx90a"), [90]);
    p.verify();
}

on!(what_one_arch_lacks_is_still_an_error: hip7);
fn what_one_arch_lacks_is_still_an_error(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    // The define keeps other tests' layers out: a cached one does not record what it was built on.
    p.app.settings("defines = { OWN_LAYERS = 1 }");
    p.app.source(
        "a",
        "__global__ void read(hipTextureObject_t image, float *x) { \
        *x = tex2D<float>(image, 0, 0); }",
    );
    p.run_script()
        .fails_with(&["could not compile kernels/a.hip for gfx942", "unavailable"]);
    assert_eq!(on_shared_root(&p), ["gfx90a", "gfx942"]);
}

on!(a_flags_macro_that_the_headers_change_stays_changed: hip7);
fn a_flags_macro_that_the_headers_change_stays_changed(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    // The C library's headers raise this macro's value.
    p.app
        .settings("defines = { _XOPEN_SOURCE = 600 }\nflags = [\"-Werror\"]");
    p.app
        .probe("a", "_XOPEN_SOURCE / 600 + _XOPEN_SOURCE / 700")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [2]);
    assert_eq!(
        (on_shared_root(&p), p.journal().slow_paths),
        (vec!["gfx90a".into()], vec![])
    );
}
