//! Each known layout, put together from a real toolchain's parts.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hip_tests::*;

pub const AMD: [&str; 4] = ["include", "llvm", "amdgcn/bitcode", "lib"];

pub fn link(target: PathBuf, at: PathBuf) {
    std::fs::create_dir_all(at.parent().unwrap()).unwrap();
    symlink(target, at).unwrap();
}

/// Where the headers, LLVM, the device libraries and the runtime go.
pub fn arrange(hip: Hip, root: &Path, [include, llvm, bitcode, lib]: [&str; 4]) {
    link(hip.root().join("include"), root.join(include));
    link(hip.root().join("amdgcn/bitcode"), root.join(bitcode));
    link(
        hip.root().join("lib/libamdhip64.so"),
        root.join(lib).join("libamdhip64.so"),
    );
    // Copies, since clang looks for its parts beside its real path.
    let (bin, resources) = (
        root.join(llvm).join("bin"),
        format!("lib/clang/{}", hip.llvm),
    );
    link(hip.tool("lld"), bin.join("lld"));
    link(
        hip.root().join("llvm").join(&resources).join("include"),
        root.join(llvm).join(resources).join("include"),
    );
    std::process::Command::new("cp")
        .arg(hip.tool("clang"))
        .arg(bin.join("clang++"))
        .ok();
}

on!(every_layout_builds: hip7_itself);
fn every_layout_builds(hip: Hip) {
    let layouts: [(&str, _, &[(&str, &str)]); 8] = [
        ("rocm-7.2.0", AMD, &[("ROCM_PATH", "")]),
        (
            "rocm",
            ["include", "lib/llvm", "amdgcn/bitcode", "lib"],
            &[("HIP_PATH", "")],
        ),
        ("versions/core-10.0", AMD, &[("ROCM_PATH", "..")]),
        (
            "wheel",
            ["include", "lib/llvm", "lib/llvm/amdgcn/bitcode", "lib"],
            &[],
        ),
        (
            "fedora",
            [
                "include",
                "lib64/rocm/llvm",
                "lib64/rocm/llvm/lib/clang/22/lib/amdgcn/bitcode",
                "lib64",
            ],
            &[("ROCM_PATH", "")],
        ),
        (
            "debian",
            [
                "include",
                "lib/llvm-22",
                "lib/llvm-22/lib/clang/22/amdgcn/bitcode",
                "lib/x86_64-linux-gnu",
            ],
            &[("ROCM_PATH", "")],
        ),
        (
            "nix",
            ["hip/include", "clang", "libs", "hip/lib"],
            &[
                ("HIP_PATH", "hip"),
                ("HIP_CLANG_PATH", "clang/bin"),
                ("HIP_DEVICE_LIB_PATH", "libs"),
            ],
        ),
        ("by-compiler", AMD, &[("HIPCXX", "llvm/bin/clang++")]),
    ];
    let mut p = Project::new(hip);
    p.unset("ROCM_PATH")
        .app
        .probe("a", "HIP_VERSION_MAJOR")
        .prints(&[], &["a"]);
    std::fs::create_dir_all(p.root.join("versions/core-9.9/include/hip")).unwrap();
    std::fs::write(
        p.root.join("versions/core-9.9/include/hip/hip_runtime.h"),
        "#error older",
    )
    .unwrap();
    for (name, places, variables) in layouts {
        let root = p.root.join(name);
        arrange(hip, &root, places);
        let mut cargo = p.cargo_command("build");
        cargo.envs(
            variables
                .iter()
                .map(|(variable, path)| (variable, root.join(path))),
        );
        if name == "wheel" {
            let tool = p.executable("venv/rocm-sdk", &format!("echo {root:?}"));
            cargo.env(
                "PATH",
                format!(
                    "{}:{}",
                    tool.parent().unwrap().display(),
                    std::env::var("PATH").unwrap()
                ),
            );
        }
        cargo.ok();
        assert_eq!(p.printed_on("gfx90a"), [7], "{name}");
        let command = p.journal().steps[0].command.join(" ");
        assert!(
            command.contains(&format!("{}/bin/clang++ ", places[1])) && command.contains(places[2]),
            "{command}"
        );
    }
}

on!(the_distributions_is_found_with_no_variable: hip5);
fn the_distributions_is_found_with_no_variable(hip: Hip) {
    let mut p = Project::new(hip);
    p.unset("ROCM_PATH")
        .app
        .probe("a", "100 * HIP_VERSION_MAJOR + __clang_major__")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [515]);
    assert_eq!(p.set("HIPCC", "hipcc").results(), [515]);
}

