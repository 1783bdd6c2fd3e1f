use std::process::Command;

use hip_tests::*;

const NO_GPU: &str = "No AMD GPU was found, so no kernel ran.\n";
const EXAMPLES: [(&str, &str); 5] = [
    ("saxpy", "[12.0, 24.0, 36.0]\n"),
    ("rdc", "[103, 106, 109]\n"),
    ("module", "[1, 4, 9]\n"),
    ("blur-app", "[9, 18, 36]\n"),
    ("cross-crate", "[101, 104, 109]\n"),
];

/// Copies the examples into the project, so that nothing is written to the repository.
pub fn copy_of_examples(p: &Project) -> std::path::PathBuf {
    let dir = p.root.join("examples");
    let script = r#"set -e
        mkdir "$1"
        tar -C "$0/examples" --exclude=target -chf - . | tar -C "$1" -xf -
        find "$1" -name Cargo.toml -exec sed -i -E "s|(\.\./)+hip-build|$0/hip-build|" {} +
        cp "$0/Cargo.lock" "$1""#;
    Command::new("sh")
        .args(["-c", script])
        .arg(repository())
        .arg(&dir)
        .ok();
    dir
}

/// An optimised program shares no compiled dependency with hip-build, which then stays fresh.
fn with_other_crates(p: &mut Project) {
    p.set("CARGO_NET_OFFLINE", "false")
        .set("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
}

/// Every unit of the workspace in `dir` must have device code, and that must be the driver's.
fn verify_all(p: &Project, dir: &std::path::Path) {
    let report = p
        .cargo_command("hip verify --workspace --json")
        .current_dir(dir)
        .run()
        .json();
    for unit in report["units"].as_array().unwrap() {
        assert!(
            unit["compared"]["code_objects"].as_u64().unwrap() > 0,
            "{unit:#}"
        );
    }
}

on!(compute_the_right_numbers_through_both_commands: hip5, hip6, hip7);
fn compute_the_right_numbers_through_both_commands(hip: Hip) {
    let p = Project::new(hip);
    let dir = copy_of_examples(&p);
    let [first, second] = hip.archs;

    let plain = |line: &str| {
        p.cargo_on_stand_in(line)
            .env("HIP_OFFLOAD_ARCH", hip.archs.join(","))
            .current_dir(&dir)
            .run()
    };
    for (name, expected) in EXAMPLES {
        assert_eq!(plain(&format!("run -p {name}")).ok(), expected);
    }
    assert_eq!(p.command(p.target().join("debug/saxpy")).ok(), NO_GPU);

    p.cargo_command(&format!(
        "hip build --offload-arch {first} --offload-arch={second}"
    ))
    .current_dir(&dir)
    .ok();
    for (name, expected) in EXAMPLES {
        let program = p.target().join("debug").join(name);
        let without_gpu = p.command(&program).run();
        if name == "blur-app" {
            without_gpu.fails_with(&["found no AMD GPU"]);
        } else {
            assert_eq!(without_gpu.ok(), NO_GPU, "{name}");
        }
        for arch in hip.runnable_archs() {
            assert_eq!(
                p.on_stand_in(&program, arch).ok(),
                expected,
                "{name} on {arch}"
            );
        }
        assert!(
            CodeObject::all_in(&program)
                .iter()
                .any(|code| code.arch == second),
            "{name}"
        );
    }
    let again = plain("build").messages();
    assert!(
        !again.contains("Compiling"),
        "`cargo hip` left plain cargo with work to do:\n{again}"
    );

    if hip.llvm >= 22 {
        verify_all(&p, &dir);
    }
}

on!(pass_clippy_and_clangd: hip6);
fn pass_clippy_and_clangd(hip: Hip) {
    let p = Project::new(hip);
    let dir = copy_of_examples(&p);
    p.cargo_command("hip clippy --all-targets -- -D warnings")
        .current_dir(&dir)
        .ok();
    p.cargo_command("hip compile-commands --workspace")
        .current_dir(&dir)
        .ok();
    let entries: serde_json::Value =
        serde_json::from_slice(&std::fs::read(dir.join("compile_commands.json")).unwrap()).unwrap();
    assert_eq!(entries.as_array().unwrap().len(), 7);
    let check = |file: &str| {
        p.command("clangd-19")
            .args([&format!("--check={file}"), "--check-locations=false"])
            .run()
    };
    for entry in entries.as_array().unwrap() {
        let log = check(entry["file"].as_str().unwrap()).messages();
        assert!(
            log.contains("Compile command from CDB") && log.contains("0 errors"),
            "{log}"
        );
    }
}

on!(launchers_take_the_pointers_and_streams_of_cubecl: hip6);
fn launchers_take_the_pointers_and_streams_of_cubecl(hip: Hip) {
    let mut p = Project::new(hip);
    // Otherwise cubecl-hip-sys asks whichever `hipconfig` is on PATH.
    p.set("CUBECL_HIP_SYS_HIP_VERSION_OVERRIDE", "43483");
    with_other_crates(&mut p);
    let dir = copy_of_examples(&p).join("cubecl");
    p.cargo_command("hip build").current_dir(&dir).ok();
    p.cargo_command("hip clippy -- --no-deps -D warnings")
        .current_dir(&dir)
        .ok();
    verify_all(&p, &dir);

    assert_eq!(
        p.on_stand_in(&p.target().join("debug/with-cubecl"), "gfx90a")
            .ok(),
        EXAMPLES[0].1
    );

    p.set("ROCM_PATH", Hip::named("hip7").root());
    verify_all(&p, &dir);
}

on!(a_constant_and_a_type_are_shared_with_rust: hip7);
fn a_constant_and_a_type_are_shared_with_rust(hip: Hip) {
    let mut p = Project::new(hip);
    with_other_crates(&mut p);
    let dir = copy_of_examples(&p).join("half");
    let printed = p.cargo_on_stand_in("run").current_dir(&dir).ok();
    assert_eq!(printed, "[1.5, -2.5]\n");
}
