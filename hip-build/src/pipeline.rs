//! Builds one unit, from settings to cargo directives.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, os, words};
use crate::bindings;
use crate::cargo::directives::Directives;
use crate::cargo::watch::Watch;
use crate::config::flags::{Flag, Kind};
use crate::config::package::Package;
use crate::config::settings::{Given, Output, Settings, origin_if};
use crate::config::{self, Config};
use crate::diagnostics;
use crate::exec::cache::Cache;
use crate::exec::{self, Event, Executor, Report};
use crate::graph::Role;
use crate::plan::{self, Plan, pass};
use crate::product::{self, Built};
use crate::protocol::journal::{Journal, SavedStep};
use crate::protocol::layout;
use crate::protocol::progress::{self, Progress};
use crate::slow_paths;
use crate::toolchain::Toolchain;
use crate::toolchain::find::Finder;
use crate::toolchain::pch::leading_includes::{LeadingIncludes, Scanner, Search};
use crate::toolchain::probe::{self, CompilerProbe};

/// What the units of one build script have in common.
struct Script {
    /// When its first unit started.
    started: Option<i64>,
    built: BTreeSet<Utf8PathBuf>,
    offered_include: Vec<String>,
}

/// Also lets one unit run at a time, since the script has one job slot of its own.
static SCRIPT: Mutex<Script> = Mutex::new(Script {
    started: None,
    built: BTreeSet::new(),
    offered_include: Vec::new(),
});

pub struct Unit<'a> {
    env: &'a Env,
    package: Package,
    name: String,
    dir: Utf8PathBuf,
    directives: Directives,
    warnings: Vec<String>,
    watch: Watch,
    journal: Journal,
    progress: progress::Sender,
}

impl<'a> Unit<'a> {
    pub fn new(name: &Given, env: &'a Env) -> Result<Self> {
        config::check_name(name)?;
        let package = Package::read(env)?;
        Ok(Self {
            env,
            name: name.value.clone(),
            dir: layout::unit_dir(&package.out_dir, &name.value),
            directives: Directives::default(),
            warnings: Vec::new(),
            watch: Watch::default(),
            journal: Journal {
                started: os::now(),
                ..Journal::default()
            },
            progress: progress::Sender::connect(env),
            package,
        })
    }

    /// `goes_on_after_failure` says that the script may still succeed, and so must know when to try again.
    pub fn build(mut self, settings: Result<&Settings>, goes_on_after_failure: bool) -> Result<()> {
        let mut script = SCRIPT.lock().unwrap_or_else(PoisonError::into_inner);
        self.journal.script_started = *script.started.get_or_insert(self.journal.started);
        let result = settings.and_then(|settings| self.run(settings, &mut script));
        if let Err(error) = result {
            self.directives = Directives::default();
            let error = error.after(
                &self
                    .warnings
                    .drain(..)
                    .map(|warning| format!("warning: {warning}\n"))
                    .collect::<String>(),
            );
            // On failure cargo prints all of a script's output, where hundreds of watched headers would bury the error.
            if self.finish().is_ok() && goes_on_after_failure {
                self.directives.print();
            }
            return Err(error);
        }
        self.finish()?;
        script.built.insert(self.dir);
        self.directives.print();
        Ok(())
    }

    fn run(&mut self, settings: &Settings, script: &mut Script) -> Result<()> {
        if script.built.contains(&self.dir) {
            return Err(Error::new(format!(
                "this build script already built a unit named `{}`",
                self.name
            ))
            .help("give each unit its own name"));
        }
        settings
            .bindings_snapshot
            .iter()
            .for_each(|path| self.watch.file(&self.package.dir.join(&path.value)));
        if config::skip_requested(self.env)? {
            return self.skip(settings);
        }
        self.package.check_platform(self.env)?;
        let mut config = Config::resolve(
            settings,
            &self.name,
            &self.package,
            self.env,
            &mut self.warnings,
        )
        .inspect_err(|_| {
            // The cure may be any new file.
            self.watch.folder(&self.package.dir, &self.package);
        })?;
        self.watch_sources(&config);
        let toolchain = self.find_toolchain()?;
        let survey = probe::survey(&mut config, &toolchain, self.env, &mut self.warnings)?;
        survey.tools.iter().for_each(|tool| self.watch.file(tool));

        let cache = config.cache.clone().map(Cache::new);
        let planned_at = os::now();
        let plan = self.plan(&config, &toolchain, &survey, cache.as_ref())?;
        let reports = self.execute(&plan, planned_at, cache.as_ref())?;
        if let Some(error) = diagnostics::failure(&config, &plan.graph, &reports) {
            return Err(error);
        }
        self.warnings
            .extend(diagnostics::messages(&plan.graph, &reports));

        let built = Built {
            config: &config,
            toolchain: &toolchain,
            survey: &survey,
            plan: &plan,
            reports: &reports,
            unit_dir: &self.dir,
            env: self.env,
        };
        self.journal.product = product::make(&built, &mut self.directives, &mut self.warnings)?;
        self.offer(&config, &toolchain, script)
    }

