//! What the settings for constants and types do when they cannot be met.

use hip_tests::*;

const MAIN: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\nfn main() {}";

on!(a_constant_must_be_one_number: hip7);
fn a_constant_must_be_one_number(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let a = "#ifdef __gfx90a__\n#define WIDTH 64\n#define ONLY 1\n#else\n#define WIDTH 32\n#endif
        #define OWN 1\n#define TEXT \"a\"\n__constant__ int step = 1;";
    // These parse quickly, having no header.
    let attribute = "#define __constant__ __attribute__((constant))\n";
    p.app.write("kernels/a.hip", &format!("{attribute}{a}"));
    p.app.write("kernels/b.hip", "#define OWN 1u");
    let mut build = |name: &str, output: &str| {
        let constants = format!("bindings-constants = ['{name}']");
        p.app.settings(&format!(
            "bindings = true\noutput = '{output}'\n{constants}"
        ));
        p.run_script()
    };
    for (name, phrases) in [
        (
            "WIDTH",
            &["differs between archs", "for gfx942, it is 32 (i32)"][..],
        ),
        (
            "ONLY",
            &["differs between archs", "for gfx942, it is not defined"],
        ),
        (
            "OWN",
            &["differs between sources", "b.hip for gfx90a, it is 1 (u32)"],
        ),
        ("TEXT", &["`TEXT` is not a number", "in kernels/a.hip"]),
        ("step", &["`step` is not a number", "the compiler says"]),
        (
            "no::SUCH",
            &["no source defines the constant `no::SUCH`", "Cargo.toml:"],
        ),
    ] {
        build(name, "module").fails_with(phrases);
    }
    build("NONE", "modules").fails_with(&["no source defines"]);
    build("OWN", "modules").ok();
    let rust = std::fs::read_to_string(&p.find("kernels.rs")[0]).unwrap();
    assert!(rust.contains("OWN: i32 = 1;") && rust.contains("OWN: u32 = 1;"));
}

on!(a_type_of_the_users_must_have_the_layout: hip7);
fn a_type_of_the_users_must_have_the_layout(hip: Hip) {
    let mut p = Project::new(hip);
    let source = "namespace ns { struct Bits { int a : 3; }; }\nunion U { int a; };
        __global__ void k(ns::Bits bits, U *u) {}";
    p.app.source("a", source).write("src/main.rs", MAIN);
    let mut check = |types: &str| {
        let typed = "bindings-typed-pointers = true";
        p.app.settings(&format!(
            "bindings = true\n{typed}\nbindings-types = {{ {types} }}"
        ));
        p.cargo("check")
    };
    let error = check("'ns::Bits' = '[u16; 2]'").stderr;
    let expected = "`[u16; 2]` must have the layout of `ns::Bits`, which is size 4 and alignment 4";
    assert!(error.contains(expected), "{error}");
    check("'ns::Bits' = 'u32', Bits = 'u32'").warns(&["no binding uses a C++ type named `Bits`"]);
    let rust = std::fs::read_to_string(&p.find("kernels.rs")[0]).unwrap();
    assert!(
        rust.contains("fn k(launch: Launch, bits: u32, u: *mut U)"),
        "{rust}"
    );
}
