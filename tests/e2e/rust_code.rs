//! Rust functions join the device link, and compute there what they do on the CPU.

use hip_tests::*;
use serde_json::Value;

use super::examples::copy_of_examples;

fn disassembly(p: &Project, code: &CodeObject) -> String {
    code.through(p.hip, "llvm-objdump", &["-d"])
}

#[track_caller]
fn assert_inlined(p: &Project, rust_function: &str) {
    let code_objects = p.code_objects();
    assert!(!code_objects.is_empty());
    for code in code_objects {
        let text = disassembly(p, &code);
        assert!(!text.contains("s_swappc"), "{text}");
        // clang 23's thin link keeps each function of C++ too.
        let has_own_code = text.contains(&format!("<{rust_function}>:"));
        assert!(!has_own_code || p.hip.llvm >= 23, "{text}");
    }
}

on!(the_example_computes_what_the_cpu_does: hip7, clang23);
fn the_example_computes_what_the_cpu_does(hip: Hip) {
    let p = Project::with_two_archs(hip).with_rust();
    let dir = copy_of_examples(&p).join("rust-device");
    std::fs::copy(repository().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
    let cargo = |line: &str| p.cargo_command(line).current_dir(&dir).run();
    let prints = |numbers: &str| {
        cargo("build").quietly();
        for arch in ["gfx90a", "gfx942"] {
            let printed = p
                .on_stand_in(&p.target().join("debug/rust-device"), arch)
                .ok();
            assert_eq!(printed, format!("CPU: {numbers}\nGPU: {numbers}\n"));
        }
    };
    prints("[1.0, 2.5, 23.0, 0.80799997]");
    assert_inlined(&p, "cubic_at");
    let source = "../examples/rust-device/math/src/lib.rs";
    let edited = p.app.read(source).replace("+ coefficient", "- coefficient");
    p.app.write(source, &edited);
    prints("[-1.0, -2.5, -23.0, -0.80799997]");

    let report = cargo("hip verify --json").json();
    let compared = &report["units"][0]["compared"];
    assert_eq!([&compared["kernels"], &compared["rust_builds"]], [2, 2]);
}

on!(the_template_computes_the_right_numbers: hip7);
fn the_template_computes_the_right_numbers(hip: Hip) {
    let p = Project::new(hip).with_rust();
    let said = p.cargo("hip new ../demo --template rust-device --offload-arch gfx90a");
    assert!(said.messages().contains("RUSTC_BOOTSTRAP=1"));
    super::scaffold::check(&p, &p.root.join("demo"));
}

const HORNER: &str = "export fn horner(c: &[f32; 8], x: f32) -> f32 {
    c.iter().rev().fold(0.0, |sum, c| sum * x + c)
}";

// `--nocapture` shows the figures.
on!(a_kernel_costs_what_it_does_in_cxx: hip7);
fn a_kernel_costs_what_it_does_in_cxx(hip: Hip) {
    let mut p = Project::with_two_archs(hip).with_rust();
    p.math("", HORNER).app.source(
        "a",
        "#include <my_math.h>
        __device__ float in_cxx(const float (*c)[8], float x) {
            #pragma clang fp contract(off)
            float sum = 0;
            for (int i = 7; i >= 0; i--) sum = sum * x + (*c)[i];
            return sum;
        }
        #define KERNEL(name, f) extern \"C\" __global__ void name(const float (*c)[8], float *x) { \
            x[threadIdx.x] = f(c, x[threadIdx.x]); }
        KERNEL(with_rust, horner) KERNEL(with_cxx, in_cxx)",
    );
    let report = p.cargo("hip inspect --json").json();
    assert_inlined(&p, "horner");
    let code_objects = report["code_objects"].as_array().unwrap();
    assert_eq!(code_objects.len(), 2);
    for code in code_objects {
        let figures = |name: &str| {
            let mut kernels = code["kernels"].as_array().unwrap().iter();
            let kernel: &Value = kernels.find(|it| it["name"] == name).unwrap();
            ["vgprs", "sgprs", "scratch_bytes", "code_bytes"]
                .map(|key| kernel[key].as_u64().expect(key))
        };
        let (rust, cxx) = (figures("with_rust"), figures("with_cxx"));
        let arch = &code["arch"];
        println!("{arch}: VGPRs, SGPRs, scratch and code: Rust {rust:?}, C++ {cxx:?}");
        assert!(rust.iter().zip(cxx).all(|(rust, cxx)| *rust <= cxx));
    }
}

