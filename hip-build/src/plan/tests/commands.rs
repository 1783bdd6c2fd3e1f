//! Where each flag goes, and what the commands' types say.

use super::project::{command_line, plan, steps_with};
use crate::graph::command::Value;
use crate::toolchain::testing::LLVM_VERSIONS;

const ONE_SOURCE: &str =
    "archs = ['gfx90a', 'gfx1030'] \n sources = ['src/a.hip'] \n precompile = false";
/// The steps of `ONE_SOURCE`. Only RDC has the links.
const GFX1030: usize = 0;
const GFX90A: usize = 1;
const HOST: usize = 2;
const LINK_GFX1030: usize = 3;
const LINK_GFX90A: usize = 4;

const COMPILES: &[usize] = &[GFX1030, GFX90A, HOST];
const DEVICE: &[usize] = &[GFX1030, GFX90A];
const LINKS: &[usize] = &[LINK_GFX1030, LINK_GFX90A];

/// A setting, words, and the steps that have those words without RDC and with it.
const ROUTES: &[(&str, &str, &[usize], &[usize])] = &[
    ("defines = { X = 1 }", "-DX=1", COMPILES, COMPILES),
    ("include = ['inc']", "-Iinc", COMPILES, COMPILES),
    ("flags = ['-fx']", "-fx", COMPILES, COMPILES),
    ("device-flags = ['-fx']", "-fx", DEVICE, DEVICE),
    ("host-flags = ['-fx']", "-fx", &[HOST], &[HOST]),
    ("mllvm = ['-x=1']", "-mllvm -x=1", DEVICE, DEVICE),
    ("mllvm = ['-x=1']", "-plugin-opt=-x=1", &[], LINKS),
    ("offload-linker = ['--x']", "--x", DEVICE, LINKS),
    ("flags = ['-Xoffload-linker', '--x']", "--x", DEVICE, LINKS),
    ("flags = ['-Xarch_host', '-fx']", "-fx", &[HOST], &[HOST]),
    (
        "override = [{ archs = ['gfx90a'], mllvm = ['-x=1'] }]",
        "-plugin-opt=-x=1",
        &[],
        &[LINK_GFX90A],
    ),
    (
        "override = [{ archs = ['gfx10*'], flags = ['-fx'] }]",
        "-fx",
        &[GFX1030],
        &[GFX1030],
    ),
    ("", "-fgpu-rdc", &[], COMPILES),
];

#[test]
fn each_flag_reaches_its_steps_and_no_others() {
    for (setting, words, without_rdc, with_rdc) in ROUTES {
        for llvm in LLVM_VERSIONS {
            for (rdc, expected) in [(false, without_rdc), (true, with_rdc)] {
                let plan = plan(&format!("{ONE_SOURCE} \n rdc = {rdc} \n {setting}"), llvm);
                let found = steps_with(&plan, words);
                assert_eq!(found, *expected, "LLVM {llvm}, rdc = {rdc}: {setting}");
            }
        }
    }
}

#[test]
fn an_older_host_pass_is_told_its_id_twice() {
    for (llvm, times) in [(15, 2), (19, 2), (22, 1)] {
        let steps = plan(ONE_SOURCE, llvm).graph.steps;
        let count = |id: usize| command_line(&steps[id]).matches(" -cuid=").count();
        assert_eq!([count(GFX90A), count(HOST)], [1, times], "LLVM {llvm}");
    }
}

#[test]
fn a_compile_says_what_it_reads_and_searches() {
    let settings = "include = ['inc'] \n flags = ['-isystem', 'src'] \n defines = { D = '-Inot' }";
    let plan = plan(&format!("{ONE_SOURCE} \n {settings}"), 22);
    for &id in COMPILES {
        let step = &plan.graph.steps[id];
        assert_eq!(step.source().unwrap(), "src/a.hip");
        assert_eq!(step.search.dirs, ["inc", "src"]);
        let command = step.command.as_ref().unwrap();
        assert!(command.depfile_format().is_some());
        assert!(command.args.iter().any(|arg| arg.value == Value::Output));
    }
}

#[test]
fn two_checkouts_have_the_same_portable_commands() {
    let portable = || {
        let table = "archs = ['gfx90a'] \n rdc = true \n include = ['inc'] \n precompile = false";
        let graph = plan(table, 22).graph;
        // Each test package has its own toolchain.
        let toolchain = graph.roots.dir.join("rocm");
        let mut words = Vec::new();
        for step in &graph.steps {
            let output = graph.roots.name(step.output.as_str());
            for arg in step.command.iter().flat_map(|command| &command.args) {
                let word = arg.portable_word(&output, &graph.roots);
                words.push(word.replace(toolchain.as_str(), "/rocm"));
            }
        }
        words
    };
    assert_eq!(portable(), portable());
}

#[test]
fn only_thin_lto_keeps_its_cache_folder() {
    for (lto, unused) in [("thin", 0), ("full", 1)] {
        let plan = plan(&format!("{ONE_SOURCE} \n rdc = true \n lto = '{lto}'"), 22);
        assert_eq!(plan.unused_dirs.len(), unused);
        assert_eq!(plan.graph.steps[LINK_GFX90A].action.is_some(), unused == 0);
    }
}

#[test]
fn an_openmp_source_gives_each_side_its_own_optimisation() {
    for source in ["src/offload.c", "src/offload.cpp"] {
        let plan = plan(
            &format!("{ONE_SOURCE} \n openmp-sources = ['{source}']"),
            19,
        );
        let compile = HOST + 1;
        assert_eq!(steps_with(&plan, "-Xarch_host -O0"), [compile]);
        assert_eq!(steps_with(&plan, "-Xarch_device -O3"), [compile]);
        assert_eq!(steps_with(&plan, "-Xarch_host -O3"), [0; 0]);
    }
}

#[test]
fn the_reference_link_suits_each_versions_bundler() {
    let link = |llvm| {
        let mut jobs = plan(&format!("{ONE_SOURCE} \n rdc = true"), llvm)
            .reference
            .jobs;
        jobs.retain(|(step, _)| *step == LINK_GFX90A);
        jobs.remove(0).1
    };
    for (llvm, names_host, entry) in [
        (15, true, "hip-amdgcn-amd-amdhsa-gfx90a"),
        (19, false, "hip-amdgcn-amd-amdhsa-gfx90a"),
        (20, false, "hip-amdgcn-amd-amdhsa--gfx90a"),
    ] {
        let job = link(llvm);
        let has_target = job.command.iter().any(|it| it.starts_with("--target="));
        assert_eq!((has_target, &*job.bundle_entries[1]), (names_host, entry));
    }
    assert_eq!(link(22).command[0], "lld");
}
