//! Each known layout, put together from a real toolchain's parts.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hip_tests::*;

fn link(target: PathBuf, at: PathBuf) {
    std::fs::create_dir_all(at.parent().unwrap()).unwrap();
    symlink(target, at).unwrap();
}

/// Where the headers, LLVM, the device libraries and the runtime go.
fn arrange(hip: Hip, root: &Path, [include, llvm, bitcode, lib]: [&str; 4]) {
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

on!(every_layout_builds: hip7);
fn every_layout_builds(hip: Hip) {
    let amd = ["include", "llvm", "amdgcn/bitcode", "lib"];
    let layouts: [(&str, _, &[(&str, &str)]); 8] = [
        ("rocm-7.2.0", amd, &[("ROCM_PATH", "")]),
        (
            "rocm",
            ["include", "lib/llvm", "amdgcn/bitcode", "lib"],
            &[("HIP_PATH", "")],
        ),
        ("versions/core-10.0", amd, &[("ROCM_PATH", "..")]),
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
        ("by-compiler", amd, &[("HIPCXX", "llvm/bin/clang++")]),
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

on!(installing_after_a_failed_build_just_works: hip7);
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
    arrange(hip, &root, ["include", "llvm", "amdgcn/bitcode", "lib"]);
    assert_eq!(p.results(), [1]);
}