on!(other_settings_keep_it_inlined: hip7, clang23);
fn other_settings_keep_it_inlined(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math("", HORNER);
    p.prints_from_math("__device__ float c[8] = {1, 2};", &["horner(&c, 3)"]);
    for (setting, has_rust_lines, abi_version) in [
        ("", false, 4),
        ("lto = 'thin'", false, 4),
        ("flags = ['-fgpu-flush-denormals-to-zero']", false, 4),
        ("code-object-version = 5", false, 3),
        ("debug = true", true, 4),
    ] {
        p.app
            .settings(&format!("device-crates = ['math']\n{setting}"));
        p.run_script().ok();
        assert_inlined(&p, "horner");
        let code = &p.code_objects()[0];
        let lines = code.through(hip, "llvm-objdump", &["-d", "-l"]);
        assert_eq!(lines.contains("lib.rs:"), has_rust_lines, "{setting}");
        assert_eq!(code.bytes[8], abi_version, "{setting}");
    }
}

const PICK: &str = "export fn pick(at: usize) -> i32 { static ALL: [i32; 3] = [5, 6, 7]; ALL[at] }";

on!(a_panic_traps: hip7);
fn a_panic_traps(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math("", PICK);
    p.prints_from_math("__device__ int at = 2;", &["pick(at)"]);
    assert_eq!(p.results(), [7]);
    p.prints_from_math("__device__ int at = 3;", &["pick(at)"]);
    p.cargo("build").quietly();
    assert_inlined(&p, "pick");
    let run = p.on_stand_in(&p.program(), "gfx90a").run();
    assert!(
        !run.status.success() && run.stderr.contains("the kernel trapped"),
        "{}",
        run.stderr
    );
}

/// rustc would copy the first call to each side of the branch, and LLVM merge the other two.
fn assert_keeps_a_barrier_in_place(p: &Project) {
    p.app.source(
        "a",
        "#include <my_math.h>
        extern \"C\" __device__ unsigned vote() {
            __builtin_amdgcn_s_barrier();
            return __ballot(1);
        }
        __global__ void all(unsigned *at) { take_part(threadIdx.x < 2, at + threadIdx.x); }",
    );
    let around = "if is_first { *at = 1 } let votes = vote();
        if is_first { *at += votes - 1 } else { *at = votes ^ *at.add(4) }";
    let inside = "if is_first { *at = vote() } else { *at.add(3) = vote() + 1 }";
    for (body, barriers) in [(around, 1), (inside, 2)] {
        p.math_code(&format!(
            "extern \"C\" {{ fn vote() -> u32; }}
            export fn take_part(is_first: bool, at: *mut u32) {{ {body} }}"
        ));
        p.run_script().ok();
        let text = disassembly(p, &p.code_objects()[0]);
        assert_eq!(text.matches("s_barrier").count(), barriers, "{text}");
    }
}

on!(a_barrier_stays_where_all_threads_reach_it: hip7);
fn a_barrier_stays_where_all_threads_reach_it(hip: Hip) {
    assert_keeps_a_barrier_in_place(Project::new(hip).with_rust().math("", ""));
}

on!(the_oldest_rust_works_with_llvm_19: hip6);
fn the_oldest_rust_works_with_llvm_19(hip: Hip) {
    let mut p = Project::new(hip);
    let bin = toolchains_dir().join("conda-oldest-rust/bin");
    p.set("RUSTC_BOOTSTRAP", "1")
        .set("RUSTC", bin.join("rustc"))
        .set("CARGO", bin.join("cargo"))
        .math("", PICK);
    p.prints_from_math("__device__ int at;", &["pick(at)"]);
    assert!(!p.run_script().ok().contains("warning"));
    assert_inlined(&p, "pick");
    assert!(disassembly(&p, &p.code_objects()[0]).contains("s_trap"));
    assert_keeps_a_barrier_in_place(&p);
    p.math_code("export fn take_part(_: bool, at: *mut u32) { *at = (*at as f32 % 0.1) as u32 }");
    p.run_script()
        .warns(&["`%` of floats is not exact", "fmodf"]);

    // clang 22 knows this one.
    p.set("ROCM_PATH", Hip::named("hip7").root())
        .set("HIP_OFFLOAD_ARCH", "gfx950")
        .run_script()
        .fails_with(&[
            "`gfx950` is not known to this Rust's LLVM (19.",
            "newer Rust",
        ]);
}

