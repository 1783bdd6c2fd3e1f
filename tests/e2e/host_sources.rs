//! `host-sources` and `c-std`: plain C and C++ in the same library as the kernels.

use hip_tests::*;

const KERNELS: &str = r#"#include "shared.h"
__global__ void store(int *out, int value) { *out = value * FACTOR; }
__global__ void seven(int *out) { *out = 7; }
extern "C" int hip_calls_c() { return in_c(result_of(seven)); }
extern "C" const void *kernel_for_c() { return (const void *)store; }"#;

/// It is not valid C++, and launches a kernel through HIP's host API.
const C: &str = r#"#include <hip/hip_runtime_api.h>
#include "shared.h"
#if defined(__cplusplus) || defined(__HIP__)
#error not compiled as C
#endif
int in_c(int class) { return class + OFFSET; }
long c_standard(void) { return __STDC_VERSION__; }
int launch(const void *kernel, int new) {
    void *out;
    int value = 0;
    if (hipMalloc(&out, sizeof value)) return -1;
    void *arguments[] = {&out, &new};
    dim3 one = {1, 1, 1};
    if (hipLaunchKernel(kernel, one, one, arguments, 0, 0)) return -2;
    return hipMemcpy(&value, out, sizeof value, hipMemcpyDeviceToHost) ? -3 : value;
}
int c_launches(void) { return launch(kernel_for_c(), FACTOR); }
"#;

const CXX: &str = r#"#include <hip/hip_runtime.h>
#include <string>
#include "shared.h"
__global__ void store(int *out, int value);
static const std::string text(FACTOR, 'x');
extern "C" int cxx_launches() { return launch((const void *)store, text.size() + 1); }
"#;

fn header(offset: i32) -> String {
    format!(
        "#define OFFSET {offset}\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\
         int in_c(int); int launch(const void *, int); const void *kernel_for_c(void);\n\
         #ifdef __cplusplus\n}}\n#endif\n"
    )
}

const SETTINGS: &str = r#"host-sources = ["host"]
include = ["include"]
defines = { FACTOR = 3 }
flags = ["-munsafe-fp-atomics"]
c-std = "c11"
"#;

fn write_mixed(package: &mut Package, more: &str) {
    package
        .settings(&format!("{SETTINGS}{more}"))
        .source("a", KERNELS)
        .write("include/shared.h", &header(100))
        .write("host/ggml.c", C)
        .write("host/ggml.cpp", CXX)
        .write("host/notes.txt", "not a source");
}

const MIXED: [&str; 4] = ["hip_calls_c", "c_launches", "cxx_launches", "c_standard"];

on!(calls_go_both_ways_and_edits_are_seen: hip5, hip6, hip7);
fn calls_go_both_ways_and_edits_are_seen(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    write_mixed(
        &mut p.app,
        if hip.name == "hip6" { "" } else { "rdc = true" },
    );
    p.app.prints(&[], &MIXED);
    p.cargo("build").quietly();
    assert_eq!(p.results(), [107, 9, 12, 201112]);
    p.verify();

    p.app
        .write("host/ggml.c", &C.replace("+ OFFSET", "+ 2 * OFFSET"));
    assert_eq!(p.results()[0], 207);
    assert_eq!(p.steps("ran"), ["compile host/ggml.c host"]);
    // A header that hides the one that was read.
    p.app.write("host/shared.h", &header(200));
    assert_eq!(p.results()[0], 407);
    assert!(!p.cargo("build").messages().contains("Compiling"));

    p.app.write("host/new.c", "#error a new file\n");
    p.cargo("build")
        .fails_with(&["a new file", "could not compile host/new.c for host"]);
}

on!(an_exporters_host_sources_reach_its_importer_once: hip7);
fn an_exporters_host_sources_reach_its_importer_once(hip: Hip) {
    let mut p = Project::new(hip);
    write_mixed(p.library("mixed").links(), "export = true");
    p.app
        .settings("rdc = true\nimport = [\"mixed\"]")
        .depends_on(&["mixed"])
        .probe("own", "1")
        .prints(&["mixed"], &[&MIXED[..3], &["own"]].concat());
    assert_eq!(p.results(), [107, 9, 12, 1]);
}

