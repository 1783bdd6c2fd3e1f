//! `cargo hip plan --dry-run`.

use hip_tests::*;

on!(shows_sources_and_steps_and_leaves_the_real_build_fresh: hip6);
fn shows_sources_and_steps_and_leaves_the_real_build_fresh(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("math")
        .links()
        .settings("export = true")
        .source("twice", "__device__ int twice(int x) { return 2 * x; }");
    let main = r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
        extern "C" { fn k() -> i32; }
        fn main() { let _ = k_kernel; println!("{}", unsafe { k() }); }"#;
    p.app
        .settings("rdc = true\nimport = [\"math\"]\nbindings = true\nhost-sources = [\"src/*.c\"]")
        .depends_on(&["math"])
        .source("k", "__device__ int twice(int);\nPROBE(k, twice(4))")
        .write("src/host.c", "#error never compiled")
        .write("src/main.rs", main);

    let text = p.cargo("hip plan --dry-run").quietly();
    for part in [
        "# app (kernels) has 1 C source:\n#   src/host.c\n",
        "# app (kernels) has 1 HIP source:\n#   kernels/k.hip\n",
        "# link kernels [gfx90a]: skipped, since this is a dry run\n",
        "/twice-",
    ] {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
    assert_eq!(
        [p.find("*.bc"), p.find("*.host.o"), p.find("*.co")]
            .concat()
            .len(),
        0
    );

    p.app.write("src/host.c", "typedef int nothing;");
    assert_eq!(p.results(), [8]);
    let commands = |line: &str| {
        let steps = p.cargo(line).json()["units"][0]["steps"].clone();
        let title =
            |step: &serde_json::Value| ["role", "subject", "pass"].map(|key| step[key].to_string());
        steps
            .as_array()
            .unwrap()
            .iter()
            .map(title)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        commands("hip plan --json"),
        commands("hip plan --json --dry-run")
    );
    p.cargo("hip compile-commands --dry-run").ok();
    assert!(p.app.read("compile_commands.json").contains("src/host.c"));
    assert!(!p.cargo("build").messages().contains("Compiling"));

    p.app.settings("host-sources = [\"src/absent.c\"]");
    p.cargo("hip plan --dry-run")
        .fails_with(&["absent.c does not exist", "Cargo.toml:"]);
    p.app.script("no such rust");
    p.cargo("hip plan --dry-run").fails_with(&["--> build.rs:"]);
}
