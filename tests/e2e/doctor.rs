//! `cargo hip doctor`.

use hip_tests::*;

on!(describes_a_sound_toolchain: hip5, hip7_itself);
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
    assert_eq!((knows("gfx90a"), knows("gfx950")), (true, hip.llvm >= 22));
    let two_archs = p.cargo("hip doctor --offload-arch gfx90a;gfx908").ok();
    assert!(
        two_archs.contains("links for gfx908, gfx90a"),
        "{two_archs}"
    );
    let text = p.cargo("hip doctor").ok();
    insta::assert_snapshot!(
        format!("doctor-hip{}", hip.runtime.0),
        super::errors::portable(&p, text.split_once("GPUs").unwrap().1)
    );
}

on!(explains_the_usual_failures: hip7_itself);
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
        .run();
    has(run.stdout, "lld is missing");

    let unloadable = copy_without("d", "lib/libamdhip64.so");
    let mut rename = p.command("patchelf");
    rename.args(["--set-soname", "libamdhip64.so.99", "--output"]);
    let copy = unloadable.join("lib/libamdhip64.so");
    rename
        .arg(copy)
        .arg(hip.root().join("lib/libamdhip64.so"))
        .ok();
    has(
        complaint("ROCM_PATH", &unloadable),
        "the loader cannot find libamdhip64.so.99",
    );
}

/// The exit code, and a line for each check.
fn checks(doctor: &mut std::process::Command) -> (i32, String) {
    let run = doctor.arg("--json").run();
    let report: serde_json::Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    let line = |check: &serde_json::Value| {
        let fields = ["status", "name", "detail", "cure"].map(|key| check[key].as_str());
        fields
            .map(Option::unwrap_or_default)
            .join(" ")
            .replace('\n', " ")
            + "\n"
    };
    let lines = report["checks"].as_array().unwrap().iter().map(line);
    (run.status.code().unwrap(), lines.collect())
}

/// One check's line must hold each phrase.
#[track_caller]
fn expect(doctor: &mut std::process::Command, code: i32, phrases: &[&str]) {
    let (exit_code, text) = checks(doctor);
    let is_it = |line: &str| phrases.iter().all(|phrase| line.contains(phrase));
    assert!(
        exit_code == code && text.lines().any(is_it),
        "{exit_code}\n{text}"
    );
}

fn doctor_on(p: &Project, machine: &Machine) -> std::process::Command {
    let mut doctor = p.cargo_command("hip doctor");
    machine.host(&mut doctor);
    doctor
}

on!(agrees_with_the_build: hip6);
fn agrees_with_the_build(hip: Hip) {
    let mut p = Project::new(hip);
    let doctor = |p: &Project| p.cargo_command("hip doctor");
    let generic = ["--offload-arch", "gfx9-generic;gfx11-generic"];
    expect(
        doctor(&p).args(generic),
        0,
        &["ok compile", "gfx11-generic"],
    );
    expect(
        doctor(&p).env("HIP_PLATFORM", "nvidia"),
        1,
        &["HIP_PLATFORM=nvidia"],
    );
    expect(
        doctor(&p).env("HIP_OFFLOAD_ARCH", "gfx999"),
        1,
        &["gfx999", "HIP_OFFLOAD_ARCH"],
    );
    let static_link = "-Ctarget-feature=+crt-static";
    expect(doctor(&p).env("RUSTFLAGS", static_link), 1, &["crt-static"]);
    expect(
        doctor(&p).env("HIP_BUILD_SKIP", "1"),
        0,
        &["warning", "HIP_BUILD_SKIP"],
    );
    if hip.runtime < (6, 4) {
        expect(
            &mut doctor(&p),
            0,
            &["warning versions", "HIP 6.4", "runtime is 6.3"],
        );
    }

    p.app
        .write(".cargo/config.toml", "[env]\nHIPFLAGS = '-fno-such-flag'");
    expect(
        &mut doctor(&p),
        1,
        &["error compile", "-fno-such-flag", "HIPFLAGS"],
    );
    p.app.remove(".cargo/config.toml");
    p.app.settings("mllvm = ['-no-such-option']");
    expect(&mut doctor(&p), 1, &["-no-such-option", "Cargo.toml"]);
    p.app
        .settings("override = [{ archs = ['gfx90a'], flags = ['--bogus'] }]");
    expect(&mut doctor(&p), 1, &["error compile", "--bogus"]);
    p.app.settings("export = true");
    expect(&mut doctor(&p), 1, &["error compile", "links"]);
    p.app.settings(
        "archs = []\nsupported-archs = ['gfx11*']\nflags = ['-Werror=missing-prototypes']",
    );
    let unusual = [("CXXSTDLIB", ""), ("RUSTFLAGS", "-Cprefer-dynamic")];
    expect(doctor(&p).envs(unusual), 0, &["warning archs", "gfx90a"]);
    p.app.settings("link-libs = ['nowhere']");
    expect(&mut doctor(&p), 1, &["error compile", "library `nowhere`"]);
    p.app
        .settings("link-libs = ['damaged']\nlink-search = ['lib']")
        .write("lib/libdamaged.so", "no library");
    expect(&mut doctor(&p), 1, &["error link"]);
    expect(doctor(&p).current_dir("/"), 0, &["ok compile", "gfx90a"]);
}

