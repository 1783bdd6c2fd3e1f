//! Device crates are built apart from the host's build, and again exactly when an input changes.

use hip_tests::*;

use super::rebuild::assert_fresh;

const COMPILE: &str = "compile math gfx90a";
const CORE: &str = "compile Rust's core gfx90a";

fn has(p: &Project, outcome: &str, step: &str) -> bool {
    p.steps(outcome).iter().any(|it| it == step)
}

/// The constant that the device crate's one function returns, after a run of the script.
#[track_caller]
fn value(p: &Project) -> u32 {
    p.run_script().ok();
    let text = p.code_objects()[0].through(p.hip, "llvm-objdump", &["-d"]);
    let (_, rest) = text.split_once("0x77700").expect(&text);
    u32::from_str_radix(&rest[..2], 16).unwrap()
}

fn returning(expression: &str) -> String {
    format!("export fn value() -> u32 {{ 0x7770000 + {expression} }}")
}

on!(an_edit_runs_only_what_it_must: hip7);
fn an_edit_runs_only_what_it_must(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math("", "export fn one() -> i32 { 1 }");
    p.prints_from_math("", &["one()"]);
    assert_eq!(p.results(), [1]);
    assert!(has(&p, "cached", CORE));
    assert_fresh(&p, "build");
    assert_fresh(&p, "hip build");

    p.prints_from_math("", &["one() + 10"]);
    assert_eq!(p.results(), [11]);
    let is_rust = |step: &String| step.contains("math") || step.contains("Rust");
    assert!(!p.steps("ran").iter().any(is_rust), "{:?}", p.steps("ran"));

    p.math_code("export fn one() -> i32 { 2 }");
    assert_eq!(p.results(), [12]);
    let ran = p.steps("ran");
    assert!(
        has(&p, "ran", COMPILE) && !ran.iter().any(|it| it.contains("a.hip")),
        "{ran:?}"
    );

    // Another `OUT_DIR` and clang, and then another unit.
    p.set("ROCM_PATH", Hip::named("clang23").root());
    p.run_script().ok();
    assert!(has(&p, "cached", CORE) && has(&p, "cached", COMPILE));
    p.app.settings("device-crates = ['math']\nname = 'other'");
    p.run_script().ok();
    assert!(has(&p, "cached", CORE));

    p.app.settings("name = 'other'").probe("a", "1");
    p.run_script().ok();
    assert!(!p.root.join("out/hip/unit-other/rust").exists());
}

