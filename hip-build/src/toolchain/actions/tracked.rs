//! Completes the list of what a compile or a link read, whether or not it succeeded.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::assembly::{FilesRead, Scanner};
use super::link_inputs::LinkInputs;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::graph::action::{Action, Job, Work};
use crate::graph::command::{Command, DepfileFormat, Value};
use crate::graph::search::SearchPath;
use crate::protocol::step::Obstacle;
use crate::toolchain::tools;

const IR_SUFFIX: &str = ".asm.ll";
const NAME_THE_FILES: &str = "list the files that it reads under `extra-inputs`";

#[derive(Debug, Default)]
pub struct Tracked {
    /// What makes the output. `None` is the plain command.
    pub action: Option<Arc<dyn Action>>,
    pub front_end: Option<FrontEnd>,
    pub link: Option<LinkInputs>,
    /// Why its flags keep its inputs from being known.
    pub blind_spot: Option<Obstacle>,
    /// The user is trusted to have listed what its assembly reads.
    pub has_extra_inputs: bool,
    /// Identifies its tool, if the graph's context does not.
    pub tool: Option<Digest>,
}

#[derive(Debug)]
pub struct FrontEnd {
    pub source: Utf8PathBuf,
    /// The compile, with nothing yet on how far to go. `None` if it has several passes, or is not
    /// clang's.
    pub up_to_source: Option<Command>,
    pub search: Arc<SearchPath>,
    pub scanner: Arc<Scanner>,
    pub has_assembly_in_a_define: bool,
    /// Its assembly is also assembled by the links of other units.
    pub is_exported: bool,
}

impl Action for Tracked {
    fn identity(&self) -> String {
        let action = self.action.as_ref();
        let mut identity = action.map(|action| action.identity()).unwrap_or_default();
        identity.extend(self.tool.map(|tool| tool.to_string()));
        identity
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = match &self.action {
            Some(action) => action.run(job)?,
            None => job.run_plainly()?,
        };
        // The script runs again after any other failure, so its inputs need not be known.
        if work.failure.as_ref().is_some_and(|it| !it.is_ordinary()) {
            return Ok(work);
        }
        if let Some(front_end) = &self.front_end {
            if work.failure.is_some() && work.files_found.is_empty() {
                front_end.list_after_failure(job, &mut work)?;
            }
            front_end.add_files_of_assembly(job, &mut work)?;
        }
        if self.has_extra_inputs && work.failure.is_none() {
            work.untracked = None;
        }
        work.untracked = work.untracked.or(self.blind_spot.clone());
        if let Some(link) = &self.link {
            add_files_of_link(link, job, &mut work)?;
        }
        // The IR no longer decides the output.
        if !work.files_opened.is_empty() || work.untracked.is_some() {
            if let Some(checkpoint) = &mut work.checkpoint {
                checkpoint.key = None;
            }
        }
        Ok(work)
    }
}

impl FrontEnd {
    /// The compiler removes its list if a header is missing. With `-MG` it goes on, and lists that
    /// name too.
    fn list_after_failure(&self, job: &mut dyn Job, work: &mut Work) -> Result<()> {
        if let Some(compile) = &self.up_to_source {
            let mut listed = job.read_depfile(DepfileFormat::Makefile);
            if listed.is_err() {
                job.run(&tools::list_headers(compile).with(tools::for_frontend(["-MG"])))?;
                listed = job.read_depfile(DepfileFormat::Makefile);
            }
            work.files_found = listed.unwrap_or_default();
        } else {
            work.untracked = Some(unknown_after_failure(self.source.as_str()));
        }
        Ok(())
    }

    fn add_files_of_assembly(&self, job: &mut dyn Job, work: &mut Work) -> Result<()> {
        let Some(place) = self.place_of_assembly(job, work) else {
            return Ok(());
        };
        let unknown = |why: &str| {
            let reason = format!("its assembly reads a file, {why}");
            Some(Obstacle::new(&place, reason, NAME_THE_FILES))
        };
        let Some(compile) = &self.up_to_source else {
            work.untracked = unknown("which is looked for only in HIP sources");
            return Ok(());
        };
        let mut command = compile.with(["-S", "-emit-llvm", "-w", "-o"]);
        command.arg(Value::SideFile(IR_SUFFIX));
        command.args(tools::for_frontend(["-disable-llvm-passes"]));
        if job.run(&command)?.failure.is_some() {
            if work.failure.is_none() {
                work.untracked = unknown("and the compiler would not show which");
            }
            return Ok(());
        }
        let ir = fsutil::read(&job.side_file(IR_SUFFIX))?;
        let files = FilesRead::by_ir(&ir, job.dir(), &self.search.dirs);
        if files.is_incomplete {
            work.untracked = unknown("whose name only the assembler can work out");
        }
        if self.is_exported && (files.is_incomplete || !files.paths.is_empty()) {
            work.warnings.push(format!(
                "{place} has exported device assembly that reads a file, which each importer \
                 looks for from its own folder: have importers list it under `extra-inputs`"
            ));
        }
        work.files_opened.extend(files.paths);
        Ok(())
    }

    /// A file of the compile that may have assembly which reads another.
    fn place_of_assembly(&self, job: &dyn Job, work: &Work) -> Option<String> {
        if self.has_assembly_in_a_define {
            return Some(self.source.to_string());
        }
        let mut files = vec![self.source.as_str()];
        files.extend(work.files_found.iter().map(String::as_str));
        if let Some(layer) = work.speedup.and_then(|step| job.built(step)) {
            files.extend(layer.files_read.iter().map(|path| path.as_str()));
        }
        self.scanner.find(&files, job.dir()).map(str::to_owned)
    }
}

fn add_files_of_link(link: &LinkInputs, job: &mut dyn Job, work: &mut Work) -> Result<()> {
    if work.failure.is_some() {
        work.untracked = Some(unknown_after_failure("the device link"));
    } else if !work.output_reused {
        // Only the output of a link that read no other file has a key by which to reuse it.
        let listed = link.read(job)?;
        work.files_opened.extend(listed.paths);
        if let Some(name) = listed.missing {
            work.untracked = Some(Obstacle::new(
                name.as_str(),
                "the linker lists this as an input, and there is no such file",
                "name it by a path with no `..` after a link, and no backslash",
            ));
        }
    }
    Ok(())
}

fn unknown_after_failure(place: &str) -> Obstacle {
    Obstacle::new(place, "it failed before it listed its inputs", "mend it")
}
