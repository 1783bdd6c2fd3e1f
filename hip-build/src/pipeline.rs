//! Builds one unit: settings, then capabilities, a plan, its execution, and directives for cargo.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use camino::Utf8PathBuf;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, os};
use crate::cargo::directives::Directives;
use crate::cargo::link;
use crate::cargo::offer::Offer;
use crate::cargo::watch::Watch;
use crate::config::package::Package;
use crate::config::settings::{Given, Output, Settings};
use crate::config::{self, Config, device_crates, manifest};
use crate::exec::cache::Cache;
use crate::exec::disk::RealDisk;
use crate::exec::runner::ProcessRunner;
use crate::exec::{self, Executor, Report, slots};
use crate::graph::Graph;
use crate::plan::rust::RustPlan;
use crate::plan::{self, Plan, Product};
use crate::product::public_files::PublicFiles;
use crate::product::ties::Ties;
use crate::product::{prebuilt, skipped};
use crate::protocol::journal::Journal;
use crate::protocol::layout;
use crate::protocol::progress::{self, Progress};
use crate::protocol::step::Outcome;
use crate::report::{self, diagnostics, journal, reference};
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::find::Finder;
use crate::toolchain::link_libs::LinkLibs;
use crate::toolchain::probe::CompilerProbe;
use crate::toolchain::resolved::ResolvedPasses;
use crate::toolchain::rust::RustCapabilities;
use crate::toolchain::{Toolchain, gpus, identity, known_archs, llvm_lists};

/// In a unit's folder: what the executor remembers.
const STATE_FILE: &str = "state";

/// What the units of one build script have in common.
struct Script {
    /// When its first unit started.
    started: Option<i64>,
    /// The folders of the units that it has built.
    built: BTreeSet<Utf8PathBuf>,
    offer: Offer,
    ties: Ties,
}

/// Its lock also lets only one unit run at a time, since the script has one job slot of its own.
static SCRIPT: Mutex<Script> = Mutex::new(Script {
    started: None,
    built: BTreeSet::new(),
    offer: Offer::new(),
    ties: Ties::new(),
});

/// One graph for the executor.
struct Run<'a> {
    graph: &'a Graph,
    state_path: Utf8PathBuf,
    planned_at: i64,
    /// The folders that hold only the steps' files, and those that are no longer used.
    outdated_in: (&'a [Utf8PathBuf], &'a [Utf8PathBuf]),
}

pub struct Unit<'a> {
    env: &'a Env,
    package: Package,
    name: String,
    dir: Utf8PathBuf,
    directives: Directives,
    warnings: Vec<String>,
    watch: Watch,
    public_files: PublicFiles,
    journal: Journal,
    progress: progress::Sender,
}

impl<'a> Unit<'a> {
    pub fn new(name: &Given, env: &'a Env) -> Result<Self> {
        config::check_name(name)?;
        let package = Package::read(env)?;
        let dir = layout::unit_dir(&package.out_dir, &name.value);
        Ok(Self {
            env,
            name: name.value.clone(),
            public_files: PublicFiles::new(&package.out_dir, &dir),
            dir,
            directives: Directives::default(),
            warnings: Vec::new(),
            watch: Watch::default(),
            journal: Journal {
                package: package.name.clone(),
                unit: name.value.clone(),
                dir: package.dir.clone(),
                started: os::now(),
                ..Journal::default()
            },
            progress: progress::Sender::connect(env),
            package,
        })
    }

    /// With `goes_on_after_failure`, the script may still succeed, so cargo must be told when to
    /// try again.
    pub fn build(mut self, settings: Result<&Settings>, goes_on_after_failure: bool) -> Result<()> {
        let mut script = SCRIPT.lock().unwrap_or_else(PoisonError::into_inner);
        if script.started.is_none() {
            self.public_files.set_others_aside();
        }
        self.public_files.bring_back();
        self.journal.script_started = *script.started.get_or_insert(self.journal.started);
        let Err(error) = settings.and_then(|settings| self.run(settings, &mut script)) else {
            self.public_files.settle(true)?;
            self.finish()?;
            script.built.insert(self.dir);
            self.directives.print();
            return Ok(());
        };
        // A second unit of the same name must leave the first one's files.
        if !script.built.contains(&self.dir) {
            let _ = self.public_files.settle(false);
        }
        self.directives = Directives::default();
        self.journal.warnings = std::mem::take(&mut self.warnings);
        self.journal.error = error.report();
        let mut warnings = String::new();
        for warning in &self.journal.warnings {
            warnings += &format!("warning: {warning}\n");
        }
        // When a script fails, cargo prints all of its output, and hundreds of watched headers
        // would bury the error.
        if self.finish().is_ok() && goes_on_after_failure {
            self.directives.print();
        }
        Err(error.after(&warnings))
    }

