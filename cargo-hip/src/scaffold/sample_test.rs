//! The test that `cargo hip init` adds with its sample kernel.

use anyhow::Result;
use cargo_metadata::{Edition, Package, Target};
use toml_edit::{DocumentMut, Item};

use super::templates::text_of;
use crate::cargo::workspace::Workspace;

/// The settings that leave the sample's launcher as the test expects it.
const HARMLESS_KEYS: [&str; 10] = [
    "archs",
    "optional-archs",
    "supported-archs",
    "include",
    "defines",
    "std",
    "opt-level",
    "debug",
    "rdc",
    "compress",
];

const TEST_DIR: &str = "tests/saxpy";

fn library(package: &Package) -> Option<&Target> {
    package
        .targets
        .iter()
        .find(|it| it.is_lib() || it.is_rlib())
}

/// Why the test might not compile in this package.
pub fn obstacle(package: &Package, workspace: &Workspace, manifest: &str) -> Option<String> {
    let has_target = |is_it: fn(&Target) -> bool| package.targets.iter().any(is_it);
    let mut settings = package.metadata["hip"].as_object().into_iter().flatten();
    let setting = settings.find(|(key, value)| {
        !HARMLESS_KEYS.contains(&key.as_str()) && (*key != "bindings" || **value != true)
    });
    let has_other_library =
        has_target(|it| it.is_cdylib() || it.is_staticlib() || it.is_proc_macro() || it.is_dylib());
    let reason = if has_target(Target::is_custom_build) {
        "the build script is your own"
    } else if let Some((key, _)) = setting {
        return Some(format!("`{key}` is set"));
    } else if package.edition == Edition::E2015 {
        "launchers need edition 2018 or later"
    } else if has_target(|it| it.is_test() && it.name == "saxpy")
        || package.manifest_path.with_file_name(TEST_DIR).exists()
    {
        "there is a test named saxpy"
    } else if has_other_library && library(package).is_none() {
        "a test cannot link this kind of library"
    } else if denies_lints(manifest, workspace) {
        "it may not pass the lints that the manifest denies"
    } else {
        return None;
    };
    Some(reason.into())
}

fn denies_lints(manifest: &str, workspace: &Workspace) -> bool {
    let lints = |text: &str, table: &[&str]| {
        let document: DocumentMut = text.parse().ok()?;
        let item = table
            .iter()
            .try_fold(document.as_item(), |item, key| item.get(key));
        item.cloned()
    };
    let denies = |lints: Item| {
        let mut levels = lints.get("rust")?.as_table_like()?.iter();
        Some(levels.any(|(_, lint)| {
            let level = lint.get("level").unwrap_or(lint).as_str();
            matches!(level, Some("deny" | "forbid"))
        }))
    };
    let mut own = lints(manifest, &["lints"]);
    if own.iter().any(|it| it.get("workspace").is_some()) {
        let root = workspace.metadata.workspace_root.join("Cargo.toml");
        let text = std::fs::read_to_string(root).unwrap_or_default();
        own = lints(&text, &["workspace", "lints"]);
    }
    own.and_then(denies) == Some(true)
}

pub fn files(package: &Package) -> Result<[(&'static str, String); 2]> {
    // In a package with a library, only the library gets the native code, so the test must name it.
    let import = library(package).map(|it| format!("use ::{} as _;\n\n", it.name));
    let test = "tests/saxpy/main.rs";
    let text = text_of("init", test)?.replace("{{import}}", &import.unwrap_or_default());
    let gpu = text_of("common", "src/gpu.rs")?.into();
    Ok([(test, text), ("tests/saxpy/gpu.rs", gpu)])
}
