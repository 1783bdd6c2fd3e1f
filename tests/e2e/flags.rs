//! Each flag reaches its steps, and no others.

use hip_tests::*;

const PRELOAD: &str = "-amdgpu-kernarg-preload-count=16";

pub fn has_preload(p: &Project) -> bool {
    let code = p
        .code_objects()
        .into_iter()
        .find(|code| code.arch == "gfx942")
        .unwrap();
    let descriptors = code.through(p.hip, "llvm-objdump", &["-D", "-j", ".rodata"]);
    assert!(descriptors.contains(".amdhsa_kernel"));
    descriptors
        .lines()
        .any(|line| line.contains("kernarg_preload_length") && !line.ends_with(" 0"))
}

on!(an_llvm_option_reaches_the_rdc_link_however_it_is_given: hip7);
fn an_llvm_option_reaches_the_rdc_link_however_it_is_given(hip: Hip) {
    let mut p = Project::at(hip, "p", &["gfx942"]);
    p.app
        .probe("a", "7")
        .probe("b", "8")
        .prints(&[], &["a", "b"])
        .write("options.txt", &format!("-mllvm {PRELOAD}"));
    let ways = [
        (format!("mllvm = [\"{PRELOAD}\"]"), String::new()),
        (
            format!("flags = [\"-mllvm\", \"{PRELOAD}\"]"),
            String::new(),
        ),
        (
            format!("device-flags = [\"-mllvm={PRELOAD}\"]"),
            String::new(),
        ),
        (
            format!("flags = [\"-Xoffload-linker\", \"-mllvm={PRELOAD}\"]"),
            String::new(),
        ),
        (
            format!("offload-linker = [\"-mllvm={PRELOAD}\"]"),
            String::new(),
        ),
        ("flags = [\"@options.txt\"]".to_owned(), String::new()),
        (
            String::new(),
            format!("-Xoffload-linker '-mllvm={PRELOAD}'"),
        ),
        (String::new(), format!("-mllvm {PRELOAD}")),
    ];
    for (setting, variable) in ways {
        p.set("HIPFLAGS", &variable)
            .app
            .settings(&format!("rdc = true\n{setting}"));
        let directives = p.run_script().ok();
        assert!(has_preload(&p), "{setting}{variable}");
        assert!(!directives.contains("preload"), "it reached the Rust link");
    }
    assert_eq!(p.results(), [7, 8]);
    p.unset("HIPFLAGS").run_script().ok();
    assert!(!has_preload(&p));
}

on!(each_pass_sees_its_own_flags: hip5, hip7);
fn each_pass_sees_its_own_flags(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let names = [
        "BOTH", "DEVICE", "HOST", "XDEVICE", "XHOST", "XARCH", "VARIABLE",
    ];
    let defaults: String = names
        .iter()
        .map(|name| format!("#ifndef {name}\n#define {name} 0\n#endif\n"))
        .collect();
    let sum = names.join(" + ");
    p.app.source(
        "a",
        &format!("{defaults}PROBE(device, {sum})\nextern \"C\" int host() {{ return {sum}; }}"),
    );
    p.app.prints(&[], &["device", "host"]);
    p.app.settings(
        r#"defines = { BOTH = 1 }
        device-flags = ["-DDEVICE=10"]
        host-flags = ["-DHOST=100"]
        flags = ["-Xarch_device", "-DXDEVICE=1000", "-Xarch_host", "-DXHOST=10000",
                 "-Xarch_gfx90a", "-DXARCH=100000"]"#,
    );
    p.set("HIPCC_COMPILE_FLAGS_APPEND", "'-DVARIABLE=(1000 * 1000)'")
        .cargo("build")
        .ok();
    assert_eq!(p.printed_on("gfx90a"), [1101011, 1010101]);
    for arch in hip.runnable_archs().skip(1) {
        assert_eq!(p.printed_on(arch), [1001011, 1010101]);
    }
}

on!(a_linker_option_reaches_the_device_link: hip5, hip7);
fn a_linker_option_reaches_the_device_link(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    for rdc in [false, true] {
        p.app.settings(&format!(
            "rdc = {rdc}\noffload-linker = [\"--defsym=marker=42\"]"
        ));
        p.run_script().ok();
        assert!(
            p.code_objects()[0]
                .through(hip, "llvm-nm", &[])
                .contains("2a A marker"),
            "rdc {rdc}"
        );
    }
}

on!(overrides_apply_to_their_files_and_archs: hip7);
fn overrides_apply_to_their_files_and_archs(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .probe("a", "TILE")
        .probe("b", "TILE")
        .prints(&[], &["a", "b"]);
    p.app.settings(
        r#"defines = { TILE = "1" }
        [[package.metadata.hip.override]]
        files = ["kernels/b.hip"]
        defines = { TILE = "2" }
        [[package.metadata.hip.override]]
        files = ["kernels/a.hip"]
        archs = ["gfx942"]
        defines = { TILE = "3" }"#,
    );
    assert!(!p.cargo("build").messages().contains("per-arch"));
    assert_eq!(
        (p.printed_on("gfx90a"), p.printed_on("gfx942")),
        (vec![1, 2], vec![3, 2])
    );

    p.app.source("a", "extern \"C\" int a() { return TILE; }");
    assert!(
        p.cargo("build")
            .messages()
            .contains("host code in kernels/a.hip depends on a per-arch define")
    );
}

on!(an_rdc_link_gets_the_union_of_llvm_options: hip7);
fn an_rdc_link_gets_the_union_of_llvm_options(hip: Hip) {
    let mut p = Project::at(hip, "p", &["gfx942"]);
    p.app.probe("a", "1").probe("b", "2");
    let only = |file: &str, option: &str| {
        format!(
            "[[package.metadata.hip.override]]\nfiles = [\"kernels/{file}.hip\"]\n\
             mllvm = [\"{option}\"]\n"
        )
    };
    p.app
        .settings(&format!("rdc = true\n{}", only("a", PRELOAD)));
    assert!(
        p.run_script()
            .ok()
            .contains("applies to all in their RDC link")
    );
    assert!(has_preload(&p));

    p.app.settings(&format!(
        "rdc = true\n{}{}",
        only("a", PRELOAD),
        only("b", "-amdgpu-kernarg-preload-count=2")
    ));
    p.run_script().fails_with(&[
        "has two values",
        "Cargo.toml:11:10",
        "Cargo.toml:14:10",
        "separate units",
    ]);
}
