//! Asks the driver about the passes of a unit, as seldom as their flags allow.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;

use super::pass::ResolvedPass;
use super::{named_files, side_files};
use crate::base::error::{Error, Result};
use crate::base::os;
use crate::config::Config;
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::settings::Output;
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::toolchain::config_files::ConfigFiles;
use crate::toolchain::driver::{
    DriverCommands, QUESTION_FLAGS, is_about_unused_flag, is_for, values,
};
use crate::toolchain::host::HostPasses;
use crate::toolchain::openmp_runtime::OpenMpRuntime;
use crate::toolchain::probe::CompilerProbe;
use crate::toolchain::{Toolchain, cures, flags, link_line, openmp_flags, pass_flags};

/// The flags that decide an answer, and the pass: an arch, or the host.
type Key = (Vec<Kind>, Option<TargetId>);

#[derive(Default)]
pub struct ResolvedPasses {
    hip: BTreeMap<Key, ResolvedPass>,
    /// By the source's label.
    openmp: BTreeMap<String, ResolvedPass>,
    /// Set if the unit has OpenMP sources.
    pub openmp_runtime: Option<OpenMpRuntime>,
    /// How the driver would link a program, for each set of host flags.
    pub host_links: BTreeSet<Vec<String>>,
    pub config_files: ConfigFiles,
    /// Those of the host sources, which have another compiler and are asked about on their own.
    pub host: HostPasses,
}

/// The passes that have the same deciding flags.
#[derive(Default)]
struct Group {
    passes: BTreeSet<Option<TargetId>>,
    deciding: Vec<Flag>,
    /// Flags without which the driver may refuse those.
    supporting: BTreeMap<Kind, Flag>,
}

struct Asker<'a> {
    config: &'a Config,
    toolchain: &'a Toolchain,
    probe: &'a CompilerProbe,
    warnings: &'a mut Vec<String>,
    /// For the words of each flag, a warning if no pass has used it yet.
    unused: BTreeMap<String, Option<String>>,
    resolved: &'a mut ResolvedPasses,
}

impl ResolvedPasses {
    /// What was learnt before an error stays in `self`, so that its cure can be watched for.
    pub fn ask(
        &mut self,
        config: &Config,
        toolchain: &Toolchain,
        probe: &CompilerProbe,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut asker = Asker {
            config,
            toolchain,
            probe,
            warnings,
            unused: BTreeMap::new(),
            resolved: self,
        };
        for (kinds, group) in groups(config, probe)? {
            asker.resolve_group(kinds, &group)?;
        }
        for source in config.openmp_sources() {
            asker.resolve_openmp(source)?;
        }
        if config.openmp_sources().next().is_some() {
            let runtime = OpenMpRuntime::ask(toolchain, probe, &config.package)?;
            asker.resolved.openmp_runtime = Some(runtime);
        }
        asker.warn_of_linkers_files();
        asker.warnings.extend(asker.unused.into_values().flatten());
        Ok(())
    }

    /// `flags` are those that `pass_flags` gives for one of the unit's HIP sources.
    pub fn hip(&self, flags: &[Flag], arch: Option<&TargetId>) -> &ResolvedPass {
        &self.hip[&(deciding_kinds(flags), arch.cloned())]
    }

    pub fn openmp(&self, source: &Source) -> &ResolvedPass {
        &self.openmp[&source.label]
    }

    pub fn all(&self) -> impl Iterator<Item = &ResolvedPass> {
        self.hip.values().chain(self.openmp.values())
    }

    /// Every path that an option might name. One that is missing may be why a build failed.
    pub fn possible_inputs(&self, config: &Config) -> Vec<Utf8PathBuf> {
        let dir = &config.package.dir;
        let mut words: Vec<String> = config.all_flags().flat_map(flags::words).collect();
        words.extend_from_slice(&self.config_files.words);
        for pass in self.all() {
            words.extend(pass.words.iter().chain(&pass.link_words).cloned());
        }
        named_files::possible(&words, dir)
    }

    /// The answers of a driver that passes every flag on as it is.
    #[cfg(test)]
    pub fn verbatim(config: &Config, probe: &CompilerProbe) -> Self {
        let resolve = |flags: &[Flag]| {
            let mut command = vec!["clang".to_owned(), "-x".to_owned(), "hip".to_owned()];
            command.extend(flags.iter().flat_map(flags::words));
            ResolvedPass::of(
                &[&command],
                None,
                &config.package.dir,
                &probe.system_includes,
            )
        };
        let mut resolved = Self::default();
        for (kinds, group) in groups(config, probe).unwrap_or_default() {
            for arch in group.passes {
                let key = (kinds.clone(), arch);
                resolved.hip.insert(key, resolve(&group.deciding));
            }
        }
        for source in config.openmp_sources() {
            let label = source.label.clone();
            resolved.openmp.insert(label, resolve(&config.flags));
            resolved.openmp_runtime = Some(OpenMpRuntime {
                lib_dir: config.package.dir.join("rocm/lib"),
                device_archive: None,
                link_flag: None,
            });
        }
        resolved
    }
}

