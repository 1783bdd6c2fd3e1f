//! Host flags that need a runtime in the program: coverage, sanitizers and OpenMP.

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};
use crate::side_files::kept;

fn set_host_flags(p: &mut Project, flags: &[&str]) {
    let settings = format!("flags = ['-nogpuinc']\nhost-flags = {flags:?}");
    p.app.settings(&settings);
}

on!(host_coverage_is_written_and_names_real_files: hip5);
fn host_coverage_is_written_and_names_real_files(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    set_host_flags(&mut p, &["-fprofile-instr-generate", "-fcoverage-mapping"]);
    assert_eq!(p.results(), [1]);
    let mut merge = p.command(hip.tool("llvm-profdata"));
    merge
        .args(["merge", "default.profraw", "-o", "all.profdata"])
        .ok();
    let mut show = p.command(hip.tool("llvm-cov"));
    show.args(["show", "--instr-profile=app/all.profdata"]);
    let report = show.arg(p.program()).current_dir(&p.root).ok();
    assert!(report.contains(" 1|extern \"C\" int answer()"), "{report}");

    set_host_flags(&mut p, &["--coverage"]);
    assert_eq!(p.results(), [1]);
    let counts = kept(&p, "a.gcda");
    assert!(counts[0].with_extension("gcno").exists());
}

on!(a_dependent_gets_the_sanitizers_runtime: hip5);
fn a_dependent_gets_the_sanitizers_runtime(hip: Hip) {
    let mut p = Project::new(hip);
    let code = "PROBE(a, 1)\n#include <cstdlib>\nextern \"C\" int host() {\n\
                volatile int *p = new int[1]{2}; return p[getenv(\"OVERRUN\") != 0]; }";
    let mut sys = p.library("sys");
    sys.settings("host-flags = ['-fsanitize=address']")
        .source("a", code);
    p.app
        .plain_rust()
        .depends_on(&["sys"])
        .prints(&["sys"], &["a", "host"]);
    p.set("ASAN_OPTIONS", "detect_leaks=0");
    assert_eq!(p.results(), [1, 2]);
    let mut overrun = p.on_stand_in(&p.program(), "gfx90a");
    overrun
        .env("OVERRUN", "1")
        .run()
        .fails_with(&["heap-buffer-overflow"]);

    sys.settings(
        "host-flags = ['-fsanitize=undefined']\n\
         override = [{ files = ['kernels/a.hip'], host-flags = ['-fsanitize=address'] }]",
    )
    .write("kernels/b.hip", "");
    assert_eq!(p.results(), [1, 2]);
}

on!(host_openmp_links_and_a_missing_runtime_is_named: hip6);
fn host_openmp_links_and_a_missing_runtime_is_named(hip: Hip) {
    let mut p = host_project(hip);
    let start = "static int threads() { int n = 0;\n\
                 #pragma omp parallel num_threads(3) reduction(+ : n)\n++n;\nreturn n; }\n\
                 #define N threads()";
    set_up(&mut p, "", start);
    set_host_flags(&mut p, &["-fopenmp"]);
    assert_eq!(p.results(), [3]);

    set_host_flags(&mut p, &["--coverage", "-resource-dir=/none"]);
    let directives = p.run_script().ok();
    assert!(directives.contains("install compiler-rt"), "{directives}");
}

on!(a_runtime_that_cannot_be_linked_is_named: hip7_itself);
fn a_runtime_that_cannot_be_linked_is_named(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    // The root has no libraries.
    set_host_flags(&mut p, &["-fopenmp=libgomp", "--sysroot=none", "-pg"]);
    let messages = p.cargo("build").messages();
    for part in ["needs libgomp.so", "-Clink-arg=-pg"] {
        assert!(messages.contains(part), "{messages}");
    }
    assert_eq!(p.results(), [1]);
}
