//! `device-libs`: what clang's own driver built with `-fgpu-rdc` joins the unit.

use std::path::PathBuf;

use hip_tests::*;

/// Device code for others, a variable that its own host code sets, and a kernel of its own.
fn library_source(factor: i32) -> String {
    format!(
        r#"#include "../kernels/probe.h"
        __device__ int offset;
        __device__ int shifted(int x) {{ return x * {factor} + offset; }}
        extern "C" int set_offset() {{
            int n = 100;
            return hipMemcpyToSymbol(HIP_SYMBOL(offset), &n, 4);
        }}
        PROBE(its_own, shifted(1))"#
    )
}

const PURE: &str = "__attribute__((device)) int shifted(int x) { return x + VALUE; }";
const USER: &str = "__device__ int shifted(int);\nPROBE(ours, shifted(5))";

/// Compiles `vendor/NAME` with the driver.
fn prebuild(p: &Project, hip: Hip, name: &str, source: &str, flags: &str) -> PathBuf {
    p.app.write("vendor/source.hip", source);
    let output = p.app.dir.join("vendor").join(name);
    let mut driver = hip.driver();
    driver
        .args(["-fgpu-rdc", "-c", "vendor/source.hip", "-o"])
        .arg(&output);
    driver.args(flags.split(' ')).current_dir(&p.app.dir).ok();
    output
}

fn shell(p: &Project, line: &str) {
    p.command("sh").args(["-c", line]).ok();
}

on!(an_archive_joins_the_link_and_registers: hip6, hip7);
fn an_archive_joins_the_link_and_registers(hip: Hip) {
    let mut p = Project::new(hip);
    // For more archs than the unit has. With clang 22, by the driver that the unit does not use.
    let mut flags = "--offload-arch=gfx942 --offload-arch=gfx90a".to_owned();
    if hip.llvm == 22 {
        flags += " --offload-new-driver";
    }
    p.app
        .settings("device-libs = [\"vendor/libdev.a\"]")
        .source("a", USER)
        .write("vendor/plain.c", "int plain(void) { return 9; }")
        .prints(&[], &["set_offset", "ours", "its_own", "plain"]);
    let build_library = |p: &Project, factor: i32| {
        prebuild(
            p,
            hip,
            "a_member_with_a_long_name.o",
            &library_source(factor),
            &flags,
        );
        shell(p, "cd vendor && cc -fPIC -c plain.c && ar rcs libdev.a *.o");
    };
    build_library(&p, 2);
    assert_eq!(p.results(), [0, 110, 102, 9]);
    p.verify();
    assert!(!p.cargo("check").messages().contains("Compiling"));

    build_library(&p, 3);
    assert_eq!(p.results(), [0, 115, 103, 9]);
    assert_eq!(p.steps("ran"), ["link kernels gfx90a"]);

    p.cargo("hip check --offload-arch gfx908").fails_with(&[
        "vendor/libdev.a(a_member_with_a_long_name.o) has no device code for gfx908, only for",
        "Cargo.toml:",
    ]);
    assert!(p.journal().steps.is_empty());
}

on!(a_sys_crate_with_no_source_exports_its_library: hip6);
fn a_sys_crate_with_no_source_exports_its_library(hip: Hip) {
    let mut p = Project::new(hip);
    let object = prebuild(
        &p,
        hip,
        "dev.o",
        &library_source(2),
        "--offload-arch=gfx90a",
    );
    shell(&p, "ar rcsT vendor/libthin.a vendor/dev.o");
    let thin = object.with_file_name("libthin.a");
    p.library("dev")
        .links()
        .settings(&format!("export = true\ndevice-libs = [{thin:?}]"));
    p.app
        .settings("rdc = true\nimport = [\"dev\"]")
        .depends_on(&["dev"])
        .source("a", USER)
        .prints(&["dev"], &["set_offset", "ours", "its_own"]);
    assert_eq!(p.results(), [0, 110, 102]);
    prebuild(
        &p,
        hip,
        "dev.o",
        &library_source(3),
        "--offload-arch=gfx90a",
    );
    assert_eq!(p.results(), [0, 115, 103]);
}

on!(each_arch_takes_its_own_bitcode: hip7);
fn each_arch_takes_its_own_bitcode(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let bitcode = |p: &Project, arch: &str, more: &str| {
        let flags = format!("-nogpuinc --cuda-device-only --offload-arch={arch} {more}");
        prebuild(p, hip, &format!("dev_{arch}.bc"), PURE, &flags);
    };
    p.app
        .settings("device-libs = [\"vendor/dev_*.bc\"]")
        .source("a", USER)
        .prints(&[], &["ours"]);
    bitcode(&p, "gfx90a", "-DVALUE=10 --no-gpu-bundle-output");
    p.cargo("build")
        .fails_with(&["vendor/dev_gfx90a.bc has no device code for gfx942, only for gfx90a"]);
    bitcode(&p, "gfx942", "-DVALUE=20 --gpu-bundle-output");
    p.cargo("build").ok();
    assert_eq!(
        [p.printed_on("gfx90a"), p.printed_on("gfx942")],
        [[15], [25]]
    );
}

