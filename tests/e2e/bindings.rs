//! Typed launchers.

use std::collections::BTreeSet;

use hip_tests::*;

const INCLUDE: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));";

const SETTINGS: &str = include_str!("../fixtures/bindings/settings.toml");

fn with_every_kind(hip: Hip) -> Project {
    let mut p = Project::with_two_archs(hip);
    p.app.tables("[features]\nmodule = []");
    p.app.write(
        "kernels/kinds.hip",
        include_str!("../fixtures/bindings/kinds.hip"),
    );
    p.app.write(
        "kernels/other.hip",
        include_str!("../fixtures/bindings/other.hip"),
    );
    p.app.write(
        "kernels/shared.h",
        include_str!("../fixtures/bindings/shared.h"),
    );
    p.app
        .write("src/main.rs", include_str!("../fixtures/bindings/main.rs"));
    p.app.write(
        "src/gpu.rs",
        include_str!("../../templates/common/src/gpu.rs"),
    );
    p
}

fn generated(p: &Project) -> std::path::PathBuf {
    p.journal()
        .product
        .ancestors()
        .find(|dir| dir.ends_with("out"))
        .unwrap()
        .join("kernels.rs")
        .into()
}

on!(each_kind_of_parameter_arrives: hip5, hip6, hip7);
fn each_kind_of_parameter_arrives(hip: Hip) {
    let mut p = with_every_kind(hip);
    for settings in ["", "rdc = true", "output = \"module\""] {
        p.app.settings(&format!("{SETTINGS}{settings}"));
        let build = if settings.contains("module") {
            "build --features module"
        } else {
            "build"
        };
        // A step that comes from the shared cache would not show which header it needs.
        for source in ["kernels/kinds.hip", "kernels/other.hip"] {
            let unique = format!("{}// {}\n", p.app.read(source), p.root.display());
            p.app.write(source, &unique);
        }
        assert_eq!(p.results_of(build), [1], "{settings}");
        let mut described = p.journal().steps;
        described.retain(|step| step.role == Role::Describe && step.outcome == Outcome::Ran);
        // Neither source can tell the archs apart, so the compiler is asked about one.
        let asked = described.iter().filter(|step| step.pch.is_some());
        assert_eq!((described.len(), asked.count()), (4, 2), "{described:#?}");
        let warnings = p.cargo(build).messages();
        let reasons = [
            "`Bits`, which has a bit field",
            "`undescribed` (kernels/other.hip) has no Rust binding: the compiler gives no debug",
        ];
        assert!(
            reasons.iter().all(|reason| warnings.contains(reason)),
            "{warnings}"
        );
        assert_eq!(
            warnings.matches("has no Rust binding").count(),
            2,
            "{warnings}"
        );
    }
    let rust = std::fs::read_to_string(generated(&p)).unwrap();
    for text in [
        "Widens each integer.",
        "Two numbers.",
        "Doubled: ",
        "(launch: Launch, r#fn: *mut i32, self_: i32, launch_: i32, arg3: i32, Mode_: i32)",
    ] {
        assert!(rust.contains(text), "{text}");
    }
    assert_eq!(rust.matches("Adds.").count(), 1);
}

on!(the_file_passes_clippy_and_rustdoc_in_both_editions: hip7);
fn the_file_passes_clippy_and_rustdoc_in_both_editions(hip: Hip) {
    let mut p = with_every_kind(hip);
    p.app.write(
        "src/lib.rs",
        &format!(
            "//! Kernels.\n#![no_std]\n#![warn(missing_docs, clippy::pedantic)]\n{INCLUDE}
             /// In meters.\n#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
             pub struct Length(f32);"
        ),
    );
    for (edition, output) in [("2021", "static"), ("2024", "static"), ("2024", "module")] {
        p.app.settings(&format!("{SETTINGS}output = \"{output}\""));
        p.app.write(
            "Cargo.toml",
            &p.app.read("Cargo.toml").replace("2021", edition),
        );
        p.cargo("clippy --lib -- -D warnings").ok();
    }
    assert!(p.cargo("test --doc").ok().contains("running 0 tests"));
    p.cargo_command("doc --lib")
        .env("RUSTDOCFLAGS", "-D warnings")
        .ok();
}

