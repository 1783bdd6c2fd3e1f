//! `link-libs` and `link-search`.

use hip_tests::*;

/// Builds `vendor lib/libNAME.a` or `.so`, whose function `NAME` returns `value`.
fn make_library(package: &Package, file: &str, value: i32) {
    let (name, extension) = file.split_once('.').unwrap();
    package.write(
        "vendor lib/x.c",
        &format!("int {name}(void) {{ return {value}; }}"),
    );
    let line = match extension {
        "a" => format!("cc -fPIC -c x.c && ar rcs lib{file} x.o"),
        _ => format!("cc -fPIC -shared x.c -o lib{file}"),
    };
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", &line])
        .current_dir(package.dir.join("vendor lib"))
        .ok();
}

on!(static_and_shared_libraries_reach_a_dependents_program: hip6);
fn static_and_shared_libraries_reach_a_dependents_program(hip: Hip) {
    let mut p = Project::new(hip);
    let mut sys = p.library("sys");
    sys.settings("link-search = ['vendor lib']\nlink-libs = ['only', 'static=both', 'shared']")
        .source(
            "a",
            r#"PROBE(k, 1000)
            extern "C" { int only(), both(), shared(); }
            extern "C" int sum() { return k() + only() + both() + shared(); }"#,
        );
    for (file, value) in [
        ("only.a", 1),
        ("both.a", 20),
        ("both.so", 90),
        ("shared.so", 300),
    ] {
        make_library(&sys, file, value);
    }
    p.app
        .depends_on(&["sys"])
        .plain_rust()
        .prints(&["sys"], &["sum"]);
    assert_eq!(p.cargo_on_stand_in("run").ok(), "1321\n");
    assert!(!p.cargo("build").messages().contains("Compiling"));
    make_library(&sys, "only.a", 2);
    assert_eq!(p.results_of("hip build"), [1322]);

    make_library(&sys, "shared.a", 400);
    p.cargo("build").ok();
    sys.remove("vendor lib/libshared.so");
    assert_eq!(p.cargo_on_stand_in("run").ok(), "1422\n");
}

on!(a_missing_library_is_reported_before_any_compile: hip6);
fn a_missing_library_is_reported_before_any_compile(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("link-libs = [\"m\", \"ours\"]")
        .probe("k", "1")
        .prints(&[], &["k", "ours"]);
    make_library(&p.app, "ours.a", 2);
    p.cargo("check").fails_with(&[
        "cannot find the library `ours`",
        "--> Cargo.toml:8:19",
        "no libours.so or libours.a is in",
        "`link-search`",
    ]);
    assert!(p.journal().steps.is_empty());

    // Other ways to name its folder still work.
    let dir = p.app.dir.join("vendor lib");
    let mut script = p.script_command("out");
    script.env("LIBRARY_PATH", &dir).ok();
    let mut script = p.script_command("out");
    script
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            format!("-Lnative={}", dir.display()),
        )
        .ok();
    p.app.script(&format!(
        "build(); println!(\"cargo::rustc-link-search={{}}\", {dir:?});"
    ));
    p.cargo("build")
        .warns(&["no libours.so or libours.a (Cargo.toml:8:19"]);
    assert_eq!(p.results(), [1, 2]);

    let directive = format!("println!(\"cargo::rustc-link-search={{}}\", {dir:?});");
    p.library("finder").script(&directive);
    p.app.depends_on(&["finder"]).script("build();");
    p.cargo("build").warns(&["no libours.so or libours.a"]);
    p.app.settings("link-libs = [\"hipblas\"]");
    p.cargo("check")
        .fails_with(&["cannot find the library `hipblas`"]);
}
