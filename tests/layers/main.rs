//! Checks that imports run one way: down the layers of hip-build, and in no circle of files.

mod imports;

use std::collections::BTreeSet;
use std::fs;

use hip_tests::repository;
use imports::Imports;

/// Each may use those before it.
const LAYERS: [&str; 17] = [
    "base",
    "protocol",
    "graph",
    "exec",
    "config",
    "toolchain",
    "object",
    "bindings",
    "product",
    "plan",
    "report",
    "cargo",
    "pipeline",
    "trial",
    "builder",
    "fuzzing",
    "__private",
];

fn imports_of(root_file: &str) -> Imports {
    imports::of_crate(&repository().join(root_file))
}

/// lib.rs comes after all the layers.
fn rank(file: &str) -> usize {
    let layer = file.split("::").next().unwrap();
    let rank = LAYERS.iter().chain(&[""]).position(|known| *known == layer);
    rank.unwrap_or_else(|| panic!("add `{layer}` to LAYERS, and to docs/architecture.md"))
}

fn upward_imports(imports: &Imports) -> Vec<String> {
    let mut found = Vec::new();
    for (file, used) in imports {
        for other in used.iter().filter(|other| rank(other) > rank(file)) {
            found.push(format!("{file} uses {other}"));
        }
    }
    found
}

/// The files on a circle, and those between two circles.
fn files_in_circles(imports: &Imports) -> BTreeSet<&str> {
    let mut left: BTreeSet<&str> = imports.keys().map(String::as_str).collect();
    loop {
        let before = left.clone();
        left.retain(|file| {
            let uses = before.iter().any(|other| imports[*file].contains(*other));
            let is_used = before.iter().any(|other| imports[*other].contains(*file));
            uses && is_used
        });
        if left == before {
            return left;
        }
    }
}

#[test]
fn a_layer_of_hip_build_uses_only_those_before_it() {
    let imports = imports_of("hip-build/src/lib.rs");
    assert!(imports["pipeline"].contains("exec::executor"));
    assert_eq!(upward_imports(&imports), [""; 0]);
}

#[test]
fn no_files_of_either_crate_use_each_other_in_a_circle() {
    for root_file in ["hip-build/src/lib.rs", "cargo-hip/src/main.rs"] {
        let imports = imports_of(root_file);
        assert!(imports.len() > 30);
        let files = files_in_circles(&imports);
        let mut edges = Vec::new();
        for file in &files {
            let used = imports[*file]
                .iter()
                .filter(|it| files.contains(it.as_str()));
            edges.extend(used.map(|other| format!("{file} uses {other}")));
        }
        assert!(edges.is_empty(), "{root_file}:\n{}", edges.join("\n"));
    }
}

#[test]
fn the_manual_lists_the_layers_in_this_order() {
    let manual = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `"));
    let names = rows.map(|row| row.split(['`', '.']).next().unwrap());
    let listed: Vec<&str> = names.filter(|name| LAYERS.contains(name)).collect();
    assert_eq!(listed[..LAYERS.len()], LAYERS);
}

#[test]
fn every_way_of_naming_an_item_counts() {
    let ways = [
        "use crate::plan::Item;",
        "use crate::{plan::{inner::Item as Other}};",
        "use super::plan; fn f() { plan::inner::g(); }",
        "fn f() { println!(\"{}\", crate::plan::Item::NAME); }",
        "mod inline { use super::super::plan::inner::*; }",
    ];
    let not_uses = [
        "#[cfg(test)] mod tests { use crate::plan::Item; }",
        "// crate::plan::Item",
    ];
    for code in ways.iter().chain(&not_uses) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("plan")).unwrap();
        for (file, text) in [
            ("lib.rs", "mod base; mod plan;"),
            ("base.rs", code),
            ("plan/mod.rs", "pub mod inner; pub use inner::Item;"),
            ("plan/inner.rs", "use crate::base::Error;"),
        ] {
            fs::write(dir.path().join(file), text).unwrap();
        }
        let imports = imports::of_crate(&dir.path().join("lib.rs"));
        let is_upward = upward_imports(&imports).contains(&"base uses plan::inner".into());
        assert_eq!(is_upward, ways.contains(code), "{code}");
        assert_eq!(files_in_circles(&imports).len(), 2 * is_upward as usize);
    }
}
