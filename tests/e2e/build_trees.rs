//! Wherever cargo keeps a build, `cargo hip` notices older files and gives programs their rpath.

use std::os::unix::fs::symlink;
use std::path::Path;

use hip_tests::*;

use crate::inputs::{host_project, set_up};
use crate::rebuild::assert_fresh;

const NEW_LAYOUT: &str = "-Zbuild-dir-new-layout";

fn project(hip: Hip) -> Project {
    let mut p = host_project(hip);
    set_up(&mut p, "", "#include \"n.h\"");
    p.seed_target();
    p
}

/// `answer` builds, and gives what the program prints.
#[track_caller]
fn sees_an_older_header(p: &Project, answer: impl Fn() -> Run) {
    for value in [1, 2] {
        let text = format!("#define N {value}\n");
        p.app.write_with_old_time("kernels/n.h", &text);
        let run = answer();
        assert!(!run.stderr.contains("Rebuilding"), "{}", run.stderr);
        assert_eq!(run.ok(), format!("{value}\n"));
    }
}

on!(an_older_header_is_seen_in_any_tree: hip5);
fn an_older_header_is_seen_in_any_tree(hip: Hip) {
    let mut p = project(hip);
    sees_an_older_header(&p, || p.cargo("hip run x --target-dir out"));

    p.app.tables("[profile.hip]\ninherits = 'dev'");
    let copied = [p.target().join("debug"), p.target().join("hip")];
    p.command("cp").arg("-a").args(copied).ok();
    sees_an_older_header(&p, || p.cargo("hip run --profile hip"));

    std::fs::rename(p.target().join("debug"), p.root.join("elsewhere")).unwrap();
    symlink("../elsewhere", p.target().join("debug")).unwrap();
    sees_an_older_header(&p, || p.cargo("hip run"));

    p.unset("CARGO_TARGET_DIR");
    p.app
        .write(".cargo/config.toml", "build.target-dir = '../target'");
    sees_an_older_header(&p, || {
        let mut install = p.cargo_command("hip install --debug --locked --path app --root r");
        let stderr = install.current_dir(&p.root).run().messages();
        let run = p.command(p.root.join("r/bin/app")).run();
        Run { stderr, ..run }
    });
}

on!(a_unit_that_the_search_misses_is_found_in_cargos_messages: hip5);
fn a_unit_that_the_search_misses_is_found_in_cargos_messages(hip: Hip) {
    let p = project(hip);
    let script = format!(
        "[ $1 = metadata ] && exit 1\nexec {:?} \"$@\"",
        env!("CARGO")
    );
    let cargo = p.executable("cargo-without-metadata", &script);
    for value in [1, 2] {
        let text = format!("#define N {value}\n");
        p.app.write_with_old_time("kernels/n.h", &text);
        let mut build = p.command(built().join("cargo-hip"));
        let messages = build.arg("build").env("CARGO", &cargo).run().messages();
        assert_eq!(messages.contains("Rebuilding"), value == 2, "{messages}");
        assert_eq!(p.printed_on("gfx90a"), [value]);
    }
}

/// `app` is plain Rust, and needs a private runtime for its dependency.
fn dependent(hip: Hip) -> Project {
    let mut p = Project::new(hip);
    p.library("base").probe("a", "1");
    p.app
        .plain_rust()
        .depends_on(&["base"])
        .prints(&["base"], &["a"]);
    p.app.write("examples/demo.rs", &p.app.read("src/main.rs"));
    p.app.write("x.toml", "build.jobs = 2");
    p
}

#[track_caller]
fn only_what_is_asked_for_is_linked_again(p: &Project, options: &str, target: &Path) {
    let starts = |path: &str| {
        let libraries = p.command("ldd").arg(target.join(path)).ok();
        !libraries.contains("not found")
    };
    p.cargo(&format!("build --bins --examples {options}")).ok();
    assert!(!starts("debug/app"));
    let example = || std::fs::read(target.join("debug/examples/demo")).unwrap();
    let before = example();

    let build = format!("hip build {options}");
    let run = p.cargo(&format!("{build} --message-format json"));
    assert!(run.stderr.contains("Relinked"), "{}", run.stderr);
    for once in [r#""executable":"/"#, "build-finished", r#""name":"base""#] {
        assert_eq!(run.stdout.matches(once).count(), 1, "{once}");
    }
    assert_eq!(run.messages().matches("Finished").count(), 1);
    assert!(starts("debug/app") && example() == before);
    assert_fresh(p, &build);
    assert_fresh(p, &format!("build --bins --examples {options}"));
}

on!(a_program_gets_its_rpath_and_no_other_is_touched: hip7);
fn a_program_gets_its_rpath_and_no_other_is_touched(hip: Hip) {
    let mut p = dependent(hip);
    only_what_is_asked_for_is_linked_again(&p, "--config x.toml", &p.target());
    assert_eq!(p.printed_on("gfx90a"), [1]);

    p.cargo("clean -p app").ok();
    let options = format!(
        "--target-dir ../final --config build.build-dir={:?}",
        p.target()
    );
    only_what_is_asked_for_is_linked_again(&p, &options, &p.root.join("final"));

    // Here only an rpath finds the runtime, and this script has the second phase link again.
    p.app
        .script("println!(\"cargo::rerun-if-changed=absent\");");
    assert_eq!(
        p.cargo_on_stand_in(&format!("hip run {options}")).ok(),
        "1\n"
    );
    p.app.remove("build.rs");

    p.set("RUSTC_BOOTSTRAP", "1");
    let options = format!("--target-dir ../new {NEW_LAYOUT}");
    only_what_is_asked_for_is_linked_again(&p, &options, &p.root.join("new"));
    assert!(!p.root.join("new/debug/deps").exists());
    let source = "#include \"probe.h\"\nPROBE(a, 2)";
    p.app.write_with_old_time("../base/kernels/a.hip", source);
    let run = p.cargo_on_stand_in(&format!("hip run {options}")).run();
    assert!(!run.stderr.contains("Rebuilding"), "{}", run.stderr);
    assert_eq!(run.ok(), "2\n");
}

on!(a_unit_that_the_script_no_longer_builds_is_gone: hip5);
fn a_unit_that_the_script_no_longer_builds_is_gone(hip: Hip) {
    let mut p = project(hip);
    p.app
        .write("kernels/n.h", "#define N 1")
        .prints(&[], &[])
        .script(
            "println!(\"cargo::rerun-if-env-changed=NO_GPU\");\n\
         if std::env::var(\"NO_GPU\").is_err() { build(); }",
        );
    p.cargo("build").ok();
    p.set("NO_GPU", "1").cargo("build").ok();
    p.app.write("kernels/n.h", "#define N 2");
    assert_fresh(&p, "hip build --offload-arch gfx908");
    p.cargo("hip inspect --deny scratch")
        .fails_with(&["no HIP code"]);
}
