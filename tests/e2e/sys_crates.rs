//! A `-sys` crate's dependents need nothing of hip-build.

use hip_tests::*;

fn with_sys_crate(hip: Hip) -> Project {
    let mut p = Project::new(hip);
    p.library("gpu")
        .links()
        .settings("rdc = true")
        .source("a", "__device__ int other();\nPROBE(answer, other())")
        .source("b", "__device__ int other() { return 42; }")
        .write("src/lib.rs", "extern \"C\" { pub fn answer() -> i32; }");
    p.app
        .plain_rust()
        .depends_on(&["gpu"])
        .prints(&["gpu"], &["answer"]);
    p
}

on!(dependents_of_every_kind_work: hip7);
fn dependents_of_every_kind_work(hip: Hip) {
    let mut p = with_sys_crate(hip);
    p.app.write(
        "src/lib.rs",
        "#[no_mangle] pub extern \"C\" fn from_c() -> i32 { unsafe { gpu::answer() } }",
    );
    p.app.write(
        "tests/it.rs",
        "#[test] fn it() { assert_eq!(unsafe { gpu::answer() }, 42); }",
    );
    p.app.write(
        "main.c",
        "int from_c(void);\nint main(void) { return from_c(); }",
    );
    let (debug, c_program) = (p.target().join("debug"), p.root.join("c-program"));
    let runtime = hip
        .root()
        .join("lib/libamdhip64.so")
        .canonicalize()
        .map_or("/usr/lib".into(), |path| path.with_file_name(""));

    for (linker, lto) in [
        ("lld", "false"),
        ("bfd", "false"),
        ("lld", "true"),
        ("bfd", "\"thin\""),
    ] {
        // rustc takes the last of these, and RUSTFLAGS would rebuild hip-build.
        p.app.script(&format!(
            "println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
        ));
        p.app.tables(&format!(
            "[lib]\ncrate-type = [\"cdylib\", \"staticlib\"]\n[profile.dev]\nlto = {lto}"
        ));
        assert_eq!(p.results_of("hip build"), [42], "{linker}, LTO {lto}");
        let comment = p
            .command("readelf")
            .args(["-p", ".comment"])
            .arg(p.program())
            .ok();
        assert_eq!(comment.contains("LLD"), linker == "lld", "{comment}");

        for library in ["libapp.so", "libapp.a"] {
            let mut cc = p.command("cc");
            cc.args(["main.c", "-Wl,--whole-archive"])
                .arg(debug.join(library))
                .arg("-Wl,--no-whole-archive");
            cc.args([
                "-Wl,--allow-shlib-undefined",
                "-Wl,--allow-multiple-definition",
                "-lstdc++",
                "-lamdhip64",
                "-lm",
                "-o",
            ])
            .arg(&c_program);
            cc.arg("-L")
                .arg(&runtime)
                .args(["-Xlinker", "-rpath", "-Xlinker"])
                .arg(&runtime)
                .ok();
            assert_eq!(
                p.on_stand_in(&c_program, "gfx90a").run().status.code(),
                Some(42),
                "{library}, {linker}, LTO {lto}"
            );
        }
    }
    assert!(
        p.cargo_on_stand_in("test --test it")
            .ok()
            .contains("1 passed")
    );
}

on!(a_dependent_finds_a_private_runtime: hip7);
fn a_dependent_finds_a_private_runtime(hip: Hip) {
    let p = with_sys_crate(hip);
    // The real runtime answers that there is no GPU.
    assert_eq!(p.cargo("run").ok(), "-100\n");
    p.command(p.program()).run().fails_with(&["libamdhip64.so"]);
    p.cargo("hip build").ok();
    assert_eq!(p.command(p.program()).ok(), "-100\n");
    super::rebuild::assert_fresh(&p, "hip build");

    let installed = p.root.join("installed");
    p.cargo_command("hip install --debug --path . --root")
        .arg(&installed)
        .ok();
    assert_eq!(
        p.on_stand_in(&installed.join("bin/app"), "gfx90a").ok(),
        "42\n"
    );
}

on!(vendored_and_generated_sources_with_headers_from_other_crates: hip6);
fn vendored_and_generated_sources_with_headers_from_other_crates(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("headers")
        .links()
        .write("c/base.h", "#define BASE 100")
        .script(r#"println!("cargo:include={}/c", env!("CARGO_MANIFEST_DIR"));"#);
    p.library("gpu")
        .links()
        .depends_on(&["headers"])
        .settings(
            "sources = [\"vendor/*\"]\ninclude = [\"api\"]\ninclude-from = [\"headers\"]\n\
            force-include = [\"kernels/probe.h\"]",
        )
        .write(
            "api/offered.h",
            "#include <base.h>\n#define OFFERED (BASE + 4)",
        )
        .write("vendor/a.cu", "#include <base.h>\nPROBE(cu, BASE + 1)")
        .write("vendor/b.cpp", "PROBE(cpp, 2)")
        .script(
            r#"let generated = std::env::var("OUT_DIR").unwrap() + "/made.hip";
            std::fs::write(&generated, "PROBE(generated, 3)").unwrap();
            let mut build = Build::from_manifest();
            build.file(generated).compile("gpu");
            let toolchain = build.toolchain().unwrap();
            assert!(toolchain.include_dir().join("hip/hip_runtime.h").exists());
            assert!(toolchain.compiler().exists());
            let archs = build.resolved_archs().unwrap();
            println!("cargo:facts={:?} {:?}", toolchain.version().0, archs);"#,
        );
    p.app
        .depends_on(&["gpu"])
        .settings("include-from = [\"gpu\"]")
        .source("a", "#include <offered.h>\nPROBE(own, OFFERED)");
    p.app
        .prints(&["gpu"], &["cu", "cpp", "generated", "own"])
        .script(
            r#"build();
        let of = |key: &str| std::env::var(format!("DEP_GPU_{key}")).unwrap();
        assert_eq!(of("HIP_ROOT"), std::env::var("ROCM_PATH").unwrap());
        assert_eq!([&of("HIP_VERSION")[..3], &of("HIP_ARCHS"), &of("FACTS")],
                   ["6.4", "gfx90a", "6 [\"gfx90a\"]"]);"#,
        );
    assert_eq!(p.results(), [101, 2, 3, 104]);
    super::rebuild::assert_fresh(&p, "build");
}

on!(a_rocm_library_is_linked_from_the_toolchains_prefix: hip7);
fn a_rocm_library_is_linked_from_the_toolchains_prefix(hip: Hip) {
    let mut p = Project::new(hip);
    let prefix = p.root.join("rocm");
    p.command("cp").arg("-as").arg(hip.root()).arg(&prefix).ok();
    p.app
        .write("blas.c", "int rocblas_answer(void) { return 7; }");
    p.command("cc")
        .args([
            "-shared",
            "-fPIC",
            "-Wl,-soname,librocblas.so",
            "blas.c",
            "-o",
        ])
        .arg(prefix.join("lib/librocblas.so"))
        .ok();
    p.library("gpu")
        .links()
        .settings("link-libs = [\"rocblas\"]")
        .source(
            "a",
            "extern \"C\" int rocblas_answer();\nPROBE(own, 30)\n\
            extern \"C\" int both() { return own() + rocblas_answer(); }",
        );
    p.set("ROCM_PATH", prefix)
        .app
        .plain_rust()
        .depends_on(&["gpu"])
        .prints(&["gpu"], &["both"]);
    assert_eq!(p.cargo_on_stand_in("run").ok(), "37\n");
    assert_eq!(p.results_of("hip build"), [37]);
}
