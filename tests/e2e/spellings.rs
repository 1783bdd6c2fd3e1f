//! Flags that clang's driver takes mean the same here.

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};

on!(other_spellings_mean_what_they_mean_to_clang: hip7);
fn other_spellings_mean_what_they_mean_to_clang(hip: Hip) {
    let mut p = host_project(hip);
    let for_host = format!(
        "-Xarch_{} -DN=2 -Xarch_riscv64 -DN=9",
        std::env::consts::ARCH
    );
    p.app
        .write("d/outer.rsp", "@inner.rsp\r\n")
        .write("inner.rsp", r#"'-DN=sizeof("a\\b")'"#);
    let start = "#ifndef N\n#define N 1\n#endif";
    for (flags, expected) in [("@d/outer.rsp", 3), (&for_host, 2), ("-fembed-bitcode", 1)] {
        set_up(&mut p, flags, start);
        assert_eq!(p.results(), [expected], "{flags}");
    }

    set_up(
        &mut p,
        "--stdlib=libc++ -fcuda-rdc -Xarch_host --offload-arch=gfx1100",
        ONE,
    );
    let directives = p.run_script().ok();
    assert!(
        directives.contains("rustc-link-lib=dylib=c++\n"),
        "{directives}"
    );
    assert!(directives.contains("has no effect"), "{directives}");
    let links: Vec<String> = p
        .steps("ran")
        .into_iter()
        .filter(|it| it.starts_with("link"))
        .collect();
    assert_eq!(links, ["link kernels gfx90a"]);

    set_up(&mut p, "-ofoo.o", ONE);
    p.run_script()
        .fails_with(&["`-ofoo.o` cannot be among the flags"]);
    p.app.write("rdc.cfg", "-fgpu-rdc");
    set_up(&mut p, "--config=./rdc.cfg", ONE);
    p.run_script().fails_with(&["set `rdc = true`"]);
}

on!(a_flag_is_unused_only_if_no_pass_uses_it: hip6);
fn a_flag_is_unused_only_if_no_pass_uses_it(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("kernels/a.hip", "");
    p.app.settings(
        "flags = ['-nogpuinc', '-Werror', '-munsafe-fp-atomics', '-mavx2']\n\
         host-flags = ['-rdynamic']",
    );
    let directives = p.run_script().ok();
    let warnings: Vec<&str> = directives
        .lines()
        .filter(|it| it.contains("warning"))
        .collect();
    assert!(
        matches!(warnings[..], [only] if only.contains("'-rdynamic'")),
        "{warnings:?}"
    );
}

on!(an_llvm_option_that_is_a_list_takes_several_values: hip7);
fn an_llvm_option_that_is_a_list_takes_several_values(hip: Hip) {
    let mut p = host_project(hip);
    let code = "extern \"C\" {\n\
                static __attribute__((device)) int f(int x) { return x * x; }\n\
                static __attribute__((device)) int g(int x) { return x * 7; }\n\
                __attribute__((global)) void k(int *out) { *out = f(out[1]) + g(out[2]); } }";
    p.app.write("kernels/a.hip", code);
    p.app.settings(
        "output = 'module'\nflags = ['-nogpuinc']\n\
         mllvm = ['-force-attribute=_ZL1fi:noinline', '-force-attribute=_ZL1gi:noinline']",
    );
    p.run_script().ok();
    let symbols = p.code_objects()[0].through(hip, "llvm-nm", &[]);
    assert!(
        symbols.contains(" _ZL1fi\n") && symbols.contains(" _ZL1gi\n"),
        "{symbols}"
    );
}

on!(a_flag_for_a_processor_reaches_it_with_any_features: hip7);
fn a_flag_for_a_processor_reaches_it_with_any_features(hip: Hip) {
    let mut p = host_project(hip);
    let code = "#if defined(__HIP_DEVICE_COMPILE__) && N != 2\n#error not reached\n#endif";
    p.app.write("kernels/a.hip", code);
    p.app.settings(
        "archs = ['gfx90a:xnack-']\nflags = ['-nogpuinc', '-DN=1', '-Xarch_gfx90a', '-DN=2']",
    );
    p.run_script().ok();
}

on!(the_users_path_maps_win: hip5, hip7);
fn the_users_path_maps_win(hip: Hip) {
    let mut p = host_project(hip);
    let dir = p.app.dir.to_str().unwrap().to_owned();
    let header = "#define N 1\nextern \"C\" { const char *file = __FILE__; }";
    p.app.write("inc/v.h", header);
    for (flags, file, comp_dir) in [
        (String::new(), "inc/v.h", "."),
        (
            format!("-ffile-prefix-map={dir}=/src"),
            "/src/inc/v.h",
            "/src",
        ),
        (format!("-ffile-prefix-map={dir}/inc=/i"), "/i/v.h", "."),
        ("-fdebug-compilation-dir=/src".into(), "inc/v.h", "/src"),
    ] {
        set_up(&mut p, &format!("-I{dir}/inc {flags}"), "#include <v.h>");
        p.run_script().ok();
        let archive = p.journal().product;
        let mut strings = p.command(hip.tool("llvm-readelf"));
        let strings = strings.args(["-p", ".rodata.str1.1"]).arg(&archive).ok();
        assert!(
            strings.contains(&format!(" {file}\n")),
            "{flags}: {strings}"
        );
        let mut dump = p.command(hip.tool("llvm-dwarfdump"));
        let units = dump.arg(&archive).ok();
        assert!(
            units.contains(&format!("comp_dir\t(\"{comp_dir}\")")),
            "{flags}: {units}"
        );
    }
}