/// Whether the flag can change what a pass reads or writes.
fn is_deciding(flag: &Flag) -> bool {
    match flag.kind {
        Kind::SearchDir(..) | Kind::ForceInclude(_) | Kind::Target(_) => true,
        _ => flags::is_opaque(flag),
    }
}

fn deciding_kinds(flags: &[Flag]) -> Vec<Kind> {
    flags::kinds(flags.iter().filter(|flag| is_deciding(flag)))
}

fn groups(config: &Config, probe: &CompilerProbe) -> Result<BTreeMap<Vec<Kind>, Group>> {
    let mut groups: BTreeMap<Vec<Kind>, Group> = BTreeMap::new();
    for source in config.hip_sources() {
        for arch in probe.archs.iter().map(Some).chain([None]) {
            let flags = pass_flags::for_pass(config, Some(source), arch)?;
            let group = groups.entry(deciding_kinds(&flags)).or_default();
            if !group.passes.insert(arch.cloned()) {
                continue;
            }
            let (deciding, others): (Vec<Flag>, Vec<Flag>) =
                flags.into_iter().partition(is_deciding);
            group.deciding = deciding;
            for flag in others {
                if let Kind::Standard(_) | Kind::DeviceLto(_) | Kind::CodeObjectVersion(_) =
                    flag.kind
                {
                    group.supporting.insert(flag.kind.clone(), flag);
                }
            }
        }
    }
    Ok(groups)
}

impl Asker<'_> {
    fn resolve_group(&mut self, kinds: Vec<Kind>, group: &Group) -> Result<()> {
        let (config, probe) = (self.config, self.probe);
        let mut own_answer = None;
        for arch in &group.passes {
            let shared = probes_answer(config, probe, &kinds, group, arch.as_ref())?;
            let answer = match (shared, &mut own_answer) {
                (Some(answer), _) => answer,
                (None, Some(answer)) => answer,
                (None, slot) => slot.insert(self.ask_about(group)?),
            };
            if arch.is_none() && config.output == Output::Static {
                self.note_host_link(shared, group)?;
            }
            let is_for_pass = |command: &&Vec<String>| is_for(command, arch.as_ref());
            let frontends: Vec<&Vec<String>> = answer.frontends().filter(is_for_pass).collect();
            let link = arch.as_ref().filter(|_| !config.rdc);
            let link = link.and_then(|arch| link_line::command_for(answer, arch));
            let pass = self.resolve(answer, &frontends, link)?;
            refuse_stray_rdc(&pass, config)?;
            self.resolved
                .hip
                .insert((kinds.clone(), arch.clone()), pass);
        }
        Ok(())
    }

    fn ask_about(&mut self, group: &Group) -> Result<DriverCommands> {
        let package = &self.config.package;
        let mut compiler = self.toolchain.command().with(["-c", "-g"]);
        let all_flags = group.supporting.values().chain(&group.deciding);
        compiler.args(all_flags.flat_map(flags::args));
        compiler.args(QUESTION_FLAGS);
        if self.config.rdc {
            compiler.arg("-fgpu-rdc");
        }
        if !group.passes.contains(&None) {
            compiler.arg("--cuda-device-only");
        } else if group.passes.len() == 1 {
            compiler.arg("--cuda-host-only");
        }
        let archs = group.passes.iter().flatten();
        let answer =
            DriverCommands::ask_for_archs(compiler, archs, &package.dir, &package.work_dir())?;
        self.note_unused(&group.deciding, &answer);
        Ok(answer)
    }

    fn note_host_link(&mut self, known: Option<&DriverCommands>, group: &Group) -> Result<()> {
        let mut link = known.and_then(|answer| answer.commands.last().cloned());
        if link.is_none() {
            let package = &self.config.package;
            let mut compiler = self.toolchain.command().with(["--cuda-host-only"]);
            compiler.args(group.deciding.iter().flat_map(flags::args));
            compiler.args(QUESTION_FLAGS);
            let mut answer =
                DriverCommands::ask_for_archs(compiler, [], &package.dir, &package.work_dir())?;
            link = answer.commands.pop();
        }
        self.resolved.host_links.extend(link);
        Ok(())
    }

    fn resolve_openmp(&mut self, source: &Source) -> Result<()> {
        let (config, package) = (self.config, &self.config.package);
        let call = openmp_flags::Call::of(config, &self.probe.archs, source)?;
        let mut question = openmp_flags::driver(self.toolchain, &self.probe.archs);
        question.args(&call.args).args(QUESTION_FLAGS);
        question.args(["-x", call.language, "-c", os::NULL_DEVICE]);
        let scratch = package.work_dir().join("probe");
        let answer = DriverCommands::ask(&question, &package.dir, &scratch)?;
        let frontends: Vec<&Vec<String>> = answer.frontends().collect();
        let pass = self.resolve(&answer, &frontends, None)?;
        self.resolved.openmp.insert(source.label.clone(), pass);
        Ok(())
    }

    /// An answer with errors will do if it has commands, since the step will report them.
    fn resolve(
        &mut self,
        answer: &DriverCommands,
        frontends: &[&Vec<String>],
        link: Option<&Vec<String>>,
    ) -> Result<ResolvedPass> {
        let (config, dir) = (self.config, &self.config.package.dir);
        let config_files = self.resolved.config_files.add(answer, dir);
        if frontends.is_empty() {
            return Err(answer.refusal(config, self.toolchain));
        }
        let mut pass = ResolvedPass::of(frontends, link, dir, &self.probe.system_includes);
        pass.named_files.extend(config_files);
        pass.named_files.retain(|path| {
            !self.probe.tools.contains(path) && !path.starts_with(&self.toolchain.device_libs)
        });
        refuse_own_depfile(&pass, config)?;
        self.warn_of_shared_side_files(&pass);
        Ok(pass)
    }

    fn note_unused(&mut self, asked: &[Flag], answer: &DriverCommands) {
        let is_unused_in = |answer: &DriverCommands, quoted: &str| {
            let mut warnings = answer.warnings.iter();
            let warning = warnings.find(|it| is_about_unused_flag(it) && it.contains(quoted));
            warning.map(|warning| format!("clang: {warning}"))
        };
        for flag in asked {
            let quoted = format!("'{}'", flags::words(flag).join(" "));
            let mut warning = is_unused_in(answer, &quoted);
            // Only the probe has the RDC link, and only the device's flags.
            if self.config.rdc && self.probe.archs.iter().any(|it| flag.reaches(Some(it))) {
                let mut answers = self.probe.answers.iter();
                warning = warning.and(answers.find_map(|it| is_unused_in(&it.driver, &quoted)));
            }
            let so_far = self.unused.entry(quoted).or_insert(warning.clone());
            *so_far = so_far.take().and(warning);
        }
    }

    /// The driver names a side file after the source, which is /dev/null here, unless a flag names
    /// it.
    fn warn_of_shared_side_files(&mut self, pass: &ResolvedPass) {
        for (option, path) in side_files::in_command(&pass.words) {
            if path.is_empty() || option == "-save-temps" {
                continue;
            }
            let is_given = |flag: &Flag| flag.other_value(&format!("{option}=")).is_some();
            let problem = if !path.contains("null") {
                format!("every compile writes {path}, over what the others wrote")
            } else if self.config.all_flags().any(is_given) {
                format!("in the folder of `{option}`, each pass writes over the source's others")
            } else {
                continue;
            };
            self.warnings.push(format!(
                "{problem}: give the flag without a file's name, if it has such a form, and each \
                 gets a file of its own"
            ));
        }
    }

    fn warn_of_linkers_files(&mut self) {
        let config = self.config;
        let is_one_link = self.probe.archs.len() == 1
            && (config.is_one_image() || config.hip_sources().count() == 1);
        for flag in config.all_flags() {
            let (Some(option), origin) = (flag.linker_option(), &flag.origin) else {
                continue;
            };
            let is_for_one_arch = config.is_one_image() && matches!(flag.scope, Scope::Arch(_));
            if option.starts_with("--dependency-file") {
                self.warnings.push(format!(
                    "`{option}` ({origin}) has no effect, since the linker writes one such list, \
                     and hip-build needs that: remove it"
                ));
            } else if side_files::named_by_linker_option(option).is_some()
                && !(is_one_link || is_for_one_arch)
            {
                self.warnings.push(format!(
                    "with `{option}` ({origin}), every device link writes over the others' file: \
                     build for one arch, with RDC or one source"
                ));
            }
        }
    }
}