on!(every_input_is_tracked: hip7);
fn every_input_is_tracked(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    let manifest = |name: &str, more: &str| format!("[package]\nname = '{name}'\n{more}");
    let of_macro = |value: u32| {
        format!(
            "extern crate proc_macro; use proc_macro::TokenStream;
            #[proc_macro]
            pub fn value(_: TokenStream) -> TokenStream {{ \"{value}\".parse().unwrap() }}"
        )
    };
    let sum = "inner::VALUE + macros::value!() + include!(\"table.in\") \
        + option_env!(\"IN_CODE\").is_some() as u32 + cfg!(feature = \"on\") as u32 \
        + include!(concat!(env!(\"OUT_DIR\"), \"/count.rs\"))";
    let tables = |default: &str| {
        format!(
            "[dependencies]\ninner.path = '../../in ner'\nmacros.path = '../../macros'\n\
             [features]\non = []\ndefault = [{default}]"
        )
    };
    p.math(&tables(""), &returning(sum));
    p.prints_from_math("", &["value()"]);
    let app = p.app.clone();
    app.write("../in ner/Cargo.toml", &manifest("inner", ""))
        .write(
            "../in ner/src/lib.rs",
            "#![no_std] pub const VALUE: u32 = 0;",
        )
        .write(
            "../macros/Cargo.toml",
            &manifest("macros", "[lib]\nproc-macro = true"),
        )
        .write("../macros/src/lib.rs", &of_macro(0))
        .write("math/src/table.in", "0")
        .write("../data/first", "")
        .write(
            "math/build.rs",
            r#"use std::{env, fs};
            fn main() {
                println!("cargo:rerun-if-changed=../../data");
                println!("cargo::rerun-if-env-changed=IN_SCRIPT");
                let count = fs::read_dir("../../data").unwrap().count()
                    + env::var("IN_SCRIPT").iter().count()
                    + fs::metadata("unnamed").iter().count();
                fs::write(env::var("OUT_DIR").unwrap() + "/count.rs", count.to_string()).unwrap();
            }"#,
        );
    assert_eq!(value(&p), 1);

    // With old times, which cargo's own check would miss.
    let math_manifest = app
        .read("math/Cargo.toml")
        .replace("default = []", "default = ['on']");
    let edits = [
        (
            "../in ner/src/lib.rs",
            "#![no_std] pub const VALUE: u32 = 1;",
        ),
        ("../macros/src/lib.rs", &of_macro(1)),
        ("math/src/table.in", "1"),
        ("../data/second", ""),
        ("math/unnamed", ""),
        ("math/Cargo.toml", &math_manifest),
    ];
    let mut expected = 1;
    for (path, text) in edits {
        app.write_with_old_time(path, text);
        expected += 1;
        assert_eq!(value(&p), expected, "{path}");
    }
    for variable in ["IN_CODE", "IN_SCRIPT"] {
        p.set(variable, "1");
        expected += 1;
        assert_eq!(value(&p), expected, "{variable}");
        let directives = p.run_script().ok();
        assert!(directives.contains(&format!("rerun-if-env-changed={variable}\n")));
        assert!(has(&p, "fresh", COMPILE));
    }
    // A result from the cache is one for these variables.
    std::fs::remove_dir_all(p.root.join("out")).unwrap();
    p.unset("IN_SCRIPT");
    assert_eq!(value(&p), expected - 1);
    assert!(has(&p, "cached", COMPILE));
}

on!(the_device_gets_the_hosts_features_patches_and_versions: hip7);
fn the_device_gets_the_hosts_features_patches_and_versions(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    let features = ["default", "a", "b", "c", "host"];
    let bits = features.iter().enumerate();
    let bits = bits.map(|(bit, name)| format!("((cfg!(feature = {name:?}) as i32) << {bit})"));
    p.math(
        &format!(
            "[dependencies]\nlibm = '0.2.99'\n[features]\n{}",
            features.map(|name| format!("{name} = []\n")).concat()
        ),
        &format!(
            "export fn bits() -> i32 {{ {} }}\nexport fn patched() -> i32 {{ libm::PATCHED }}",
            Vec::from_iter(bits).join(" + ")
        ),
    );
    p.app
        .settings("device-crates = ['renamed']")
        .dependency("renamed = { workspace = true, features = ['b'] }")
        .tables(
            "[features]\nmore = ['renamed/c']\n\
             [target.'cfg(not(target_arch = \"amdgpu\"))'.dependencies]\n\
             renamed = { workspace = true, features = ['host'] }",
        )
        .write(
            "../libm/Cargo.toml",
            "[package]\nname = 'libm'\nversion = '0.2.99'",
        )
        .write(
            "../libm/src/lib.rs",
            "#![no_std] pub const PATCHED: i32 = 7;",
        )
        .write(
            "../Cargo.toml",
            "[workspace]\nmembers = ['app']\nresolver = '2'\n\
             [workspace.dependencies.renamed]\npackage = 'my-math'\npath = 'app/math'\n\
             default-features = false\nfeatures = ['a']\n[patch.crates-io]\nlibm.path = 'libm'",
        );
    p.app.write("../Cargo.lock", &p.app.read("Cargo.lock"));
    p.prints_from_math("", &["bits()", "patched()"]);
    assert_eq!(p.results(), [0b0110, 7]);
    assert_eq!(p.results_of("build --features more"), [0b1110, 7]);

    // No build script is told of this one.
    p.cargo("hip build --features more").quietly();
    p.cargo("hip build --features more,renamed/default")
        .warns(&["`my-math` has features on the host that it lacks on the GPU: default"]);
}

on!(a_dependency_builds_its_device_crate_with_the_apps_patches: hip7);
fn a_dependency_builds_its_device_crate_with_the_apps_patches(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    let mut base = p.library("base");
    base.settings("device-crates = ['libm']")
        .dependency("libm = '0.2.99'")
        .write(
            "Cargo.lock",
            "[[package]]\nname = \"base\"\nversion = \"0.1.0\"\n",
        )
        .source("a", "#include <libm.h>\nPROBE(a, patched())");
    p.app
        .plain_rust()
        .depends_on(&["base"])
        .tables("[patch.crates-io]\nlibm.path = '../libm'")
        .prints(&["base"], &["a"])
        .write(
            "../libm/Cargo.toml",
            "[package]\nname = 'libm'\nversion = '0.2.99'\n[lib]\nname = 'other'",
        )
        .write(
            "../libm/src/lib.rs",
            "#![no_std] #[no_mangle] extern \"C\" fn patched() -> i32 { 7 }",
        );
    let mut build = p.cargo_command("hip build --manifest-path app/Cargo.toml");
    build.current_dir(&p.root).ok();
    assert_eq!(p.printed_on("gfx90a"), [7]);
}

on!(a_dependency_that_is_not_locked_is_named: hip7);
fn a_dependency_that_is_not_locked_is_named(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math(
        "[dependencies]\nlibm = '0.2'",
        &returning("libm::fabsf(-3.0) as u32"),
    );
    p.prints_from_math("", &["value()"]);
    p.run_script()
        .warns(&["libm 0.2.", "Cargo.lock lacks", "a member of the workspace"]);
    assert_eq!(value(&p), 3);
    assert!(!p.app.dir.join("math/Cargo.lock").exists());

    p.math("[dependencies]\nno-such-crate-of-ours = '1'", "");
    let mut build = p.cargo_command("build --offline");
    let error = build
        .env_remove("CARGO_NET_OFFLINE")
        .run()
        .fails_with(&["`cargo fetch`"]);
    assert!(!error.contains("Updating"), "{error}");
}

on!(nothing_of_the_hosts_build_leaks_in: hip7);
fn nothing_of_the_hosts_build_leaks_in(hip: Hip) {
    let mut p = Project::at(hip, "a b, c", &hip.archs[..1]).with_rust();
    let (log, target) = (p.root.join("log"), p.target());
    let wrapper = p.executable("wrapper", &format!("echo \"$*\" >>{log:?}; exec \"$@\""));
    p.math(
        "",
        "export fn leaks() -> i32 { (cfg!(leak) || cfg!(debug_assertions)) as i32 }",
    );
    p.prints_from_math("", &["leaks()"]);
    p.app
        .tables("[features]\ndefault = []")
        .write(
            "math/build.rs",
            "fn main() {
                for name in [\"CARGO_FEATURE_DEFAULT\", \"CARGO_CFG_UNIX\"] {
                    assert!(std::env::var(name).is_err(), \"{name}\");
                }
            }",
        )
        .write(
            ".cargo/config.toml",
            &format!(
                "[build]\nrustc-wrapper = {wrapper:?}\nrustc-workspace-wrapper = {wrapper:?}\n\
                 build-dir = {target:?}\ndep-info-basedir = '.'\n\
                 [target.amdgcn-amd-amdhsa]\nrustflags = ['--cfg=leak']\n\
                 [profile.release]\ndebug-assertions = true\nlto = false\nstrip = true"
            ),
        );
    assert_eq!(p.results_of("build -j1"), [0]);
    let log = std::fs::read_to_string(log).unwrap();
    assert!(
        log.contains("--crate-name app") && !log.contains("amdgcn"),
        "{log}"
    );

    // Without cargo, which would compile hip-build again.
    p.math_code(&returning("cfg!(leak) as u32 + 5"));
    p.prints_from_math("", &["value()"]);
    p.set("RUSTFLAGS", "--cfg=leak")
        .set("CARGO_ENCODED_RUSTFLAGS", "--cfg=leak");
    assert_eq!(value(&p), 5);
}

on!(its_rustcs_share_the_job_tokens: hip7);
fn its_rustcs_share_the_job_tokens(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    let mut tables = String::from("[dependencies]\n");
    for name in ["a", "b", "c", "d"] {
        let script = format!(
            "use std::io::Write;
            fn main() {{
                let log = std::fs::File::options().append(true).create(true).open({:?});
                let mut log = log.unwrap();
                log.write_all(b\"+\\n\").unwrap();
                std::thread::sleep(std::time::Duration::from_millis(900));
                log.write_all(b\"-\\n\").unwrap();
            }}",
            p.root.join("log")
        );
        p.app
            .write(
                &format!("{name}/Cargo.toml"),
                &format!("[package]\nname = '{name}'"),
            )
            .write(&format!("{name}/src/lib.rs"), "#![no_std]")
            .write(&format!("{name}/build.rs"), &script);
        tables += &format!("{name}.path = '../{name}'\n");
    }
    for jobs in [1, 3] {
        p.math(&tables, &returning(&jobs.to_string()));
        let server = jobserver::Client::new(jobs - 1).unwrap();
        let mut script = p.script_command("out");
        server.configure(&mut script);
        script.ok();
        assert_eq!(super::jobserver::most_at_once(&p), jobs as i32);
        assert_eq!(server.available().unwrap(), jobs - 1);
    }
}

on!(plan_and_verify_cover_the_crates: hip7);
fn plan_and_verify_cover_the_crates(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    // No tool reports a file that a macro reads.
    let hidden = p.root.join("hidden");
    p.math(
        "[dependencies]\nmacros.path = '../macros'",
        &returning("macros::value!()"),
    );
    p.prints_from_math("", &["value()"]);
    p.app
        .write("../hidden", "1")
        .write(
            "macros/Cargo.toml",
            "[package]\nname = 'macros'\n[lib]\nproc-macro = true",
        )
        .write(
            "macros/src/lib.rs",
            &format!(
                "extern crate proc_macro; use proc_macro::TokenStream;
                #[proc_macro] pub fn value(_: TokenStream) -> TokenStream {{
                    std::fs::read_to_string({hidden:?}).unwrap().parse().unwrap()
                }}"
            ),
        );
    let dry_run = [("HIP_BUILD_SKIP", "1"), ("CARGO_HIP_DRY_RUN", "1")];
    p.script_command("dry").envs(dry_run).ok();
    assert!(has(&p, "skipped", COMPILE) && p.find("code.bc").is_empty());

    p.verify();
    p.cargo("hip compile-commands").quietly();
    assert!(!p.app.read("compile_commands.json").contains("rustc"));
    let plan = p.cargo("hip plan").ok();
    assert!(plan.contains("2 sources: 1 HIP, 1 Rust"), "{plan}");
    let line = plan
        .lines()
        .find(|it| it.contains("--emit=llvm-bc"))
        .unwrap();
    let bitcode = &p.find("code.bc")[0];
    let built = std::fs::read(bitcode).unwrap();
    std::fs::remove_file(bitcode).unwrap();
    let package = bitcode.parent().unwrap();
    std::fs::remove_dir_all(package.join("target")).unwrap();
    p.command("sh").args(["-c", line]).ok();
    assert!(std::fs::read(bitcode).unwrap() == built);

    p.app.write("../hidden", "2");
    let run = p.cargo("hip verify");
    assert!(
        run.stdout.contains("math [gfx90a]\n    Rust code:"),
        "{}",
        run.stdout
    );
    assert!(!run.status.success());
    p.app
        .settings("device-crates = ['math']\nextra-inputs = ['../hidden']");
    p.verify();
    p.app.write("../hidden", "3");
    assert_eq!(p.results(), [0x7770003]);
}
