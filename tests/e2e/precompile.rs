//! Which headers are precompiled, and that the result is the same.

use hip_tests::*;

pub const NAMED: &str = "precompile = [\"kernels/big.h\"]";

/// Large enough to be worth a layer, with no function of its own. `code` starts on line 4.
pub fn big_header(code: &str) -> String {
    let filler: String = (0..2500)
        .map(|index| format!("struct filler_{index} {{ int a; }}; "))
        .collect();
    format!("#pragma once\n#include <hip/hip_runtime.h>\n{filler}\n{code}\n")
}

/// Each source starts with big.h, and has `code` with its own name for `NAME`.
pub fn write_users(p: &Project, names: &[&str], code: &str) {
    for name in names {
        let code = code.replace("NAME", name);
        p.app.write(
            &format!("kernels/{name}.hip"),
            &format!("#include \"big.h\"\n#include \"probe.h\"\n{code}"),
        );
    }
    p.app.prints(&[], names);
}

on!(a_named_header_is_precompiled_and_tracked: hip5, hip7);
fn a_named_header_is_precompiled_and_tracked(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(NAMED);
    write_users(&p, &["a", "b"], "PROBE(NAME, value() + sizeof(file))");
    for value in [100, 200] {
        let code = format!(
            "static const __device__ int table[] = {{1, {value}}};
            __device__ inline int value() {{ return table[1]; }}
            constexpr char file[] = __FILE__;"
        );
        p.app.write("kernels/big.h", &big_header(&code));
        assert_eq!(p.results(), [value + "kernels/big.h\0".len() as i32; 2]);
        assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
    }
    p.verify();
}

on!(a_header_is_one_file_however_it_is_named_and_reached: hip6);
fn a_header_is_one_file_however_it_is_named_and_reached(hip: Hip) {
    let p = Project::new(hip);
    p.app.script(
        "Build::from_manifest().precompile_header(\"kernels/deep/../big.h\").compile(\"kernels\");",
    );
    p.app
        .write("kernels/first.h", "#pragma once\nconstexpr int one = 1;");
    let header = big_header("__device__ inline int value() { return one + sizeof __FILE__; }");
    p.app.write(
        "kernels/big.h",
        &header.replace("runtime.h>", "runtime.h>\n#include \"first.h\""),
    );
    p.app.write(
        "kernels/own.h",
        "// Licence\r\n#ifndef OWN_H\r\n#define OWN_H\r\n#include \"big.h\"\r\n#endif\r\n",
    );
    let starts = [
        ("a", "#include \"big.h\""),
        ("b", "\u{feff}#include \"own.h\""),
        (
            "c",
            "#include <hip/hip_runtime.h>\n#include \"first.h\"\n#include \"own.h\"",
        ),
        ("deep/d", "#include \"../big.h\""),
        ("deep/e", "#include \"../own.h\""),
    ];
    for (path, start) in starts {
        let (up, name) = path
            .split_once('/')
            .map_or(("", path), |(_, name)| ("../", name));
        p.app.write(
            &format!("kernels/{path}.hip"),
            &format!("{start}\n#include \"{up}probe.h\"\nPROBE({name}, value())"),
        );
    }
    p.app.prints(&[], &["a", "b", "c", "d", "e"]);
    let [near, far] = ["kernels/big.h", "kernels/deep/../big.h"];
    assert_eq!(
        p.results(),
        [near, near, near, far, far].map(|name| name.len() as i32 + 2)
    );
    assert_eq!(
        starts.map(|(path, _)| p.layer_of(&format!("kernels/{path}.hip"))),
        [near, near, near, far, far]
    );
    assert_eq!(p.journal().slow_paths, []);
}

on!(file_names_follow_the_users_prefix_map: hip5, hip7);
fn file_names_follow_the_users_prefix_map(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("flags = [\"-ffile-prefix-map=kernels=K\"]");
    p.app.write(
        "kernels/big.h",
        &big_header("constexpr char file[] = __FILE__;"),
    );
    write_users(&p, &["a", "b"], "PROBE(NAME, file[0] * 100 + sizeof file)");
    assert_eq!(
        p.results(),
        [i32::from(b'K') * 100 + "K/big.h\0".len() as i32; 2]
    );
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
}

