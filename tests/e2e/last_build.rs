//! `inspect` and `plan` describe the last build, and say which that was.

use hip_tests::*;
use serde_json::json;

const KERNEL: &str = "__global__ void tiled(volatile int *x) {
    __shared__ volatile int tile[TILE]; tile[*x] = 1; }";
const SETTINGS: &str = "defines = { TILE = 16 }\nfeatures.big.defines = { TILE = 32 }";

/// The heading of `inspect`, and the kernel's bytes of LDS. It must have run no build script.
#[track_caller]
fn inspected(p: &Project) -> (String, u64) {
    let started = p.journal().started;
    let heading = p
        .cargo("hip inspect")
        .quietly()
        .lines()
        .next()
        .unwrap()
        .to_owned();
    assert_eq!(p.journal().started, started);
    let report = p.cargo("hip inspect --json").json();
    let lds = &report["code_objects"][0]["kernels"][0]["lds_bytes"];
    (heading, lds.as_u64().unwrap())
}

on!(features_profile_and_archs_are_those_of_the_last_build: hip7);
fn features_profile_and_archs_are_those_of_the_last_build(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings(&format!("{SETTINGS}\nsources = ['kernels']"))
        .tables("[features]\ndefault = ['x']\nx = []\nbig = []\n[profile.own]\ninherits = 'dev'")
        .source("a", KERNEL);
    let expect = |build: &str, lds| (format!("app (kernels): profile {build}"), lds);
    let usual = expect("dev; features default, x; archs gfx90a", 64);
    let big = expect("dev; features big; archs gfx90a", 128);
    // From the third on, cargo finds the build script fresh.
    for (line, expected) in [
        ("build", &usual),
        ("build --no-default-features -F big", &big),
        ("build", &usual),
        ("hip check --no-default-features -F big", &big),
    ] {
        p.cargo(line).ok();
        assert_eq!(inspected(&p), *expected, "{line}");
    }
    for (line, expected) in [
        ("check", &usual),
        ("check --no-default-features -F big", &big),
    ] {
        p.app.prints(&[], &[]);
        p.cargo(line).ok();
        assert_eq!(inspected(&p), *expected, "{line}");
    }
    let mistake = "hip check --no-default-features -F big --offload-arch gfx9999";
    p.cargo(mistake).fails_with(&["gfx9999"]);
    assert!(p.cargo("hip inspect").ok().starts_with(&big.0));
    let plan = p.cargo("hip plan --summary --features=").ok();
    assert!(plan.starts_with(&format!("# {}\n", usual.0)), "{plan}");

    for (variable, value) in [
        ("GPU_TARGETS", "gfx942"),
        ("HIPFLAGS", "--offload-arch=gfx942"),
    ] {
        p.cargo_command("build").env(variable, value).ok();
        assert_eq!(
            inspected(&p),
            expect("dev; features default, x; archs gfx942", 64)
        );
    }

    let copied = [p.target().join("debug"), p.target().join("own")];
    p.command("cp").arg("-a").args(copied).ok();
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    p.cargo(&format!(
        "build --profile own --target {target} --all-features"
    ))
    .ok();
    p.app.source("a", &KERNEL.replace("TILE", "TILE + 1"));
    let report = p.cargo("hip inspect --json").json();
    assert_eq!(report["code_objects"][0]["kernels"][0]["lds_bytes"], 132);
    let build = json!([{
        "package": "app", "unit": "kernels", "profile": "own", "target": target,
        "features": ["big", "default", "x"], "archs": ["gfx90a"],
    }]);
    assert_eq!(report["builds"], build);
    assert_eq!(p.cargo("hip plan --json").json()["builds"], build);
}

/// `app` is plain Rust, and does not depend on `base` yet.
fn with_kernel_in_sibling(hip: Hip) -> Project {
    let mut p = Project::new(hip);
    p.library("base")
        .settings(SETTINGS)
        .tables("[features]\nbig = []")
        .source("a", KERNEL);
    p.app.plain_rust();
    p
}

on!(a_dependencys_features_are_repeated_or_said_not_to_be: hip7);
fn a_dependencys_features_are_repeated_or_said_not_to_be(hip: Hip) {
    let mut p = with_kernel_in_sibling(hip);
    p.app
        .depends_on(&["base"])
        .tables("[features]\nwide = ['base/big']");
    p.cargo("build -F wide").ok();
    assert_eq!(inspected(&p).1, 128);

    p.app.tables("[features]\ndefault = ['base/big']");
    p.cargo("build --no-default-features").ok();
    p.cargo("hip inspect")
        .warns(&["not quite the last build", "no features"]);
}

on!(an_optional_dependency_is_on_as_in_the_last_build: hip7);
fn an_optional_dependency_is_on_as_in_the_last_build(hip: Hip) {
    let mut p = with_kernel_in_sibling(hip);
    p.app
        .dependency("base = { path = '../base', optional = true }")
        .tables("[features]\ngpu = ['dep:base', 'base/big']");
    p.cargo("build -F gpu").ok();
    assert_eq!(inspected(&p).1, 128);
    let rlib = p.find("libbase-*.rlib").remove(0);
    assert!(
        p.cargo_command("hip inspect")
            .arg(rlib)
            .ok()
            .contains("tiled")
    );

    p.cargo("build").ok();
    p.cargo("hip inspect").fails_with(&["no HIP code"]);
}

on!(a_plan_starts_with_a_summary_and_can_be_narrowed: hip7);
fn a_plan_starts_with_a_summary_and_can_be_narrowed(hip: Hip) {
    let mut p = Project::new(hip);
    let defines: String = (0..56).map(|n| format!("defines.D{n} = {n}\n")).collect();
    p.app.settings(&defines).probe("a", "1").probe("b", "2");
    let whole = p.cargo("hip plan").ok();
    assert_eq!(whole.lines().nth(1), Some("#   2 sources: 2 HIP"));
    assert!(whole.starts_with(&p.cargo("hip plan --summary").ok()));
    let flags = whole.split_once("Where each flag").unwrap().1;
    assert!(flags.lines().count() < 56 + 20, "{flags}");

    let one = p.cargo("hip plan --source b.*").ok();
    assert!(
        one.contains("# compile kernels/b.hip [gfx90a]") && !one.contains("kernels/a.hip"),
        "{one}"
    );
    let unit = &p.cargo("hip plan --file kernels/b.hip --json").json()["units"][0];
    let steps = unit["steps"].as_array().unwrap();
    let compiles: Vec<_> = steps
        .iter()
        .filter(|step| step["role"] == "compile")
        .collect();
    assert_eq!(compiles.len(), 2);
    for step in compiles {
        let header = &steps[step["precompiled_header"].as_u64().unwrap() as usize];
        assert!(header["role"] == "precompile" && header["pass"] == step["pass"]);
    }
    p.cargo("hip plan --source c.hip")
        .fails_with(&["matches no source"]);
}
