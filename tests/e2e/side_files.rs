//! Flags that have the tools write more than their output.

use std::fs;
use std::path::PathBuf;

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};
use crate::rebuild::assert_fresh;

/// The files of this name in the steps' own folders.
pub fn kept(p: &Project, name_pattern: &str) -> Vec<PathBuf> {
    let found = p.find(name_pattern);
    for path in &found {
        assert!(path.to_str().unwrap().contains("/side-files/"), "{path:?}");
    }
    found
}

on!(sources_of_one_name_keep_their_own_temporary_files: hip7);
fn sources_of_one_name_keep_their_own_temporary_files(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("flags = ['-save-temps']")
        .prints(&[], &["d1", "d2"]);
    for n in 1..=2 {
        let code = format!(
            "#include \"../probe.h\"\nstatic __global__ void op(int *out) {{ *out = {n}; }}\n\
             extern \"C\" int d{n}() {{ return result_of(op); }}"
        );
        p.app.write(&format!("kernels/d{n}/op.hip"), &code);
    }
    assert_eq!(p.results(), [1, 2]);
    assert_fresh(&p, "build");
    assert_eq!(kept(&p, "op-*gfx90a.s").len(), 2);
    p.verify();
    assert_eq!(kept(&p, "*.hipi").len(), 4);
}

on!(each_step_keeps_its_side_files_until_it_runs_again: hip5, hip7);
fn each_step_keeps_its_side_files_until_it_runs_again(hip: Hip) {
    let mut p = host_project(hip);
    let flags = "-g -gsplit-dwarf -ftime-trace -fstack-usage -fsave-optimization-record";
    set_up(&mut p, flags, ONE);
    let messages = p.cargo("build").messages();
    assert!(!messages.contains("warning"), "{messages}");
    p.app.write("build.rs", "fn main() { hip_build::build() }");
    assert_eq!(p.results(), [1]);
    assert_eq!(p.steps("ran"), [""; 0]);
    for name in ["a.dwo", "a.json", "a.su", "a.opt.yaml"] {
        assert!(!kept(&p, name).is_empty(), "{name}");
    }
    let mut dump = p.command(hip.tool("llvm-dwarfdump"));
    let units = dump.arg("--recurse-depth=0").arg(p.journal().product).ok();
    let dwo = kept(&p, "a.dwo").remove(0);
    assert!(units.contains(dwo.to_str().unwrap()), "{units}");

    fs::remove_file(&dwo).unwrap();
    p.app.write("build.rs", "fn main() { hip_build::build(); }");
    p.cargo("build").ok();
    assert!(dwo.exists());

    set_up(&mut p, "", ONE);
    p.cargo("build").ok();
    assert!(kept(&p, "a.dwo").is_empty());
}

on!(an_rdc_link_keeps_its_side_files_too: hip5, hip7);
fn an_rdc_link_keeps_its_side_files_too(hip: Hip) {
    let mut p = host_project(hip);
    let kernel = "extern \"C\" __attribute__((global)) void k(int *out) { *out = 1; }";
    p.app.write("kernels/a.hip", kernel);
    p.app.settings(
        "rdc = true\noutput = 'module'\nflags = ['-nogpuinc', '-fsave-optimization-record']\n\
         offload-linker = ['--save-temps']",
    );
    p.run_script().ok();
    assert_eq!(kept(&p, "kernels.co*.precodegen.bc").len(), 1);
    assert_eq!(kept(&p, "kernels.co.opt.ld.yaml*").len(), 1);

    p.app
        .settings("rdc = true\nflags = ['-nogpuinc', '-save-temps']")
        .write("kernels/a.hip", "");
    p.run_script().ok();
    assert_eq!(p.find("null-*"), [] as [PathBuf; 0]);
}

on!(a_file_that_the_linker_is_told_to_write_is_no_input: hip7);
fn a_file_that_the_linker_is_told_to_write_is_no_input(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    let settings = "rdc = true\nflags = ['-nogpuinc']\n\
                    offload-linker = ['-Map=out.map', '--opt-remarks-filename', 'r.yaml']";
    p.app.settings(settings);
    for _ in 0..2 {
        p.cargo("clean -p app").ok();
        let messages = p.cargo("build").messages();
        assert!(!messages.contains("warning"), "{messages}");
        assert_fresh(&p, "build");
        p.app.remove("out.map");
    }
    let directives = p.set("HIP_OFFLOAD_ARCH", "gfx90a,gfx942").run_script().ok();
    assert!(directives.contains("every device link"), "{directives}");
}

on!(a_side_file_that_cannot_be_kept_apart_is_named: hip7);
fn a_side_file_that_cannot_be_kept_apart_is_named(hip: Hip) {
    let mut p = host_project(hip);
    for flag in ["-Wp,-MD,x.d", "-MFx.d"] {
        set_up(&mut p, flag, ONE);
        p.run_script().fails_with(&["Cargo.toml:", "remove it"]);
    }
    p.app.write("traces/.keep", "");
    for (flags, warning) in [
        ("-foptimization-record-file=a", "every compile writes a,"),
        ("-ftime-trace=traces/", "each pass writes over"),
        ("-Xoffload-linker --dependency-file=d", "has no effect"),
    ] {
        set_up(&mut p, flags, ONE);
        let directives = p.run_script().ok();
        assert!(directives.contains(warning), "{directives}");
    }
}
