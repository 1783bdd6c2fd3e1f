//! A precompiled header never changes what a source means.

use hip_tests::*;

/// Large enough to be worth a layer.
fn big_header(code: &str) -> String {
    let filler: String =
        (0..1500).map(|index| format!("inline int filler_{index}() {{ return {index}; }}\n")).collect();
    format!("#pragma once\n#include <hip/hip_runtime.h>\n{filler}{code}\n")
}

/// The header at which the layer for a source's device compile ends.
fn layer(p: &Project, source: &str) -> String {
    let steps = p.journal().steps;
    let step = steps.iter().find(|step| step.subject == source && step.pass == "gfx90a").unwrap();
    step.helper.map_or("none".into(), |helper| steps[helper].subject.clone())
}

fn write_users(p: &Project, code: &str) {
    for name in ["a", "b"] {
        let code = code.replace("NAME", name);
        p.app.write(&format!("kernels/{name}.hip"), &format!("#include \"big.h\"\n#include \"probe.h\"\n{code}"));
    }
    p.app.prints(&[], &["a", "b"]);
}

on!(a_projects_own_header_is_precompiled_and_tracked: hip5, hip7);
fn a_projects_own_header_is_precompiled_and_tracked(hip: Hip) {
    let p = Project::new(hip);
    write_users(&p, "PROBE(NAME, value() + sizeof(file))");
    for value in [100, 200] {
        let code = format!("__device__ inline int value() {{ return {value}; }}\nconstexpr char file[] = __FILE__;");
        p.app.write("kernels/big.h", &big_header(&code));
        assert_eq!(p.results(), [value + "kernels/big.h\0".len() as i32; 2]);
        assert_eq!(layer(&p, "kernels/a.hip"), "kernels/big.h");
    }
}

on!(headers_with_device_variables_are_not: hip6, hip7);
fn headers_with_device_variables_are_not(hip: Hip) {
    let p = Project::new(hip);
    write_users(&p, "PROBE(NAME_reads, table[1])\nextern \"C\" int NAME() { return upload() ? -1 : NAME_reads(); }");
    for (declaration, value) in [("static __constant__", 8), ("inline __device__", 9)] {
        let upload = format!(
            "inline int upload() {{ int values[] = {{0, {value}}}; return hipMemcpyToSymbol(table, values, 8); }}"
        );
        let linkage = if declaration.starts_with("static") { "static" } else { "" };
        p.app.write("kernels/big.h", &big_header(&format!("{declaration} int table[2];\n{linkage} {upload}")));
        p.cargo_command("build").env("HIPFLAGS", "-fgpu-rdc").ok();
        assert_eq!(p.printed_on("gfx90a"), [value; 2], "{declaration}");
        assert_eq!(layer(&p, "kernels/a.hip"), "hip/hip_runtime.h");
    }
}

on!(what_comes_before_a_header_still_configures_it: hip7);
fn what_comes_before_a_header_still_configures_it(hip: Hip) {
    let p = Project::new(hip);
    p.app.write("kernels/big.h", &big_header("#ifndef SIZE\n#define SIZE 1\n#endif\nconstexpr int size = SIZE;"));
    write_users(&p, "PROBE(NAME, size)");
    p.app
        .write("kernels/c.hip", "#define SIZE 2\n#include \"big.h\"\n#include \"probe.h\"\nPROBE(c, size)")
        .prints(&[], &["a", "c"]);
    assert_eq!(p.results(), [1, 2]);
    assert_eq!(layer(&p, "kernels/a.hip"), "kernels/big.h");
}

on!(rocprim_is_precompiled_with_the_same_result: hip7);
fn rocprim_is_precompiled_with_the_same_result(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("output = \"module\"");
    for name in ["a", "b"] {
        let code = "#include <hip/hip_runtime.h>\n#include <cstring>\n#include <rocprim/rocprim.hpp>
            __global__ void NAME(int *x) { rocprim::block_scan<int, 128>().inclusive_scan(x[threadIdx.x], x[threadIdx.x]); }";
        p.app.write(&format!("kernels/{name}.hip"), &code.replace("NAME", name));
    }
    p.run_script().ok();
    assert_eq!(layer(&p, "kernels/a.hip"), "rocprim/rocprim.hpp");
    let with_layer = p.code_objects()[0].machine_code(hip);
    p.set("HIP_BUILD_PRECOMPILE", "0").run_script().ok();
    assert!(layer(&p, "kernels/a.hip") == "none" && p.code_objects()[0].machine_code(hip) == with_layer);
}
