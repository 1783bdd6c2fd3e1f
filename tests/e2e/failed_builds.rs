//! What a build that fails leaves behind, and how its cure is noticed.

use hip_tests::*;

use crate::inputs::{TWO, goes_from_1_to_2, host_project, incbin, set_up, writing_gives_2};

const WITH_FALLBACK: &str = r#"println!("cargo:rustc-check-cfg=cfg(gpu)");
    if Build::from_manifest().try_compile("kernels").is_ok() { println!("cargo:rustc-cfg=gpu"); }"#;

on!(the_file_that_a_failed_build_lacked_is_watched_for: hip6);
fn the_file_that_a_failed_build_lacked_is_watched_for(hip: Hip) {
    let mut p = host_project(hip);
    p.app.script(WITH_FALLBACK).write(
        "src/main.rs",
        "#[cfg(gpu)] extern \"C\" { fn answer() -> i32; }\n\
         #[cfg(not(gpu))] unsafe fn answer() -> i32 { 1 }\n\
         fn main() { println!(\"{}\", unsafe { answer() }); }",
    );
    let ignorelist = "-fsanitize=null -fsanitize-trap=all -fsanitize-ignorelist=i.txt";
    for (flags, start, file, text) in [
        ("-Iinc", "#include <v.h>", "inc/v.h", TWO),
        ("", "#include \"near.h\"", "kernels/near.h", TWO),
        (ignorelist, TWO, "i.txt", ""),
        ("-Wp,@f.rsp", "", "f.rsp", "-DN=2"),
        ("", &incbin("\"\\\"t.bin\\\"\""), "t.bin", "2"),
    ] {
        set_up(&mut p, flags, start);
        writing_gives_2(&mut p, file, text);
    }

    p.app.write("kernels/bad.h", "#error not yet");
    set_up(&mut p, "", "#include \"bad.h\"");
    goes_from_1_to_2(&mut p, |p| _ = p.app.write("kernels/bad.h", TWO));
}

on!(an_earlier_runs_module_is_never_built_in: hip7);
fn an_earlier_runs_module_is_never_built_in(hip: Hip) {
    const MODULE: &str = "flags = ['-nogpuinc']\noutput = 'module'\ncode-objects = true";
    let mut p = host_project(hip);
    let bundles_and_code_objects = |p: &Project| {
        let found = p.find("kernels.*[bo]").into_iter();
        found
            .filter(|it| it.parent().unwrap().ends_with("out"))
            .count()
    };
    let has_no_products = |p: &Project| {
        p.cargo("build").fails_with(&["kernels.rs"]);
        assert_eq!(bundles_and_code_objects(p), 0);
    };
    p.app.settings(MODULE).write("kernels/a.hip", "").write(
        "src/main.rs",
        "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\nfn main() {}",
    );
    p.cargo("build").ok();
    assert_eq!(bundles_and_code_objects(&p), 2);
    p.app.settings(&format!("{MODULE}\nname = 'gpu'"));
    has_no_products(&p);

    p.app.settings(MODULE).script(WITH_FALLBACK);
    p.cargo("build").ok();
    p.app.write("kernels/a.hip", "#error broken");
    has_no_products(&p);
}
