//! `cargo hip new` and `cargo hip init`.

use std::path::Path;

use hip_tests::*;

/// The package must build, pass its test by running the kernel, and pass clippy and rustfmt.
fn check(p: &Project, dir: &Path) {
    std::fs::copy(repository().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
    let output = p
        .cargo_on_stand_in("hip test -- --nocapture")
        .current_dir(dir)
        .ok();
    assert!(
        output.contains("computes_the_right_numbers ... ok") && !output.contains("No AMD GPU"),
        "{output}"
    );
    p.cargo_command("clippy --all-targets -- -D warnings")
        .current_dir(dir)
        .ok();
    p.cargo_command("fmt --check").current_dir(dir).ok();
}

on!(every_template_computes_the_right_numbers: hip5, hip7);
fn every_template_computes_the_right_numbers(hip: Hip) {
    let p = Project::new(hip);
    for template in ["app", "rdc", "sys", "module"]
        .into_iter()
        .take(if hip.name == "hip5" { 1 } else { 4 })
    {
        let name = format!("my-{template}");
        p.cargo_command(&format!("hip new {name} --template {template}"))
            .current_dir(&p.root)
            .ok();
        check(&p, &p.root.join(name));
    }
    let new = |line: &str| {
        p.cargo_command(&format!("hip new {line}"))
            .current_dir(&p.root)
            .run()
    };
    new("my-app").fails_with(&["already exists"]);
    new("other --offload-arch sm_80").fails_with(&["NVIDIA"]);
    new("other --hip-build /nowhere").fails_with(&["--hip-build"]);
    assert!(!p.root.join("other").exists());
    new("other --offload-arch gfx942 --hip-build 0.3").ok();
    let manifest = p.app.read("../other/Cargo.toml");
    assert!(
        manifest.contains("archs = [\"gfx942\"]")
            && manifest.contains("hip-build = { version = \"0.3\" }"),
        "{manifest}"
    );
}

on!(init_keeps_what_is_there: hip7);
fn init_keeps_what_is_there(hip: Hip) {
    let p = Project::new(hip);
    let manifest = "# Mine.\n[package]\nname    = \"old-one\" # Aligned.\nversion = '0.1.0'\n\
        edition = \"2021\"\n";
    for (dir, root) in [("library", "lib.rs"), ("program", "main.rs")] {
        let code = if root == "lib.rs" {
            "//! Old.\n"
        } else {
            "fn main() {}\n"
        };
        p.app
            .write(&format!("../{dir}/Cargo.toml"), manifest)
            .write(&format!("../{dir}/src/{root}"), code);
        p.cargo(&format!("hip init ../{dir}")).ok();
        assert!(
            p.app
                .read(&format!("../{dir}/Cargo.toml"))
                .starts_with(manifest)
        );
        check(&p, &p.root.join(dir));
    }

    let before = p
        .app
        .probe("a", "1")
        .write("build.rs", "fn main() {}")
        .read("Cargo.toml");
    assert!(
        p.cargo("hip init")
            .messages()
            .contains("add `hip_build::build();`")
    );
    assert!(
        p.app.read("Cargo.toml") == before
            && !p.app.read("build.rs").contains("build()")
            && !p.app.dir.join("tests").exists()
    );
}
