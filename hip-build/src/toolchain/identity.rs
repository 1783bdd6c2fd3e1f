//! What changes a build's output, and is in no command and no depfile.

use camino::Utf8PathBuf;

use super::probe::CompilerProbe;
use super::resolved::ResolvedPasses;
use super::tool_identity::{self, size_and_time, size_and_time_of};
use super::{Toolchain, flags};
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, os};
use crate::config::Config;

/// The variables that clang reads.
const VARIABLES: [&str; 8] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "CLANG_NO_DEFAULT_CONFIG",
    "COMPILER_PATH",
    "SOURCE_DATE_EPOCH",
];

/// Those of clang's variables that are set, with their values.
pub fn read_variables(env: &Env) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for name in VARIABLES {
        found.extend(env.get(name)?.map(|value| (name.to_owned(), value)));
    }
    Ok(found)
}

/// A hash of the tools, the device libraries and the environment.
pub fn of_compiler(
    probe: &CompilerProbe,
    resolved: &ResolvedPasses,
    variables: &[(String, String)],
    config: &Config,
    toolchain: &Toolchain,
) -> Digest {
    let mut facts = vec![
        probe.banner.clone(),
        format!("precompile={}", config.precompile),
    ];
    facts.extend(probe.system_includes.iter().map(Utf8PathBuf::to_string));
    facts.extend(probe.tools.iter().map(|tool| tool_identity::of(tool)));
    for library in fsutil::children(&toolchain.device_libs) {
        facts.push(format!("{library} {:?}", size_and_time(&library)));
    }
    for (name, value) in variables {
        facts.push(format!("{name}={value}"));
    }
    let mut words: Vec<String> = config.all_flags().flat_map(flags::words).collect();
    words.extend_from_slice(&resolved.config_files.words);
    if words.iter().any(|word| word.ends_with("=native")) {
        facts.extend(os::cpu_description());
    }
    Digest::of_list(facts)
}

/// Identifies the hip-build that is running, which is the tool of the built-in steps. Its version
/// would not do, since a path or git dependency changes without one.
pub fn of_build_script() -> Digest {
    let script = std::env::current_exe().and_then(std::fs::metadata);
    let fact = match script {
        Ok(metadata) => format!("{:?}", size_and_time_of(&metadata)),
        Err(_) => os::now().to_string(),
    };
    Digest::of(fact.as_bytes())
}
