//! Gives a step that writes files for the user, such as `.dwo` or `.gcno`, a folder of its own.

use camino::Utf8PathBuf;

use super::planner::Planner;
use crate::config::sources::Source;
use crate::graph::command::Command;
use crate::graph::{Reuse, Step};
use crate::protocol::layout::SIDE_FILES_DIR;
use crate::toolchain::resolved::ResolvedPass;

/// The front end's option, and the driver's flag that puts its files beside the output and not in
/// the working folder.
const BESIDE_OUTPUT: [(&str, &str); 2] = [
    ("-save-temps", "-save-temps=obj"),
    ("-stats-file", "-save-stats=obj"),
];

/// What follows the user's flags.
pub fn redirecting_flags(pass: &ResolvedPass) -> impl Iterator<Item = &'static str> {
    let flags = BESIDE_OUTPUT.into_iter();
    flags.filter_map(|(option, flag)| pass.find(&[option]).map(|_| flag))
}

/// Moves the step's output to a folder that has its present name. The tools name side files after
/// the output, so that takes the name of the source.
pub fn give_folder(planner: &Planner<'_>, step: &mut Step, source: Option<&Source>) {
    let name = step.output.file_stem().unwrap_or_default();
    let dir = planner.in_unit_dir(SIDE_FILES_DIR).join(name);
    let stem = source.and_then(|source| source.path.file_stem());
    let extension = step.output.extension().unwrap_or_default();
    step.output = dir.join(format!(
        "{}.{extension}",
        stem.unwrap_or(&planner.config.name)
    ));
    step.keeps_side_files = true;
    step.reuse = Reuse::ThisOutDir;
    if let Some(command) = &mut step.command {
        keep_temporary_files_in(command, dir);
    }
}

/// Some side files are named after the driver's temporary object.
fn keep_temporary_files_in(command: &mut Command, dir: Utf8PathBuf) {
    command.environment.push(("TMPDIR".into(), dir.into()));
}
