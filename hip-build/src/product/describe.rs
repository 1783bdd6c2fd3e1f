//! The step that has the front end describe one source for one arch, for bindings.

use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings::archs::Scanner;
use crate::bindings::{self, Probes, ir};
use crate::graph::action::{Action, Job, Work};

/// Raise it when a description would have other content, so that none comes from a cache.
const FORMAT: &str = "hip-build description 1";
/// The side file that has the probes for constants.
pub const PROBES_SUFFIX: &str = ".constants.hip";
/// The side file that gets the compiler's dump of layouts.
pub const LAYOUTS_SUFFIX: &str = ".layouts.txt";
/// Starts a description that holds for each arch with the same flags.
const FOR_ALL_ARCHS: &str = "; for all archs\n";

#[derive(Debug)]
pub struct Describe {
    /// What writes the IR. `None` is the plain command.
    pub compile: Option<Arc<dyn Action>>,
    /// The names under `bindings-constants`.
    pub constants: Vec<String>,
    /// The description for the first arch, if that has the same flags.
    pub first: Option<Utf8PathBuf>,
    pub scanner: Arc<Scanner>,
}

impl Action for Describe {
    fn identity(&self) -> String {
        let compile = self.compile.as_ref().map(|it| it.identity());
        format!("{FORMAT} {compile:?} {:?}", self.constants)
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        if let Some(path) = &self.first {
            if fsutil::read_text(path)?.starts_with(FOR_ALL_ARCHS) {
                fsutil::write(job.output(), bindings::SAME_AS_FIRST_ARCH.as_bytes())?;
                return Ok(Work::default());
            }
        }
        let mut probes = Probes::new(self.constants.clone());
        let mut work = self.compile(job, &probes)?;
        while work.failure.is_some() && probes.avoid_errors(&work.log) {
            work = self.compile(job, &probes)?;
        }
        if work.failure.is_some() {
            return Ok(work);
        }
        let dump = fsutil::read_text(&job.side_file(LAYOUTS_SUFFIX))?;
        let start = match self.may_depend_on_arch(job, &work) {
            true => "; for one arch\n",
            false => FOR_ALL_ARCHS,
        };
        let summary = ir::summarise(&fsutil::read_text(job.output())?, &dump);
        let description = [start, &probes.error_rows(), &summary].concat();
        fsutil::write(job.output(), description.as_bytes())?;
        Ok(work)
    }
}

impl Describe {
    fn compile(&self, job: &mut dyn Job, probes: &Probes) -> Result<Work> {
        if !self.constants.is_empty() {
            fsutil::write(&job.side_file(PROBES_SUFFIX), probes.source().as_bytes())?;
        }
        let mut work = match &self.compile {
            Some(action) => action.run(job)?,
            None => job.run_plainly()?,
        };
        work.files_found.retain(|it| !it.ends_with(PROBES_SUFFIX));
        Ok(work)
    }

    fn may_depend_on_arch(&self, job: &dyn Job, work: &Work) -> bool {
        let mut files: Vec<&str> = work.files_found.iter().map(String::as_str).collect();
        if let Some(step) = work.speedup {
            let Some(layer) = job.built(step) else {
                return true;
            };
            files.extend(layer.files_read.iter().map(|path| path.as_str()));
        }
        bindings::archs::is_mentioned_in(self.constants.concat().as_bytes())
            || self.scanner.may_depend_on_arch(&files, job.dir())
    }
}
