//! Exactly what changed is rebuilt.

use hip_tests::*;

#[track_caller]
pub fn assert_fresh(p: &Project, line: &str) {
    let messages = p.cargo(&format!("{line} -v")).messages();
    assert!(
        !messages.contains("Compiling") && !messages.contains("Dirty"),
        "{messages}"
    );
}

on!(a_header_that_one_arch_includes_changes_that_arch: hip7);
fn a_header_that_one_arch_includes_changes_that_arch(hip: Hip) {
    let p = Project::with_two_archs(hip).with_own_cache();
    p.app.source(
        "a",
        "#ifdef __gfx942__\n#include \"only 942.h\"\n#else\n#define VALUE 1\n\
        #endif\nPROBE(a, VALUE)",
    );
    p.app
        .probe("b", "9")
        .write("kernels/only 942.h", "#define VALUE 2")
        .prints(&[], &["a"]);
    p.cargo("build").ok();
    assert_fresh(&p, "build");
    assert_fresh(&p, "hip build");

    p.app.write("kernels/only 942.h", "#define VALUE 3");
    p.cargo("build").ok();
    assert_eq!(p.steps("ran"), ["compile kernels/a.hip gfx942"]);
    assert_eq!(
        (p.printed_on("gfx90a"), p.printed_on("gfx942")),
        (vec![1], vec![3])
    );
    assert_fresh(&p, "build");
}

on!(sources_come_and_go: hip5);
fn sources_come_and_go(hip: Hip) {
    let mut p = Project::new(hip);
    let has = |p: &Project, name: &str| {
        CodeObject::all_in(&p.program())
            .iter()
            .any(|code| code.metadata(hip).contains(&format!("{name}_kernel")))
    };
    for settings in ["", "rdc = true"] {
        p.app
            .settings(settings)
            .probe("first", "1")
            .probe("second", "2")
            .prints(&[], &["first"]);
        assert!(p.results() == [1] && has(&p, "second"));
        p.app.remove("kernels/second.hip");
        assert!(p.results() == [1] && !has(&p, "second"));
    }
    p.app.write(
        "src/deep/third.hip",
        "#include \"../../kernels/probe.h\"\nPROBE(third, 3)",
    );
    assert!(p.results() == [1] && has(&p, "third"));
}

on!(a_default_folder_that_comes_later_is_seen: hip7);
fn a_default_folder_that_comes_later_is_seen(hip: Hip) {
    let p = Project::new(hip);
    std::fs::rename(
        p.app.dir.join("kernels/probe.h"),
        p.app.dir.join("src/probe.h"),
    )
    .unwrap();
    std::fs::remove_dir(p.app.dir.join("kernels")).unwrap();
    p.app
        .write("src/a.hip", "#include \"probe.h\"\nPROBE(a, 1)");
    p.cargo("build").ok();
    assert_fresh(&p, "build");
    p.app
        .write("kernels/b.hip", "#include \"../src/probe.h\"\nPROBE(b, 2)");
    p.cargo("build").ok();
    assert_eq!(CodeObject::all_in(&p.program()).len(), 2);
}

on!(a_new_header_that_takes_anothers_place_is_seen: hip7);
fn a_new_header_that_takes_anothers_place_is_seen(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("include = [\"first\", \"second\"]")
        .write("first/other.h", "")
        .write("second/value.h", "#define VALUE 1");
    p.app.source(
        "a",
        "#include <value.h>\n#if __has_include(<extra.h>)\n#define EXTRA 10\n\
        #else\n#define EXTRA 0\n#endif\nPROBE(a, VALUE + EXTRA)",
    );
    p.app.prints(&[], &["a"]);
    assert_eq!(p.results(), [1]);
    p.app.write("first/value.h", "#define VALUE 2");
    assert_eq!(p.results(), [2]);
    p.app.write("second/extra.h", "");
    assert_eq!(p.results(), [12]);
    assert_fresh(&p, "build");
}

on!(flags_variables_and_the_toolchain_are_tracked: hip7);
fn flags_variables_and_the_toolchain_are_tracked(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .source(
            "a",
            "#include <value.h>\nPROBE(a, VALUE + MORE + 100 * __clang_major__)",
        )
        .prints(&[], &["a"]);
    p.app
        .write("one/value.h", "#define VALUE 1")
        .write("two/value.h", "#define VALUE 2");
    p.set("CPATH", "one")
        .app
        .settings("defines = { MORE = 10 }");
    let clang = 100 * hip.llvm as i32;
    assert_eq!(p.results(), [clang + 11]);
    assert_eq!(p.set("CPATH", "two").results(), [clang + 12]);
    p.app.settings("defines = { MORE = 20 }");
    assert_eq!(p.results(), [clang + 22]);
    assert_eq!(
        p.set("ROCM_PATH", Hip::named("hip5").root()).results(),
        [1522]
    );
}

on!(new_device_libraries_rebuild: hip7);
fn new_device_libraries_rebuild(hip: Hip) {
    let mut p = Project::new(hip);
    let libraries = p.root.join("bitcode");
    p.command("cp")
        .arg("-rL")
        .arg(hip.root().join("amdgcn/bitcode"))
        .arg(&libraries)
        .ok();
    p.set("HIP_DEVICE_LIB_PATH", &libraries).app.probe("a", "1");
    p.cargo("build").ok();
    std::fs::write(libraries.join("ocml.bc"), "no bitcode").unwrap();
    p.cargo("build").fails_with(&["ocml.bc"]);
}

on!(cargo_hip_sees_files_with_an_older_time: hip7);
fn cargo_hip_sees_files_with_an_older_time(hip: Hip) {
    let p = Project::new(hip);
    p.app
        .source("a", "#include \"value.h\"\nPROBE(a, VALUE)")
        .write("kernels/value.h", "#define VALUE 1")
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [1]);
    p.app
        .write_with_old_time("kernels/value.h", "#define VALUE 2");
    assert_eq!(
        p.results(),
        [1],
        "plain cargo has learnt to see this, and the manual can say so"
    );
    assert_eq!(p.results_of("hip build"), [2]);
    assert_fresh(&p, "hip build");
}

on!(the_first_source_of_archs_that_is_set_wins: hip7);
fn the_first_source_of_archs_that_is_set_wins(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("output = \"module\"")
        .write("kernels/a.hip", "__attribute__((global)) void a() {}");
    let archs = |p: &Project, line: &str| {
        p.cargo(line).ok();
        p.code_objects()
            .iter()
            .map(|code| code.arch.clone())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        archs(
            p.set("HIP_OFFLOAD_ARCH", "")
                .set("AMDGPU_TARGETS", "gfx942;GFX90A gfx942"),
            "check"
        ),
        "gfx90a gfx942"
    );
    assert_eq!(archs(p.set("GPU_TARGETS", "gfx942"), "check"), "gfx942");
    assert_eq!(archs(&p, "hip check --offload-arch gfx1100"), "gfx1100");
}