    fn run(&mut self, settings: &Settings, script: &mut Script) -> Result<()> {
        if script.built.contains(&self.dir) {
            let name = &self.name;
            let message = format!("this build script already built a unit named `{name}`");
            return Err(Error::new(message).help("give each unit its own name"));
        }
        if let Some(snapshot) = &settings.bindings_snapshot {
            self.watch.file(&self.package.dir.join(&snapshot.value));
        }
        if !manifest::has_features(&settings.required_features, self.env)? {
            return self.skip(settings, None, &mut script.offer);
        }
        let is_skipped = config::skip_requested(self.env)?;
        if is_skipped && self.env.get(layout::DRY_RUN_VARIABLE)?.is_none() {
            if self.env.get("DOCS_RS")?.is_none() {
                let name = &self.name;
                let warning = format!("HIP_BUILD_SKIP is set, so `{name}` has no GPU code");
                self.warnings.push(warning);
            }
            return self.skip(
                settings,
                settings.bindings_snapshot.as_ref(),
                &mut script.offer,
            );
        }
        let config = self.resolve(settings);
        let mut config =
            config.map_err(|it| known_archs::complete_advice(it, || self.find_toolchain()))?;
        let toolchain = self.find_toolchain()?;
        config.llvm_lists = llvm_lists::among(&config, &toolchain)?;
        let cache = config.cache.as_ref();
        let cache = cache.map(|it| Cache::new(it.root.clone(), it.limit, Arc::new(RealDisk)));
        let mut capabilities = self.ask_toolchain(&config, toolchain)?;
        let archs = &capabilities.compiler.archs;
        journal::add_variant(&mut self.journal, &config, archs, self.env)?;
        self.watch.files(prebuilt::files(&config));
        let mut prebuilt = prebuilt::unpack(&config, &capabilities.compiler, &mut self.warnings)?;

        if config.output == Output::Static {
            self.warnings.extend(gpus::partly_covered(self.env, archs));
        }

        journal::add_sources(&mut self.journal, &config);
        let rust = self.build_rust(&config, &capabilities, cache.as_ref(), is_skipped)?;
        for (arch, bitcode) in rust.bitcode {
            prebuilt.bitcode.entry(arch).or_default().push(bitcode);
        }
        capabilities.read_sources(&config)?;

        let pch_dir = cache.as_ref().and_then(Cache::writable_in_place_dir);
        let warnings = &mut self.warnings;
        let plan = plan::plan(
            &config,
            &capabilities,
            &prebuilt,
            pch_dir.as_deref(),
            warnings,
        )?;
        if is_skipped {
            self.record_dry_run(settings, &plan)?;
            let (product, directives) = (&plan.product, &mut self.directives);
            return script
                .offer
                .declare(&config, &capabilities, product, directives);
        }

        self.public_files.plan(&plan.public_files);
        let run = Run {
            graph: &plan.graph,
            state_path: self.dir.join(STATE_FILE),
            planned_at: capabilities.sources_read_at,
            outdated_in: (&plan.step_dirs, &plan.unused_dirs),
        };
        let reports = self.execute(run, cache.as_ref())?;
        journal::add_steps(&mut self.journal, &plan, &reports);
        diagnostics::conclude(&config, &plan.graph, &reports, &mut self.warnings).inspect_err(
            |_| {
                self.watch
                    .files(capabilities.resolved.possible_inputs(&config))
            },
        )?;
        let reference = reference::describe(&config, &capabilities, &plan, &reports, rust.rebuilds);
        let reference = reference.encode();
        fsutil::write_if_changed(&self.dir.join(layout::REFERENCE_FILE), reference.as_bytes())?;
        self.journal.product = plan.product.path().clone();
        self.journal.modules = plan.product.modules().to_vec();

        let (product, directives) = (&plan.product, &mut self.directives);
        if let Product::Library(archive) = product {
            script.ties.add(&archive.ties_file, &mut self.warnings)?;
        }
        let (libraries, warnings) = (&capabilities.libraries, &mut self.warnings);
        link::declare(product, libraries, &config, self.env, directives, warnings)?;
        let offer = &mut script.offer;
        offer.declare(&config, &capabilities, product, directives)
    }