on!(a_changed_parameter_stops_the_caller_from_compiling: hip7);
fn a_changed_parameter_stops_the_caller_from_compiling(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("bindings = true")
        .source("a", "__global__ void scale(float by) {}");
    p.app.write(
        "src/main.rs",
        &format!("{INCLUDE}\nfn main() {{ unsafe {{ scale(Launch::new(1, 1), 2f32) }}.ok(); }}"),
    );
    p.cargo("build").ok();
    let written = || generated(&p).metadata().unwrap().modified().unwrap();
    let before = written();
    p.app.source(
        "a",
        "__device__ void helper();\n__global__ void scale(float by) { __syncthreads(); }",
    );
    p.cargo("build").ok();
    assert_eq!(written(), before, "the same file was written again");

    p.app.source("a", "__global__ void scale(int by) {}");
    p.cargo("build")
        .fails_with(&["expected `i32`, found `f32`"]);
}

on!(nothing_is_bound_wrongly: hip6, hip7);
fn nothing_is_bound_wrongly(hip: Hip) {
    let mut p = Project::at(hip, "p", &["gfx90a", "gfx1100"]);
    let twin = "static __global__ void twin() {}\n__device__ int shared_name;\n\
        void *NAME() { return (void *)twin; }";
    let by_macro = r#"
        #ifdef __gfx90a__
        using Size = long; using Real = float;
        #else
        using Size = int; using Real = int;
        #endif
        struct Near { Real value; };
        struct Far { Near *near; };
        extern "C" __global__ void resized(Size size) {}
        extern "C" __global__ void far_away(Far *far) {}
        __device__ Size resized_variable;
        struct Local { __attribute__((address_space(3))) int *address; };
        __global__ void short_pointer(Local) {}
        __global__ void odd_width(_BitInt(7)) {}
        struct alignas(16) Wide { int value; };
        struct __attribute__((packed)) Tight { char tag; Wide values; };
        __global__ void packed_wide(Tight) {}
        __global__ void fine(int x) {}"#;
    p.app.source("a", &(twin.replace("NAME", "a") + by_macro));
    p.app.source("b", &twin.replace("NAME", "b"));
    p.app.source(
        "c",
        "extern \"C\" __global__ void retyped(NUMBER *number) {}",
    );
    // From HIP 7 it is no constant.
    let width = if hip.runtime < (7, 0) {
        "warpSize"
    } else {
        "HW_ID"
    };
    let lanes =
        format!("struct Lanes {{ char each[{width}]; }};\n__global__ void wave(Lanes *) {{}}");
    p.app.source("d", &lanes);
    p.app.settings(
        "bindings = true\ndefines = { NUMBER = \"int\" }
         [[package.metadata.hip.override]]\nfiles = [\"kernels/c.hip\"]\narchs = [\"gfx1100\"]
         defines = { NUMBER = \"float\" }",
    );
    let warnings = p.run_script().ok();
    let rust = std::fs::read_to_string(generated(&p)).unwrap();
    for (name, reason) in [
        ("twin", "the same Rust name"),
        ("shared_name", "the same Rust name"),
        ("resized", "its types differ"),
        ("far_away", "its types differ"),
        ("resized_variable", "its types differ"),
        ("retyped", "its types differ"),
        ("wave", "its types differ"),
        ("short_pointer", "a 32-bit pointer"),
        ("odd_width", "_BitInt"),
        ("packed_wide", "packing around `values`"),
    ] {
        let start = format!("`{name}` (kernels/");
        let mut lines = warnings.lines().filter(|line| line.contains(&start));
        assert!(
            lines.any(|line| line.contains(reason)),
            "{name}: {warnings}"
        );
        assert!(!rust.contains(&format!("fn {name}(")), "{name}");
    }
    assert!(rust.contains("fn fine(") && !rust.contains("struct Near"));
    let broken = p.script_command("out").env("HIPFLAGS", "-Dfine=").run();
    let error = broken.fails_with(&["a.hip for gfx1100, gfx90a, host\n"]);
    assert!(!error.contains("Record Layout"), "{error}");
}

on!(a_module_needs_each_kernel_for_each_arch: hip7);
fn a_module_needs_each_kernel_for_each_arch(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let source = "#ifdef __gfx90a__\n__global__ void a() {}\n#else\n__global__ void b() {}\n#endif";
    let settings = "bindings = true\noutput = 'module'";
    p.app.settings(settings).source("k", source);
    let missing = [
        "`a` (_Z1av) is missing for gfx942",
        "`b` (_Z1bv) is missing for gfx90a",
    ];
    p.run_script().fails_with(&missing);
    p.app
        .settings(&format!("{settings}\narch-specific = ['a', 'b']"));
    p.run_script().ok();
    let rust = std::fs::read_to_string(&p.find("kernels.rs")[0]).unwrap();
    assert!(rust.contains("unsafe fn a(") && rust.contains("unsafe fn b("));
}

on!(a_snapshot_serves_where_there_is_no_compiler: hip7);
fn a_snapshot_serves_where_there_is_no_compiler(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("bindings = true")
        .source("a", "\r\r\n/// Scales.\r__global__ void scale(float by) {}");
    p.app.write(
        "src/main.rs",
        &format!("{INCLUDE}\nfn main() {{ unsafe {{ scale(Launch::new(1, 1), 2.0) }}.ok(); }}"),
    );
    let on_docs_rs = |p: &Project, verb: &str| {
        p.cargo_command(verb)
            .env("DOCS_RS", "1")
            .env("ROCM_PATH", "/nowhere")
            .run()
    };
    on_docs_rs(&p, "doc").ok();

    p.app
        .settings("bindings = true\nbindings-snapshot = \"src/snapshot.rs\"");
    let warning = p.cargo("build").messages();
    let from = warning
        .split_once("out of date: copy ")
        .unwrap()
        .1
        .split_once(" to src/snapshot.rs")
        .unwrap()
        .0;
    std::fs::copy(from, p.app.dir.join("src/snapshot.rs")).unwrap();
    p.app.package_keys("version = \"0.2.0\"");
    assert!(!p.cargo("build").messages().contains("out of date"));

    on_docs_rs(&p, "check").ok();
    on_docs_rs(&p, "doc").ok();
    assert!(
        std::fs::read_to_string(p.target().join("doc/app/fn.scale.html"))
            .unwrap()
            .contains("Scales.")
    );

    let released = include_str!("../fixtures/bindings/released_snapshot.rs");
    p.app.write("src/snapshot.rs", released);
    on_docs_rs(&p, "check").ok();
}

// The compiler is asked about one arch alone if a source has none of the names that tell the arch.
on!(the_runtimes_headers_tell_the_arch_only_by_known_names: hip5, hip6, hip7, clang23);
fn the_runtimes_headers_tell_the_arch_only_by_known_names(hip: Hip) {
    let p = Project::new(hip);
    let includes = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n#include <math.h>\n";
    p.app.write("all.hip", includes);
    let lines = |arch: &&str| {
        let mut compiler = p.command("hipcc");
        if hip.name != "hip5" {
            compiler = hip.driver();
        }
        compiler.args([
            "-E",
            "-dD",
            "-P",
            "-nogpulib",
            "--cuda-device-only",
            "-o",
            "-",
        ]);
        let text = compiler
            .arg(format!("--offload-arch={arch}"))
            .arg(p.app.dir.join("all.hip"))
            .ok();
        BTreeSet::from_iter(text.lines().map(|line| line.trim().to_owned()))
    };
    let newest = if hip.llvm >= 19 { "gfx942" } else { "gfx90a" };
    let seen = Vec::from_iter(["gfx900", newest, "gfx1030"].iter().map(lines));
    let differing = seen
        .iter()
        .flatten()
        .filter(|line| !seen.iter().all(|it| it.contains(*line)));
    let declaring = [
        "#define",
        "constexpr",
        "typedef",
        "using",
        "enum",
        "struct",
        "template",
    ];
    let is_declaration = |line: &&String| line.split(' ').any(|word| declaring.contains(&word));
    let declarations = Vec::from_iter(differing.filter(is_declaration));
    assert!(declarations.len() > 3, "{declarations:?}");
    let is_unknown = |line: &&&String| {
        let name = line
            .strip_prefix("#define ")
            .and_then(|it| it.split(' ').next());
        // That one is declared inside a function.
        !line.ends_with(" vec_fp162;")
            && !hip_build::__private::tells_the_arch(name.unwrap_or(line).as_bytes())
    };
    let unknown = Vec::from_iter(declarations.iter().filter(is_unknown));
    assert!(unknown.is_empty(), "{unknown:?}");
}
