//! Finds the ROCm that AMD's Python wheels installed.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::search::Search;
use crate::toolchain::tools::printed_by;

/// From a Python prefix. It has the compiler, HIP's headers and the runtime.
const CORE_WHEEL: &str = "lib*/python*/*-packages/_rocm_sdk_core";

pub fn root(search: &mut Search<'_>) -> Option<Utf8PathBuf> {
    let tool = search.env.find_program("rocm-sdk")?;
    if let Some(root) = printed_by(Command::new(&tool).args(["path", "--root"])) {
        return Some(root.trim().into());
    }
    // The tool knows only of the `devel` part.
    let core = core_wheel(&tool).filter(|root| root.join("include/hip").is_dir());
    if core.is_none() {
        search.warnings.push(format!(
            "pip's ROCm is not used, since `{tool} path --root` fails: run `pip install \
             rocm[devel]`, or set ROCM_PATH to the installation to use"
        ));
    }
    core
}

fn core_wheel(tool: &Utf8Path) -> Option<Utf8PathBuf> {
    let prefix = glob::Pattern::escape(tool.parent()?.parent()?.as_str());
    let mut found = glob::glob(&format!("{prefix}/{CORE_WHEEL}")).ok()?;
    found.next()?.ok()?.try_into().ok()
}
