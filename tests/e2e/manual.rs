//! What the manual shows is true. Its build scripts are doctests of this crate.

use hip_tests::*;

fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

fn settings(block: &str) -> &str {
    block.strip_prefix("[package.metadata.hip]\n").unwrap()
}

on!(its_programs_run: hip7);
fn its_programs_run(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings(settings(&blocks(&page("README.md"), "toml")[0]))
        .write("src/gpu.rs", &page("templates/common/src/gpu.rs"));
    for text in ["README.md", "docs/bindings.md"].map(page) {
        p.app
            .write("kernels/a.hip", &blocks(&text, "cpp")[0])
            .write("src/main.rs", &blocks(&text, "rust")[0]);
        assert!(blocks(&text, "rust")[0].contains("assert_eq!"));
        p.cargo_on_stand_in("run").ok();
    }
}

on!(its_rust_function_is_called: hip7);
fn its_rust_function_is_called(hip: Hip) {
    let (mut p, text) = (Project::new(hip).with_rust(), page("docs/device-crates.md"));
    p.math("", "")
        .app
        .settings(settings(&blocks(&text, "toml")[0]))
        .write("math/src/lib.rs", &blocks(&text, "rust")[0])
        .write("kernels/a.hip", &blocks(&text, "cpp")[0]);
    p.run_script().ok();
    assert!(p.code_objects()[0].metadata(hip).contains("blend"));
}

on!(its_keys_are_those_that_are_read: hip5);
fn its_keys_are_those_that_are_read(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_BUILD_SKIP", "1")
        .app
        .write("src/kernels_snapshot.rs", "");
    for entry in std::fs::read_dir(repository().join("docs")).unwrap() {
        for block in blocks(&page(entry.unwrap().path().to_str().unwrap()), "toml") {
            p.app.write("Cargo.toml", &block);
            p.run_script().ok();
        }
    }

    // The builder's unit tests check the converse: that every key is in the manual.
    let manual = page("docs/settings.md");
    let mut sections = manual.split("\n## ");
    let table = sections.find(|text| text.starts_with("Keys")).unwrap();
    let documented: Vec<&str> = table
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    assert!(documented.contains(&"archs"));
    for key in documented {
        // No key takes a fraction, so one that is read says what it does take.
        let manifest = format!("[package.metadata.hip]\n{key} = 1.5");
        p.app.write("Cargo.toml", &manifest);
        p.run_script().fails_with(&[&format!("`{key}` must be")]);
    }
}