on!(warnings_are_no_obstacle_and_are_not_lost: hip7);
fn warnings_are_no_obstacle_and_are_not_lost(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings(&format!("{NAMED}\nflags = [\"-Ofast\"]"));
    p.app
        .write("kernels/big.h", &big_header("inline int no_result() {}"));
    write_users(&p, &["a", "b"], "PROBE(NAME, 1)");
    let messages = p.cargo("build").messages();
    assert_eq!(
        messages
            .matches("kernels/big.h:4:25: warning: non-void function")
            .count(),
        1,
        "{messages}"
    );
    assert!(messages.contains("'-Ofast' is deprecated"), "{messages}");
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
    p.verify();
}

on!(a_guard_around_the_header_still_configures_it: hip7);
fn a_guard_around_the_header_still_configures_it(hip: Hip) {
    let p = Project::new(hip);
    p.app.write(
        "kernels/big.h",
        &big_header("#ifdef WIDE\n#define SIZE 2\n#else\n#define SIZE 1\n#endif"),
    );
    p.app.write(
        "kernels/wide.h",
        "#ifndef WIDE\n#define WIDE\n#include \"big.h\"\n#endif",
    );
    write_users(&p, &["a", "b"], "PROBE(NAME, SIZE)");
    p.app.write(
        "kernels/b.hip",
        &p.app.read("kernels/b.hip").replace("big.h", "wide.h"),
    );
    assert_eq!(p.results(), [1, 2]);
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
    let slow = p.slow_path();
    assert_eq!(
        (&*slow.obstacle.place, &slow.sources[..]),
        ("kernels/big.h:4", &["kernels/b.hip".to_owned()][..])
    );
}

on!(a_header_that_includes_its_includer_sees_it_half_done: hip7);
fn a_header_that_includes_its_includer_sees_it_half_done(hip: Hip) {
    let p = Project::new(hip);
    let code = "#include \"own.h\"\n#ifdef DONE\n#define SIZE 1\n#else\n#define SIZE 2\n#endif";
    p.app.write("kernels/big.h", &big_header(code));
    p.app.write(
        "kernels/own.h",
        "#pragma once\n#include \"big.h\"\n#define DONE",
    );
    write_users(&p, &["a", "b", "c"], "PROBE(NAME, SIZE)");
    p.app.write(
        "kernels/c.hip",
        &p.app.read("kernels/c.hip").replace("big.h", "own.h"),
    );
    assert_eq!(p.results(), [1, 1, 2]);
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
}

on!(what_comes_before_a_header_still_configures_it: hip7);
fn what_comes_before_a_header_still_configures_it(hip: Hip) {
    let p = Project::new(hip);
    p.app.write(
        "kernels/big.h",
        &big_header("#ifndef SIZE\n#define SIZE 1\n#endif\nconstexpr int size = SIZE;"),
    );
    write_users(&p, &["a", "b"], "PROBE(NAME, size)");
    p.app
        .write(
            "kernels/c.hip",
            "#define SIZE 2\n#include \"big.h\"\n#include \"probe.h\"\nPROBE(c, size)",
        )
        .prints(&[], &["a", "c"]);
    assert_eq!(p.results(), [1, 2]);
    assert_eq!(p.layer_of("kernels/a.hip"), "kernels/big.h");
    assert_eq!(p.slow_path().obstacle.place, "kernels/c.hip:1");
}

on!(rocprim_is_precompiled_with_the_same_result: hip7);
fn rocprim_is_precompiled_with_the_same_result(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("output = \"module\"");
    for name in ["a", "b"] {
        let code =
            "#include <hip/hip_runtime.h>\n#include <cstring>\n#include <rocprim/rocprim.hpp>
            __global__ void NAME(int *x) { \
            rocprim::block_scan<int, 128>().inclusive_scan(x[threadIdx.x], x[threadIdx.x]); }";
        p.app
            .write(&format!("kernels/{name}.hip"), &code.replace("NAME", name));
    }
    p.run_script().ok();
    assert_eq!(p.layer_of("kernels/a.hip"), "rocprim/rocprim.hpp");
    let with_layer = p.code_objects()[0].machine_code(hip);
    p.set("HIP_BUILD_PRECOMPILE", "0").run_script().ok();
    assert!(
        p.layer_of("kernels/a.hip") == "none"
            && p.code_objects()[0].machine_code(hip) == with_layer
    );
}