    fn skip(&mut self, settings: &Settings) -> Result<()> {
        if self.env.get("DOCS_RS")?.is_none() {
            self.warnings.push(format!(
                "HIP_BUILD_SKIP is set, so `{}` has no GPU code",
                self.name
            ));
        }
        let mut rust = match settings.output() {
            Output::Module => product::module::write_empty(&self.name, &self.package)?,
            Output::Static => String::new(),
        };
        if origin_if(&settings.bindings, true).is_some() {
            rust += &bindings::without_compiler(
                settings.bindings_snapshot.as_ref(),
                settings.output(),
                &self.package,
            )?;
        }
        if rust.is_empty() {
            Ok(())
        } else {
            product::write_rust(&self.name, &self.package, &rust)
        }
    }

    fn watch_sources(&mut self, config: &Config) {
        config
            .searched_dirs
            .iter()
            .for_each(|dir| self.watch.folder(dir, &self.package));
        config
            .response_files
            .iter()
            .for_each(|file| self.watch.file(file));
        if let Some(dir) = self.watch.unwatchable.first() {
            self.warnings.push(format!(
                "a source pattern starts in {dir}, which holds cargo's own output, so plain cargo will not notice a file \
                 added directly to it: move the sources to a folder of their own"
            ));
        }
    }

    fn find_toolchain(&mut self) -> Result<Toolchain> {
        let mut finder = Finder::new(self.env, Some(self.package.work_dir()));
        let found = finder.toolchain(&self.package.target);
        for attempt in finder.tried {
            self.watch.file(&attempt.path);
        }
        // A package manager keeps the times of the files it installs, but not of the folders it writes to.
        let toolchain = found?;
        self.watch.file(&toolchain.device_libs);
        self.watch.file(&toolchain.include_dir.join("hip"));
        Ok(toolchain)
    }

    fn plan(
        &mut self,
        config: &Config,
        toolchain: &Toolchain,
        survey: &CompilerProbe,
        cache: Option<&Cache>,
    ) -> Result<Plan> {
        let openings = read_openings(config, survey)?;
        let own_precompiled = self.dir.join("precompiled");
        let precompiled_dir = cache
            .filter(|cache| cache.is_writable())
            .map_or(own_precompiled.clone(), Cache::precompiled_dir);
        let flag_files: Vec<Utf8PathBuf> = config
            .all_flags()
            .filter_map(|flag| file_named_by(flag, &self.package.dir))
            .collect();
        let inputs = plan::Inputs {
            config,
            toolchain,
            survey,
            openings: &openings,
            flag_files: &flag_files,
            unit_dir: &self.dir,
            precompiled_dir: &precompiled_dir,
        };
        let plan = plan::plan(&inputs, &mut self.warnings)?;

        let files = plan.graph.steps.iter().flat_map(|step| {
            step.generated
                .iter()
                .map(|(path, _)| path)
                .chain([&step.output])
        });
        let planned: HashSet<&str> = files.map(|path| path.as_str()).collect();
        for dir in [self.dir.join("steps"), own_precompiled] {
            fsutil::prune(&dir, |path| planned.contains(path.as_str()));
        }
        if plan
            .graph
            .steps
            .iter()
            .all(|step| step.role != Role::Link || step.action.is_none())
        {
            let _ = std::fs::remove_dir_all(self.dir.join(plan::THIN_LTO_DIR));
        }
        Ok(plan)
    }

    fn execute(
        &mut self,
        plan: &Plan,
        planned_at: i64,
        cache: Option<&Cache>,
    ) -> Result<Vec<Report>> {
        let graph = &plan.graph;
        self.progress.send(|| Progress::Planned {
            unit: format!("{} ({})", self.package.name, self.name),
            steps: graph.steps.len(),
        });
        let state_path = self.dir.join("state");
        let executor = Executor {
            graph,
            cache,
            state_path: &state_path,
            jobserver: exec::slots::client(self.env)?,
            planned_at,
        };
        let execution = executor.run(&mut |event| {
            self.progress.send(|| match event {
                Event::Started(step) => Progress::Started {
                    step,
                    title: graph.steps[step].title(),
                },
                Event::Finished(step, report) => Progress::Finished {
                    step,
                    outcome: report.outcome.name().into(),
                },
            });
        })?;
        for (path, exists) in execution.dependencies {
            self.watch.known(path, exists);
        }
        self.warnings.extend(
            execution
                .cache_problem
                .map(|problem| format!("not all results could be cached: {problem}")),
        );
        self.note_in_journal(plan, &execution.reports);
        Ok(execution.reports)
    }

