//! Tables for features and profiles, and `required-features`.

use hip_tests::*;

const TILE: &str = "#ifdef PLAIN\n#define BONUS 0\n#else\n#define BONUS 1000\n#endif\n\
    PROBE(tile, TILE + BONUS)";

on!(the_tables_of_this_builds_features_and_profile_apply: hip7);
fn the_tables_of_this_builds_features_and_profile_apply(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .settings(
            r#"defines = { TILE = 8, PLAIN = true }
            exclude = ["kernels/extra*"]
            override = [{ files = ["kernels/extra.hip"], defines = { EXTRA = 5 } }]
            profile.dev.archs = ["gfx90a"]
            profile.release.defines = { TILE = 16 }
            features.big-tile.defines = { TILE = 32, PLAIN = false }
            features.a-huge-tile = { defines.TILE = 64, sources = ["kernels/extra.hip"] }"#,
        )
        .tables("[features]\nbig-tile = []\na-huge-tile = [\"big-tile\"]")
        .source("tile", TILE)
        .probe("extra", "EXTRA")
        .prints(&[], &["tile"]);
    let run = |p: &Project, options: &str| {
        p.cargo_on_stand_in(&format!("run{options}"))
            .run()
            .quietly()
    };
    assert_eq!(run(&p, ""), "8\n");
    assert_eq!(p.code_objects().len(), 1);
    assert_eq!(run(&p, " -F big-tile"), "1032\n");
    p.app.prints(&[], &["tile", "extra"]);
    assert_eq!(run(&p, " -F a-huge-tile"), "1064\n5\n");

    let mut script = p.script_command("out");
    script.env("PROFILE", "release").ok();
    assert_eq!(p.code_objects().len(), 2);
    assert!(
        p.journal().steps[0]
            .command
            .contains(&"-DTILE=16".to_owned())
    );
}

on!(the_builder_has_the_same_conditions: hip6);
fn the_builder_has_the_same_conditions(hip: Hip) {
    let mut p = Project::new(hip);
    let script = |feature: &str| {
        format!(
            r#"Build::from_manifest().required_feature("gpu").define("PLAIN", None)
            .profile("dev", |it| it.define("TILE", "1"))
            .profile("release", |it| it.define("TILE", "2"))
            .feature("gpu", |it| it.undefine("PLAIN"))
            .feature("{feature}", |it| it.define("TILE", "3")).compile("k");"#
        )
    };
    p.app
        .tables("[features]\ndefault = [\"gpu\"]\ngpu = []\nother = []")
        .script(&script("other"))
        .source("tile", TILE)
        .prints(&[], &["tile"]);
    assert_eq!(p.results(), [1001]);
    p.app.script(&script("othr"));
    p.cargo("check")
        .fails_with(&["no feature `othr`", "build.rs:", "`other`"]);
}

on!(with_a_required_feature_off_no_toolchain_is_needed: hip6);
fn with_a_required_feature_off_no_toolchain_is_needed(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("required-features = ['gpu']\nsources = ['vendor/k.hip']\nlink-libs = ['m']")
        .tables("[features]\ngpu = []")
        .write(
            "src/main.rs",
            r#"fn main() {
            #[cfg(feature = "gpu")]
            { extern "C" { fn k() -> i32; } println!("{}", unsafe { k() }); }
            }"#,
        );
    p.set("ROCM_PATH", "/nowhere")
        .set("HIPCXX", "/nowhere/clang++");
    assert_eq!(p.cargo("run").quietly(), "");
    assert!(
        !p.command("readelf")
            .arg("-d")
            .arg(p.program())
            .ok()
            .contains("amdhip")
    );
    assert!(!p.cargo("build").messages().contains("Compiling"));

    p.set("ROCM_PATH", hip.root()).unset("HIPCXX");
    p.app.write(
        "vendor/k.hip",
        "#include \"../kernels/probe.h\"\nPROBE(k, 4)",
    );
    assert_eq!(p.results_of("build -F gpu"), [4]);
}
