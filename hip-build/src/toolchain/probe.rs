//! Asks the compiler what it would do with a unit's flags.
//!
//! One question checks the archs and the flags, shows what the output depends on, and gives the
//! device link. It is asked on every run, since a remembered answer would miss a new GCC, a `.cfg`
//! file, or an update behind a wrapper.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;

use super::driver::{DriverCommands, values};
use super::link_line::{self, LinkLine};
use super::{Toolchain, Version, cures, flags, known_archs, pass_flags};
use crate::base::error::{Error, Result};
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
}

/// The answer for a group of archs that have the same flags.
struct Answer {
    archs: Vec<TargetId>,
    driver: DriverCommands,
}

impl CompilerProbe {
    pub fn run(config: &Config, toolchain: &Toolchain, warnings: &mut Vec<String>) -> Result<Self> {
        let mut archs = config.requested_archs.clone();
        let answers = ask_until_accepted(&mut archs, config, toolchain)?;
        let first = &answers[0].driver;
        let Some(frontend) = first.frontends().next() else {
            let message = format!("{} would compile nothing", toolchain.compiler);
            return Err(Error::new(message));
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
        };
        for Answer { archs, driver } in &answers {
            for warning in &driver.warnings {
                warnings.push(format!("clang: {warning}"));
            }
            probe.tools.extend(driver.config_files.iter().cloned());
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
        warn_of_missing_wave32(&probe.archs, config, warnings);
        Ok(probe)
    }
}

/// Takes the optional archs that the compiler refuses out of `archs`. Any other refusal is an
/// error.
fn ask_until_accepted(
    archs: &mut Vec<Arch>,
    config: &Config,
    toolchain: &Toolchain,
) -> Result<Vec<Answer>> {
    loop {
        let answers = ask(archs, config, toolchain)?;
        let mut drivers = answers.iter().map(|answer| &answer.driver);
        let Some(refusal) = drivers.find(|driver| !driver.errors.is_empty()) else {
            return Ok(answers);
        };
        if !known_archs::drop_unknown(archs, refusal, toolchain)? {
            let text = refusal.errors.join("\n");
            let compiler = refusal.describe(toolchain);
            let error = Error::new(format!(
                "this compiler ({compiler}) refuses the flags: {text}"
            ));
            return Err(cures::point_at_flags(error, &text, config.all_flags()));
        }
    }
}

/// Asks one question for each group of archs that have the same flags.
fn ask(archs: &[Arch], config: &Config, toolchain: &Toolchain) -> Result<Vec<Answer>> {
    let mut groups: BTreeMap<Vec<String>, Vec<&Arch>> = BTreeMap::new();
    for arch in archs {
        let mut shared = pass_flags::for_pass(config, None, Some(&arch.id))?;
        shared.retain(Flag::is_compiler_option);
        let words = shared.iter().flat_map(flags::words).collect();
        groups.entry(words).or_default().push(arch);
    }
    let (dir, scratch_dir) = (&config.package.dir, config.package.work_dir());
    let mut answers = Vec::new();
    for (words, archs) in groups {
        let mut compiler = toolchain.command().with(words);
        if config.rdc {
            compiler.arg("-fgpu-rdc");
        }
        answers.push(Answer {
            driver: DriverCommands::ask_for_archs(compiler, &archs, dir, &scratch_dir)?,
            archs: archs.iter().map(|arch| arch.id.clone()).collect(),
        });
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
