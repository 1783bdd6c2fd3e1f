//! Precompiles one run of headers, and refuses the result if code compiles differently from it.

use camino::Utf8PathBuf;

use super::check;
use super::probe::{self, Probe};
use super::usage::{self, Choice, LayerUse};
use crate::base::error::{Error, Result};
use crate::base::{fsutil, search};
use crate::graph::StepId;
use crate::graph::action::{Action, Job, Prerequisite, Work};
use crate::graph::command::{Arg, Command, Value};
use crate::protocol::step::Obstacle;
use crate::toolchain::tools;

/// Enough for the largest library's tables. Headers that make more IR than this gain nothing from
/// being precompiled.
const MOST_IR_BYTES: u64 = 16 << 20;

const PROBE_SUFFIX: &str = ".probe";
const IR_SUFFIX: &str = ".ll";

/// Its step's command precompiles the headers. The arguments that name the layer below are added to
/// it.
#[derive(Debug)]
pub struct Layer {
    /// The last of its headers, for messages.
    pub label: String,
    pub below: Option<LayerUse>,
    pub system_dirs: Vec<Utf8PathBuf>,
    pub safety: Safety,
}

/// How a layer is known to be safe.
#[derive(Debug)]
pub enum Safety {
    /// The headers are HIP's own. It is enough that no project header stands in for one of them.
    SystemHeadersOnly,
    Compared(Box<Comparison>),
}

/// Compiles the headers with a little code after them, plainly and from the layer. The IR must be
/// the same.
#[derive(Debug)]
pub struct Comparison {
    /// The step that checked the headers first.
    pub check: StepId,
    /// The compiler and its flags, up to where a source goes.
    pub compiler: Command,
    /// The `#include` lines.
    pub includes: String,
    /// What a command adds to use the new layer, which is this step's output.
    pub args: Vec<Arg>,
    /// These are system headers whose IR is compared by another pass's layer, so only pushed macros
    /// are left to check.
    pub is_checked_elsewhere: bool,
}

impl Action for Layer {
    fn identity(&self) -> String {
        let Safety::Compared(comparison) = &self.safety else {
            return String::new();
        };
        let enclosing = self.below.as_ref().map(|below| &below.enclosing);
        format!("{} {enclosing:?}", comparison.is_checked_elsewhere)
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let below = usage::choose(job, self.below.as_slice());
        let Safety::Compared(comparison) = &self.safety else {
            let mut work = self.precompile(job, &below)?;
            if work.failure.is_none() && work.obstacle.is_none() {
                work.obstacle = replaced_header(&work.files_found, &self.system_dirs, job);
            }
            return Ok(work);
        };
        let probe = match job.prerequisite(comparison.check) {
            Some(Prerequisite::Built(check)) => check::pushed_macros(check, job.dir())?,
            Some(Prerequisite::Refused(obstacle)) => Err(obstacle.clone()),
            Some(Prerequisite::Failed { failure, log }) => {
                return Ok(Work {
                    log: log.clone(),
                    ..Work::failed(failure.clone())
                });
            }
            // This step's inputs have changed too, so nothing uses or remembers its result.
            None => Err(Obstacle::new(&self.label, "it changed meanwhile", "")),
        };
        match probe {
            Ok(probe) => self.precompile_and_compare(job, &below, comparison, &probe),
            Err(obstacle) => Ok(Work::refused(obstacle)),
        }
    }
}

impl Layer {
    fn precompile(&self, job: &mut dyn Job, below: &Choice<'_>) -> Result<Work> {
        let exit = job.run(&job.command()?.with(below.args()))?;
        let mut work = check::refusal_or_headers(job, exit)?;
        work.log.insert_str(0, &below.log);
        work.speedup = below.layer.map(|layer| layer.step);
        Ok(work)
    }

