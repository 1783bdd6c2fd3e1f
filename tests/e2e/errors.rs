//! Each message names the cause and the cure. The snapshots hold their text.

use hip_tests::*;

/// Replaces the paths and versions that differ between machines.
pub fn portable(p: &Project, text: &str) -> String {
    let text = text
        .replace(p.root.to_str().unwrap(), "[root]")
        .replace(toolchains_dir().to_str().unwrap(), "[toolchains]");
    let version = p.command(p.hip.tool("clang++")).arg("-dumpversion").ok();
    text.replace(version.trim(), "[version]")
}

on!(in_settings: hip6);
fn in_settings(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1").write("b.c", "");
    let mistakes = [
        "archs = []",
        "archs = [\"gfx950\"]",
        "archs = [\"sm_80\"]",
        "archs = [\"MI250\"]",
        "archs = [\"gfx90a\", \"gfx90a:xnack+\"]",
        "archs = [\"gfx1100:xnack+\"]",
        "archs = \"gfx90a\"",
        "arch = [\"gfx90a\"]",
        "rdc = \"yes\"",
        "supported-archs = [\"gfx12*\"]",
        "sources = [\"gpu/*.hip\"]",
        "sources = [\"kernels/b.hip\"]",
        "sources = []",
        "exclude = [\"kernels/[a\"]",
        "extra-inputs = [\"table.bin\"]",
        "flags = [\"-fno-such-flag\"]",
        "flags = [\"-o\", \"x\"]",
        "offload-linker = [\"-mllvm=-amdgpu-kernarg-preload-count=16\"]",
        "rdc = true\nlto = \"thin\"",
        "export = true",
        "rdc = true\nimport = [\"math\"]",
        "host-sources = [\"kernels/probe.h\"]",
        "host-sources = [\"b.c\"]\noutput = \"modules\"",
        "host-sources = [\"b.c\"]\nc-std = \"c12\"",
        "c-std = \"c++17\"",
        "output = \"many\"",
        "features.fast.debug = true",
        "features = [\"fast\"]",
        "profile.debug.debug = true",
        "profile.release.arch = []",
        "profile.dev.required-features = []",
        "required-features = [\"gpu\"]",
        "defines = { A = 0.5 }",
        "device-libs = [\"lib/*.a\"]",
        "device-libs = [\"b.c\"]\nrdc = false",
        "link-search = [\"lib\"]",
        "link-libs = [\"lib/libx.a\"]",
    ];
    let mut all = String::new();
    for settings in mistakes {
        p.app.settings(settings);
        all += &format!(
            "> {}\n{}\n",
            settings.replace('\n', ", "),
            p.run_script().fails_with(&[])
        );
    }
    insta::assert_snapshot!("settings", portable(&p, &all));
}

on!(settings_with_no_effect_are_warned_of: hip7);
fn settings_with_no_effect_are_warned_of(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "N").prints(&[], &["a"]).source("b", "");
    p.app.settings(
        "exclude = ['**/old']\n\
         supported-archs = ['gfx9*', 'gfx1[01']\n\
         defines = { N = 1 }\n\
         flags = ['-DN=2']\n\
         arch-specific = ['a_kernel', 'a_kernle']\n\
         override = [{ files = [], archs = ['gfx1100'], defines = { N = 3 } }]",
    );
    let messages = p.cargo("build").messages();
    let lines = messages
        .lines()
        .filter(|line| line.starts_with("warning: app"));
    insta::assert_snapshot!("no_effect", lines.collect::<Vec<_>>().join("\n"));
    assert_eq!(p.printed_on("gfx90a"), [2]);
}

on!(a_static_c_runtime_is_refused_unless_nothing_is_linked: hip7);
fn a_static_c_runtime_is_refused_unless_nothing_is_linked(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("RUSTFLAGS", "-Ctarget-feature=+crt-static");
    // These flags would have hip-build compiled again, so the script calls a finished one.
    let script = format!(
        "fn main() {{ std::process::exit(\
         std::process::Command::new({:?}).status().unwrap().code().unwrap()) }}",
        built().join("build-script")
    );
    p.app
        .write("build.rs", &script)
        .write("kernels/a.hip", "__attribute__((device)) int counter = 1;");
    let run_with = |settings: &str| {
        let manifest = format!(
            "[package]\nname = 'app'\nedition = '2021'\n[package.metadata.hip]\n\
             archs = ['gfx90a']\nflags = ['-nogpuinc']\n{settings}"
        );
        p.app.write("Cargo.toml", &manifest);
        let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        p.cargo(&format!("run --target {target}"))
    };
    run_with("").fails_with(&["`crt-static`", "help: take"]);
    p.app.write(
        "src/main.rs",
        r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
        fn main() { print!("{}", BUNDLE.starts_with(b"__CLANG_OFFLOAD_BUNDLE__")); }"#,
    );
    assert_eq!(run_with("output = 'module'").ok(), "true");
}