/// The probe's answer, if it is about the same flags. It is about a whole program, perhaps without
/// debug information, so it will not do for flags of unknown meaning.
fn probes_answer<'p>(
    config: &Config,
    probe: &'p CompilerProbe,
    kinds: &[Kind],
    group: &Group,
    arch: Option<&TargetId>,
) -> Result<Option<&'p DriverCommands>> {
    if group.deciding.iter().any(flags::is_opaque) {
        return Ok(None);
    }
    let arch = arch.unwrap_or(&probe.archs[0]);
    let shared = pass_flags::for_pass(config, None, Some(arch))?;
    let answer = probe.answers.iter().find(|it| it.archs.contains(arch));
    let answer = answer.filter(|_| deciding_kinds(&shared) == kinds);
    Ok(answer.map(|answer| &answer.driver))
}

fn refuse_own_depfile(pass: &ResolvedPass, config: &Config) -> Result<()> {
    let Some(file) = values(&pass.words, "-dependency-file").next() else {
        return Ok(());
    };
    let mut error = Error::new(format!(
        "a flag has every compile list its headers in {file}"
    ));
    for flag in config.all_flags() {
        if flags::mentions(flag, file) || flags::mentions(flag, ",-M") {
            error = error.at(&flag.origin);
        }
    }
    Err(error.help(cures::OWN_DEPFILE))
}

fn refuse_stray_rdc(pass: &ResolvedPass, config: &Config) -> Result<()> {
    if config.rdc || !pass.words.iter().any(|word| word == "-fgpu-rdc") {
        return Ok(());
    }
    let message = "the compiler gets `-fgpu-rdc` from a file or a variable, and this unit is not \
                   built with RDC";
    Err(Error::new(message).help("set `rdc = true`"))
}
