//! Each compiler feature shows in the code object.

use hip_tests::*;

fn built_with(p: &mut Project, settings: &str) -> Vec<CodeObject> {
    p.app.settings(settings);
    p.run_script().ok();
    p.code_objects()
}

fn archs(code_objects: &[CodeObject]) -> Vec<&str> {
    code_objects.iter().map(|code| code.arch.as_str()).collect()
}

on!(optional_and_supported_archs: hip6);
fn optional_and_supported_archs(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    assert_eq!(
        archs(&built_with(
            &mut p,
            "optional-archs = [\"gfx950\", \"gfx942\"]"
        )),
        ["gfx90a", "gfx942"]
    );
    p.app
        .settings("archs = [\"gfx90a\", \"gfx1100\"]\nsupported-archs = [\"gfx9*\"]");
    assert!(
        p.run_script()
            .ok()
            .contains("cargo:warning=leaving out gfx1100")
    );
    assert_eq!(archs(&p.code_objects()), ["gfx90a"]);
}

on!(target_features_side_by_side: hip5, hip7);
fn target_features_side_by_side(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "XNACK").prints(&[], &["a"]);
    for rdc in [false, true] {
        p.app.settings(&format!(
            "archs = [\"gfx90a:xnack+\", \"gfx90a:xnack-\"]\nrdc = {rdc}\ndefines = {{ XNACK = 0 }}
             [[package.metadata.hip.override]]\narchs = [\"gfx90a:xnack+\"]\n\
             defines = {{ XNACK = 1 }}"
        ));
        p.cargo("build").ok();
        assert_eq!(
            (p.printed_on("gfx90a:xnack+"), p.printed_on("gfx90a:xnack-")),
            (vec![1], vec![0])
        );
        for code in p.code_objects() {
            assert!(
                code.metadata(hip).contains(&format!("-{}", code.arch)),
                "{}",
                code.metadata(hip)
            );
        }
    }
}

on!(settings_show_in_the_final_code: hip7);
fn settings_show_in_the_final_code(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.source(
        "a",
        "__attribute__((amdgpu_max_num_work_groups(8, 4, 2), amdgpu_flat_work_group_size(64, 128)))
         __global__ void a(int *x) { *x = 1; }",
    );
    let version = |code: &CodeObject| code.bytes[8] + 2;
    for rdc in [false, true] {
        let base = format!("archs = [\"gfx11-generic\"]\nrdc = {rdc}");
        let code = &built_with(&mut p, &base)[0];
        for line in [
            ".wavefront_size: 32\n",
            ".uniform_work_group_size: 1\n",
            ".max_num_workgroups_x: 8\n",
            ".max_flat_workgroup_size: 128\n",
            "-gfx11-generic",
        ] {
            assert!(code.metadata(hip).contains(line), "rdc {rdc}: {line}");
        }
        assert!(
            version(code) == 6
                && !code
                    .through(hip, "llvm-readelf", &["-S"])
                    .contains(".debug_info")
        );

        let changes =
            "wavefront-size = 64\nuniform-block = false\ncode-object-version = 5\ndebug = true";
        let code = &built_with(
            &mut p,
            &format!("archs = [\"gfx1100\"]\nrdc = {rdc}\n{changes}"),
        )[0];
        assert!(
            code.metadata(hip).contains(".wavefront_size: 64\n")
                && !code.metadata(hip).contains(".uniform_work_group_size")
        );
        assert!(
            version(code) == 5
                && code
                    .through(hip, "llvm-readelf", &["-S"])
                    .contains(".debug_info")
        );
    }
}

on!(a_code_object_too_new_for_the_runtime_gets_a_warning: hip7);
fn a_code_object_too_new_for_the_runtime_gets_a_warning(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.probe("a", "1");
    assert!(!p.run_script().ok().contains("cannot load"));
    let prefix = p.root.join("rocm");
    p.command("cp").arg("-as").arg(hip.root()).arg(&prefix).ok();
    p.command("ln")
        .args(["-sf", "/usr/lib/x86_64-linux-gnu/libamdhip64.so"])
        .arg(prefix.join("lib"))
        .ok();
    assert!(
        p.set("ROCM_PATH", prefix)
            .run_script()
            .ok()
            .contains("version 6, which the installed HIP runtime (5.2")
    );
    p.app.settings("code-object-version = 5");
    assert!(!p.run_script().ok().contains("cannot load"));
}

