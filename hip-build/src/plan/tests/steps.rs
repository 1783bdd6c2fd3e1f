//! Which steps there are, and what each waits for.

use std::collections::HashSet;

use super::project::{outline, plan, try_plan};
use crate::graph::Reuse;
use crate::protocol::step::Role;
use crate::toolchain::testing::LLVM_VERSIONS;

struct Row {
    settings: &'static str,
    llvm: &'static [u32],
    steps: &'static str,
}

const TABLE: &[Row] = &[
    Row {
        settings: "archs = ['gfx90a', 'gfx1030']",
        llvm: &LLVM_VERSIONS,
        steps: "0 compile a.hip [gfx1030]
                1 compile a.hip [gfx90a]
                2 compile a.hip [host]
                3 compile b.hip [gfx1030]
                4 compile b.hip [gfx90a]
                5 compile b.hip [host]
                6 verify kernels [all archs] after [0, 1, 2, 3, 4, 5]
                7 archive kernels [all archs] after [0, 1, 2, 3, 4, 5, 6]",
    },
    Row {
        settings: "archs = ['gfx90a', 'gfx1030'] \n rdc = true",
        llvm: &[15, 19],
        steps: "0 compile a.hip [gfx1030]
                1 compile a.hip [gfx90a]
                2 compile a.hip [host]
                3 compile b.hip [gfx1030]
                4 compile b.hip [gfx90a]
                5 compile b.hip [host]
                6 link kernels [gfx1030] after [0, 3]
                7 link kernels [gfx90a] after [1, 4]
                8 verify kernels [all archs] after [2, 5, 6, 7]
                9 archive kernels [all archs] after [2, 5, 6, 7, 8]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n rdc = true",
        llvm: &[22],
        steps: "0 compile a.hip [gfx90a]
                1 compile a.hip [host]
                2 compile b.hip [gfx90a]
                3 compile b.hip [host]
                4 link kernels [gfx90a] after [0, 2]
                5 compile registration code [host]
                6 verify kernels [all archs] after [1, 3, 4]
                7 archive kernels [all archs] after [1, 3, 4, 5, 6]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n sources = ['src/a.hip'] \n output = 'module'",
        llvm: &LLVM_VERSIONS,
        steps: "0 compile a.hip [gfx90a]
                1 verify kernels [all archs] after [0]
                2 bundle kernels [all archs] after [0, 1]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n rdc = true \n output = 'module' \n bindings = true",
        llvm: &LLVM_VERSIONS,
        steps: "0 compile a.hip [gfx90a]
                1 describe a.hip [gfx90a]
                2 compile b.hip [gfx90a]
                3 describe b.hip [gfx90a]
                4 link kernels [gfx90a] after [0, 2]
                5 verify kernels [all archs] after [4]
                6 bindings kernels [all archs] after [1, 3, 4, 5]
                7 bundle kernels [all archs] after [4, 5]",
    },
    Row {
        settings: "archs = ['gfx90a', 'gfx1030'] \n sources = ['src/a.hip'] \n bindings = true",
        llvm: &LLVM_VERSIONS,
        steps: "0 compile a.hip [gfx1030]
                1 compile a.hip [gfx90a]
                2 compile a.hip [host]
                3 describe a.hip [gfx1030]
                4 describe a.hip [gfx90a] after [3]
                5 verify kernels [all archs] after [0, 1, 2]
                6 bindings kernels [all archs] after [0, 1, 2, 3, 4, 5]
                7 archive kernels [all archs] after [0, 1, 2, 5, 6]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n compress = true",
        llvm: &[19, 22],
        steps: "0 compile a.hip [gfx90a]
                1 compile a.hip [host]
                2 compile b.hip [gfx90a]
                3 compile b.hip [host]
                4 bundle a.hip [all archs] after [0]
                5 bundle b.hip [all archs] after [2]
                6 verify kernels [all archs] after [0, 1, 2, 3]
                7 archive kernels [all archs] after [0, 1, 2, 3, 4, 5, 6]",
    },
    Row {
        settings: "archs = ['gfx90a', 'gfx1030'] \n sources = ['src/a.hip']
                   override = [{ archs = ['gfx90a'], defines = { TILE = 64 } }]",
        llvm: &LLVM_VERSIONS,
        steps: "0 compile a.hip [gfx1030]
                1 compile a.hip [gfx90a]
                2 compile a.hip [host]
                3 examine a.hip [host with gfx90a's defines]
                4 verify kernels [all archs] after [0, 1, 2, 3]
                5 archive kernels [all archs] after [0, 1, 2, 4]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n sources = ['src/a.hip'] \n rdc = true \n export = true",
        llvm: &[15, 19],
        steps: "0 compile a.hip [gfx90a]
                1 compile a.hip [host]
                2 link kernels [gfx90a] after [0]
                3 examine a.hip [gfx90a] after [0]
                4 verify kernels [all archs] after [1, 2]
                5 archive kernels [all archs] after [0, 1, 2, 3, 4]",
    },
    Row {
        settings: "archs = ['gfx90a'] \n sources = ['src/a.hip']
                   openmp-sources = ['src/offload.cpp']",
        llvm: &[19, 22],
        steps: "0 compile a.hip [gfx90a]
                1 compile a.hip [host]
                2 compile offload.cpp [openmp]
                3 link kernels [openmp] after [2]
                4 verify kernels [all archs] after [0, 1]
                5 archive kernels [all archs] after [0, 1, 3, 4]",
    },
];

/// An exporter needs a `links` key.
const VARIABLES: [(&str, &str); 1] = [("CARGO_MANIFEST_LINKS", "app")];

#[test]
fn settings_give_these_steps() {
    for row in TABLE {
        let expected: Vec<&str> = row.steps.lines().map(str::trim).collect();
        let table = format!("precompile = false\n{}", row.settings);
        for &llvm in row.llvm {
            let plan = try_plan(&table, &VARIABLES, llvm).unwrap();
            assert_eq!(outline(&plan), expected, "LLVM {llvm}: {}", row.settings);
        }
    }
}

#[test]
fn precompiling_only_adds_steps_that_nothing_requires() {
    for row in TABLE {
        for &llvm in row.llvm {
            let plan = try_plan(row.settings, &VARIABLES, llvm).unwrap();
            let steps = &plan.graph.steps;
            let required = || steps.iter().filter(|step| !step.is_on_demand());
            assert_eq!(required().count(), row.steps.lines().count());
            assert!(required().count() < steps.len(), "{}", row.settings);
            for step in required() {
                assert!(step.after().iter().all(|&id| !steps[id].is_on_demand()));
                assert!(step.speedups.iter().all(|&id| steps[id].is_on_demand()));
            }
            let outputs: HashSet<_> = steps.iter().map(|step| &step.output).collect();
            assert_eq!(outputs.len(), steps.len(), "{}", row.settings);
        }
    }
}

#[test]
fn archs_share_a_root_and_a_shared_header_is_checked_before_it_is_precompiled() {
    let plan = plan("archs = ['gfx90a', 'gfx1030']", 22);
    let mut lines = outline(&plan);
    let mut steps = plan.graph.steps.iter();
    lines.retain(|_| steps.next().unwrap().is_on_demand());
    let expected = [
        "6 precompile hip/hip_runtime.h [host]",
        "7 check vector [host] after [6]",
        "8 precompile vector [host] after [6, 7]",
        "9 precompile the macros of the headers that archs share [gfx1030]",
        "10 precompile the headers that archs share [gfx1030]",
        "11 precompile hip/hip_runtime.h [gfx1030] after [9, 10]",
        "12 check vector [gfx1030] after [11]",
        "13 precompile vector [gfx1030] after [11, 12]",
        "14 precompile the macros of the headers that archs share [gfx90a] after [9]",
        "15 precompile hip/hip_runtime.h [gfx90a] after [10, 14]",
        "16 check vector [gfx90a] after [15]",
        "17 precompile vector [gfx90a] after [15, 16]",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_launcher_or_an_unsafe_flag_rules_precompiling_out_and_is_named() {
    let any_program = std::env::current_exe().unwrap();
    let launcher = ("HIP_BUILD_LAUNCHER", any_program.to_str().unwrap());
    let cases = [
        ("", launcher, "launcher"),
        ("flags = ['-save-temps']", ("", ""), "`-save-temps`"),
    ];
    for (settings, variable, cause) in cases {
        let plan = try_plan(&format!("archs = ['gfx90a']\n{settings}"), &[variable], 22).unwrap();
        assert!(!plan.graph.steps.iter().any(|step| step.is_on_demand()));
        assert_eq!(plan.notes.obstacles.len(), 4);
        assert!(plan.notes.obstacles[0].1.reason.contains(cause));
    }
}

#[test]
fn the_products_steps_have_no_command_and_stay_out_of_the_cache() {
    let plan = plan("archs = ['gfx90a'] \n bindings = true", 22);
    for step in &plan.graph.steps {
        let makes_product = matches!(step.role, Role::Verify | Role::Bindings | Role::Archive);
        assert_eq!(step.command.is_none(), makes_product, "{}", step.title());
        assert_eq!(step.reuse == Reuse::ThisOutDir, makes_product);
    }
}

#[test]
fn compression_is_refused_where_the_runtime_cannot_load_it() {
    let error = try_plan("archs = ['gfx90a'] \n compress = true", &[], 15).err();
    assert!(error.unwrap().to_string().contains("need ROCm 6.2"));
}