    fn skip(
        &mut self,
        settings: &Settings,
        snapshot: Option<&Given>,
        offer: &mut Offer,
    ) -> Result<()> {
        let written = skipped::write(settings, snapshot, &self.name, &self.package)?;
        self.public_files.plan(&written);
        if settings.output() == Output::Modules {
            // Its list of modules follows the sources.
            for dir in config::sources::searched_dirs(settings, &self.package) {
                self.watch.folder(&dir, &self.package);
            }
        }
        offer.declare_skipped(settings, &self.package, self.env, &mut self.directives)
    }

    fn record_dry_run(&mut self, settings: &Settings, plan: &Plan) -> Result<()> {
        self.watch.run_every_time();
        journal::add_steps(&mut self.journal, plan, &journal::not_run(&plan.graph));
        let written = skipped::write(settings, None, &self.name, &self.package)?;
        self.public_files.plan(&written);
        match &plan.product {
            Product::Library(archive) => archive.export_plan(),
            _ => Ok(()),
        }
    }

    fn resolve(&mut self, settings: &Settings) -> Result<Config> {
        let (package, warnings) = (&self.package, &mut self.warnings);
        package.check_platform(self.env)?;
        let config = Config::resolve(
            settings,
            &self.name,
            package,
            self.env,
            &gpus::local,
            warnings,
        );
        match &config {
            Ok(config) => self.watch.settings(config, warnings),
            // Any new file may be the cure.
            Err(_) => self.watch.folder(&package.dir, package),
        }
        config
    }

    fn find_toolchain(&mut self) -> Result<Toolchain> {
        let mut finder = Finder::new(self.env, Some(self.package.work_dir()));
        let toolchain = finder.toolchain(&self.package.target);
        for attempt in &finder.tried {
            self.watch.file(&attempt.path);
        }
        self.warnings.append(&mut finder.warnings);
        let toolchain = toolchain?;
        self.watch.installation(&toolchain);
        Ok(toolchain)
    }

    /// Each stage is watched before the next can fail, so that a repaired toolchain is noticed.
    fn ask_toolchain(&mut self, config: &Config, toolchain: Toolchain) -> Result<Capabilities> {
        identity::read_variables(self.env)?;
        if let Some(crates) = &config.device_crates {
            // A compiler leaves a missing folder out of the search that it reports.
            fsutil::create_dir(&crates.include_dir().value)?;
        }
        let (warnings, mut resolved) = (&mut self.warnings, ResolvedPasses::default());
        let compiler = CompilerProbe::run(config, &toolchain, &mut resolved.config_files, warnings);
        let compiler = compiler.and_then(|compiler| {
            self.watch.files(&compiler.tools);
            resolved.ask(config, &toolchain, &compiler, warnings)?;
            Ok(compiler)
        });
        self.watch.files(&resolved.config_files.read);
        self.watch.files(&resolved.config_files.looked_for);
        let compiler =
            compiler.inspect_err(|_| self.watch.files(resolved.possible_inputs(config)))?;
        let asked = resolved.host.ask(config, &toolchain, self.env, warnings);
        self.watch.files(resolved.host.compilers.values());
        asked?;
        let mut link_libs = LinkLibs::default();
        let found = link_libs.find(config, &toolchain, self.env, warnings);
        self.watch.files(&link_libs.to_watch);
        found?;
        Capabilities::gather(
            config,
            toolchain,
            compiler,
            resolved,
            link_libs.libraries,
            self.env,
            warnings,
        )
    }

