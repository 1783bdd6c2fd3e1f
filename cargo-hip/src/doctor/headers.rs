//! Asks the compiler which HIP headers the trial read.

use std::path::Path;

use camino::Utf8Path;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::run_tool;
use hip_build::Toolchain;

use super::check::Check;
use crate::cargo::configuration::script_variables;

const NAME: &str = "headers";
const RUNTIME_HEADER: &str = "hip/hip_runtime.h";

/// `None` if the build stopped before it compiled anything, or read no HIP header.
pub fn check(toolchain: &Toolchain, journal: &Journal, out_dir: &Utf8Path) -> Option<Check> {
    let mut steps = journal.steps.iter();
    let mut command = steps.find_map(|it| Some(it.command.get(..=it.source_index?)?.to_vec()))?;
    let scratch = out_dir.join("preprocessed");
    command.extend(["-E", "-H", "-o", scratch.as_str()].map(String::from));
    let variables = script_variables().into_iter();
    let variables = variables.filter_map(|(name, value)| Some((name, value.into_string().ok()?)));
    let (_, log) = run_tool(&command, &Vec::from_iter(variables), &journal.dir, &scratch).ok()?;
    // `-H` lists each header after a row of dots.
    let read = log
        .lines()
        .filter_map(|line| Some(line.strip_prefix('.')?.split_once(' ')?.1))
        .map(|path| journal.dir.join(path))
        .find(|path| path.ends_with(RUNTIME_HEADER))?;
    let own = toolchain.include_dir().join(RUNTIME_HEADER);
    if read.canonicalize().ok() != own.canonicalize().ok() {
        return Some(Check::error(
            NAME,
            format!("{read} is read in place of this toolchain's"),
            "another HIP shadows this one: take its folder out of CPATH, HIPFLAGS and `include`, \
             or remove that HIP",
        ));
    }
    let mut detail = "this toolchain's are used".to_owned();
    let has_system_hip = Path::new("/usr/include").join(RUNTIME_HEADER).exists();
    if has_system_hip && toolchain.root() != Path::new("/usr") {
        detail += ". The distribution's HIP in /usr/include would shadow them in other tools";
    }
    Some(Check::ok(NAME, detail))
}
