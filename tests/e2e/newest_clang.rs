//! conda-forge's clang 23, whose default is the new offload driver, and whose GCC is its own.
//! `HIP_TEST_WITH=clang23` gives it all of hip7's tests.

use hip_tests::*;

use crate::host_link::NEW_CXX;

on!(builds_what_its_driver_would: clang23);
fn builds_what_its_driver_would(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .source(
            "a",
            "__device__ int number = 4;\nPROBE(a, number + __clang_major__)",
        )
        .source("text", NEW_CXX)
        .prints(&[], &["a", "text"]);
    for rdc in [false, true] {
        p.app.settings(&format!("rdc = {rdc}\nstd = 'c++20'"));
        assert_eq!(p.results(), [27, 43]);
        p.verify();
    }
}

on!(links_device_code_across_crates: clang23);
fn links_device_code_across_crates(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("base")
        .links()
        .settings("rdc = true\nexport = true")
        .source("b", "__device__ int twice(int x) { return 2 * x; }");
    p.app
        .depends_on(&["base"])
        .settings("rdc = true\nimport = ['base']")
        .source("a", "__device__ int twice(int);\nPROBE(a, twice(21))")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [42]);
}

on!(sees_what_assembly_reads: clang23);
fn sees_what_assembly_reads(hip: Hip) {
    crate::inputs::a_file_that_assembly_reads_is_an_input(hip);
}

on!(what_it_cannot_do_gets_a_cure: clang23);
fn what_it_cannot_do_gets_a_cure(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("host-flags = ['-fprofile-instr-generate']")
        .probe("a", "1");
    p.run_script()
        .fails_with(&["from clang 23", "`--coverage`"]);
    p.app
        .settings("host-flags = ['--coverage']")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [1]);

    p.set("ROCM_PATH", Hip::named("hip7_itself").root())
        .set("HIPCXX", hip.tool("clang++"));
    p.app.source("a", "#include <hip/hip_fp16.h>");
    p.run_script().fails_with(&["too old for this clang"]);
}