/// The script alone, on a source that says by warnings what it sees.
fn project_that_reports(hip: Hip, settings: &str) -> Project {
    let mut p = Project::new(hip).with_own_cache();
    let report = |name: &str| format!("#ifdef {name}\n#warning has {name}.\n#endif\n");
    let macros = [
        "__clang__",
        "FROM_ENV",
        "__FAST_MATH__",
        "__AVX2__",
        "__OPTIMIZE__",
        "N",
    ];
    let text = macros.map(report).concat() + "typedef int nothing;\n";
    p.app
        .settings(&format!("host-sources = [\"src/*.c*\"]\n{settings}"))
        .write("src/a.c", &text)
        .write("src/b.cc", &text);
    p.set("HIP_BUILD_CACHE", p.root.join("cache"));
    p
}

/// The macros that a source has reported.
fn reported(p: &Project, source: &str) -> String {
    let output = p.run_script().ok();
    let lines = output
        .lines()
        .filter(|line| line.contains(&format!("{source}:")));
    let names = lines.filter_map(|line| line.split_once("has ")?.1.split('.').next());
    names.collect::<Vec<_>>().join(" ")
}

on!(the_compiler_and_its_flags_are_those_of_the_cc_crate: hip6);
fn the_compiler_and_its_flags_are_those_of_the_cc_crate(hip: Hip) {
    let mut p = project_that_reports(hip, "");
    assert_eq!(reported(&p, "a.c"), "");
    let watched = p.run_script().ok();
    for name in ["CC", "CXX", "CFLAGS", "HOST_CXXFLAGS"] {
        assert!(
            watched.contains(&format!("rerun-if-env-changed={name}\n")),
            "{name}"
        );
    }
    p.set("CFLAGS", "-DFROM_ENV -flto=auto")
        .set("OPT_LEVEL", "2");
    p.set("CXX", hip.tool("clang++")).set("CXXFLAGS", "-flto");
    assert_eq!(reported(&p, "a.c"), "FROM_ENV __OPTIMIZE__");
    assert_eq!(reported(&p, "b.cc"), "__clang__ __OPTIMIZE__");

    // Another checkout's `OUT_DIR` takes them from the cache.
    p.script_command("other").ok();
    assert_eq!(p.steps("cached").len(), 2);

    let wrapper = p.executable("bin/my-cc", "exec gcc \"$@\"");
    p.set("CC", format!("ccache {} -DN", wrapper.display()));
    p.set("CCACHE_DIR", p.root.join("ccache"));
    assert_eq!(reported(&p, "a.c"), "FROM_ENV __OPTIMIZE__ N");
    assert_eq!(p.journal().steps[0].launcher, ["ccache"]);
    p.executable("bin/my-cc", "exec gcc -mavx2 \"$@\"");
    assert!(reported(&p, "a.c").contains("__AVX2__"));

    p.set("CC", "no-such-cc");
    p.run_script().fails_with(&[
        "no C compiler",
        "`no-such-cc`",
        "Cargo.toml:",
        "name it in CC",
    ]);
    p.unset("CC").set("CFLAGS", "-fno-such");
    p.run_script()
        .fails_with(&["refuses the flags", "--> CFLAGS"]);
}