on!(in_the_environment: hip6);
fn in_the_environment(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1");
    let mistakes = [
        ("ROCM_PATH", "/nowhere"),
        ("ROCM_PATH", "/"),
        ("HIPCXX", "no-such-clang"),
        ("HIPCXX", "/bin/true"),
        ("HIP_CLANG_PATH", "/"),
        ("HIP_DEVICE_LIB_PATH", "/"),
        ("HIPFLAGS", "-DA='b"),
        ("HIP_PLATFORM", "nvidia"),
        ("TARGET", "x86_64-pc-windows-msvc"),
        ("CARGO_CFG_TARGET_FEATURE", "crt-static"),
        ("HIP_BUILD_CACHE", "cache"),
        ("HIP_BUILD_LAUNCHER", "no-such-cache"),
        ("HIP_BUILD_SKIP", "maybe"),
    ];
    let message = |(name, value)| {
        format!(
            "> {name}={value}\n{}\n",
            p.script_command("out")
                .env(name, value)
                .run()
                .fails_with(&["help:"])
        )
    };
    insta::assert_snapshot!("environment", portable(&p, &mistakes.map(message).concat()));
}

on!(from_the_compiler_show_once_with_their_archs: hip5, hip7);
fn from_the_compiler_show_once_with_their_archs(hip: Hip) {
    let p = Project::with_two_archs(hip);
    let [first, second] = hip.archs;
    p.app.probe("good", "1").probe("a", "misspelt");
    let text = p
        .cargo("build")
        .fails_with(&["kernels/a.hip:2:10: error: use of undeclared identifier 'misspelt'"]);
    assert_eq!(text.matches("undeclared identifier").count(), 1, "{text}");
    let passes = text.lines().find(|line| line.contains("(for ")).unwrap();
    assert!(
        [first, second, "host"]
            .iter()
            .all(|pass| passes.contains(pass)),
        "{text}"
    );

    p.app.source(
        "a",
        &format!("#ifdef __{second}__\n#error not here\n#endif"),
    );
    p.run_script()
        .fails_with(&["error: not here", &format!("(for {second})")]);

    p.app.source("a", "#warning take care");
    let text = p.cargo("build").messages();
    assert_eq!(text.matches("warning: take care").count(), 1, "{text}");
}

on!(an_undefined_device_symbol_suggests_rdc: hip5, hip7);
fn an_undefined_device_symbol_suggests_rdc(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .source("a", "__device__ int elsewhere();\nPROBE(a, elsewhere())");
    p.run_script().fails_with(&["elsewhere()", "`rdc = true`"]);
    p.app.settings("rdc = true");
    p.run_script().fails_with(&["elsewhere()", "`import`"]);
    p.app
        .source("a", "extern __device__ int elsewhere;\nPROBE(a, elsewhere)");
    assert!(
        !p.run_script()
            .fails_with(&["elsewhere", "`import`"])
            .contains("bug in clang")
    );
}

on!(an_option_that_the_compiler_lacks_points_at_its_setting: hip5, hip7);
fn an_option_that_the_compiler_lacks_points_at_its_setting(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    let mut mistakes = vec![
        (
            "mllvm = [\"-amdgpu-attributor-enable-full-lto\"]",
            "hip.mllvm",
        ),
        (
            "rdc = true\noffload-linker = [\"-mllvm=-no-such-option\"]",
            "hip.offload-linker",
        ),
        (
            "offload-linker = [\"--no-such-option\"]",
            "hip.offload-linker",
        ),
        ("std = \"c++99\"", "hip.std"),
        ("code-object-version = 99", "hip.code-object-version"),
    ];
    if hip.name == "hip5" {
        mistakes.extend([
            ("uniform-block = false", "hip.uniform-block"),
            ("compress = true", "hip.compress"),
        ]);
    }
    for (settings, key) in mistakes {
        p.app.settings(settings);
        p.run_script().fails_with(&["--> Cargo.toml:", key]);
    }
}

on!(from_the_builder_name_their_line_and_can_be_handled: hip7);
fn from_the_builder_name_their_line_and_can_be_handled(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1").script(
        r#"let error = Build::new().arch("gfx9999").try_compile("k").unwrap_err();
        println!("cargo:warning={}", error.to_string().replace('\n', " "));"#,
    );
    let text = p.cargo("build").messages();
    assert!(
        text.contains("`gfx9999` is not known") && text.contains("build.rs:4:26, arch"),
        "{text}"
    );
}
