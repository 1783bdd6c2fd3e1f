//! Typed launchers.

use hip_tests::*;

const INCLUDE: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));";

fn with_every_kind(hip: Hip) -> Project {
    let p = Project::with_two_archs(hip);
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
        p.app.settings(&format!("bindings = true\n{settings}"));
        // A step that comes from the shared cache would not show which header it needs.
        for source in ["kernels/kinds.hip", "kernels/other.hip"] {
            let unique = format!("{}// {}\n", p.app.read(source), p.root.display());
            p.app.write(source, &unique);
        }
        assert_eq!(p.results(), [1], "{settings}");
        let mut described = p.journal().steps;
        described.retain(|step| step.role == Role::Describe);
        assert_eq!(described.len(), 2, "{described:#?}");
        for step in described {
            assert!(
                step.outcome == Outcome::Ran && step.pch.is_some(),
                "{step:#?}"
            );
        }
        let warnings = p.cargo("build").messages();
        let reasons = [
            "`either` is a union",
            "`Bits`, which has a bit field",
            "`Derived`, which has a base class",
        ];
        assert!(
            reasons.iter().all(|reason| warnings.contains(reason)),
            "{warnings}"
        );
        assert_eq!(
            warnings.matches("has no Rust binding").count(),
            3,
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
}

on!(the_file_passes_clippy_and_rustdoc_in_both_editions: hip7);
fn the_file_passes_clippy_and_rustdoc_in_both_editions(hip: Hip) {
    let mut p = with_every_kind(hip);
    p.app.write(
        "src/lib.rs",
        &format!("//! Kernels.\n#![warn(missing_docs, clippy::pedantic)]\n{INCLUDE}"),
    );
    for (edition, output) in [("2021", "static"), ("2024", "static"), ("2024", "module")] {
        p.app
            .settings(&format!("bindings = true\noutput = \"{output}\""));
        p.app.write(
            "Cargo.toml",
            &p.app.read("Cargo.toml").replace("2021", edition),
        );
        p.cargo("clippy -- -D warnings").ok();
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

on!(nothing_is_bound_wrongly: hip7);
fn nothing_is_bound_wrongly(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    let twin = "static __global__ void twin() {}\n__device__ int shared_name;\n\
        void *NAME() { return (void *)twin; }";
    p.app.source("b", &twin.replace("NAME", "b")).source(
        "a",
        &(twin.replace("NAME", "a")
            + "#ifdef __gfx942__\nusing Size = long;\n#else\nusing Size = int;\n#endif
               extern \"C\" __global__ void resized(Size size) {}
               __device__ Size resized_variable;
               extern \"C\" __global__ void retyped(NUMBER number) {}
               __managed__ int managed;
               __global__ void fine(int x) {}"
                .replacen('#', "\n#", 1)
                .as_str()),
    );
    p.app.settings(
        "bindings = true\ndefines = { NUMBER = \"int\" }
         [[package.metadata.hip.override]]\narchs = [\"gfx942\"]\ndefines = { NUMBER = \"float\" }",
    );
    let warnings = p.run_script().ok();
    let rust = std::fs::read_to_string(generated(&p)).unwrap();
    for name in [
        "twin",
        "shared_name",
        "resized",
        "resized_variable",
        "retyped",
        "managed",
    ] {
        assert!(
            warnings.contains(&format!("`{name}` (kernels/"))
                && !rust.contains(&format!("fn {name}(")),
            "{name}: {warnings}"
        );
    }
    assert!(rust.contains("fn fine("));
    p.script_command("out")
        .env("HIPFLAGS", "-Dfine=")
        .run()
        .fails_with(&["a.hip for gfx90a, gfx942, host\n"]);

    p.app
        .settings("bindings = true\ndefines = { NUMBER = \"int\" }");
    assert!(
        p.run_script().ok().contains(
            "its sizes and offsets in the code for gfx942 are not those of the Rust types"
        )
    );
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
}