on!(bitcode_keeps_its_xnack_setting: hip6);
fn bitcode_keeps_its_xnack_setting(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_OFFLOAD_ARCH", "gfx90a:xnack+,gfx90a:xnack-");
    p.app
        .settings("device-libs = [\"vendor/*.bc\"]")
        .source("a", USER)
        .prints(&[], &["ours"]);
    let bitcode = |name: &str, sign: char, value: i32| {
        let flags = format!(
            "-nogpuinc --cuda-device-only --no-gpu-bundle-output -DVALUE={value} \
             --offload-arch=gfx90a:xnack{sign}"
        );
        prebuild(&p, hip, name, PURE, &flags);
    };
    bitcode("on.bc", '+', 10);
    p.cargo("build")
        .fails_with(&["on.bc has no device code for gfx90a:xnack-, only for gfx90a:xnack+"]);
    bitcode("off.bc", '-', 20);
    assert_eq!(p.results(), [25]);
}

on!(every_part_of_a_merged_object_is_linked_and_finished_code_is_checked: hip7);
fn every_part_of_a_merged_object_is_linked_and_finished_code_is_checked(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("device-libs = [\"vendor/all.a\"]")
        .source("a", USER)
        .prints(&[], &["ours", "finished"]);
    let flags = "-nogpuinc --offload-new-driver --offload-arch=gfx90a -DVALUE=";
    let weak = format!("__attribute__((weak)) {PURE}");
    prebuild(&p, hip, "weak.o", &weak, &format!("{flags}10"));
    prebuild(&p, hip, "strong.o", PURE, &format!("{flags}20"));
    let archive_with = |flags: &str| {
        let source = "#include \"../kernels/probe.h\"\nPROBE(finished, 3)";
        prebuild(
            &p,
            hip,
            "finished.o",
            source,
            &format!("-fno-gpu-rdc {flags}"),
        );
        shell(
            &p,
            "cd vendor && ld -r weak.o strong.o -o both.o && ar rcs all.a both.o finished.o",
        );
    };
    archive_with("--offload-arch=gfx90a:xnack-");
    assert_eq!(p.results(), [25, 3]);
    archive_with("--offload-arch=gfx942");
    p.cargo("build")
        .fails_with(&["all.a(finished.o) has no device code for gfx90a, only for gfx942"]);
    archive_with("--offload-arch=gfx942 --offload-compress");
    p.cargo("build")
        .warns(&["the archs of vendor/all.a(finished.o) are not checked"]);
}

on!(a_library_that_cannot_be_used_is_named_with_the_cause: hip6);
fn a_library_that_cannot_be_used_is_named_with_the_cause(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.source("a", USER);
    let flags = "-nogpuinc -nogpulib -DVALUE=1 --offload-arch=gfx90a";
    let device_only = format!("{flags} --cuda-device-only --no-gpu-bundle-output");
    prebuild(&p, Hip::named("hip7_itself"), "new.o", PURE, flags);
    prebuild(&p, Hip::named("hip7_itself"), "new.bc", PURE, &device_only);
    prebuild(&p, hip, "xnack.o", PURE, &format!("{flags}:xnack+"));
    prebuild(
        &p,
        hip,
        "foreign.o",
        PURE,
        &format!("{flags} --target=riscv64-linux-gnu"),
    );
    prebuild(&p, hip, "whole.o", PURE, &format!("{flags} -fno-gpu-rdc"));
    prebuild(
        &p,
        hip,
        "host.bc",
        PURE,
        &format!("{flags} --cuda-host-only -emit-llvm"),
    );
    prebuild(
        &p,
        hip,
        "v4.o",
        PURE,
        &format!("{flags} -mcode-object-version=4"),
    );
    shell(
        &p,
        "cd vendor && ar rcs whole.a new.o && head -c 900 whole.a >cut.a",
    );
    for (file, cause) in [
        ("new.o", "has bitcode from LLVM 22."),
        ("new.bc", "which is newer than this compiler's (LLVM 19."),
        (
            "xnack.o",
            "no device code for gfx90a, only for gfx90a:xnack+",
        ),
        ("whole.o", "has no relocatable device code"),
        ("host.bc", "is bitcode for `x86_64"),
        ("foreign.o", "has host code for another CPU"),
        ("cut.a", "is damaged"),
        ("source.hip", "is no object, archive or bitcode"),
        ("absent.a", "is no device library"),
    ] {
        p.app
            .settings(&format!("device-libs = [\"vendor/{file}\"]"));
        p.run_script()
            .fails_with(&[file, cause, "--> Cargo.toml:8:16", "help: "]);
    }
    p.app.settings("device-libs = [\"vendor/v4.o\"]");
    p.run_script().fails_with(&["set `code-object-version`"]);
}
