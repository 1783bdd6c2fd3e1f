//! A header that would lose something in precompiling is refused, even when it is named.

use hip_tests::*;

use crate::precompile::{NAMED, big_header, write_users};

const FOUR: [&str; 4] = ["a", "b", "c", "d"];

#[track_caller]
fn assert_refused(p: &Project, line: usize, phrase: &str) {
    let obstacle = p.slow_path().obstacle;
    assert!(obstacle.reason.contains(phrase), "{obstacle}");
    assert_eq!(
        obstacle.place,
        format!("kernels/big.h:{line}"),
        "{obstacle}"
    );
    assert_eq!(p.layer_of("kernels/a.hip"), "hip/hip_runtime.h");
}

on!(a_macro_that_is_left_pushed: hip6, hip7);
fn a_macro_that_is_left_pushed(hip: Hip) {
    let mut p = Project::new(hip);
    let header = "#define TILE 1\n#pragma push_macro(\"TILE\")\n#undef TILE\n#define TILE 2";
    p.app.write("kernels/big.h", &big_header(header));
    write_users(&p, &FOUR, "#pragma pop_macro(\"TILE\")\nPROBE(NAME, TILE)");
    for settings in ["", NAMED] {
        p.app.settings(settings);
        assert_eq!(p.results(), [1; 4]);
        assert_refused(&p, 5, "`TILE` is pushed and not popped");
    }
    p.app.write(
        "kernels/big.h",
        &big_header(&format!("{header}\n#pragma pop_macro(\"TILE\")")),
    );
    p.run_script().ok();
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
}

on!(a_visibility_or_section_that_is_left_in_force: hip7);
fn a_visibility_or_section_that_is_left_in_force(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(NAMED);
    write_users(&p, &FOUR, "extern \"C\" int NAME() { return 1; }");
    for (pragma, mark) in [
        ("GCC visibility push(hidden)", " .hidden "),
        ("clang section text=\".mine\"", " .mine"),
    ] {
        p.app
            .write("kernels/big.h", &big_header(&format!("#pragma {pragma}")));
        p.run_script().ok();
        let table = p
            .command(hip.tool("llvm-objdump"))
            .arg("-t")
            .arg(p.journal().product)
            .ok();
        for name in FOUR {
            let symbol = table
                .lines()
                .find(|line| line.ends_with(&format!(" {name}")))
                .unwrap();
            assert!(symbol.contains(mark), "{symbol}");
        }
        assert_refused(&p, 4, pragma);
    }
}

on!(a_host_call_in_a_function_of_an_unnamed_header: hip7);
fn a_host_call_in_a_function_of_an_unnamed_header(hip: Hip) {
    let mut p = Project::new(hip);
    let header = "struct S { virtual int area() const { return 5; } };
        __host__ __device__ inline int area_of(const S &s) { return s.area(); }";
    p.app.write("kernels/big.h", &big_header(header));
    write_users(
        &p,
        &FOUR,
        "__global__ void NAME_kernel(S *s, int *out) { *out = area_of(*s); }",
    );
    p.app.prints(&[], &[]);
    p.run_script()
        .fails_with(&["kernels/big.h:5", "reference to __host__ function"]);

    // This is the one thing that naming a header can hide.
    p.app.settings(NAMED);
    let verified = p.cargo("hip verify");
    assert_eq!(verified.status.code(), Some(1), "{}", verified.stderr);
    assert!(
        verified.stdout.contains("reference to __host__ function"),
        "{}",
        verified.stdout
    );
    p.app.settings("");
    p.cargo("build")
        .fails_with(&["reference to __host__ function"]);
}

on!(a_device_variable_that_the_headers_host_code_uses: hip6, hip7);
fn a_device_variable_that_the_headers_host_code_uses(hip: Hip) {
    let mut p = Project::new(hip);
    let code = "PROBE(NAME_reads, table[1])\n\
        extern \"C\" int NAME() { return upload() ? -1 : NAME_reads(); }";
    write_users(&p, &["a", "b"], code);
    for (declaration, linkage, rdc, value) in [
        ("static __constant__", "static", false, 8),
        ("inline __device__", "", true, 9),
    ] {
        p.app.settings(&format!("{NAMED}\nrdc = {rdc}"));
        let upload = format!(
            "inline int upload() {{ int values[] = {{0, {value}}}; \
             return hipMemcpyToSymbol(table, values, 8); }}"
        );
        p.app.write(
            "kernels/big.h",
            &big_header(&format!("{declaration} int table[2];\n{linkage} {upload}")),
        );
        assert_eq!(p.results(), [value; 2], "{declaration}");
        assert_refused(
            &p,
            4,
            if rdc {
                "an inline device variable"
            } else {
                "`table` compiles differently"
            },
        );
        assert_eq!(
            p.slow_path().compiles,
            4,
            "the host must do without the layer too"
        );
    }
}

