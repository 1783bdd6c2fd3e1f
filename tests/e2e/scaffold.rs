//! `cargo hip new` and `cargo hip init`.

use std::path::Path;

use hip_tests::*;

/// The package must build, pass its test if and only if the kernel runs, and pass clippy and
/// rustfmt.
pub fn check(p: &Project, dir: &Path) {
    std::fs::copy(repository().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
    let test = || {
        let mut command = p.cargo_on_stand_in("hip test");
        command.current_dir(dir);
        command
    };
    let fails_on = |machine: Machine, phrase: &str| {
        let run = test().env("STAND_IN_MACHINE", machine.dir).run();
        let failed = run.stdout.contains("computes_the_right_numbers ... FAILED");
        assert!(failed && run.stdout.contains(phrase), "{}", run.stdout);
    };
    fails_on(p.machine(""), "no AMD GPU");
    // The runtime does not know this GPU.
    fails_on(p.machine("gfx999"), "cargo hip doctor");
    if p.hip.runtime >= (6, 0) {
        fails_on(p.machine("gfx906"), "`archs`");
    }
    let output = test().ok();
    assert!(
        output.contains("computes_the_right_numbers ... ok"),
        "{output}"
    );
    p.cargo_command("clippy --all-targets -- -D warnings")
        .current_dir(dir)
        .ok();
    p.cargo_command("fmt --check").current_dir(dir).ok();
}

on!(every_template_computes_the_right_numbers: hip5, hip6, hip7);
fn every_template_computes_the_right_numbers(hip: Hip) {
    let p = Project::new(hip);
    for template in ["app", "rdc", "sys", "module"] {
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

on!(the_sys_template_reports_no_earlier_error: hip7);
fn the_sys_template_reports_no_earlier_error(hip: Hip) {
    let p = Project::new(hip);
    p.cargo("hip new ../old --template sys --offload-arch gfx90a")
        .ok();
    let program = "unsafe extern \"C\" { fn hipSetDevice(device: i32) -> i32; }\n\
        fn main() { unsafe { print!(\"{} {}\", hipSetDevice(9), old::scale(&mut 1.0, 1, 2.0)) } }";
    p.app
        .write("../old/src/main.rs", program)
        .write("../old/Cargo.lock", &p.app.read("Cargo.lock"));
    let mut run = p.cargo_on_stand_in("run");
    assert_eq!(run.current_dir(p.root.join("old")).ok(), "101 0");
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

on!(init_leaves_any_package_building: hip7);
fn init_leaves_any_package_building(hip: Hip) {
    const KERNEL: &str = "#include <hip/hip_runtime.h>\n__global__ void own() {}";
    let p = Project::new(hip);
    let renamed = format!(
        "edition = '2021'\n[build_dependencies]\n\
         gpu-build = {{ package = 'hip-build', path = {:?} }}",
        repository().join("hip-build")
    );
    let hip_table = |keys: &str| format!("edition = '2021'\n[package.metadata.hip]\n{keys}");
    let lints = |level: &str| format!("edition = '2021'\n[lints.rust]\nunsafe_code = '{level}'");
    // The rest of the manifest, a file that is there, and whether the sample gets its test.
    let cases = [
        (
            hip_table("sources = ['gpu/*.cu']"),
            ("gpu/a.cu", KERNEL),
            false,
        ),
        (hip_table("name = 'gpu'"), ("x", ""), false),
        (hip_table("output = 'module'"), ("x", ""), false),
        ("edition = '2018'\nbuild = false".into(), ("x", ""), true),
        (
            "edition = '2024'\nbuild = false".into(),
            ("build.rs", "broken"),
            true,
        ),
        (String::new(), ("x", ""), false),
        (renamed, ("tests/saxpy.rs", ""), false),
        (lints("deny") + "\nmissing_docs = 'deny'", ("x", ""), false),
        (lints("warn"), ("tests/saxpy/gpu.rs", ""), false),
    ];
    let create = |index: usize, rest: &str| {
        let manifest = format!("[package]\nname = 'gpu'\nversion = '0.1.{index}'\n{rest}\n");
        p.app
            .write(&format!("../{index}/Cargo.toml"), &manifest)
            .write(&format!("../{index}/Cargo.lock"), &p.app.read("Cargo.lock"))
            .write(&format!("../{index}/src/lib.rs"), "//! Old.");
        manifest
    };
    for (index, (rest, (path, text), has_test)) in cases.iter().enumerate() {
        create(index, rest);
        p.app.write(&format!("../{index}/{path}"), text);
        p.cargo(&format!("hip init ../{index} --offload-arch gfx90a"))
            .ok();
        let line = format!("test --tests --manifest-path ../{index}/Cargo.toml");
        let output = p.cargo_on_stand_in(&line).ok();
        assert_eq!(output.contains("right_numbers ... ok"), *has_test, "{rest}");
        let journal = p.journal();
        assert!(
            journal.dir.ends_with(index.to_string()) && journal.product.exists(),
            "{rest}"
        );
    }

    for (keys, cause) in [
        ("archs = ['gfx942']", "other `archs`"),
        ("sources = ['gpu/*.cu']", "gpu/*.cu"),
        ("rdc = 'yes'", "rdc"),
        ("required-features = ['none']", "no feature `none`"),
        ("", "a file is in the way"),
    ] {
        let manifest = create(99, &hip_table(keys));
        p.app.write("../99/kernels", "");
        p.cargo("hip init ../99 --offload-arch gfx90a")
            .fails_with(&[cause]);
        assert!(p.app.read("../99/Cargo.toml") == manifest && !p.root.join("99/build.rs").exists());
    }
}
