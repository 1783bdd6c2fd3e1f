//! Device code across crates.

use hip_tests::*;

/// Has a variable that its own kernel, its host code and any importer's kernel can reach.
fn base(p: &Project, settings: &str) -> Package {
    let mut base = p.library("base");
    base.links().settings(&format!(
        "{settings}\nexport = true\ninclude = [\"include\"]"
    ));
    base.write(
        "include/base.h",
        "extern __device__ int counter;\n\
        __device__ int bump(int by);",
    )
    .source(
        "base",
        "#include <base.h>\n__device__ int counter = 0;\n\
         __device__ int bump(int by) { return counter += by; }
         PROBE(base_bump, bump(1))
         extern \"C\" int base_reads() { int value; \
         return hipMemcpyFromSymbol(&value, counter, 4) ? -1 : value; }",
    );
    base
}

fn importer(package: &mut Package, imports: &[&str], step: i32, more: &str) {
    let name = package.name.clone();
    package
        .links()
        .depends_on(imports)
        .settings(&format!("rdc = true\nimport = {imports:?}\n{more}"));
    package.source(
        &name,
        &format!(
            "#include <base.h>\n__device__ int {name}_step() {{ return bump({step}); }}\n\
             PROBE({name}_bump, {name}_step())
             extern \"C\" int {name}_reads() {{ int value; \
             return hipMemcpyFromSymbol(&value, counter, 4) ? -1 : value; }}"
        ),
    );
}

fn naming(package: &Package, crates: &[&str]) {
    package.write(
        "src/lib.rs",
        &crates
            .iter()
            .map(|name| format!("use {name} as _;\n"))
            .collect::<String>(),
    );
}

on!(a_chain_has_one_copy_of_a_variable: hip5, hip7);
fn a_chain_has_one_copy_of_a_variable(hip: Hip) {
    let mut p = Project::new(hip);
    base(&p, "");
    let mut middle = p.library("middle");
    importer(&mut middle, &["base"], 10, "export = true");
    importer(&mut p.app, &["middle"], 100, "");
    p.app.source(
        "more",
        "__device__ int middle_step();\nPROBE(through_middle, middle_step())",
    );
    let calls = [
        "base_bump",
        "middle_bump",
        "app_bump",
        "through_middle",
        "base_reads",
        "middle_reads",
        "app_reads",
    ];

    // Rust code names every crate, and then none.
    for (linker, is_named) in [("lld", true), ("bfd", true), ("lld", false), ("bfd", false)] {
        naming(&middle, &["base"][..is_named.into()]);
        p.app.prints(&["middle"][..is_named.into()], &calls);
        p.app.script(&format!(
            "build(); println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
        ));
        assert_eq!(
            p.results(),
            [1, 11, 111, 121, 121, 121, 121],
            "{linker}, named: {is_named}"
        );
    }
}

fn diamond(hip: Hip, side_settings: &str) -> Project {
    let p = Project::new(hip);
    base(&p, "");
    for (name, step) in [("left", 10), ("right", 100)] {
        let mut side = p.library(name);
        importer(&mut side, &["base"], step, side_settings);
        naming(&side, &["base"]);
    }
    p
}

on!(a_diamond_under_plain_rust_fails_and_says_why: hip7);
fn a_diamond_under_plain_rust_fails_and_says_why(hip: Hip) {
    for side_settings in ["", "export = true"] {
        let mut p = diamond(hip, side_settings);
        p.app
            .depends_on(&["left", "right"])
            .prints(&["left", "right"], &["left_bump", "right_bump"]);
        for linker in ["lld", "bfd"] {
            p.app.script(&format!(
                "println!(\"cargo:rustc-link-arg=-fuse-ld={linker}\");"
            ));
            p.cargo("build")
                .fails_with(&["two_device_links_would_each_have_a_copy_of_the_variables_of__base"]);
        }
    }
}

on!(a_diamond_that_an_rdc_crate_joins_passes: hip7);
fn a_diamond_that_an_rdc_crate_joins_passes(hip: Hip) {
    let mut p = diamond(hip, "export = true");
    importer(&mut p.app, &["left", "right"], 1000, "");
    p.app.prints(
        &["left", "right"],
        &[
            "base_bump",
            "left_bump",
            "right_bump",
            "app_bump",
            "base_reads",
            "left_reads",
        ],
    );
    assert_eq!(p.results(), [1, 11, 111, 1111, 1111, 1111]);
}

on!(an_exporter_works_on_its_own: hip7);
fn an_exporter_works_on_its_own(hip: Hip) {
    let mut p = Project::new(hip);
    base(&p, "");
    p.app
        .plain_rust()
        .depends_on(&["base"])
        .prints(&["base"], &["base_bump", "base_bump", "base_reads"]);
    assert_eq!(p.results_of("hip build"), [1, 2, 2]);
}

on!(a_library_with_no_variables_can_be_in_two_device_links: hip6);
fn a_library_with_no_variables_can_be_in_two_device_links(hip: Hip) {
    let mut p = Project::new(hip);
    let mut math = p.library("math");
    math.links().settings("export = true").source(
        "math",
        "__device__ int twice(int x) { return 2 * x; }\nPROBE(own, twice(1))",
    );
    for (name, value) in [("left", 2), ("right", 3)] {
        let mut side = p.library(name);
        side.depends_on(&["math"])
            .settings("rdc = true\nimport = [\"math\"]");
        side.source(
            name,
            &format!("__device__ int twice(int);\nPROBE({name}, twice({value}))"),
        );
    }
    p.app
        .plain_rust()
        .depends_on(&["left", "right"])
        .prints(&["left", "right"], &["own", "left", "right"]);
    assert_eq!(p.results_of("hip build"), [2, 4, 6]);
    math.source(
        "math",
        "__device__ int twice(int x) { return 20 * x; }\nPROBE(own, twice(1))",
    );
    assert_eq!(p.results_of("hip build"), [20, 40, 60]);
}

on!(archs_must_match_and_llvm_options_reach_the_final_link: hip7);
fn archs_must_match_and_llvm_options_reach_the_final_link(hip: Hip) {
    let mut p = Project::at(hip, "p", &["gfx942"]);
    base(&p, "archs = [\"gfx90a\"]");
    importer(&mut p.app, &["base"], 1, "");
    p.cargo("build").fails_with(&[
        "the archs do not match: `base` is built for gfx90a, and this unit for gfx942",
    ]);

    base(&p, "mllvm = [\"-amdgpu-kernarg-preload-count=16\"]");
    p.app.prints(&[], &["app_bump"]);
    assert_eq!(p.results(), [1]);
    assert!(p.journal().package == "app" && super::flags::has_preload(&p));
}

on!(units_whose_names_cargo_folds_together_are_all_imported: hip7);
fn units_whose_names_cargo_folds_together_are_all_imported(hip: Hip) {
    let mut p = Project::new(hip);
    let mut math = p.library("math");
    math.links()
        .settings("export = true")
        .write(
            "kernels/f.hip",
            "__attribute__((device)) int NAME() { return VALUE; }",
        )
        .script(
            r#"for (unit, value) in [("m-a", "1"), ("m_a", "20"), ("M_A", "300")] {
                let mut build = Build::from_manifest();
                build.define("NAME", &*format!("f{value}")).define("VALUE", value).compile(unit);
            }"#,
        );
    p.app
        .depends_on(&["math"])
        .settings("rdc = true\nimport = [\"math\"]")
        .source(
            "a",
            "__device__ int f1(), f20(), f300();\nPROBE(a, f1() + f20() + f300())",
        )
        .prints(&[], &["a"]);
    assert_eq!(p.results(), [321]);
}