on!(full_lto_runs_the_attributor_and_thin_lto_works: hip7);
fn full_lto_runs_the_attributor_and_thin_lto_works(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .source("a", "__device__ int other(int);\nPROBE(a, other(*out + 2))")
        .prints(&[], &["a"]);
    p.app.source(
        "b",
        "__attribute__((noinline)) __device__ int other(int x) { return 21 * x; }",
    );
    p.app.settings("rdc = true\nlto = \"full\"");
    assert_eq!(p.results(), [42]);
    assert!(
        p.code_objects()[0]
            .metadata(hip)
            .contains(".kernarg_segment_size: 8\n")
    );
    let links = |p: &Project| {
        p.journal()
            .steps
            .into_iter()
            .filter(|step| step.role == Role::Link)
            .map(|step| step.command)
            .collect::<Vec<_>>()
    };
    assert!(
        links(&p).iter().all(|command| command[0].ends_with("lld")),
        "clang would optimise the bitcode again"
    );

    p.app.settings("rdc = true\nlto = \"thin\"");
    assert_eq!(p.results(), [42]);
    assert!(
        links(&p)
            .iter()
            .all(|command| command.contains(&"-plugin-opt=thinlto".to_owned()))
    );
}

on!(the_new_driver_registers_everything: hip7);
fn the_new_driver_registers_everything(hip: Hip) {
    use super::registration::{CALLS, EXPECTED, every_kind};
    let mut p = Project::with_two_archs(hip);
    let mut libraries = [("a", 1), ("b", 2)].map(|(name, base)| {
        let library = p.library(name);
        library
            .source(name, &every_kind(name, base))
            .source("empty", "");
        library
    });
    p.app.depends_on(&["a", "b"]).prints(&["a", "b"], &CALLS);
    for (rdc, linker) in [(true, "lld"), (true, "bfd"), (false, "lld")] {
        let settings = format!(
            "rdc = {rdc}\nflags = [\"--offload-new-driver\"]\n\
             mllvm = [\"-amdgpu-kernarg-preload-count=16\"]"
        );
        libraries
            .iter_mut()
            .for_each(|library| _ = library.settings(&settings));
        p.app.script(if linker == "bfd" {
            "println!(\"cargo:rustc-link-arg=-fuse-ld=bfd\");"
        } else {
            ""
        });
        assert_eq!(p.results_of("hip build"), EXPECTED, "rdc {rdc}, {linker}");
        assert!(super::flags::has_preload(&p));
        assert_eq!(
            p.journal()
                .steps
                .iter()
                .any(|step| step.subject == "registration code"),
            rdc
        );
    }
}

on!(openmp_offload_beside_hip: hip6);
fn openmp_offload_beside_hip(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .settings("openmp-sources = [\"omp/*.cpp\"]")
        .probe("a", "1")
        .prints(&[], &["a", "sum"])
        .write("omp/last.h", "#define LAST 100")
        .write(
            "omp/sum.cpp",
            "#include \"last.h\"\nextern \"C\" int sum() {\n int total = 0;
         #pragma omp target teams distribute parallel for reduction(+: total)
         for (int i = 1; i <= LAST; i++) total += i;\n return total;\n}",
        );
    // The stand-in cannot interpret a reduction.
    assert_eq!(p.set("OMP_TARGET_OFFLOAD", "disabled").results(), [1, 5050]);
    let listing = p.cargo_command("hip inspect").arg(p.program()).ok();
    for arch in hip.archs {
        assert!(
            listing
                .split("\n\n")
                .any(|part| part.starts_with(arch) && part.contains("__omp_offloading_")),
            "{listing}"
        );
    }
    p.app.write("omp/last.h", "#define LAST 10");
    assert_eq!(p.results(), [1, 55]);

    p.set("OMP_TARGET_OFFLOAD", "mandatory").app.write(
        "omp/sum.cpp",
        "extern \"C\" int sum() {\n int x = 20;\n#pragma omp target map(x)\n x += 22;\n return x;\n}",
    );
    p.cargo("build").ok();
    // Debian's libomptarget loads Debian's ROCr, which does not know gfx942.
    assert_eq!(p.printed_on("gfx90a"), [1, 42]);
}

