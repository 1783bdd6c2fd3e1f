//! `cargo hip` leaves the program, its signals and cargo's fingerprints alone.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};
use crate::rebuild::assert_fresh;

const SIGTERM: i32 = 15;

on!(the_program_gets_the_process_and_its_signals: hip5);
fn the_program_gets_the_process_and_its_signals(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    let runner = p.executable(
        "runner",
        "trap '' USR1\ntrap 'exit 7' TERM\necho $$ >pid.new; mv pid.new pid\n\
         for i in $(seq 300); do sleep 0.1; done",
    );
    let config = format!("target.'cfg(unix)'.runner = {runner:?}");
    p.app.write(".cargo/config.toml", &config);
    let mut nohup = p.through(&["nohup"], &p.cargo_command("hip run"));
    let mut child = nohup
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the program runs", || p.app.dir.join("pid").exists());
    let pid = child.id().to_string();
    assert_eq!(p.app.read("pid").trim(), pid);
    for signal in ["-USR1", "-HUP", "-TERM"] {
        p.command("kill").args([signal, &pid]).ok();
    }
    assert_eq!(child.wait().unwrap().code(), Some(7));
}

on!(a_signal_ends_a_build_or_what_follows_it: hip5);
fn a_signal_ends_a_build_or_what_follows_it(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    p.wrap_compiler(
        "case $TMPDIR in *cargo-hip-verify*) kill -TERM $PPID;; esac\nexec $clang \"$@\"",
    );
    // When it is killed, verify leaves its temporary folder behind.
    let mut verify = p.cargo_command("hip verify -j1");
    let status = verify.env("TMPDIR", &p.root).run().status;
    assert_eq!(status.signal(), Some(SIGTERM));

    p.app.script(
        r#"std::fs::write("socket", std::env::var("CARGO_HIP_PROGRESS").unwrap()).unwrap();
        std::fs::write("started", "").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(3));"#,
    );
    let mut child = p.cargo_command("hip run -q").spawn().unwrap();
    wait_until("the script runs", || p.app.dir.join("started").exists());
    p.command("kill").arg(child.id().to_string()).ok();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
    let socket = p.app.read("socket");
    assert!(!std::path::Path::new(&socket).parent().unwrap().exists());
}

on!(the_users_wrapper_runs_and_no_fingerprint_shows_ours: hip5);
fn the_users_wrapper_runs_and_no_fingerprint_shows_ours(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    let log = p.root.join("log");
    let wrapper = p.executable(
        "app/wrapper",
        &format!("echo \"$@\" >>{log:?}; exec \"$@\""),
    );
    p.app
        .script("println!(\"cargo::rerun-if-env-changed=RUSTC_WRAPPER\");\nbuild();")
        .write("more/x.toml", "build.rustc-wrapper = './wrapper'");
    let check = |p: &Project, options: &str, is_wrapped: bool| {
        p.cargo(&format!("build{options}")).ok();
        assert_fresh(p, &format!("hip build{options}"));
        p.app.write("../log", "").prints(&[], &["answer"]);
        assert_eq!(p.cargo(&format!("hip run{options}")).ok(), "1\n");
        assert_eq!(
            p.app.read("../log").contains("--crate-name app "),
            is_wrapped
        );
        assert_fresh(p, &format!("build{options}"));
    };
    check(&p, "", false);
    check(&p, " --config more/x.toml", true);
    p.app
        .write(".cargo/config.toml", "include = ['../more/x.toml']");
    check(&p, "", true);
    check(p.set("RUSTC_WRAPPER", ""), "", false);
    check(p.set("RUSTC_WRAPPER", wrapper), "", true);
}

on!(the_option_outranks_a_forced_variable: hip5);
fn the_option_outranks_a_forced_variable(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    let forced = "[env]\nHIP_OFFLOAD_ARCH = { value = 'gfx1030', force = true }";
    p.app.write(".cargo/config.toml", forced);
    let archs = |p: &Project| p.journal().variant.unwrap().archs;
    for (line, arch) in [
        ("hip run --offload-arch gfx908", "gfx908"),
        ("hip build", "gfx1030"),
        ("hip --offload-arch gfx906 plan", "gfx906"),
    ] {
        p.cargo(line).ok();
        assert_eq!(archs(&p), [arch], "{line}");
    }
    for arch in ["gfx906", "gfx908"] {
        let mut skipped = p.cargo_command(&format!("hip check --offload-arch {arch}"));
        skipped.env("HIP_BUILD_SKIP", "1").ok();
    }
    p.cargo("hip package --offload-arch gfx908")
        .fails_with(&["take `force` out"]);
}

on!(cargos_options_are_taken_around_our_own_commands: hip5);
fn cargos_options_are_taken_around_our_own_commands(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    for line in [
        "hip --offline plan",
        "hip plan --locked",
        "hip -q --config build.jobs=1 -C kernels plan",
        "hip plan -- --message-format=short",
        "hip plan -- --message-format json",
    ] {
        assert!(
            p.cargo(line).ok().starts_with("# app (kernels): "),
            "{line}"
        );
    }
    assert!(
        p.cargo("hip cache --target-dir x")
            .ok()
            .contains("app/x/hip-cache")
    );
    let moved = p.cargo("hip --frozen cache --config env.HIP_BUILD_CACHE='/nowhere'");
    assert!(moved.ok().contains("/nowhere"));
    p.cargo("hip inspct").fails_with(&["`inspect`"]);

    // The tests may have no rustup, and must not install a toolchain.
    p.executable("bin/rustup", "echo \"$1 $2\"; shift 2; exec \"$@\"");
    let path = format!(
        "{}:{}",
        p.root.join("bin").display(),
        p.command("printenv").arg("PATH").ok()
    );
    let output = p.set("PATH", path.trim()).cargo("hip +stable version").ok();
    assert!(output.starts_with("run stable\ncargo 1."), "{output}");
}

on!(bad_input_with_json_gives_json: hip5);
fn bad_input_with_json_gives_json(hip: Hip) {
    let p = Project::new(hip);
    for (line, cause) in [
        ("doctor --json --offload-arch bogus", "bogus"),
        ("inspect --json none", "cannot inspect none"),
        ("inspect --json --sort none", "occupancy"),
        ("plan --json --manifest-path none", "none"),
        ("verify --json --no-such-option", "--no-such-option"),
    ] {
        let run = p.cargo(&format!("hip {line}"));
        let report: serde_json::Value = serde_json::from_str(&run.stdout).expect(line);
        assert!(
            !run.status.success() && run.stdout.contains(cause),
            "{}",
            run.stdout
        );
        assert!(report["version"] == 1 && report["ok"] == false, "{report}");
    }
}
