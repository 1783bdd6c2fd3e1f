//! Precompiles one run of headers, or refuses to and says why.

use std::collections::HashSet;

use camino::Utf8PathBuf;

use super::preprocessed::{self, Rules};
use super::probe::{self, Probe};
use super::usage::{self, LayerUse};
use crate::base::error::Result;
use crate::base::{fsutil, search, words};
use crate::graph::action::{Action, Exit, Job, Work};
use crate::protocol::step::Obstacle;

/// Enough for the largest library's tables. Headers that make more IR on their own gain nothing from a layer.
const MOST_IR_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct Layer {
    /// The last of its headers, for messages.
    pub label: String,
    /// It precompiles the headers, but for the words that name the layer below.
    pub command: Vec<String>,
    pub below: Option<LayerUse>,
    pub system_dirs: Vec<Utf8PathBuf>,
    pub check: Check,
}

#[derive(Debug)]
pub enum Check {
    /// The headers are HIP's own. They only have to be the toolchain's, with none replaced by one of the project's.
    SystemHeadersOnly,
    Full(Questions),
}

#[derive(Debug)]
pub struct Questions {
    /// The compiler and its flags, up to where a source goes.
    pub compiler: Vec<String>,
    /// Includes the headers, then again after `SECOND_TIME`, and lists what it read. It lacks `-o`.
    pub preprocess: Vec<String>,
    /// The `#include` lines.
    pub includes: String,
    /// What a command adds to use the new layer, in which the step's output stands for the scratch file.
    pub arguments: Vec<String>,
    pub named: Vec<Utf8PathBuf>,
    /// These are system headers, whose IR another pass's layer compares. Here only pushed macros are left to check.
    pub has_twin: bool,
}

/// The text for `Questions::preprocess`.
pub fn included_twice(includes: &str, again: &str) -> String {
    format!(
        "#pragma GCC poison {}\n{includes}{}\n{again}",
        super::UNSTABLE_MACROS,
        preprocessed::SECOND_TIME
    )
}

impl Action for Layer {
    fn identity(&self) -> String {
        match &self.check {
            Check::SystemHeadersOnly => String::new(),
            Check::Full(questions) => {
                format!(
                    "{:?} {} {:?}",
                    questions.named,
                    questions.has_twin,
                    self.below.as_ref().map(|it| &it.enclosing)
                )
            }
        }
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let below = usage::choose(job, self.below.as_slice(), &self.command);
        let mut probe = Probe::default();
        if let Check::Full(questions) = &self.check {
            let work = self.preprocess(job, questions, below.layer, &mut probe)?;
            if work.failure.is_some() || work.obstacle.is_some() {
                return Ok(work);
            }
        }

        let exit = job.run(&[&self.command[..], &below.arguments].concat())?;
        let mut work = self.conclude(job, exit)?;
        work.log.insert_str(0, &below.log);
        work.helper = below.layer.map(|layer| layer.step);
        if work.failure.is_none() && work.obstacle.is_none() {
            work.obstacle = match &self.check {
                Check::SystemHeadersOnly => replaced_header(&work.headers, &self.system_dirs, job),
                Check::Full(questions) if questions.has_twin && probe.has_nothing_to_pop() => None,
                Check::Full(questions) => {
                    self.compare(job, questions, &probe, &below.arguments, &work.headers)?
                }
            };
        }
        Ok(work)
    }
}

impl Layer {
    /// An error at a line of a header is a refusal, which is remembered. Any other failure may be gone next time.
    fn conclude(&self, job: &mut dyn Job, exit: Exit) -> Result<Work> {
        if exit.failure.is_none() {
            return Ok(Work {
                headers: job.listed()?,
                ..exit.into()
            });
        }
        Ok(match (located_error(&exit.log), job.listed()) {
            (Some(obstacle), Ok(headers)) => Work {
                headers,
                obstacle: Some(obstacle),
                ..Work::default()
            },
            _ => exit.into(),
        })
    }

    fn preprocess(
        &self,
        job: &mut dyn Job,
        questions: &Questions,
        below: Option<&LayerUse>,
        probe: &mut Probe,
    ) -> Result<Work> {
        let path = job.side_file(".i");
        let exit = job.run(
            &[
                questions.preprocess.clone(),
                words::owned(&["-o", path.as_str()]),
            ]
            .concat(),
        )?;
        let mut work = self.conclude(job, exit)?;
        if work.failure.is_some() || work.obstacle.is_some() {
            return Ok(work);
        }
        let dir = job.dir();
        let below = below.and_then(|below| job.helper(below.step));
        let checked: HashSet<&str> = below
            .iter()
            .flat_map(|below| &below.files_read)
            .map(|it| it.as_str())
            .collect();
        let read_header = |name: &String| {
            if checked.contains(name.as_str()) {
                return Ok(());
            }
            // The first file is ours.
            let is_system = super::is_system(name, &self.system_dirs) || *name == work.headers[0];
            probe.read_header(name, &dir.join(name), is_system)
        };
        let has_extra_warnings = self
            .command
            .iter()
            .any(|word| word.starts_with("-W") && !word.starts_with("-Wno-"));
        let rules = Rules {
            working_dir: dir,
            system_dirs: &self.system_dirs,
            named: &questions.named,
            has_extra_warnings,
        };
        let text = fsutil::read(&path)?;
        work.obstacle = work
            .headers
            .iter()
            .try_for_each(read_header)
            .and_then(|()| preprocessed::judge(&text, &rules))
            .err();
        Ok(work)
    }

