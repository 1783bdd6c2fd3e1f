//! `cargo hip` behaves as cargo does, and shows what happens.

use hip_tests::*;

on!(flags_output_and_exit_codes_are_cargos: hip7);
fn flags_output_and_exit_codes_are_cargos(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1").write(
        "src/main.rs",
        "fn main() { print!(\"{:?}\", &std::env::args().collect::<Vec<_>>()[1..]); \
         std::process::exit(7) }",
    );
    let run = p.cargo("hip run -q --offload-arch gfx90a -- --offload-arch x --help");
    assert_eq!(
        (run.status.code(), &*run.stdout, &*run.stderr),
        (Some(7), r#"["--offload-arch", "x", "--help"]"#, "")
    );

    let mut edits = 2..;
    let mut build = |line: &str| {
        p.app.source(
            "a",
            &format!(
                "PROBE(a, {}) // {}",
                edits.next().unwrap(),
                p.root.display()
            ),
        );
        p.cargo_command(&format!("hip {line} --manifest-path app/Cargo.toml"))
            .current_dir(&p.root)
            .run()
    };
    let plain = build("build -p app").messages();
    assert!(
        plain.contains("] compile kernels/a.hip [gfx90a]\n")
            && plain.contains("app (kernels): ")
            && !plain.contains(['\x1b', '\r']),
        "{plain}"
    );
    assert!(
        build("--color always check --workspace")
            .messages()
            .contains("\x1b[32m\x1b[1m         HIP")
    );
    assert!(
        build("build --verbose")
            .messages()
            .contains("--offload-arch=gfx90a")
    );
    let json = build("build --message-format json").ok();
    assert!(json.lines().all(|line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["reason"].is_string()
    }));
    p.app.probe("a", "wrong");
    assert_eq!(p.cargo("hip build").status.code(), Some(101));
}

on!(plan_explains_and_can_be_pasted: hip7);
fn plan_explains_and_can_be_pasted(hip: Hip) {
    let mut p = Project::new(hip).with_own_cache();
    p.app
        .settings(
            "rdc = true\nmllvm = [\"-amdgpu-kernarg-preload-count=16\"]\n\
            defines = { TEXT = '\"a b\"' }",
        )
        .probe("a", "1")
        .probe("b", "2");
    p.cargo("hip build --offload-arch gfx942").ok();
    p.app.probe("a", "3");
    let script = p.cargo("hip plan").ok();
    let is_about_flags = |line: &&str| !line.contains("Where each flag");
    insta::assert_snapshot!(
        "plan-flags",
        script
            .lines()
            .skip_while(is_about_flags)
            .collect::<Vec<_>>()
            .join("\n")
    );
    assert!(
        script.contains("since kernels/a.hip changed")
            && script.contains("b.hip [host]: fresh, since nothing changed"),
        "{script}"
    );

    let linked = p.find("unit.gfx942.co").pop().unwrap();
    let before = std::fs::read(&linked).unwrap();
    p.command("sh")
        .args(["-c", "rm \"$0\"/*"])
        .arg(linked.parent().unwrap())
        .ok();
    p.command("sh").args(["-ec", &script]).current_dir("/").ok();
    assert!(std::fs::read(&linked).unwrap() == before);

    let unit = &p.cargo("hip plan --json").json()["units"][0];
    let flag = unit["flags"]
        .as_array()
        .unwrap()
        .iter()
        .find(|flag| flag["flag"].as_str().unwrap().contains("preload"))
        .unwrap();
    let reached = flag["steps"].as_array().unwrap().iter().map(|index| {
        unit["steps"][index.as_u64().unwrap() as usize]["role"]
            .as_str()
            .unwrap()
    });
    assert_eq!(reached.collect::<Vec<_>>(), ["compile", "compile", "link"]);
}

on!(timings_are_one_page_with_names_escaped: hip7);
fn timings_are_one_page_with_names_escaped(hip: Hip) {
    let mut p = Project::new(hip).with_own_cache();
    p.app
        .settings("rdc = true")
        .source("<b>&", "")
        .probe("a", "1");
    p.cargo("clippy").ok();
    p.app.probe("a", "2");
    assert!(
        p.cargo("hip build --timings")
            .messages()
            .contains("hip-timing.html")
    );
    let page = std::fs::read_to_string(p.target().join("cargo-timings/hip-timing.html")).unwrap();
    for text in [
        "&lt;b&gt;&amp;.hip",
        "step link ran critical",
        "step compile cached",
        "job 1",
        // The new driver's registration code is one more.
        &format!("3 ran, {} from the cache", 5 + u32::from(hip.llvm >= 23)),
    ] {
        assert!(page.contains(text), "{text}\n{page}");
    }
    assert!(
        !page.contains("<b>")
            && !page.contains("http")
            && p.target().join("cargo-timings/cargo-timing.html").exists()
    );
}

#[test]
fn every_command_has_help() {
    let help = |command: &str| {
        let mut tool = std::process::Command::new(built().join("cargo-hip"));
        tool.arg("hip")
            .args(command.split_whitespace())
            .arg("-h")
            .env_remove("COLUMNS")
            .ok()
    };
    let commands = [
        "",
        "new",
        "init",
        "doctor",
        "inspect",
        "plan",
        "verify",
        "compile-commands",
        "cache",
    ];
    insta::assert_snapshot!("help", commands.map(help).join("\n"));
    assert!(help("test").contains("--offload-arch") && help("test").contains("--no-run"));
}