on!(a_global_lambda_whose_name_a_sources_lambda_would_take: hip7);
fn a_global_lambda_whose_name_a_sources_lambda_would_take(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(NAMED);
    write_users(
        &p,
        &["a"],
        "constexpr auto more = [](int x) { return x + 100; };\nPROBE(a, twice(3) * 1000 + more(3))",
    );
    let lambda = "constexpr auto twice = [](int x) { return x * 2; };";
    p.app.write("kernels/big.h", &big_header(lambda));
    assert_eq!(p.results(), [6103]);
    assert_refused(&p, 4, "global lambda");
    p.app.write(
        "kernels/big.h",
        &big_header(&format!("namespace {{ {lambda} }}")),
    );
    assert_eq!(
        (p.results(), p.layer_of("kernels/a.hip")),
        (vec![6103], "kernels/big.h".into())
    );
}

on!(a_private_member_that_a_warning_could_be_about: hip7);
fn a_private_member_that_a_warning_could_be_about(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("flags = [\"-Wall\"]").write(
        "kernels/big.h",
        &big_header("class Handle { int id; Handle(); };"),
    );
    write_users(&p, &["a", "b"], "Handle::Handle() {}");
    assert!(
        p.run_script()
            .ok()
            .contains("private field 'id' is not used")
    );
    assert_refused(&p, 4, "has private members");
}

on!(whatever_else_is_not_known_to_survive: hip7);
fn whatever_else_is_not_known_to_survive(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(NAMED);
    write_users(&p, &["a", "b"], "");
    for (code, phrase) in [
        (
            "#pragma redefine_extname old new",
            "`#pragma redefine_extname old new` is not known",
        ),
        ("_Pragma(\"pack(push, 1)\")", "stays in force"),
        ("_Pragma(\"push_macro(\\\"ANY\\\")\")", "`ANY` is pushed"),
        (
            "struct S { static constexpr __device__ int size = 1; };",
            "an inline device variable",
        ),
        (
            "constexpr char source[] = __BASE_FILE__;",
            "would keep the value",
        ),
        (
            "#pragma clang deprecated(__HIP__)",
            "`#pragma clang deprecated` is not known",
        ),
    ] {
        p.app.write("kernels/big.h", &big_header(code));
        p.run_script().ok();
        assert_refused(&p, 4, phrase);
    }
    p.app
        .write("kernels/big.h", &big_header("").replace("#pragma once", ""));
    p.run_script().ok();
    assert_refused(&p, 3, "takes effect again");

    // A precompiled header would sort these initialisers by name. Only the host runs them.
    p.app.write(
        "kernels/big.h",
        &big_header("int f(); extern \"C\" { int zebra = f(), ant = f(); }"),
    );
    p.app.remove("kernels/b.hip");
    p.run_script().ok();
    let slow = p.slow_path();
    assert_eq!(
        (&*slow.obstacle.place, slow.compiles),
        ("kernels/big.h:4", 1),
        "{slow:?}"
    );
}

on!(an_assert_that_a_later_header_turns_off: hip7);
fn an_assert_that_a_later_header_turns_off(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(NAMED);
    for (header, layer) in [
        ("", "kernels/big.h"),
        ("#define NDEBUG", "hip/hip_runtime.h"),
    ] {
        p.app.write("kernels/big.h", &big_header(header));
        for name in ["a", "b"] {
            let start = "#include <hip/hip_runtime.h>\n#include <cassert>\n#include \"big.h\"";
            let code = format!(
                "extern \"C\" int {name}() {{ int calls = 0; assert(++calls); return calls; }}"
            );
            p.app
                .write(&format!("kernels/{name}.hip"), &format!("{start}\n{code}"));
        }
        p.app.prints(&[], &["a", "b"]);
        assert_eq!(p.results(), [1, 1]);
        assert_eq!(p.layer_of("kernels/a.hip"), layer);
    }
}