    fn note_in_journal(&mut self, plan: &Plan, reports: &[Report]) {
        let graph = &plan.graph;
        let saved =
            graph
                .steps
                .iter()
                .zip(reports)
                .map(|(step, report)| SavedStep {
                    role: step.role.name().into(),
                    subject: step.subject.clone(),
                    pass: step.pass.as_str().into(),
                    outcome: report.outcome.name().into(),
                    reason: report.reason.clone(),
                    started: report.started,
                    millis: report.millis,
                    slot: report.slot,
                    pch: report.helper,
                    code_reused: report.is_recalled,
                    is_built_in: false,
                    source_index: step.command.iter().rposition(|word| word == "-x").and_then(
                        |at| {
                            (at + 2..step.command.len()).find(|&index| step.command[index] != "-c")
                        },
                    ),
                    after: step.after.clone(),
                    environment: step
                        .environment
                        .iter()
                        .map(|(name, value)| format!("{name}={value}"))
                        .collect(),
                    command: step.command.clone(),
                    launcher: if step.through_launcher {
                        graph.launcher.clone()
                    } else {
                        Vec::new()
                    },
                    pch_arguments: report
                        .helper
                        .and_then(|id| graph.steps[id].helps.as_ref())
                        .map_or(Vec::new(), |help| help.arguments.clone()),
                });
        self.journal.steps = saved.collect();
        self.journal.slow_paths = slow_paths::collect(plan, reports);
        for (step, flag) in &plan.routes {
            self.journal
                .routes
                .entry((flag.origin.to_string(), words::join(flag.words())))
                .or_default()
                .push(*step);
        }
    }

    /// What the dependents of a `links` crate get as `DEP_<LINKS>_*`.
    fn offer(&mut self, config: &Config, toolchain: &Toolchain, script: &mut Script) -> Result<()> {
        if self.package.links.is_none() {
            return Ok(());
        }
        for dir in config
            .offered_include()
            .into_iter()
            .map(Utf8PathBuf::into_string)
        {
            if !script.offered_include.contains(&dir) {
                script.offered_include.push(dir);
            }
        }
        if !script.offered_include.is_empty() {
            self.directives
                .add("include", script.offered_include.join(":"))?;
        }
        self.directives.add("hip_root", &toolchain.root)?;
        self.directives.add("hip_version", toolchain.version)?;
        self.directives.add(
            "hip_archs",
            config
                .requested_archs
                .iter()
                .map(|arch| arch.id.to_string())
                .collect::<Vec<_>>()
                .join(","),
        )
    }

    fn finish(&mut self) -> Result<()> {
        self.watch.file(&Package::manifest_path(self.env)?);
        self.watch
            .declare(&self.package, &self.dir, &mut self.directives)?;
        self.env
            .declared()
            .iter()
            .try_for_each(|name| self.directives.add("rerun-if-env-changed", name))?;
        self.directives.warn(&self.warnings);

        let journal = &mut self.journal;
        (journal.package, journal.unit, journal.dir) = (
            self.package.name.clone(),
            self.name.clone(),
            self.package.dir.clone(),
        );
        journal.requested_archs = self
            .env
            .undeclared(config::archs::VARIABLES[0])?
            .unwrap_or_default();
        let watched = self
            .watch
            .present
            .iter()
            .map(Utf8Path::new)
            .chain(self.watch.unwatchable.iter().map(Utf8PathBuf::as_path));
        journal.watched = watched
            .filter_map(|path| Some((path.to_owned(), os::stamp(&path.metadata().ok()?))))
            .collect();
        journal.save(&self.dir)?;
        let path = self.dir.join(layout::JOURNAL_FILE);
        self.progress.send(|| Progress::Saved {
            journal: path.into_string(),
        });
        Ok(())
    }
}

fn read_openings(
    config: &Config,
    survey: &CompilerProbe,
) -> Result<Vec<Vec<(Search, LeadingIncludes)>>> {
    let named: Vec<Utf8PathBuf> = config
        .precompile_headers
        .iter()
        .map(|header| header.value.clone())
        .collect();
    let mut scanner = Scanner::new(&config.package.dir, &named);
    let mut all = Vec::new();
    for source in config.hip_sources() {
        let mut openings: Vec<(Search, LeadingIncludes)> = Vec::new();
        for arch in config
            .requested_archs
            .iter()
            .map(|arch| Some(&arch.id))
            .chain([None])
        {
            let search = pass::search(&pass::flags(config, Some(source), arch)?, survey);
            if openings.iter().all(|(known, _)| *known != search) {
                let opening = scanner.opening(&config.package.argument(&source.path), &search);
                openings.push((search, opening));
            }
        }
        all.push(openings);
    }
    Ok(all)
}

/// A file that a flag has the compiler or the linker read, and that no list of headers would show.
fn file_named_by(flag: &Flag, package_dir: &Utf8Path) -> Option<Utf8PathBuf> {
    if matches!(&flag.kind, Kind::Compiler(words) if words[0].starts_with("-D") || words[0] == "-include")
    {
        return None;
    }
    let word = flag.words().pop()?;
    let name = word
        .rsplit('=')
        .next()
        .filter(|name| !name.starts_with('-'))?;
    Some(package_dir.join(name)).filter(|path| path.is_file())
}
