//! Code that was not written for these tests takes the fast path, and comes out as the driver
//! builds it.

use hip_tests::*;

on!(ggml_with_its_common_header_named: hip6, hip7);
fn ggml_with_its_common_header_named(hip: Hip) {
    let mut p = Project::new(hip);
    // One starts with a header of its own, and the other with one that the common header starts
    // with too.
    let is_chosen = |source: &ggml::Source| ["scale", "opt-step-sgd"].contains(&source.name);
    let sources: Vec<ggml::Source> = ggml::LIGHT.iter().copied().filter(is_chosen).collect();
    ggml::write_package(&mut p.app, &sources, &ggml::precompile_setting());
    p.cargo("hip build --offload-arch gfx90a").ok();
    let steps = p.journal().steps;
    let layers = steps
        .iter()
        .filter(|step| step.role == Role::Compile)
        .map(|step| &*steps[step.pch.unwrap()].subject);
    assert_eq!(layers.collect::<Vec<_>>(), [ggml::COMMON_HEADER; 4]);
    p.verify();
}

on!(a_cut_down_ggml_sys_computes_through_ggmls_own_back_end: hip7);
fn a_cut_down_ggml_sys_computes_through_ggmls_own_back_end(hip: Hip) {
    let mut p = Project::new(hip);
    ggml::write_example(&p.app.dir);
    let blas = p.root.join("blas");
    ggml::write_blas_stand_in(&blas);
    p.set("HIP_OFFLOAD_ARCH", "gfx90a");
    p.cargo("check")
        .fails_with(&["cannot find the library `hipblas`"]);
    p.set("LIBRARY_PATH", &blas).set("LD_LIBRARY_PATH", &blas);

    let languages = |options: &str| {
        let plan = p
            .cargo(&format!("hip plan --dry-run --json{options}"))
            .json();
        let sources = plan["units"][0]["sources"].as_array().unwrap().clone();
        ["HIP", "C", "C++"].map(|name| sources.iter().filter(|it| it["language"] == name).count())
    };
    assert_eq!(languages(""), [144, 3, 8]);
    assert_eq!(languages(" -F flash-attention-all-quants"), [189, 3, 8]);

    // The back end's own source and one operation's. What the others define stays undefined.
    let last_calls = format!(
        r#"for name in ["ggml-cuda", "scale"] {{
            build.file(format!("ggml/src/ggml-cuda/{{name}}.cu"));
        }}
        println!("cargo::rustc-link-arg={},-z,lazy");
        build.compile"#,
        ggml::LINK_ARG
    );
    let script = p.app.read("build.rs").replace(
        "build.compile",
        &format!("build.exclude(\"**/*.cu\");\n{last_calls}"),
    );
    p.app.write("build.rs", &script);
    p.cargo("build").ok();
    let program = p.target().join("debug/ggml-sys");
    assert_eq!(p.on_stand_in(&program, "gfx90a").ok(), ggml::EXAMPLE_OUTPUT);
    p.cargo("hip verify --source scale.cu --source ggml-alloc.c")
        .ok();
}