on!(the_features_and_the_wavefront_size_are_the_units: hip7);
fn the_features_and_the_wavefront_size_are_the_units(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math(
        "",
        "#![feature(link_llvm_intrinsics)]
        extern \"C\" { #[link_name = \"llvm.amdgcn.wavefrontsize\"] fn size() -> u32; }
        export fn lanes() -> u32 { 0x12300 + size() }",
    );
    p.app
        .settings("archs = ['gfx1013:xnack+']\nwavefront-size = 64\ndevice-crates = ['math']");
    p.prints_from_math("", &["lanes()"]);
    p.run_script().ok();
    assert_inlined(&p, "lanes");
    assert!(disassembly(&p, &p.code_objects()[0]).contains("0x12340"));
    let ir = std::fs::read_to_string(&p.find("rustc.ll")[0]).unwrap();
    let attributes = r#""target-cpu"="gfx1013" "target-features"="+wavefrontsize64,+xnack""#;
    assert!(ir.contains(attributes));
    // With all of `core` it would have 15 MB.
    assert!(ir.len() < 1 << 20);
}

on!(dependencies_and_core_functions_work: hip7);
fn dependencies_and_core_functions_work(hip: Hip) {
    let mut p = Project::with_two_archs(hip).with_rust();
    p.math(
        "[dependencies]\nlibm = '0.2'",
        "extern \"C\" { fn from_cxx(x: i32) -> i32; }
        export fn floor_of(x: f32) -> f32 { libm::floorf(x) }
        export fn same(a: *const core::ffi::c_char, b: *const core::ffi::c_char) -> bool {
            core::ffi::CStr::from_ptr(a) == core::ffi::CStr::from_ptr(b)
        }
        export fn calls_back(x: i32) -> i32 { from_cxx(x) + 1 }",
    );
    p.app.dependency("my-math = { path = 'math' }");
    p.prints_from_math(
        "__device__ float x = -2.5f; __device__ int8_t hi[] = {'h', 'i', 0}, ho[] = {'h', 'o', 0};
        __device__ int8_t hi2[] = {'h', 'i', 0};
        extern \"C\" __device__ int from_cxx(int x) { return 10 * x; }",
        &[
            "floor_of(x)",
            "same(hi, hi2)",
            "same(hi, ho)",
            "calls_back(4)",
        ],
    );
    assert_eq!(p.results(), [-3, 1, 0, 41]);
}

on!(an_importer_calls_exported_rust: hip7);
fn an_importer_calls_exported_rust(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math("", "export fn twice(x: i32) -> i32 { 2 * x }");
    let mut base = p.library("base");
    base.links()
        .settings("export = true\ndevice-crates = ['../app/math']");
    p.app
        .settings("rdc = true\nimport = ['base']")
        .depends_on(&["base"]);
    p.prints_from_math("", &["twice(21)"]);
    assert_eq!(p.results(), [42]);

    p.app
        .settings("import = ['base']\ndevice-crates = ['math']");
    p.cargo("build")
        .fails_with(&["duplicate symbol: twice", "one unit with `export = true`"]);

    p.app.settings("rdc = true\nimport = ['base']").source(
        "b",
        "extern \"C\" __device__ float twice(float); PROBE(b, twice(1))",
    );
    p.cargo("build")
        .fails_with(&["`twice` is `float (float)` in kernels/b.hip"]);
}

on!(a_rust_kernel_is_launched_from_a_module: hip7);
fn a_rust_kernel_is_launched_from_a_module(hip: Hip) {
    let mut p = Project::with_two_archs(hip).with_rust();
    p.math(
        "",
        "#![feature(abi_gpu_kernel)]
        #[no_mangle]
        pub unsafe extern \"gpu-kernel\" fn store(out: *mut i32, x: i32) { *out = 3 * x }",
    );
    p.run_script()
        .warns(&["nothing can launch the Rust kernel `store`", "module"]);
    p.app
        .settings("device-crates = ['math']\noutput = 'module'\nbindings = true")
        .write(
            "src/gpu.rs",
            include_str!("../../templates/common/src/gpu.rs"),
        )
        .write("src/main.rs", include_str!("../fixtures/launch_by_name.rs"));
    assert_eq!(p.results(), [42]);
    let table = p.cargo("hip inspect").ok();
    let is_its_row = |line: &&str| line.contains(" math ") && line.ends_with(" store");
    assert_eq!(table.lines().filter(is_its_row).count(), 2, "{table}");
    p.verify();
}
