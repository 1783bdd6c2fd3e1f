//! Code is generated again only for the files whose code changed.

use std::fs;

use hip_tests::*;

/// A source that takes about a second in the back end, and is large enough for hip-build to expect
/// that. Tests share a cache, so each must add code of its own.
fn write_heavy_source(p: &Project, more: &str) {
    let code = format!(
        "#include \"shared.h\"\n/* {} */
        template <int N> __global__ void spin(float *x) {{
            _Pragma(\"unroll\") for (int i = 0; i < 24; i++) x[i] = sinf(x[i + N]) * VALUE;
            asm volatile(\"s_nop 0\");
        }}
        void launch(float *x) {{ spin<1><<<1, 1>>>(x); spin<2><<<1, 1>>>(x); \
        spin<3><<<1, 1>>>(x); }}
        PROBE(a, VALUE)\n{more}",
        "padding ".repeat(5000)
    );
    p.app.source("a", &code).prints(&[], &["a"]);
}

fn device_code_was_reused(p: &Project) -> bool {
    let step = p
        .journal()
        .steps
        .iter()
        .position(|step| step.role == Role::Compile && step.pass == Pass::Device("gfx90a".into()))
        .unwrap();
    assert_eq!(p.journal().steps[step].outcome, Outcome::Ran);
    p.journal().steps[step].code_reused
}

on!(the_first_edit_that_leaves_the_code_alone_generates_none: hip5, hip7);
fn the_first_edit_that_leaves_the_code_alone_generates_none(hip: Hip) {
    let p = Project::new(hip);
    write_heavy_source(&p, "__device__ int first_test;");
    p.app.write("kernels/shared.h", "#define VALUE 1");
    assert_eq!(p.results(), [1]);

    p.app.write(
        "kernels/shared.h",
        "__device__ inline int unused() { return 0; }\n#define VALUE 1",
    );
    assert_eq!((p.results(), device_code_was_reused(&p)), (vec![1], true));
    p.app.write("kernels/shared.h", "#define VALUE 2");
    assert_eq!((p.results(), device_code_was_reused(&p)), (vec![2], false));
    p.verify();
}

on!(a_change_that_only_the_back_end_sees_is_not_missed: hip7);
fn a_change_that_only_the_back_end_sees_is_not_missed(hip: Hip) {
    let mut p = Project::new(hip);
    write_heavy_source(&p, "__device__ int second_test;");
    p.app.write("kernels/shared.h", "#define VALUE 1");
    p.run_script().ok();
    let plain = p.code_objects();
    p.app
        .settings("mllvm = [\"-amdgpu-kernarg-preload-count=2\"]");
    p.run_script().ok();
    assert!(!device_code_was_reused(&p) && p.code_objects() != plain);

    // Now only the cache has the first code.
    p.app
        .settings("")
        .write("kernels/shared.h", "// An edit.\n#define VALUE 1");
    p.run_script().ok();
    assert!(device_code_was_reused(&p) && p.code_objects() == plain);
}

on!(the_back_ends_warnings_keep_their_lines: hip7);
fn the_back_ends_warnings_keep_their_lines(hip: Hip) {
    let p = Project::new(hip);
    let kernel =
        "__global__ void endless(int *x) {\n_Pragma(\"unroll\") while (*x) x += *x; *x = 1; }";
    p.app.write("kernels/warns.h", kernel);
    write_heavy_source(&p, "#include \"warns.h\"");
    let build = |header: &str, blank_lines: usize| {
        p.app
            .write("kernels/shared.h", &format!("{header}\n#define VALUE 1"));
        p.app
            .write("kernels/warns.h", &("\n".repeat(blank_lines) + kernel));
        let output = p.run_script().ok();
        let expected = format!(
            "kernels/warns.h:{}:17: warning: loop not unrolled",
            blank_lines + 1
        );
        (output.contains(&expected), device_code_was_reused(&p))
    };
    assert_eq!(build("", 0), (true, false));
    assert_eq!(build("// An edit.", 0), (true, true));
    assert_eq!(build("// An edit.", 2), (true, true));
    let ignored = "#pragma clang diagnostic ignored \"-Wpass-failed\"";
    assert_eq!(build(ignored, 2), (false, false));
    assert!(build(&format!("#if 0\n{ignored}\n#endif"), 2).0);
}

on!(thin_lto_keeps_the_code_of_unchanged_files: hip7);
fn thin_lto_keeps_the_code_of_unchanged_files(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("rdc = true\nlto = \"thin\"\nname = \"thin\"");
    p.app
        .probe("a", "1")
        .probe("b", "1 + 1")
        .prints(&[], &["a", "b"]);
    assert!(!p.cargo("build").messages().contains("warning"));
    let stamps = || {
        let stamp =
            |path: std::path::PathBuf| (fs::metadata(&path).unwrap().modified().unwrap(), path);
        p.find("llvmcache-*")
            .into_iter()
            .map(stamp)
            .collect::<Vec<_>>()
    };
    let before = stamps();

    p.app.probe("a", "3");
    assert_eq!(p.results(), [3, 2]);
    let after = stamps();
    assert!(
        before.len() == 2 && after.len() == 3 && before.iter().all(|entry| after.contains(entry)),
        "{after:?}"
    );

    // Each entry is still a valid object, but the wrong one.
    for (_, path) in &after[1..] {
        fs::copy(&after[0].1, path).unwrap();
    }
    p.app.probe("a", "4");
    assert_eq!(p.results(), [4, 2]);
    p.verify();
}
