//! `output = "modules"`.

use hip_tests::*;

/// Two sources that include it cannot be linked together.
const HEADER: &str = "#include <hip/hip_runtime.h>\nstruct Pair { int a, b; };\n\
    __device__ int base = 100;\n__device__ int helper(int x) { return x + base; }\n";

fn kernel(factor: i32) -> String {
    format!(
        "#include <common.h>\n\
         extern \"C\" __global__ void apply(int *out, Pair p)\n\
         {{ *out = helper(p.a * {factor}); }}\n"
    )
}

const MAIN: &str = r#"mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
use kernels::{a_scale, b_scale, r#type, Launch, MODULES};
#[allow(clashing_extern_declarations)]
extern "C" {
    fn hipMalloc(at: *mut *mut i32, size: usize) -> i32;
    fn hipMemcpy(to: *mut i32, from: *const i32, size: usize, kind: i32) -> i32;
}
fn show(launch: impl Fn(Launch, *mut i32) -> Result<(), kernels::LaunchError>) {
    let (mut out, mut value) = (std::ptr::null_mut(), 0);
    assert_eq!(unsafe { hipMalloc(&mut out, 4) }, 0);
    launch(Launch::new(1, 1), out).unwrap();
    assert_eq!(unsafe { hipMemcpy(&mut value, out, 4, 2) }, 0);
    println!("{value}");
}
fn main() {
    assert_eq!(MODULES.iter().map(|it| it.0).collect::<Vec<_>>(), ["a_scale", "b_scale", "type"]);
    assert_eq!(MODULES[1].1, b_scale::BUNDLE);
    assert_eq!(b_scale::BUNDLE, include_bytes!(concat!(env!("OUT_DIR"), "/kernels.b_scale.hipfb")));
    assert_eq!(r#type::BUNDLE.as_ptr() as usize % 4096, 0);
    assert_eq!(kernels::ARCHS, a_scale::ARCHS);
    b_scale::base().write(&200).unwrap();
    show(|l, out| unsafe { a_scale::apply(l, out, a_scale::Pair { a: 1, b: 0 }) });
    show(|l, out| unsafe { b_scale::apply(l, out, b_scale::Pair { a: 1, b: 0 }) });
    show(|l, out| unsafe { r#type::apply(l, out, r#type::Pair { a: 1, b: 0 }) });
}"#;

fn project(hip: Hip, more: &str) -> Project {
    let mut p = Project::new(hip);
    p.app
        .settings(&format!(
            "output = \"modules\"\nbindings = true\ninclude = [\"kernels\"]\n{more}"
        ))
        .write("kernels/common.h", HEADER)
        .write("kernels/a/scale.hip", &kernel(2))
        .write("kernels/b/scale.hip", &kernel(3))
        .write("kernels/type.hip", &kernel(4))
        .write("src/main.rs", MAIN);
    p
}

on!(each_source_is_a_module_and_an_edit_rebuilds_one: hip5, hip7);
fn each_source_is_a_module_and_an_edit_rebuilds_one(hip: Hip) {
    let p = project(hip, "");
    assert_eq!(p.results(), [102, 203, 104]);
    p.app.write("kernels/b/scale.hip", &kernel(5));
    assert_eq!(p.results(), [102, 205, 104]);
    let mut ran = [p.steps("ran"), p.built_in_steps("ran")].concat();
    ran.retain(|step| !step.contains(" kernels/b/scale.hip "));
    assert_eq!(ran, ["verify kernels all archs"]);

    assert_eq!(p.verify()["units"][0]["compared"]["code_objects"], 3);
    let inspected = p.cargo("hip inspect --json").json();
    assert_eq!(inspected["code_objects"].as_array().unwrap().len(), 3);

    p.app.remove("kernels/type.hip");
    p.cargo("check").fails_with(&["kernels::r#type"]);
    assert!(p.find("kernels.type.hipfb").is_empty());
}

on!(each_has_a_device_link_of_its_own_and_a_snapshot_has_them_all: hip6);
fn each_has_a_device_link_of_its_own_and_a_snapshot_has_them_all(hip: Hip) {
    let more = "rdc = true\ncompress = true\ncode-objects = true\nbindings-snapshot = \"kept.rs\"";
    let mut p = project(hip, more);
    assert_eq!(p.results(), [102, 203, 104]);
    assert_eq!(p.find("kernels.*.gfx90a.hsaco").len(), 3);
    p.verify();
    std::fs::copy(&p.find("snapshot.rs")[0], p.app.dir.join("kept.rs")).unwrap();
    p.cargo("clippy -- -D warnings").quietly();

    p.set("DOCS_RS", "1").set("ROCM_PATH", "/nowhere");
    p.cargo("check").ok();
    p.app.remove("kept.rs");
    p.app
        .settings("output = \"modules\"\nbindings = true")
        .write(
            "src/main.rs",
            "#![deny(warnings)]\n\
         mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); }\nfn main() {}",
        );
    p.cargo("check").ok();
}