    fn precompile_and_compare(
        &self,
        job: &mut dyn Job,
        below: &Choice<'_>,
        comparison: &Comparison,
        probe: &Probe,
    ) -> Result<Work> {
        let mut work = self.precompile(job, below)?;
        let has_nothing_to_compare = comparison.is_checked_elsewhere && probe.has_nothing_to_pop();
        if work.failure.is_some() || work.obstacle.is_some() || has_nothing_to_compare {
            return Ok(work);
        }
        let source = probe.source(&comparison.includes);
        fsutil::write(&job.side_file(PROBE_SUFFIX), source.as_bytes())?;
        let mut texts = Vec::new();
        for layer_args in [below.args(), &comparison.args] {
            match self.compile_probe(job, &comparison.compiler, layer_args, probe)? {
                Ok(ir) => texts.push(ir),
                Err(obstacle) => {
                    work.obstacle = Some(obstacle);
                    return Ok(work);
                }
            }
        }
        if let Some(symbol) = probe::first_difference(&texts[0], &texts[1]) {
            work.obstacle = Some(self.compiles_differently(&symbol, &work.files_found, job));
        }
        Ok(work)
    }

    /// Returns the IR, or why the layer is refused.
    fn compile_probe(
        &self,
        job: &mut dyn Job,
        compiler: &Command,
        layer_args: &[Arg],
        probe: &Probe,
    ) -> Result<Result<String, Obstacle>> {
        let mut command = compiler.with([Value::SideFile(PROBE_SUFFIX)]);
        command
            .args(["-S", "-emit-llvm"])
            .args(tools::for_frontend(["-disable-llvm-passes"]))
            .args(["-w", "-g0", "-o"])
            .arg(Value::SideFile(IR_SUFFIX))
            .args(layer_args);
        let exit = job.run(&command)?;
        if let Some(failure) = exit.failure {
            let obstacle = probe.still_pushed(&exit.log);
            return match obstacle.or_else(|| check::error_in_header(&exit.log)) {
                Some(obstacle) => Ok(Err(obstacle)),
                None => Err(Error::new(failure.to_string()).after(&exit.log)),
            };
        }
        let ir = job.side_file(IR_SUFFIX);
        if ir.metadata().is_ok_and(|file| file.len() > MOST_IR_BYTES) {
            return Ok(Err(Obstacle::new(
                &self.label,
                "it makes too much code to be checked",
                "move its large tables to a source of their own",
            )));
        }
        Ok(Ok(fsutil::read_text(&ir)?))
    }

    fn compiles_differently(&self, symbol: &str, headers: &[String], job: &dyn Job) -> Obstacle {
        let name = probe::names_in(symbol).pop().unwrap_or_default();
        if name.is_empty() || name.starts_with("hip_build_") || name.starts_with("__hip_") {
            return Obstacle::new(
                &self.label,
                "code compiles differently once it is precompiled",
                "look for a pragma that stays in force, or host code that uses a device variable",
            );
        }
        let first_mention = |header: &String| {
            let text = std::fs::read(job.dir().join(header)).ok()?;
            let is_use = |&at: &usize| search::has_word(search::line_at(&text, at), name);
            let at = search::positions(&text, name).into_iter().find(is_use)?;
            Some(format!("{header}:{}", search::line_number(&text, at)))
        };
        let place = headers
            .iter()
            .filter(|header| !super::is_system(header, &self.system_dirs))
            .find_map(first_mention);
        Obstacle::new(
            place.unwrap_or(self.label.clone()),
            format!(
                "`{name}` compiles differently once it is precompiled, like a device variable that \
                 host code uses"
            ),
            "move it, or the host code that uses it, to a header that comes after the shared ones",
        )
    }
}

/// A header of the project that HIP's own headers found in place of the system's.
pub(super) fn replaced_header(
    headers: &[String],
    system_dirs: &[Utf8PathBuf],
    job: &dyn Job,
) -> Option<Obstacle> {
    let generated_dir = job.output().parent()?.as_str();
    let own = headers
        .iter()
        .find(|name| !super::is_system(name, system_dirs) && !name.starts_with(generated_dir))?;
    Some(Obstacle::new(
        own,
        "HIP's own headers include it in place of the system's",
        "rename it, or take its folder off the include path",
    ))
}
