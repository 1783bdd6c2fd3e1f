//! The program gets the libraries that clang's driver would link, and no others.

use hip_tests::*;

use crate::installs::link;

const BFLOAT16: &str = r#"#include <hip/hip_bf16.h>
#include <cmath>
#include <cstring>
template <class T> int bits(T value) {
    volatile T unknown = value;
    __bf16 rounded = (__bf16)unknown;
    unsigned short result;
    memcpy(&result, &rounded, 2);
    return result;
}
extern "C" int by_hip() { volatile float x = 1.5f; return __bfloat16_as_ushort(__float2bfloat16(x)); }
extern "C" int tie_down() { return bits(0x1.01p0f); }
extern "C" int tie_up() { return bits(-0x1.03p0f); }
extern "C" int past_tie() { return bits(0x1.0100000001p0); }
extern "C" int before_tie() { return bits(-0x1.02ffffffffp0L); }
extern "C" int widest() { return bits((__float128)0x1.01p0 + 0x1p-100); }
extern "C" int huge_value() { return bits(1e300); }
extern "C" int tiny_value() { return bits(-1e-300); }
extern "C" int no_number() { return bits(NAN); }
"#;

/// With C++20, the headers of GCC 13 and later call a function that GCC 12's library lacks.
pub const NEW_CXX: &str = r#"#include <mutex>
#include <stdexcept>
#include <string>
extern "C" int text() {
    static std::once_flag once;
    std::string text(40, 'a');
    std::call_once(once, [&] { text.replace(1, 2, text.data() + 3, 5); });
    try { throw std::runtime_error(text); } catch (const std::exception &e) { return std::string(e.what()).size(); }
}"#;

/// Rust's default is its own lld.
fn build_with_gnu_ld(p: &Project) {
    let script = "fn main() { println!(\"cargo:rustc-link-arg=-fuse-ld=bfd\") }";
    p.app.write("build.rs", script);
    p.cargo("hip build").ok();
    let mut linkers = p.command("readelf");
    assert!(
        !linkers
            .args(["-p.comment"])
            .arg(p.program())
            .ok()
            .contains("LLD")
    );
}

fn needed_by_program(p: &Project) -> String {
    p.command("readelf").arg("-d").arg(p.program()).ok()
}

on!(host_code_converts_to_bfloat16: hip7);
fn host_code_converts_to_bfloat16(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("sys").source("a", BFLOAT16);
    let other = "extern \"C\" int other() { volatile float x = 2; __bf16 y = x; return y; }";
    let functions = "by_hip tie_down tie_up past_tie before_tie widest \
 huge_value tiny_value no_number other";
    p.app
        .depends_on(&["sys"])
        .source("b", other)
        .prints(&["sys"], &Vec::from_iter(functions.split(' ')));
    let expected = [
        0x3fc0, 0x3f80, 0xbf82, 0x3f81, 0xbf81, 0x3f81, 0x7f80, 0x8000, 0x7fc0, 2,
    ];
    assert_eq!(p.results(), expected);
}

on!(compiler_rt_is_linked_when_the_driver_would: hip5);
fn compiler_rt_is_linked_when_the_driver_would(hip: Hip) {
    let mut p = Project::new(hip);
    // Neither Rust nor libgcc has this function.
    let code = "extern \"C\" int __fixunsxfsi(long double);\n\
                extern \"C\" int host() { return __fixunsxfsi(7.5L); }";
    p.app.source("a", code).prints(&[], &["host"]);
    p.cargo("build").fails_with(&["__fixunsxfsi"]);
    assert_eq!(p.set("HIPFLAGS", "--rtlib=compiler-rt").results(), [7]);
}

