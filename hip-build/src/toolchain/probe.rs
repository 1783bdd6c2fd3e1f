//! Asks the compiler what it would do with a unit's flags.
//!
//! One question checks the archs and the flags, shows what the output depends on, and gives the
//! device link. It is asked on every run, since a remembered answer would miss a new GCC, a `.cfg`
//! file, or an update behind a wrapper.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;

use super::config_files::ConfigFiles;
use super::driver::{DriverCommands, QUESTION_FLAGS, is_about_unused_flag, values};
use super::link_line::{self, LinkLine};
use super::{Toolchain, Version, flags, known_archs, pass_flags};
use crate::base::error::Result;
use crate::config::Config;
use crate::config::archs::Arch;
use crate::config::flags::Flag;
use crate::config::target_id::TargetId;

pub struct CompilerProbe {
    /// The line that names the compiler, with its vendor and revision.
    pub banner: String,
    pub version: Version,
    /// The requested archs, without the optional ones that the compiler does not know.
    pub archs: Vec<TargetId>,
    /// The real compiler, behind any wrapper.
    pub frontend: Utf8PathBuf,
    /// The programs and configuration files that a build's output depends on.
    pub tools: BTreeSet<Utf8PathBuf>,
    pub system_includes: Vec<Utf8PathBuf>,
    /// With the new offload driver, an RDC host object lists its kernels and variables, and leaves
    /// registering them to us.
    pub new_driver: bool,
    /// With RDC every arch has one. Without, an arch has one only if the driver does nothing but
    /// compile to an object and link that.
    pub links: BTreeMap<TargetId, LinkLine>,
    pub answers: Vec<Answer>,
}

/// The answer for a group of archs that have the same flags.
pub struct Answer {
    pub archs: Vec<TargetId>,
    pub driver: DriverCommands,
}

impl CompilerProbe {
    /// `config_files` is filled even if the compiler refuses the flags.
    pub fn run(
        config: &Config,
        toolchain: &Toolchain,
        config_files: &mut ConfigFiles,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut archs = config.requested_archs.clone();
        let answers = ask_until_accepted(&mut archs, config, toolchain, config_files)?;
        let first = &answers[0].driver;
        let Some(frontend) = first.frontends().next() else {
            return Err(first.refusal(config, toolchain));
        };
        let mut probe = Self {
            banner: first.banner.clone(),
            version: first.version(),
            archs: archs.into_iter().map(|arch| arch.id).collect(),
            frontend: frontend[0].clone().into(),
            tools: BTreeSet::from([toolchain.compiler.clone(), frontend[0].clone().into()]),
            system_includes: system_includes(frontend, toolchain),
            new_driver: first.linker_wrapper().is_some(),
            links: BTreeMap::new(),
            answers: Vec::new(),
        };
        for Answer { archs, driver } in &answers {
            // Whether a flag is unused shows only in the questions about each pass.
            for warning in driver
                .warnings
                .iter()
                .filter(|it| !is_about_unused_flag(it))
            {
                warnings.push(format!("clang: {warning}"));
            }
            probe
                .tools
                .extend(config_files.add(driver, &config.package.dir));
            for arch in archs {
                let line = if config.rdc {
                    Some(link_line::for_bitcode(driver, arch, config, toolchain)?)
                } else {
                    link_line::for_object(driver, arch)
                };
                probe.links.extend(line.map(|line| (arch.clone(), line)));
            }
        }
        // Not taken from the link line, so that turning RDC on does not look like a new linker.
        let lld = probe.frontend.with_file_name("lld");
        if lld.exists() {
            probe.tools.insert(lld);
        }
        warnings.extend(toolchain.mixed_installs(&probe.frontend));
        warn_of_missing_wave32(&probe.archs, config, warnings);
        probe.answers = answers;
        Ok(probe)
    }
}

/// Takes the optional archs that the compiler refuses out of `archs`. Any other refusal is an
/// error.
fn ask_until_accepted(
    archs: &mut Vec<Arch>,
    config: &Config,
    toolchain: &Toolchain,
    config_files: &mut ConfigFiles,
) -> Result<Vec<Answer>> {
    loop {
        let answers = ask(archs, config, toolchain)?;
        let mut drivers = answers.iter().map(|answer| &answer.driver);
        let Some(refusal) = drivers.find(|driver| !driver.errors.is_empty()) else {
            return Ok(answers);
        };
        if !known_archs::drop_unknown(archs, refusal, toolchain)? {
            config_files.add(refusal, &config.package.dir);
            return Err(refusal.refusal(config, toolchain));
        }
    }
}

/// Asks one question for each group of archs that have the same flags.
fn ask(archs: &[Arch], config: &Config, toolchain: &Toolchain) -> Result<Vec<Answer>> {
    let mut groups: BTreeMap<Vec<String>, Vec<TargetId>> = BTreeMap::new();
    for arch in archs {
        let mut shared = pass_flags::for_pass(config, None, Some(&arch.id))?;
        shared.retain(Flag::is_compiler_option);
        let words = shared.iter().flat_map(flags::words).collect();
        groups.entry(words).or_default().push(arch.id.clone());
    }
    let (dir, scratch_dir) = (&config.package.dir, config.package.work_dir());
    let mut answers = Vec::new();
    for (words, archs) in groups {
        let mut compiler = toolchain.command().with(words);
        compiler.args(QUESTION_FLAGS);
        if config.rdc {
            compiler.arg("-fgpu-rdc");
        }
        let driver = DriverCommands::ask_for_archs(compiler, &archs, dir, &scratch_dir)?;
        answers.push(Answer { archs, driver });
    }
    Ok(answers)
}

fn system_includes(frontend: &[String], toolchain: &Toolchain) -> Vec<Utf8PathBuf> {
    let mut dirs = vec![toolchain.include_dir.clone()];
    for option in ["-internal-isystem", "-internal-externc-isystem"] {
        for dir in values(frontend, option) {
            if !dirs.iter().any(|known| known.as_str() == dir) {
                dirs.push(dir.into());
            }
        }
    }
    dirs
}

fn warn_of_missing_wave32(archs: &[TargetId], config: &Config, warnings: &mut Vec<String>) {
    for arch in archs {
        for flag in &config.flags {
            if flag.reaches(Some(arch)) && pass_flags::asks_for_missing_wave32(flag, Some(arch)) {
                warnings.push(format!(
                    "{arch} has no wavefront size 32 ({}), and is built for 64",
                    flag.origin
                ));
            }
        }
    }
}
