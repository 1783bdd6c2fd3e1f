//! Whatever a compile read, or looked for and did not find, is tracked through plain cargo.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use hip_tests::*;

use crate::rebuild::assert_fresh;

pub const ANSWER: &str = "extern \"C\" int answer() { return N; }";
pub const ONE: &str = "#define N 1\n";
pub const TWO: &str = "#define N 2\n";

/// A project that prints `answer()`. It has a cache of its own, which is as good as a shared one
/// for sources that do without HIP's headers.
pub fn host_project(hip: Hip) -> Project {
    let p = Project::new(hip).with_own_cache();
    p.app.prints(&[], &["answer"]);
    p
}

/// Gives the project one source, which starts with `start` and answers `N`.
pub fn set_up(p: &mut Project, flags: &str, start: &str) {
    let flags: Vec<&str> = flags.split_whitespace().chain(["-nogpuinc"]).collect();
    p.app
        .settings(&format!("flags = {flags:?}"))
        .write("kernels/a.hip", &format!("{start}\n{ANSWER}"));
}

#[track_caller]
pub fn goes_from_1_to_2(p: &mut Project, change: impl FnOnce(&mut Project)) {
    assert_eq!(p.results(), [1]);
    assert_fresh(p, "build");
    change(p);
    assert_eq!(p.results(), [2]);
}

#[track_caller]
pub fn writing_gives_2(p: &mut Project, path: &str, text: &str) {
    goes_from_1_to_2(p, |p| _ = p.app.write(path, text));
}

pub fn incbin(name: &str) -> String {
    format!(
        "#ifndef __HIP_DEVICE_COMPILE__\n\
         asm(\".pushsection .rodata\\ntable: .incbin \" {name} \"\\n.popsection\");\n#endif\n\
         extern \"C\" __attribute__((visibility(\"hidden\"))) const char table[];\n\
         #define N (table[0] - '0')"
    )
}

on!(a_header_that_appears_earlier_on_any_search_path_is_seen: hip7);
fn a_header_that_appears_earlier_on_any_search_path_is_seen(hip: Hip) {
    let mut p = host_project(hip);
    p.app
        .write("two/v.h", ONE)
        .write("a.cfg", "-Ione -Itwo")
        .write("a.rsp", "-Ione -Itwo");
    let by_macro = "#define HAS(x) __has_include(<x>)\n#if HAS(opt/v.h)\n#define N 2\n#else\n\
                    #define N 1\n#endif";
    for (flags, start, new) in [
        ("--include-directory=one -Itwo", "#include <v.h>", "one/v.h"),
        ("--config=./a.cfg", "#include <v.h>", "one/v.h"),
        ("-Wp,@a.rsp", "#include <v.h>", "one/v.h"),
        ("-Itwo -include v.h", "", "v.h"),
        ("-Itwo", "#define H \"v.h\"\n#include H", "kernels/v.h"),
        ("-Itwo", "# /* why */ include \"v.h\"", "kernels/v.h"),
        ("-Ione", by_macro, "one/opt/v.h"),
    ] {
        set_up(&mut p, flags, start);
        writing_gives_2(&mut p, new, TWO);
        p.app.remove(new);
    }

    p.app.write("two/v", ONE).write("one/v/inside", "");
    set_up(&mut p, "-Ione -Itwo", "#include <v>");
    goes_from_1_to_2(&mut p, |p| {
        fs::remove_dir_all(p.app.dir.join("one/v")).unwrap();
        p.app.write("one/v", TWO);
    });

    p.app.write("two/t.bin", "\u{1}");
    let start = "const int N =\n#embed <t.bin>\n;";
    set_up(&mut p, "--embed-dir=one --embed-dir=two -w", start);
    writing_gives_2(&mut p, "one/t.bin", "\u{2}");
}

on!(the_systems_headers_look_for_files_too: hip5);
fn the_systems_headers_look_for_files_too(hip: Hip) {
    let mut p = host_project(hip);
    p.app
        .write("R/usr/include/v.h", ONE)
        .write("R/usr/include/lib/outer.h", "#include \"v.h\"");
    set_up(&mut p, "--sysroot=R", "#include <lib/outer.h>");
    writing_gives_2(&mut p, "R/usr/local/include/v.h", TWO);
    p.app.write("R/usr/include/lib/v.h", "#define N 3");
    assert_eq!(p.results(), [3]);

    let start = "#include <version>\n#ifdef _PSTL_PAR_BACKEND_TBB\n#define N 2\n#else\n\
                 #define N 1\n#endif";
    set_up(&mut p, "-Iinc", start);
    writing_gives_2(&mut p, "inc/tbb/tbb.h", "");
}