on!(the_cxx_library_is_that_of_clangs_gcc: hip7);
fn the_cxx_library_is_that_of_clangs_gcc(hip: Hip) {
    let mut p = Project::new(hip);
    let versions = toolchains_dir().join("conda-clang23/lib/gcc/x86_64-conda-linux-gnu");
    let gcc = versions.read_dir().unwrap().next().unwrap().unwrap().path();
    p.set("HIPFLAGS", format!("--gcc-install-dir={}", gcc.display()));
    p.library("sys")
        .settings("std = 'c++20'")
        .source("a", &format!("PROBE(a, 1)\n{NEW_CXX}"));
    p.app
        .plain_rust()
        .depends_on(&["sys"])
        .prints(&["sys"], &["a", "text"]);
    assert_eq!(p.cargo_on_stand_in("run").ok(), "1\n43\n");
    let symbols = p.command("nm").arg("-D").arg(p.program()).ok();
    assert!(symbols.contains("_M_replace_cold"), "{symbols}");
    build_with_gnu_ld(&p);
    assert_eq!(p.printed_on("gfx90a"), [1, 43]);
}

on!(cxxstdlib_is_read_as_cc_reads_it: hip5);
fn cxxstdlib_is_read_as_cc_reads_it(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.source("a", NEW_CXX).prints(&[], &["text"]);
    assert_eq!(p.set("CXXSTDLIB", "static=stdc++").results(), [43]);
    assert!(!needed_by_program(&p).contains("libstdc++"));

    let linked = |p: &Project| -> Vec<String> {
        let printed = p.run_script().ok();
        let lines = printed
            .lines()
            .filter(|line| line.contains("link-lib=dylib"));
        lines
            .map(|line| line.rsplit('=').next().unwrap().into())
            .collect()
    };
    assert_eq!(linked(p.set("CXXSTDLIB", "")), ["amdhip64"]);
    assert_eq!(linked(p.set("HOST_CXXSTDLIB", "c++")), ["amdhip64", "c++"]);
}

/// Loads ROCm's libraries by name, and says which zstd and C++ library a child process would get.
const LOOKS_AROUND: &str = r#"use sys as _;
extern "C" {
    fn a() -> i32;
    fn text() -> i32;
    fn dlopen(name: *const u8, flags: i32) -> *mut u8;
    fn dlsym(library: *mut u8, name: *const u8) -> *mut u8;
    fn hiprtcVersion(major: *mut i32, minor: *mut i32) -> i32;
}
#[link(name = "hiprtc")]
extern "C" {}
fn main() {
    unsafe {
        assert_eq!((a(), text(), hiprtcVersion(&mut 0, &mut 0)), (1, 43, 0));
        let comgr = dlopen(b"libamd_comgr.so\0".as_ptr(), 2);
        assert!(!comgr.is_null() && !dlsym(comgr, b"amd_comgr_get_version\0".as_ptr()).is_null());
    }
    let mut child = std::process::Command::new("/usr/bin/apt-get");
    assert!(child.env("LD_TRACE_LOADED_OBJECTS", "1").status().unwrap().success());
}"#;

