//! The libraries and scripts that a device link reads.

use hip_tests::*;

use crate::inputs::goes_from_1_to_2;

/// Writes `dir/libvalue.a`, whose device function returns `value`. `mode` is for `ar`.
fn write_library(p: &Project, dir: &str, mode: &str, value: i32) {
    write_member(p, dir, value);
    let mut archive = p.command(p.hip.tool("llvm-ar"));
    archive.args([mode, &format!("{dir}/libvalue.a"), &format!("{dir}/v.bc")]);
    archive.ok();
}

pub fn write_member(p: &Project, dir: &str, value: i32) {
    let source = format!("{dir}/v.c");
    p.app
        .write(&source, &format!("int value(void) {{ return {value}; }}"));
    let mut compile = p.command(p.hip.tool("clang"));
    compile.args([
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-nogpulib",
        "-O2",
        "-flto",
        "-c",
    ]);
    compile.args([&source, "-o", &format!("{dir}/v.bc")]).ok();
}

on!(a_device_library_is_an_input: hip6, hip7);
fn a_device_library_is_an_input(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("rdc = true\noffload-linker = ['-Lfirst', '-L', 'lib', '-lvalue']")
        .source(
            "a",
            "extern \"C\" __device__ int value();\nPROBE(a, value())",
        )
        .prints(&[], &["a"]);
    write_library(&p, "lib", "rc", 1);
    goes_from_1_to_2(&mut p, |p| write_library(p, "lib", "rc", 2));
    write_library(&p, "first", "rcT", 3);
    assert_eq!(p.results(), [3]);
    // A thin archive only names its member.
    write_member(&p, "first", 4);
    assert_eq!(p.results(), [4]);
    assert_eq!(p.steps("ran"), ["link kernels gfx90a"]);

    let script = "SEARCH_DIR(\"new\") SEARCH_DIR( lib ) INPUT(-lvalue)";
    p.app
        .settings("rdc = true\noffload-linker = ['s.ld']")
        .write("s.ld", script);
    assert_eq!(p.results(), [2]);
    write_library(&p, "new", "rc", 5);
    assert_eq!(p.results(), [5]);
}

on!(linker_scripts_and_response_files_are_inputs: hip5, hip7);
fn linker_scripts_and_response_files_are_inputs(hip: Hip) {
    const FAILS: &str = "ASSERT(0, \"changed\");";
    let mut p = Project::new(hip).with_own_cache();
    p.app
        .write("kernels/a.hip", "")
        .write("outer.ld", "INCLUDE inner.ld");
    for rdc in [true, false] {
        for (option, file, [good, bad], message) in [
            ("-Ts.ld", "s.ld", ["", FAILS], "changed"),
            ("--script=outer.ld", "inner.ld", ["", FAILS], "changed"),
            ("@l.rsp", "l.rsp", ["-O1", "--no-such-option"], "no-such"),
        ] {
            p.app.write(file, good);
            p.app.settings(&format!(
                "rdc = {rdc}\nflags = ['-nogpuinc']\noffload-linker = ['{option}']"
            ));
            let watched = p.run_script().ok();
            assert!(watched.contains(&format!("/app/{file}\n")), "{watched}");
            p.app.write(file, bad);
            p.run_script().fails_with(&[message]);
        }
    }
}

on!(a_file_that_device_assembly_reads_reaches_the_rdc_link: hip7);
fn a_file_that_device_assembly_reads_reaches_the_rdc_link(hip: Hip) {
    let mut p = Project::new(hip);
    let code = "__device__ int read() {\n\
                int v; asm(\".include \\\"v.s\\\"\\nv_mov_b32 %0, VALUE\" : \"=v\"(v)); return v; }\n\
                PROBE(a, read())";
    p.app
        .settings("rdc = true")
        .source("a", code)
        .write("v.s", ".set VALUE, 1\n")
        .prints(&[], &["a"]);
    goes_from_1_to_2(&mut p, |p| _ = p.app.write("v.s", ".set VALUE, 2\n"));
}