on!(a_precompiled_header_beside_a_forced_include_takes_its_place: hip7);
fn a_precompiled_header_beside_a_forced_include_takes_its_place(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("v.h", ONE);
    set_up(&mut p, "-include v.h", "");
    assert_eq!(p.results(), [1]);
    p.app.write("v.h.pch", "not a precompiled header");
    p.cargo("build").fails_with(&["v.h.pch"]);
}

on!(files_that_flags_lead_to_are_inputs: hip6);
fn files_that_flags_lead_to_are_inputs(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("c/a.cfg", "@b.cfg");
    for (flags, file) in [("--config=c/a.cfg", "c/b.cfg"), ("-Wp,@f.rsp", "f.rsp")] {
        p.app.write(file, "-DN=1");
        set_up(&mut p, flags, "");
        writing_gives_2(&mut p, file, "-DN=2");
    }

    let start = "#ifndef N\n#define N 1\n#endif";
    set_up(&mut p, "--config-user-dir=cfg", start);
    writing_gives_2(&mut p, "cfg/clang++.cfg", "-DN=2");
    assert_eq!(p.set("CLANG_NO_DEFAULT_CONFIG", "1").results(), [1]);

    p.app.write("empty.proftext", "").write("prof/.keep", "");
    let mut merge = p.command(hip.tool("llvm-profdata"));
    merge.args(["merge", "empty.proftext", "-o", "prof/default.profdata"]);
    merge.ok();
    set_up(&mut p, "-Xarch_host -fprofile-use=prof", start);
    assert_eq!(p.results(), [1]);
    p.app.write("prof/default.profdata", "garbage");
    p.cargo("build").fails_with(&["default.profdata"]);
}

on!(a_file_that_assembly_reads_is_an_input: hip5, hip7);
pub fn a_file_that_assembly_reads_is_an_input(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("data/table.bin", "1");
    let start = format!("#define NAME \"\\\"table.bin\\\"\"\n{}", incbin("NAME"));
    set_up(&mut p, "-Idata", &start);
    writing_gives_2(&mut p, "data/table.bin", "2");
    p.app.write("table.bin", "3");
    assert_eq!(p.results(), [3]);
    // The cache has all three.
    p.app.remove("table.bin").write("data/table.bin", "1");
    p.cargo("clean -p app").ok();
    assert_eq!(p.results(), [1]);
    assert_eq!(p.steps("ran"), [""; 0]);
}

on!(a_step_whose_inputs_are_not_all_known_runs_every_time: hip7);
fn a_step_whose_inputs_are_not_all_known_runs_every_time(hip: Hip) {
    let mut p = host_project(hip);
    let overlay = r#"{"version": 0, "use-external-names": false, "roots": [{"name": "/virt",
        "type": "directory", "contents": [{"name": "v.h", "type": "file",
        "external-contents": "real.h"}]}]}"#;
    p.app.write("o.yaml", overlay);
    let by_macro = incbin("").replace(
        ".pushsection .rodata\\ntable: .incbin \"  \"",
        r#".macro load name\n.incbin \"\\name\"\n.endm\n.pushsection .rodata\ntable: load t.bin"#,
    );
    for (flags, start, file, [one, two]) in [
        ("", "#include \"v\\w.h\"", "kernels/v\\w.h", [ONE, TWO]),
        (
            "-ivfsoverlay o.yaml",
            "#include \"/virt/v.h\"",
            "real.h",
            [ONE, TWO],
        ),
        ("", &by_macro, "t.bin", ["1", "2"]),
    ] {
        p.app.write(file, one);
        set_up(&mut p, flags, start);
        let messages = p.cargo("build").messages();
        assert!(messages.contains("every build compiles it"), "{messages}");
        p.app.write(file, two);
        assert_eq!(p.results(), [2], "{file}");
    }

    p.app
        .settings("flags = ['-nogpuinc']\nextra-inputs = ['t.bin']")
        .write("t.bin", "1");
    writing_gives_2(&mut p, "t.bin", "2");

    // A list that was written for another purpose says nothing of an overlay's files.
    p.app.write("real.h", ONE);
    set_up(&mut p, "", "#include \"/virt/v.h\"");
    p.app
        .settings("flags = ['-nogpuinc', '-ivfsoverlay', 'o.yaml']\nextra-inputs = ['t.bin']");
    assert_eq!(p.results(), [1]);
    p.app.write("real.h", TWO);
    assert_eq!(p.results(), [2]);
}

