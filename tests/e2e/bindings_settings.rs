//! What the settings for constants and types do when they cannot be met.

use hip_tests::*;

const MAIN: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\nfn main() {}";

on!(a_constant_must_be_one_number: hip7);
fn a_constant_must_be_one_number(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let a = "#ifdef __gfx90a__\n#define WIDTH 64\n#define ONLY 1\n#else\n#define WIDTH 32\n#endif
        #define OWN 1\n#define TEXT \"a\"\n__constant__ int step = 1;
        #define DIMS 16, 8\n#define AREA (SIDE * SIDE)
        typedef enum { SMALL, LARGE } Kind; constexpr Kind KIND = LARGE;";
    // These parse quickly, having no header.
    let attribute = "#define __constant__ __attribute__((constant))\n";
    p.app.write("kernels/a.hip", &format!("{attribute}{a}"));
    p.app.write(
        "kernels/b.hip",
        "#define OWN 1u\n#define AREA (SIDE * SIDE)\nconst int SIDE = 4;",
    );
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
        ("DIMS", &["`DIMS` is not a number"]),
        ("step", &["`step` is not a number", "the compiler says"]),
        (
            "no::SUCH",
            &["no source defines the constant `no::SUCH`", "Cargo.toml:"],
        ),
    ] {
        build(name, "module").fails_with(phrases);
    }
    build("NONE", "modules").fails_with(&["no source defines"]);
    build("OWN', 'SIDE', 'AREA', 'KIND", "modules").ok();
    let rust = std::fs::read_to_string(&p.find("kernels.rs")[0]).unwrap();
    assert!(rust.contains("OWN: i32 = 1;") && rust.contains("OWN: u32 = 1;"));
    assert!(rust.contains("KIND: Kind = Kind(1);"), "{rust}");
    // Only one source can work it out.
    assert!(rust.contains("AREA: i32 = 16;") && rust.matches("const AREA").count() == 1);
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

on!(a_type_of_the_users_hides_no_difference_and_no_invalid_value: hip7);
fn a_type_of_the_users_hides_no_difference_and_no_invalid_value(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let source = "#ifdef __gfx942__\ntypedef int Real;\n#else\ntypedef float Real;\n#endif
        extern \"C\" __global__ void scale(Real *values) {}
        enum Sign : signed char { LEAST = -128, ZERO = 0, MOST = 127 };
        __device__ Sign sign = Sign(5);";
    let main = r#"mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
        #[repr(i8)] #[derive(Clone, Copy, Debug)] pub enum Sign { Least = -128, Zero = 0, Most = 127 }
        fn main() {
            kernels::sign().write(&Sign::Most).unwrap();
            println!("{}", kernels::sign().read().unwrap_err().code());
        }"#;
    p.app
        .settings("bindings = true\nbindings-types = { Real = 'f32', Sign = 'crate::Sign' }")
        .source("a", source)
        .write("src/main.rs", main);
    p.cargo("build").warns(&["`scale`", "its types differ"]);
    assert_eq!(p.printed_on("gfx90a"), [1]);
}