    /// Compiles the headers with a little code after them, plainly and from the new layer. The IR must be the same.
    fn compare(
        &self,
        job: &mut dyn Job,
        questions: &Questions,
        probe: &Probe,
        below: &[String],
        headers: &[String],
    ) -> Result<Option<Obstacle>> {
        let (source, output) = (job.side_file(".probe"), job.side_file(".ll"));
        fsutil::write(&source, probe.source(&questions.includes).as_bytes())?;
        let mut command = questions.compiler.clone();
        command.extend(words::owned(&[
            source.as_str(),
            "-S",
            "-emit-llvm",
            "-Xclang",
            "-disable-llvm-passes",
        ]));
        command.extend(words::owned(&["-w", "-g0", "-o", output.as_str()]));

        let mut results = Vec::new();
        for arguments in [below, &questions.arguments] {
            let exit = job.run(&[&command, arguments].concat())?;
            if let Some(ending) = exit.failure {
                let obstacle = probe
                    .still_pushed(&exit.log)
                    .or_else(|| located_error(&exit.log));
                return obstacle
                    .map(Some)
                    .ok_or_else(|| crate::base::error::Error::new(ending).after(&exit.log));
            }
            if output
                .metadata()
                .is_ok_and(|file| file.len() > MOST_IR_BYTES)
            {
                let cure = "move its large tables to a source of their own";
                return Ok(Some(Obstacle::new(
                    &self.label,
                    "it makes too much code to be checked",
                    cure,
                )));
            }
            results.push(fsutil::read_text(&output)?);
        }
        Ok(probe::first_difference(&results[0], &results[1])
            .map(|symbol| self.lost(&symbol, headers, job)))
    }

    fn lost(&self, symbol: &str, headers: &[String], job: &dyn Job) -> Obstacle {
        let name = probe::names_in(symbol).pop().unwrap_or_default();
        if name.is_empty() || name.starts_with("hip_build_") || name.starts_with("__hip_") {
            let cure =
                "look for a pragma that stays in force, or host code that uses a device variable";
            return Obstacle::new(
                &self.label,
                "code compiles differently once it is precompiled",
                cure,
            );
        }
        let declaration = |header: &String| {
            let text = std::fs::read(job.dir().join(header)).ok()?;
            let is_use = |&at: &usize| search::has_word(search::line_at(&text, at), name);
            let at = search::positions(&text, name).into_iter().find(is_use)?;
            Some(format!("{header}:{}", search::line_number(&text, at)))
        };
        let own = headers
            .iter()
            .filter(|header| !super::is_system(header, &self.system_dirs))
            .find_map(declaration);
        Obstacle::new(
            own.unwrap_or(self.label.clone()),
            format!(
                "`{name}` compiles differently once it is precompiled, like a device variable that host code uses"
            ),
            "move it, or the host code that uses it, to a header that comes after the shared ones",
        )
    }
}

pub(super) fn replaced_header(
    headers: &[String],
    system_dirs: &[Utf8PathBuf],
    job: &dyn Job,
) -> Option<Obstacle> {
    let our_dir = job.output().parent()?.as_str();
    let own = headers
        .iter()
        .find(|name| !super::is_system(name, system_dirs) && !name.starts_with(our_dir))?;
    let cure = "rename it, or take its folder off the include path";
    Some(Obstacle::new(
        own,
        "HIP's own headers include it in place of the system's",
        cure,
    ))
}

fn located_error(log: &str) -> Option<Obstacle> {
    let (location, message) = log.lines().find_map(|line| line.split_once(": error: "))?;
    let (place, column) = location.rsplit_once(':')?;
    column.parse::<u32>().ok()?;
    Some(if message.contains("poisoned identifier") {
        let reason = "`__BASE_FILE__`, `__INCLUDE_LEVEL__`, `__DATE__` or `__TIME__` would keep the value that it has here";
        Obstacle::new(
            place,
            reason,
            "use it in the sources, or in a header that comes after the shared ones",
        )
    } else {
        let cure = "make the header complete in itself";
        Obstacle::new(
            place,
            format!("the header does not compile on its own: {message}"),
            cure,
        )
    })
}
