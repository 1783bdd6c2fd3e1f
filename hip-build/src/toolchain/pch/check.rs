//! Checks a run of headers before it is precompiled, from its preprocessed text and its files.
//!
//! What passes is checked once more after it is precompiled, in `layer`.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::preprocessed::{self, Rules};
use super::probe::Probe;
use super::usage::{self, LayerUse};
use crate::base::error::{Error, Result};
use crate::base::{fsutil, table};
use crate::graph::action::{Action, Built, Exit, Job, Work};
use crate::graph::command::DepfileFormat;
use crate::protocol::step::Obstacle;
use crate::toolchain::log;

/// The output lists the headers that push a macro, which the second check has to know.
const FORMAT: &str = "hip-build header check 1";

/// Its step's command preprocesses the text of [`included_twice`], and writes a depfile.
#[derive(Debug)]
pub struct PchCheck {
    /// The headers of this layer have been checked already.
    pub below: Option<LayerUse>,
    pub system_dirs: Vec<Utf8PathBuf>,
    /// The headers under `precompile`.
    pub named: Vec<Utf8PathBuf>,
    /// A flag turns on warnings that are off by default.
    pub has_extra_warnings: bool,
}

/// Includes the headers, and then those of `again`, which must add nothing the second time.
pub fn included_twice(includes: &str, again: &str) -> String {
    format!(
        "#pragma GCC poison {}\n{includes}{}\n{again}",
        super::UNSTABLE_MACROS,
        preprocessed::SECOND_TIME
    )
}

impl Action for PchCheck {
    fn identity(&self) -> String {
        let enclosing = self.below.as_ref().map(|below| &below.enclosing);
        format!("{:?} {enclosing:?}", self.named)
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let exit = job.run(&job.command()?.clone())?;
        let mut work = refusal_or_headers(job, exit)?;
        if work.failure.is_some() || work.obstacle.is_some() {
            return Ok(work);
        }
        let text = fsutil::read(job.output())?;
        let rules = Rules {
            working_dir: job.dir(),
            system_dirs: &self.system_dirs,
            named: &self.named,
            has_extra_warnings: self.has_extra_warnings,
        };
        let verdict = self
            .read_headers(&work.files_found, job)
            .and_then(|pushers| preprocessed::judge(&text, &rules).map(|()| pushers));
        match verdict {
            Ok(pushers) => {
                let mut writer = table::Writer::default();
                writer.list("pushes", pushers);
                fsutil::write(job.output(), writer.finish(FORMAT).as_bytes())?;
            }
            Err(obstacle) => work.obstacle = Some(obstacle),
        }
        Ok(work)
    }
}

impl PchCheck {
    /// Looks in each header for what the preprocessor's output does not show. Returns those that
    /// push a macro.
    fn read_headers<'h>(
        &self,
        headers: &'h [String],
        job: &dyn Job,
    ) -> Result<Vec<&'h String>, Obstacle> {
        let below = usage::choose(job, self.below.as_slice()).layer;
        let below = below.and_then(|below| job.built(below.step));
        let checked = below.iter().flat_map(|below| &below.files_read);
        let checked: HashSet<&str> = checked.map(|path| path.as_str()).collect();
        let mut pushers = Vec::new();
        for (index, name) in headers.iter().enumerate() {
            if checked.contains(name.as_str()) {
                continue;
            }
            // The first file is the generated one.
            let is_system = index == 0 || super::is_system(name, &self.system_dirs);
            let mut probe = Probe::default();
            probe.read_header(name, &job.dir().join(name), is_system)?;
            if !probe.has_nothing_to_pop() {
                pushers.push(name);
            }
        }
        Ok(pushers)
    }
}

/// The macros that are pushed by the headers that passed `check`. The inner error means that a
/// header has changed since.
pub(super) fn pushed_macros(check: &Built, dir: &Utf8Path) -> Result<Result<Probe, Obstacle>> {
    let bytes = fsutil::read(&check.output)?;
    let Some([row]) = table::read(FORMAT, &bytes).and_then(|rows| <[_; 1]>::try_from(rows).ok())
    else {
        return Err(Error::new(format!("{} is damaged", check.output)));
    };
    let mut probe = Probe::default();
    for name in table::fields(&row).into_iter().skip(1) {
        if let Err(obstacle) = probe.read_header(name, &dir.join(name), true) {
            return Ok(Err(obstacle));
        }
    }
    Ok(Ok(probe))
}

/// Turns a command that read headers into a step's result.
///
/// An error at a line of a header is a refusal, which is remembered. Any other failure may be gone
/// next time.
pub(super) fn refusal_or_headers(job: &mut dyn Job, exit: Exit) -> Result<Work> {
    let headers = job.read_depfile(DepfileFormat::Makefile);
    if exit.failure.is_none() {
        return Ok(Work {
            files_found: headers?,
            ..exit.into()
        });
    }
    match (error_in_header(&exit.log), headers) {
        (Some(obstacle), Ok(files_found)) => Ok(Work {
            files_found,
            ..Work::refused(obstacle)
        }),
        _ => Ok(exit.into()),
    }
}

pub(super) fn error_in_header(log: &str) -> Option<Obstacle> {
    // A fatal error is about a missing or damaged file, which may not last.
    let error = log::errors(log).find(|error| !error.is_fatal && !error.place.is_empty())?;
    let place = error.file_and_line()?;
    if error.message.contains("poisoned identifier") {
        return Some(Obstacle::new(
            place,
            "`__BASE_FILE__`, `__INCLUDE_LEVEL__`, `__DATE__` or `__TIME__` would keep the value \
             that it has here",
            "use it in the sources, or in a header that comes after the shared ones",
        ));
    }
    Some(Obstacle::new(
        place,
        format!("the header does not compile on its own: {}", error.message),
        "make the header complete in itself",
    ))
}