on!(only_compress_needs_the_bundler: hip7_itself);
fn only_compress_needs_the_bundler(hip: Hip) {
    let mut p = Project::new(hip);
    let root = p.root.join("rocm");
    crate::installs::arrange(hip, &root, crate::installs::AMD);
    p.set("ROCM_PATH", root).app.probe("a", "1");
    expect(&mut p.cargo_command("hip doctor"), 0, &["ok link"]);
    p.app.settings("compress = true");
    p.run_script().fails_with(&["turn `compress` off"]);
    expect(
        &mut p.cargo_command("hip doctor"),
        1,
        &["turn `compress` off"],
    );
}

on!(launches_a_kernel: hip5, hip6, hip7);
fn launches_a_kernel(hip: Hip) {
    let mut p = Project::new(hip);
    let mut native = doctor_on(&p, &p.machine("gfx90a,gfx90a"));
    native.args(["--offload-arch", "native"]);
    expect(&mut native, 0, &["ok launch", "2 GPUs"]);
    let unbuilt = p.machine("gfx906");
    expect(
        &mut doctor_on(&p, &unbuilt),
        1,
        &["error launch", "no code", "gfx906"],
    );
    p.app.settings("output = 'module'");
    expect(&mut doctor_on(&p, &p.machine("gfx90a")), 0, &["ok launch"]);
}

on!(says_why_there_is_no_gpu: hip7);
fn says_why_there_is_no_gpu(hip: Hip) {
    use std::os::unix::fs::PermissionsExt;
    let p = Project::new(hip);
    let machine = p.machine("gfx90a");
    let mut hidden = doctor_on(&p, &machine);
    hidden.env("ROCR_VISIBLE_DEVICES", "-1");
    expect(&mut hidden, 0, &["warning launch", "ROCR_VISIBLE_DEVICES"]);
    let mut unknown = doctor_on(&p, &p.machine("gfx11ff"));
    expect(
        &mut unknown,
        1,
        &["error launch", "gfx11ff", "HSA_OVERRIDE_GFX_VERSION"],
    );

    let driver = machine.dir.join("dev/kfd");
    std::fs::set_permissions(&driver, std::fs::Permissions::from_mode(0o444)).unwrap();
    let mut not_in_group = p.without_privileges(doctor_on(&p, &machine));
    expect(&mut not_in_group, 1, &["error device /dev/kfd", "`render`"]);
    std::fs::remove_file(driver).unwrap();
    expect(
        &mut doctor_on(&p, &machine),
        1,
        &["error device", "--device=/dev/kfd"],
    );

    let wsl = p.machine("");
    wsl.write("dev/dxg", "");
    expect(&mut doctor_on(&p, &wsl), 0, &["warning launch", "WSL2"]);
}
