//! `cargo hip doctor`.

use hip_tests::*;

on!(describes_a_sound_toolchain: hip5, hip7);
fn describes_a_sound_toolchain(hip: Hip) {
    let p = Project::new(hip);
    let report = p.cargo("hip doctor --json").json();
    let toolchain = &report["toolchain"];
    assert_eq!(
        (&report["ok"], &toolchain["chosen_by"]),
        (&true.into(), &"ROCM_PATH".into())
    );
    assert!(
        toolchain["compiler_version"]
            .as_str()
            .unwrap()
            .contains(&format!("version {}.", hip.llvm))
    );
    let knows = |arch: &str| {
        toolchain["supported_archs"]
            .as_array()
            .unwrap()
            .contains(&arch.into())
    };
    assert_eq!(
        (knows("gfx90a"), knows("gfx950")),
        (true, hip.name == "hip7")
    );
    let two_archs = p.cargo("hip doctor --offload-arch gfx90a;gfx908").ok();
    assert!(
        two_archs.contains("links for gfx90a, gfx908"),
        "{two_archs}"
    );
    let text = p.cargo("hip doctor").ok();
    insta::assert_snapshot!(
        format!("doctor-{}", hip.name),
        super::errors::portable(&p, text.split_once("GPUs").unwrap().1)
    );
}

on!(explains_the_usual_failures: hip7);
fn explains_the_usual_failures(hip: Hip) {
    let p = Project::new(hip);
    let complaint = |variable: &str, value: &dyn AsRef<std::ffi::OsStr>| {
        let run = p.cargo_command("hip doctor").env(variable, value).run();
        assert_eq!(run.status.code(), Some(1), "{}", run.stdout);
        run.stdout.split_once("Checks").unwrap().1.to_owned()
    };
    let copy_without = |name: &str, part: &str| {
        p.command("cp")
            .arg("-as")
            .arg(hip.root())
            .arg(p.root.join(name))
            .ok();
        p.command("rm")
            .arg("-r")
            .arg(p.root.join(name).join(part))
            .ok();
        p.root.join(name)
    };
    let has = |text: String, cure: &str| assert!(text.contains(cure), "no `{cure}` in {text}");
    has(
        complaint("ROCM_PATH", &copy_without("a", "amdgcn")),
        "install `rocm-device-libs`",
    );
    has(
        complaint("ROCM_PATH", &copy_without("b", "lib")),
        "install the HIP runtime",
    );
    has(
        complaint("CPATH", &Hip::named("hip6").root().join("include")),
        "another HIP shadows this one",
    );

    let old = copy_without("c", "include");
    std::os::unix::fs::symlink(
        Hip::named("hip6").root().join("include"),
        old.join("include"),
    )
    .unwrap();
    has(complaint("ROCM_PATH", &old), "too old for this clang");

    p.app
        .write("../gcc/lib/gcc/x86_64-linux-gnu/99/crtbegin.o", "");
    has(
        complaint(
            "HIPFLAGS",
            &format!("--gcc-toolchain={}/gcc", p.root.display()),
        ),
        "a GCC that has no C++ headers",
    );

    let lonely = p.executable("lonely/clang++", "");
    p.command("cp").arg(hip.tool("clang")).arg(&lonely).ok();
    let resources = format!("-resource-dir=/usr/lib/llvm-{0}/lib/clang/{0}", hip.llvm);
    let run = p
        .command(built().join("cargo-hip"))
        .arg("doctor")
        .env("HIPCXX", lonely)
        .env("HIPFLAGS", resources)
        .env("PATH", "/nowhere")
        .run();
    has(run.stdout, "lld is missing");

    let unloadable = copy_without("d", "lib");
    p.app.write(
        "../d/lib/stub.c",
        "int __hipRegisterFatBinary, __hipUnregisterFatBinary, \
        __hipRegisterFunction, __hipPushCallConfiguration, __hipPopCallConfiguration, \
        hipLaunchKernel;",
    );
    p.command("cc")
        .args([
            "-shared",
            "-Wl,-soname,libamdhip64.so.99",
            "stub.c",
            "-o",
            "libamdhip64.so",
        ])
        .current_dir(unloadable.join("lib"))
        .ok();
    has(
        complaint("ROCM_PATH", &unloadable),
        "the loader cannot find libamdhip64.so.99",
    );
}