on!(cross_compiling_makes_every_member_for_the_target: hip7);
fn cross_compiling_makes_every_member_for_the_target(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .probe("a", "1")
        .probe("b", "2")
        .write("main.c", "int a(void);\nint main(void) { return a(); }");
    let new_driver = "rdc = true\nflags = [\"--offload-new-driver\"]";
    for settings in ["", "rdc = true", new_driver] {
        p.app.settings(settings);
        let directives = p
            .script_command("out")
            .env("TARGET", "aarch64-unknown-linux-gnu")
            .ok();
        assert!(
            !directives.contains("x86_64-linux-gnu\n") && !directives.contains("/runtime/"),
            "the host's runtime is linked"
        );
        let archive = p.journal().product;
        let headers = p.command("readelf").arg("-h").arg(&archive).ok();
        let machines: Vec<&str> = headers
            .lines()
            .filter(|line| line.contains("Machine:"))
            .collect();
        assert!(
            machines.len() >= 3 && machines.iter().all(|line| line.ends_with("AArch64")),
            "{machines:?}"
        );

        let mut link = p.command("aarch64-linux-gnu-g++");
        link.args(["-shared", "-o", "../linked.so", "-Wl,--whole-archive"])
            .arg(&archive)
            .arg("-Wl,--no-whole-archive")
            .ok();
        assert!(
            !p.command("aarch64-linux-gnu-nm")
                .args(["-u", "../linked.so"])
                .ok()
                .contains("__hip_")
        );
    }
    p.app
        .settings("")
        .source("b", "#ifndef __HIP_DEVICE_COMPILE__\nPROBE(b, 2)\n#endif");
    p.script_command("out")
        .env("TARGET", "aarch64-unknown-linux-gnu")
        .run()
        .fails_with(&["`b_kernel`", "is missing for gfx90a"]);
}

on!(static_initialisers_run_in_the_order_that_sources_are_listed: hip7);
fn static_initialisers_run_in_the_order_that_sources_are_listed(hip: Hip) {
    let mut p = Project::new(hip);
    let appends = |digit| format!("inline int t; static int x = (t = t * 10 + {digit});\n");
    p.app
        .write("kernels/z.hip", &appends(1))
        .write("kernels/m.hip", &appends(3))
        .write(
            "kernels/a.hip",
            &(appends(2) + "extern \"C\" int order() { return t; }"),
        )
        .prints(&[], &["order"]);
    for (sources, rdc, order) in [
        ("'kernels/z.hip', 'kernels'", false, 123),
        ("'kernels/[zm].hip', 'kernels/a.hip'", false, 312),
        ("'kernels/z.hip', 'kernels'", true, 123),
    ] {
        p.app.settings(&format!(
            "sources = [{sources}]\nrdc = {rdc}\nflags = ['-nogpuinc']"
        ));
        assert_eq!(p.results(), [order], "{sources}");
    }
}

on!(a_call_replaces_a_flag_and_a_pattern_excludes_a_folder: hip7);
fn a_call_replaces_a_flag_and_a_pattern_excludes_a_folder(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("flags = ['-fgpu-rdc', '-DN=1', '-nogpuinc']\nexclude = ['**/old']")
        .script(r#"Build::from_manifest().rdc(false).define("N", "2").compile("k");"#)
        .write("kernels/sub/old/b.hip", "#error this is excluded")
        .write(
            "kernels/a.hip",
            "#ifdef __CLANG_RDC__\n#error RDC is off\n#endif\nextern \"C\" int a() { return N; }",
        )
        .prints(&[], &["a"]);
    let messages = p.cargo("build").messages();
    assert!(!messages.contains("warning: app"), "{messages}");
    assert_eq!(p.printed_on("gfx90a"), [2]);
}
