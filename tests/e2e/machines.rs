//! The archs that a build takes from the machine, and from names that other tools use.

use std::process::Command;

use hip_tests::*;

fn project(hip: Hip) -> Project {
    let mut p = Project::new(hip);
    p.app
        .settings("archs = []\nflags = ['-nogpuinc']")
        .write("kernels/a.hip", "");
    p
}

fn script_on(p: &Project, machine: &Machine) -> Command {
    let mut script = p.script_command("out");
    machine.host(&mut script);
    script
}

#[track_caller]
fn built_for(p: &Project, script: &mut Command) -> String {
    script.ok();
    let passes = p.journal().steps.into_iter().map(|it| it.pass.to_string());
    let mut archs: Vec<String> = passes.filter(|pass| pass.starts_with("gfx")).collect();
    archs.sort();
    archs.dedup();
    archs.join(" ")
}

on!(variables_rename_and_hide_each_gpu: hip7);
fn variables_rename_and_hide_each_gpu(hip: Hip) {
    let p = project(hip);
    let two = p.machine("gfx908,gfx906");
    assert_eq!(built_for(&p, &mut script_on(&p, &two)), "gfx906 gfx908");
    let mut renamed = script_on(&p, &two);
    renamed
        .env("HSA_OVERRIDE_GFX_VERSION", "9.4.2")
        .env("HSA_OVERRIDE_GFX_VERSION_2", "9.0.10");
    assert_eq!(built_for(&p, &mut renamed), "gfx90a gfx942");

    let mut with_unknown = script_on(&p, &p.machine("gfx11ff,gfx90a"));
    with_unknown.run().fails_with(&["gfx11ff"]);
    with_unknown.env("ROCR_VISIBLE_DEVICES", "1");
    assert_eq!(built_for(&p, &mut with_unknown), "gfx90a");

    let mut partly = script_on(&p, &two);
    let run = partly.env("HIP_OFFLOAD_ARCH", "gfx906").run();
    run.warns(&["this machine's gfx908", "ROCR_VISIBLE_DEVICES=1"]);

    let mut none = script_on(&p, &p.machine(""));
    let run = none.env("HSA_OVERRIDE_GFX_VERSION", "9.0.10").run();
    run.fails_with(&["only renames a GPU", "HIP_OFFLOAD_ARCH=gfx90a"]);
    none.env("PYTORCH_ROCM_ARCH", "gfx942;gfx908");
    assert_eq!(built_for(&p, &mut none), "gfx908 gfx942");
    let run = script_on(&p, &two).env("PYTORCH_ROCM_ARCH", "gfx942").run();
    run.warns(&["PYTORCH_ROCM_ARCH", "gfx906, gfx908"]);
}

on!(wsl2s_gpu_is_asked_of_the_runtimes_tools: hip7);
fn wsl2s_gpu_is_asked_of_the_runtimes_tools(hip: Hip) {
    let mut p = project(hip);
    let wsl = p.machine("");
    wsl.write("dev/dxg", "");
    script_on(&p, &wsl).run().fails_with(&["WSL2", "rocminfo"]);

    let listing = "[ \"$HSA_ENABLE_DXG_DETECTION\" = 1 ] && echo '  Name:    gfx1100  '";
    let tools = p.executable("tools/rocminfo", listing).with_file_name("");
    let path = std::env::var("PATH").unwrap();
    p.set("PATH", format!("{}:{path}", tools.display()));
    assert_eq!(built_for(&p, &mut script_on(&p, &wsl)), "gfx1100");
}

on!(other_tools_names_get_what_to_write: hip7);
fn other_tools_names_get_what_to_write(hip: Hip) {
    let mut p = project(hip);
    for (name, advice) in [
        ("gfx94X-dcgpu", "write `gfx942`"),
        ("gfx110X-all", "`gfx1100,gfx1101,gfx1102,gfx1103`"),
        ("gfx940", "gfx942"),
        ("amdgcnspirv", "is not supported"),
        ("all", "gfx1201"),
        ("MI25", "`gfx900`"),
        ("MI300X", "`gfx942`"),
    ] {
        let mut script = p.script_command("out");
        let run = script.env("HIP_OFFLOAD_ARCH", name).run();
        let message = run.fails_with(&[advice]);
        assert!(!message.contains("newer ROCm"), "{message}");
    }
    p.app.settings("optional-archs = ['gfx94X-dcgpu']");
    p.run_script().fails_with(&["family of GPUs"]);
}

on!(a_generic_target_needs_runtime_6_4: hip6, hip7);
fn a_generic_target_needs_runtime_6_4(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_OFFLOAD_ARCH", "gfx11-generic").app.source(
        "a",
        "__global__ void k() {}\nextern \"C\" int loads() {\n\
         hipFuncAttributes it; return hipFuncGetAttributes(&it, (void *)k) == hipSuccess; }",
    );
    p.app.prints(&[], &["loads"]);
    let is_warned = p.cargo("build").messages().contains("ROCm 6.4 or newer");
    assert_eq!(is_warned, hip.runtime < (6, 4));
    assert_eq!(p.printed_on("gfx1100"), [i32::from(!is_warned)]);
}

on!(both_settings_of_a_feature_load: hip7);
fn both_settings_of_a_feature_load(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_OFFLOAD_ARCH", "gfx90a:xnack-;gfx90a:xnack+;gfx1151");
    p.app
        .settings("rdc = true")
        .probe("a", "3")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [3]);
    assert_eq!(p.printed_on("gfx90a:xnack+"), [3]);
}
