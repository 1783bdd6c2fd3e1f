//! Verifying, generating bindings and making the product are steps like any other.

use std::fs;

use hip_tests::*;

const KERNEL: &str = "/// First words.\n__global__ void fill(int *out) { *out = 1; }";

/// Runs the build script, and returns the roles of the built-in steps that ran.
#[track_caller]
fn rerun(p: &Project) -> Vec<String> {
    p.run_script().ok();
    let role = |step: String| step.split(' ').next().unwrap().to_owned();
    p.built_in_steps("ran").into_iter().map(role).collect()
}

on!(each_runs_only_if_what_it_read_or_wrote_has_changed: hip7);
fn each_runs_only_if_what_it_read_or_wrote_has_changed(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let rust_file = p.root.join("out/kernels.rs");
    let rust = || fs::read_to_string(&rust_file).unwrap();
    for (settings, last) in [("rdc = true", "archive"), ("output = 'module'", "bundle")] {
        p.app
            .settings(&format!(
                "bindings = true\nhost-flags = ['-g0']\n{settings}"
            ))
            .source("a", KERNEL);
        let mut ran = rerun(&p);
        ran.sort();
        let mut all = vec![last, "bindings", "verify"];
        all.sort();
        assert_eq!(ran, all);
        assert_eq!(rerun(&p), [""; 0]);
        assert_eq!(p.built_in_steps("fresh").len(), 3);

        // Without debug information, no object shows this edit.
        p.app.source("a", &KERNEL.replace("First", "Other"));
        assert_eq!(rerun(&p), ["bindings"]);
        assert!(rust().contains("Other words."));

        fs::write(&rust_file, "").unwrap();
        assert_eq!(rerun(&p), ["bindings"]);
        assert!(rust().contains("Other words."));

        let product = p.journal().product;
        let bytes = fs::read(&product).unwrap();
        fs::remove_file(&product).unwrap();
        assert_eq!(rerun(&p), [last]);
        assert!(fs::read(&product).unwrap() == bytes);
    }
}

on!(plan_shows_each_of_them_and_the_check_of_a_header: hip7);
fn plan_shows_each_of_them_and_the_check_of_a_header(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("bindings = true");
    for name in ["a", "b"] {
        let code = format!("#include <vector>\n__global__ void {name}() {{}}");
        let text = format!("#include <hip/hip_runtime.h>\n{code}\n");
        p.app.write(&format!("kernels/{name}.hip"), &text);
    }
    let plan = p.cargo("hip plan").ok();
    for step in [
        "# check vector [gfx90a]",
        "# verify kernels [all archs]",
        "# bindings kernels [all archs]",
        "# archive kernels [all archs]",
    ] {
        assert!(plan.contains(step), "{step}\n{plan}");
    }
}