on!(installing_after_a_failed_build_just_works: hip7_itself);
fn installing_after_a_failed_build_just_works(hip: Hip) {
    let mut p = Project::new(hip);
    let root = p.root.join("rocm");
    std::fs::create_dir(&root).unwrap();
    p.set("ROCM_PATH", &root)
        .app
        .probe("a", "1")
        .prints(&[], &["a"]);
    p.cargo("build").fails_with(&["not a HIP installation"]);
    // A script that goes on without GPU code must also be run again.
    p.app
        .script("Build::from_manifest().try_compile(\"kernels\").ok();");
    p.cargo("check").ok();
    arrange(hip, &root, AMD);
    assert_eq!(p.results(), [1]);
}

fn unset_project(hip: Hip) -> Project {
    let mut p = Project::new(hip);
    p.unset("ROCM_PATH")
        .app
        .probe("a", "HIP_VERSION_MAJOR")
        .prints(&[], &["a"]);
    p
}

fn put_on_path(p: &mut Project, program: &Path) {
    let (dir, built) = (program.parent().unwrap().display(), built().display());
    let path = std::env::var("PATH").unwrap();
    p.set("PATH", format!("{dir}:{built}:{path}"));
}

on!(pips_rocm_without_its_devel_part: hip7_itself);
fn pips_rocm_without_its_devel_part(hip: Hip) {
    let mut p = unset_project(hip);
    let tool = p.executable("venv/bin/rocm-sdk", "exit 1");
    put_on_path(&mut p, &tool);
    p.run_script().warns(&["pip install rocm[devel]"]);
    assert!(p.cargo("hip doctor").ok().contains("rocm[devel]"));

    let core = p
        .root
        .join("venv/lib/python3.12/site-packages/_rocm_sdk_core");
    let places = ["include", "lib/llvm", "lib/llvm/amdgcn/bitcode", "lib"];
    arrange(hip, &core, places);
    std::fs::rename(
        core.join("lib/libamdhip64.so"),
        core.join("lib/libamdhip64.so.7"),
    )
    .unwrap();
    assert_eq!(p.results(), [7]);
}

on!(an_active_conda_environment: hip7_itself);
fn an_active_conda_environment(hip: Hip) {
    let mut p = unset_project(hip);
    let runtime_only = p.root.join("pytorch");
    link(hip.root().join("include"), runtime_only.join("include"));
    p.set("CONDA_PREFIX", runtime_only);
    p.run_script().warns(&["conda environment", "no compiler"]);

    let prefix = p.root.join("env");
    arrange(hip, &prefix, ["include", "", "elsewhere", "lib"]);
    p.set("CONDA_PREFIX", &prefix)
        .set("DEVICE_LIB_PATH", prefix.join("elsewhere"));
    assert_eq!(p.results(), [7]);
    let report = p.cargo("hip doctor --json").json();
    let reasons = ["root_chosen_by", "device_libraries_chosen_by"];
    let reasons = reasons.map(|key| report["toolchain"][key].as_str().unwrap());
    assert_eq!(reasons, ["CONDA_PREFIX", "DEVICE_LIB_PATH"]);

    // Its activation sets HIPCXX, which outranks the compiler of ROCM_PATH.
    p.set("HIPCXX", prefix.join("bin/clang++"))
        .set("ROCM_PATH", hip.root());
    p.run_script()
        .warns(&["two installations", "ROCM_PATH", "HIPCXX"]);
    let text = p.cargo("hip doctor").ok();
    let line = |start| text.lines().find(|it| it.starts_with(start)).unwrap();
    assert!(line("  HIP ").ends_with("since ROCM_PATH is set"), "{text}");
    assert!(
        line("  compiler ").ends_with("since HIPCXX is set"),
        "{text}"
    );
}

on!(hipcc_is_told_where_clang_is: hip7_itself);
fn hipcc_is_told_where_clang_is(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    let script = "echo \"hipcc-cmd: ${HIP_CLANG_PATH:-/nowhere}/clang++ --version\"";
    let hipcc = p.executable("bin/hipcc", script);
    p.set("HIPCC", hipcc);
    for name in ["first", "second"] {
        let bin = p.root.join(name).join("llvm/bin");
        arrange(hip, &p.root.join(name), AMD);
        p.set("HIP_CLANG_PATH", &bin).run_script().ok();
        let compiler = &p.journal().steps[0].command[0];
        assert_eq!(Path::new(compiler), bin.join("clang++"));
    }
}
