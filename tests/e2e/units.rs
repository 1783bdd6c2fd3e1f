//! Several units and crates in one program each keep their own kernels.

use hip_tests::*;

/// Every unit gets these same names, with a body that depends on `VALUE`.
const TWIN: &str = "template <class T> __global__ void fill(T *out) { *out = VALUE; }
    template <class T> int launch() { return result_of(fill<T>); }
    __global__ void plain(int *out) { *out = 10 * VALUE; }
    extern \"C\" int NAME() { return launch<int>() + result_of(plain); }";

on!(in_one_script: hip5, hip6, hip7);
fn in_one_script(hip: Hip) {
    let p = Project::new(hip);
    p.app
        .source("twin", TWIN)
        .prints(&[], &["u1", "u2", "u3", "u4"])
        .script(
            r#"for number in 1..=4 {
            let name = format!("u{number}");
            let mut build = Build::from_manifest();
            build.define("NAME", &*name).define("VALUE", &*number.to_string());
            build.rdc(number > 2).compile(&name);
        }"#,
        );
    assert_eq!(p.results(), [11, 22, 33, 44]);
}

on!(in_several_crates_and_versions: hip5, hip6, hip7);
fn in_several_crates_and_versions(hip: Hip) {
    let mut p = Project::new(hip);
    let twin = |package: &mut Package, value: i32, rdc: bool| {
        package.settings(&format!("rdc = {rdc}"));
        package.source(
            "twin",
            &TWIN
                .replace("VALUE", &value.to_string())
                .replace("NAME", &format!("v{value}")),
        );
    };
    let mut versions = [1, 2].map(|version| {
        let mut package = p.library(&format!("v{version}"));
        package.name = "gpu".into();
        package.package_keys(&format!("version = \"{version}.0.0\""));
        p.app.dependency(&format!(
            "v{version} = {{ package = \"gpu\", path = \"../v{version}\" }}"
        ));
        package
    });
    for (rdc, linker) in [(false, "lld"), (true, "lld"), (true, "bfd")] {
        versions
            .iter_mut()
            .chain([&mut p.app])
            .zip(1..)
            .for_each(|(package, value)| twin(package, value, rdc));
        p.app
            .prints(&["v1", "v2"], &["v1", "v2", "v3"])
            .script(&format!(
                "build(); println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
            ));
        assert_eq!(p.results(), [11, 22, 33], "rdc {rdc}, {linker}");
    }
}

on!(a_duplicate_c_function_is_a_link_error: hip7);
fn a_duplicate_c_function_is_a_link_error(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("other").probe("same", "1");
    p.app
        .depends_on(&["other"])
        .probe("same", "2")
        .prints(&["other"], &["same"]);
    p.cargo("build").fails_with(&["duplicate symbol: same"]);
}

on!(skipping_needs_no_toolchain_and_a_later_build_is_real: hip7);
fn skipping_needs_no_toolchain_and_a_later_build_is_real(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("base")
        .links()
        .settings("export = true")
        .source("a", "__device__ int five() { return 5; }");
    p.app.script(
        r#"let variable = |name| std::env::var(name).unwrap();
        assert!(variable("DEP_BASE_INCLUDE").ends_with("/base/kernels"));
        assert_eq!(variable("DEP_BASE_HIP_ARCHS"), "gfx90a");
        let has_toolchain = variable("ROCM_PATH") != "/nowhere";
        assert_eq!(variable("DEP_BASE_HIP_ROOT") == variable("ROCM_PATH"), has_toolchain);
        assert_eq!(variable("DEP_BASE_HIP_VERSION").starts_with("7."), has_toolchain);
        build();"#,
    );
    p.library("module")
        .settings("output = \"module\"")
        .probe("m", "1")
        .write(
            "src/lib.rs",
            "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));",
        );
    p.app
        .depends_on(&["base", "module"])
        .settings("rdc = true\nimport = [\"base\"]");
    p.app
        .source("a", "__device__ int five();\nPROBE(a, five())")
        .prints(&["module"], &["a"]);
    for variable in ["DOCS_RS", "HIP_BUILD_SKIP"] {
        for verb in ["doc", "check"] {
            p.cargo_command(verb)
                .env(variable, "1")
                .env("ROCM_PATH", "/nowhere")
                .ok();
        }
        p.cargo_command("check").env(variable, "1").ok();
        assert_eq!(p.results(), [5]);
    }
}