on!(a_compile_in_stages_lists_its_real_headers: hip7);
fn a_compile_in_stages_lists_its_real_headers(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("kernels/v.h", ONE);
    set_up(&mut p, "-no-integrated-cpp", "#include \"v.h\"");
    writing_gives_2(&mut p, "kernels/v.h", TWO);
}

on!(a_link_in_out_dir_leads_to_watched_files: hip7);
fn a_link_in_out_dir_leads_to_watched_files(hip: Hip) {
    let mut p = host_project(hip);
    p.app.write("v1/tile.h", ONE).script(
        r#"let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        let vendor = std::env::current_dir().unwrap().join("vendor");
        let _ = std::os::unix::fs::symlink(vendor, out.join("mylib"));
        Build::from_manifest().include(out).compile("kernels");"#,
    );
    symlink("v1", p.app.dir.join("vendor")).unwrap();
    let start = "#if __has_include(<mylib/new.h>)\n#include <mylib/new.h>\n#else\n\
                 #include <mylib/tile.h>\n#endif";
    set_up(&mut p, "", start);
    writing_gives_2(&mut p, "v1/tile.h", TWO);
    p.app.write("v1/new.h", "#define N 3");
    assert_eq!(p.results(), [3]);
}

on!(a_link_may_go_to_a_file_of_the_same_size_and_times: hip7);
fn a_link_may_go_to_a_file_of_the_same_size_and_times(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", "#include \"v.h\"");
    let files = ["one.h", "two.h"].map(|name| p.app.dir.join(name));
    wait_until("both are written in one tick", || {
        for (path, text) in files.iter().zip([ONE, TWO]) {
            let _ = std::fs::remove_file(path);
            std::fs::write(path, text).unwrap();
        }
        let [one, two] = files.each_ref().map(|path| path.metadata().unwrap());
        (one.mtime_nsec(), one.ctime_nsec()) == (two.mtime_nsec(), two.ctime_nsec())
    });
    let link = p.app.dir.join("include/v.h");
    p.app
        .settings("flags = ['-nogpuinc']\ninclude = ['include']")
        .write("include/other.h", "");
    for (value, file) in (1..).zip(&files) {
        let _ = std::fs::remove_file(&link);
        symlink(file, &link).unwrap();
        assert_eq!(p.results_of("hip build"), [value]);
    }
}

on!(a_script_that_writes_into_the_package_is_told_why_it_always_runs: hip7);
fn a_script_that_writes_into_the_package_is_told_why_it_always_runs(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", "#include \"v.h\"");
    p.app.script(
        r##"std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::write("kernels/v.h", "#define N 1").unwrap(); build();"##,
    );
    let messages = p.cargo("build").messages();
    assert!(
        messages.contains("kernels/v.h was written while the build script ran"),
        "{messages}"
    );
}

on!(c_sources_see_their_own_include_variable: hip6);
fn c_sources_see_their_own_include_variable(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("openmp-sources = ['a.c']")
        .write("a.c", "#include <v.h>\nint answer(void) { return N; }")
        .write("two/v.h", ONE);
    p.set("C_INCLUDE_PATH", "one:two").run_script().ok();
    p.app.write("one/v.h", "#error the earlier header");
    p.run_script().fails_with(&["the earlier header"]);
    p.set("C_INCLUDE_PATH", "two").run_script().ok();
}

on!(a_folder_from_cpath_can_hide_a_precompiled_header: hip7);
fn a_folder_from_cpath_can_hide_a_precompiled_header(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .probe("a", "1")
        .prints(&[], &["a"])
        .write("inc/.keep", "");
    let inside = p.app.dir.join("inc");
    assert_eq!(p.set("CPATH", inside).results(), [1]);
    p.verify();
    p.app.write("inc/cstdint", "#error the package's own");
    p.cargo("build").fails_with(&["the package's own"]);
}