on!(a_conda_prefix_shows_only_rocms_libraries: hip6);
fn a_conda_prefix_shows_only_rocms_libraries(hip: Hip) {
    let mut p = Project::new(hip);
    let prefix = p.root.join("env");
    for part in ["include", "llvm", "amdgcn"] {
        link(hip.root().join(part), prefix.join(part));
    }
    let lib = toolchains_dir().join("conda-rocm/lib");
    // Copies, so that the environment is this test's own. The other libraries are links.
    p.command("cp").arg("-rs").arg(&lib).arg(&prefix).ok();
    for name in ["libamdhip64.so", "libamdhip64.so.6"] {
        let mut copy = p.command("cp");
        copy.args(["-L", "--remove-destination"])
            .arg(lib.join(name));
        copy.arg(prefix.join("lib").join(name)).ok();
    }
    p.app.write("../env/conda-meta/history", "");
    p.set("ROCM_PATH", &prefix);
    let mut sys = p.library("sys");
    sys.source("a", &format!("PROBE(a, 1)\n{NEW_CXX}"));
    p.app
        .plain_rust()
        .depends_on(&["sys"])
        .write("src/main.rs", LOOKS_AROUND);
    let run = p.cargo_on_stand_in("run").run();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let listing = run.ok();
    let zstd = listing.lines().find(|line| line.contains("libzstd"));
    assert!(zstd.unwrap().contains("=> /lib/"), "{listing}");
    assert!(!p.cargo("build -v").messages().contains("Dirty"));

    // The rpath outlives the build tree, as `cargo install` needs.
    build_with_gnu_ld(&p);
    assert!(!needed_by_program(&p).contains("env/lib"));
    let installed = p.root.join("installed");
    std::fs::copy(p.program(), &installed).unwrap();
    std::fs::rename(p.target(), p.root.join("gone")).unwrap();
    p.on_stand_in(&installed, "gfx90a").ok();
    std::fs::rename(p.root.join("gone"), p.target()).unwrap();

    let uses_verto = "use sys as _;\n#[link(name = \"verto\")]\nextern \"C\" {}\nfn main() {}";
    link(lib.join("libverto.so"), prefix.join("lib/librocnew.so"));
    p.app
        .write("../env/conda-meta/history", "+rocnew")
        .write("src/main.rs", &uses_verto.replace("verto", "rocnew"));
    p.cargo("build").ok();
    p.app.write("src/main.rs", uses_verto);
    p.cargo("build").fails_with(&["-lverto"]);
    sys.settings("link-libs = ['verto']");
    p.cargo("run").ok();

    // Views that are removed are made again, in the next place that can be written.
    std::fs::remove_dir_all(prefix.join("share")).unwrap();
    p.app
        .write("../env/share", "")
        .write("src/main.rs", LOOKS_AROUND);
    p.cargo_on_stand_in("run").ok();
    std::fs::remove_dir_all(p.root.with_file_name("data")).unwrap();
    p.set("XDG_DATA_HOME", "/dev/null");
    p.cargo_on_stand_in("run").ok();
}

on!(a_build_dir_elsewhere_is_warned_of: hip7);
fn a_build_dir_elsewhere_is_warned_of(hip: Hip) {
    let mut p = Project::new(hip);
    p.library("sys").probe("a", "1");
    p.app
        .plain_rust()
        .depends_on(&["sys"])
        .prints(&["sys"], &["a"]);
    let artifacts = p.root.with_file_name("artifacts");
    p.set("CARGO_BUILD_BUILD_DIR", p.target())
        .set("CARGO_TARGET_DIR", artifacts);
    p.cargo("build")
        .warns(&["build.build-dir", "cargo hip run"]);
    assert_eq!(p.cargo_on_stand_in("hip run").ok(), "1\n");
}

on!(openmp_needs_its_runtime_and_the_linker_wrapper: hip6);
fn openmp_needs_its_runtime_and_the_linker_wrapper(hip: Hip) {
    let with_openmp = |hip| {
        let mut p = Project::new(hip);
        p.app
            .settings("openmp-sources = ['a.c']")
            .write("a.c", "int a(void) { return 1; }");
        p
    };
    let lacking = Hip::named("hip7");
    let packages = ["libomp", "liboffload"].map(|it| format!("`{it}-{}-dev`", lacking.llvm));
    let run = with_openmp(lacking).run_script();
    run.fails_with(&[&packages[0], &packages[1]]);

    // As AMD's clang may, this one links in a way of its own unless it is told not to.
    let mut p = with_openmp(hip);
    let amd = |flag: &str| {
        let clang = hip.tool("clang++");
        format!(
            r#"for word; do shift; case $word in
                {flag}) plain=1 ;; *) set -- "$@" "$word" ;; esac; done
            case "$plain $* " in " "*" -r "*)
                {clang:?} -### "$@" 2>&1 | sed s/clang-linker-wrapper/opt/ >&2; exit ;; esac
            exec {clang:?} "$@" "#
        )
    };
    let compiler = p.executable("amd/clang++", &amd("--no-opaque-offload-linker"));
    p.set("HIPCXX", compiler).app.prints(&[], &["a"]);
    assert_eq!(p.results(), [1]);
    p.executable("amd/clang++", &amd("--no-such-flag"));
    p.run_script().fails_with(&["clang-linker-wrapper"]);
}