    /// Makes the device crates into headers and bitcode. The plan is empty if there are none.
    fn build_rust(
        &mut self,
        config: &Config,
        capabilities: &Capabilities,
        cache: Option<&Cache>,
        is_dry_run: bool,
    ) -> Result<RustPlan> {
        let dir = device_crates::dir_of(&self.package, &self.name);
        let Some(crates) = &config.device_crates else {
            let _ = std::fs::remove_dir_all(dir);
            return Ok(RustPlan::default());
        };
        let rust = RustCapabilities::ask(crates, &capabilities.compiler, self.env);
        // The cure may be a new component of Rust.
        let rust = rust.inspect_err(|_| self.watch.run_every_time())?;
        let plan = plan::rust::plan(config, crates, capabilities, &rust);
        let mut unused_dirs = fsutil::children(&dir);
        unused_dirs.retain(|it| it.is_dir() && !plan.dirs.contains(it));
        let run = Run {
            graph: &plan.graph,
            state_path: dir.join(STATE_FILE),
            planned_at: os::now(),
            outdated_in: (&[], &unused_dirs),
        };
        let mut reports = journal::not_run(&plan.graph);
        if !is_dry_run {
            // A connection is for one graph.
            let of_unit =
                std::mem::replace(&mut self.progress, progress::Sender::connect(self.env));
            let executed = self.execute(run, cache);
            self.progress = of_unit;
            reports = executed?;
        }
        journal::add_rust_steps(&mut self.journal, &plan, &reports);
        report::rust::conclude(crates, &plan.graph, &reports, &mut self.warnings)?;
        if reports.iter().any(|it| it.outcome != Outcome::Fresh) {
            exec::let_files_settle();
        }
        Ok(plan)
    }

    fn execute(&mut self, run: Run<'_>, cache: Option<&Cache>) -> Result<Vec<Report>> {
        let graph = run.graph;
        self.progress.send(|| Progress::Planned {
            unit: format!("{} ({})", self.package.name, self.name),
            steps: journal::progress_total(graph),
        });
        let executor = Executor {
            graph,
            runner: &ProcessRunner::start()?,
            disk: &RealDisk,
            cache,
            state_path: &run.state_path,
            jobserver: slots::client(self.env)?,
            planned_at: run.planned_at,
            keeps_going: self.env.has(layout::KEEP_GOING_VARIABLE),
        };
        let (step_dirs, unused_dirs) = run.outdated_in;
        executor.remove_outdated(step_dirs, unused_dirs);
        let progress = &mut self.progress;
        let mut execution =
            executor.run(&mut |event| journal::send_progress(progress, graph, event))?;
        self.watch.steps(&mut execution, &self.package);
        for name in &execution.variables {
            self.env.declare(name);
        }
        if let Some(problem) = execution.cache_problem {
            let warning = format!("not all results could be cached: {problem}");
            self.warnings.push(warning);
        }
        Ok(execution.reports)
    }

    /// Completes the directives and saves the journal, whether or not the build succeeded.
    fn finish(&mut self) -> Result<()> {
        let directives = &mut self.directives;
        self.watch.file(&Package::manifest_path(self.env)?);
        self.watch.declare(&self.package, &self.dir, directives)?;
        let until = self.journal.script_started;
        self.watch
            .warn_of_own_writes(&self.package, until, &mut self.warnings);
        directives.watch_variables(self.env)?;
        directives.warn(&self.warnings);
        self.journal.warnings.append(&mut self.warnings);

        let requested_archs = self.env.undeclared(layout::ARCH_VARIABLE)?;
        self.journal.requested_archs = requested_archs.unwrap_or_default();
        if self.journal.variant.is_none() {
            let earlier = Journal::load(&self.dir).ok();
            self.journal.variant = earlier.and_then(|loaded| loaded.journal.variant);
        }
        self.journal.watched = self.watch.stamps();
        self.journal.save(&self.dir)?;
        self.progress.send(|| Progress::Saved {
            journal: self.dir.join(layout::JOURNAL_FILE).into_string(),
        });
        Ok(())
    }
}