on!(flags_and_overrides_reach_the_host_sources_that_take_them: hip6);
fn flags_and_overrides_reach_the_host_sources_that_take_them(hip: Hip) {
    let p = project_that_reports(
        hip,
        r#"defines = { N = true }
        flags = ["-ffast-math", "-fno-rtti", "-std=c++20"]
        host-flags = ["-fno-addrsig"]
        [[package.metadata.hip.override]]
        files = ["src/a.c"]
        flags = ["-mavx2", "--coverage"]
        defines = { N = false }
        opt-level = 2"#,
    );
    assert_eq!(reported(&p, "a.c"), "__FAST_MATH__ __AVX2__ __OPTIMIZE__");
    assert_eq!(reported(&p, "b.cc"), "__FAST_MATH__ N");
    let output = p.run_script().ok();
    assert!(output.contains("`-fno-addrsig` (Cargo.toml:"), "{output}");
    assert!(!output.contains("rtti"), "{output}");
    assert_eq!(p.find("a.gcno").len(), 1);

    p.cargo("hip compile-commands").ok();
    let commands = p.app.read("compile_commands.json");
    let entries: serde_json::Value = serde_json::from_str(&commands).unwrap();
    let words = |index: usize| entries[index]["arguments"].to_string();
    assert!(words(0).contains("-mavx2") && words(0).ends_with(r#""c","-c","src/a.c"]"#));
    assert!(!commands.contains("canonical"), "clangd does not know it");
    assert!(words(1).contains("-fno-rtti") && words(1).contains("-std=c++20"));
}

on!(a_flag_is_judged_with_the_others_and_one_that_matters_is_not_lost_in_silence: hip7);
fn a_flag_is_judged_with_the_others_and_one_that_matters_is_not_lost_in_silence(hip: Hip) {
    let mut p = project_that_reports(
        hip,
        r#"flags = ["-Werror=format-security", "-Wformat", "-Wshorten-64-to-32", "-fno-rtti",
            "-ffast-math", "-fhonor-nans", "-munsafe-fp-atomics", "-fgpu-flush-denormals-to-zero"]
        features.gpu.sources = ["src/*.hip"]
        override = [{ files = ["src/a.*"], flags = ["-fno-gpu-approx-transcendentals"] }]"#,
    );
    p.app.tables("[features]\ngpu = []").write("src/a.hip", "");
    let output = p.run_script().ok();
    let lost: Vec<&str> = output
        .lines()
        .filter(|it| it.contains("does not reach"))
        .collect();
    assert!(
        matches!(lost[..], [only] if only.contains("`-fhonor-nans` (Cargo.toml:")),
        "{output}"
    );
    p.app.write(
        "src/a.c",
        "#include <stdio.h>\nvoid f(char *text) { printf(text); }",
    );
    p.run_script().fails_with(&["[-Werror=format-security]"]);
}

on!(all_that_gcc_reads_is_tracked: hip6);
fn all_that_gcc_reads_is_tracked(hip: Hip) {
    let mut p = Project::new(hip);
    let sdk = p.app.dir.join("sdk/the-current-one");
    p.app
        .settings(&format!(
            "host-sources = ['a.c']\nflags = ['-isystem', {sdk:?}]"
        ))
        .probe("k", "7")
        .write(
            "a.c",
            "#include <sdk.h>\nint value(void) { return VERSION + MORE; }",
        )
        .write("sdk/1/sdk.h", "#define VERSION 1")
        .write("sdk/2/sdk.h", "#define VERSION 2")
        .write("more", "-DMORE=10 -flto")
        .prints(&[], &["k", "value"]);
    std::os::unix::fs::symlink("1", &sdk).unwrap();
    p.set("CC", format!("gcc @{}", p.app.dir.join("more").display()));
    p.set("CFLAGS", "-MMD");
    assert_eq!(p.results(), [7, 11]);
    std::fs::remove_file(&sdk).unwrap();
    std::os::unix::fs::symlink("2", &sdk).unwrap();
    assert_eq!(p.results_of("hip build"), [7, 12]);
    p.app.write("more", "-DMORE=20");
    assert_eq!(p.results(), [7, 22]);

    p.set("CFLAGS", "-Wp,-MD,own.d");
    p.run_script()
        .fails_with(&["list its headers", "--> CFLAGS"]);
}

on!(a_cross_build_takes_the_targets_compiler: hip6);
fn a_cross_build_takes_the_targets_compiler(hip: Hip) {
    let p = project_that_reports(hip, "");
    p.app.probe("k", "1");
    let mut script = p.script_command("out");
    script.env("TARGET", "aarch64-unknown-linux-gnu").ok();
    let headers = p.command("readelf").arg("-h").arg(p.journal().product).ok();
    let machines: Vec<&str> = headers
        .lines()
        .filter(|it| it.contains("Machine:"))
        .collect();
    assert!(
        machines.len() == 4 && machines.iter().all(|it| it.ends_with("AArch64")),
        "{headers}"
    );
}

on!(a_script_reads_back_what_host_code_gets: hip6);
fn a_script_reads_back_what_host_code_gets(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings(
            r#"include = ["kernels"]
            flags = ["-isystem", "/opt/x", "-Isrc", "-DB=a=b", "-UGONE"]
            device-flags = ["-DDEVICE"]
            defines = { A = 1, GONE = 1, BARE = true, OFF = 1 }
            profile.dev.defines = { A = 2, OFF = false }"#,
        )
        .script(
            r#"let build = Build::from_manifest();
            let (dirs, defines) = (build.resolved_includes(), build.resolved_defines());
            let answer = format!("{:?} {:?}", dirs.unwrap(), defines.unwrap());
            std::fs::write("../answer", answer).unwrap();"#,
        );
    p.set("ROCM_PATH", "/nowhere").set("HIPFLAGS", "-DENV");
    p.cargo("check").ok();
    let dir = p.app.dir.display();
    let includes = format!(r#"["{dir}/kernels", "{dir}/src", "/opt/x"]"#);
    let defines = r#"[("BARE", None), ("A", Some("2")), ("B", Some("a=b")), ("ENV", None)]"#;
    assert_eq!(p.app.read("../answer"), format!("{includes} {defines}"));
}
