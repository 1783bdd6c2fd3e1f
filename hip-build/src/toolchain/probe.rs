//! Asks the compiler what it would do with a unit's flags. One question checks the archs and the flags, shows what
//! the output depends on, and gives the device link as this compiler's own driver runs it.
//!
//! It is asked on every run: a remembered answer would miss a new GCC, a `.cfg` file, or an update behind a wrapper.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, os};
use crate::config::Config;
use crate::config::archs::{self, Arch};
use crate::config::flags::{Flag, Kind};
use crate::config::target_id::TargetId;
use crate::diagnostics;
use crate::plan::pass;
use crate::toolchain::driver::{DriverCommands, values};
use crate::toolchain::{Toolchain, Version};

pub const INCLUDE_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];
pub const OTHER_VARIABLES: [&str; 3] =
    ["CCC_OVERRIDE_OPTIONS", "COMPILER_PATH", "SOURCE_DATE_EPOCH"];

pub struct CompilerProbe {
    pub version: Version,
    /// Stands for all that changes the output and is in no command or listed file.
    pub identity: Digest,
    /// The real compiler, behind any wrapper.
    pub frontend: Utf8PathBuf,
    /// The programs and configuration files that `identity` covers.
    pub tools: BTreeSet<Utf8PathBuf>,
    pub system_includes: Vec<Utf8PathBuf>,
    pub environment_includes: Vec<Utf8PathBuf>,
    /// RDC host objects list their kernels and variables, and leave registering them to us.
    pub new_driver: bool,
    /// Without RDC, an arch has one only if the driver does nothing but compile to an object and link that.
    pub links: BTreeMap<TargetId, LinkLine>,
}

/// A linker command, cut where the output and inputs go.
#[derive(Clone, Debug)]
pub struct LinkLine {
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// What the driver tells the compiler only when that writes an object.
    pub assembler_options: Vec<String>,
}

/// The archs that this compiler knows. An unknown one is an error, unless it is optional.
pub fn known_archs(
    mut archs: Vec<Arch>,
    toolchain: &Toolchain,
    scratch_dir: &Utf8Path,
) -> Result<Vec<Arch>> {
    let question = |arch: &Arch| {
        [
            toolchain.command(),
            vec!["-mcode-object-version=6".into(); arch.id.is_generic().into()],
        ]
        .concat()
    };
    for arch in archs.clone() {
        let jobs = DriverCommands::ask(
            &with_archs(question(&arch), &[&arch]),
            scratch_dir,
            scratch_dir,
        )?;
        drop_unknown(&mut archs, &jobs, toolchain)?;
    }
    Ok(archs)
}

/// Also takes the optional archs that the compiler does not know out of `config`.
pub fn survey(
    config: &mut Config,
    toolchain: &Toolchain,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<CompilerProbe> {
    let answers = loop {
        let answers = ask(config, toolchain)?;
        let Some(refusal) = answers.iter().find(|answer| !answer.jobs.errors.is_empty()) else {
            break answers;
        };
        if !drop_unknown(&mut config.requested_archs, &refusal.jobs, toolchain)? {
            let text = refusal.jobs.errors.join("\n");
            let error = Error::new(format!(
                "this compiler ({}) refuses the flags: {text}",
                describe(&refusal.jobs, toolchain)
            ));
            return Err(diagnostics::point_at_flags(
                error,
                &text,
                config.all_flags(),
            ));
        }
    };
    let first = &answers[0].jobs;
    let frontend = first
        .frontends()
        .next()
        .ok_or_else(|| Error::new(format!("{} would compile nothing", toolchain.compiler)))?;
    let mut survey = CompilerProbe {
        version: first.version(),
        identity: Digest::default(),
        frontend: frontend[0].clone().into(),
        tools: BTreeSet::from([toolchain.compiler.clone(), frontend[0].clone().into()]),
        system_includes: vec![toolchain.include_dir.clone()],
        environment_includes: Vec::new(),
        new_driver: first.running("clang-linker-wrapper").next().is_some(),
        links: BTreeMap::new(),
    };
    for dir in ["-internal-isystem", "-internal-externc-isystem"]
        .iter()
        .flat_map(|option| values(frontend, option))
    {
        if !survey
            .system_includes
            .iter()
            .any(|known| known.as_str() == dir)
        {
            survey.system_includes.push(dir.into());
        }
    }
    for answer in &answers {
        warnings.extend(
            answer
                .jobs
                .warnings
                .iter()
                .map(|warning| format!("clang: {warning}")),
        );
        survey
            .tools
            .extend(answer.jobs.config_files.iter().cloned());
        for arch in &answer.archs {
            if config.rdc {
                let line = link_line(&answer.jobs, arch, config, toolchain)?;
                check_thin_lto(&line, &answer.jobs, config, toolchain)?;
                survey.links.insert(arch.clone(), line);
            } else if let Some(line) = object_link_line(&answer.jobs, arch) {
                survey.links.insert(arch.clone(), line);
            }
        }
    }
    // Named by its place, so that turning RDC on or changing drivers does not look like a new linker.
    survey
        .tools
        .extend(Some(survey.frontend.with_file_name("lld")).filter(|lld| lld.exists()));
    survey.identify(&first.banner, config, toolchain, env)?;
    warn_of_missing_wave32(config, warnings);
    Ok(survey)
}

impl CompilerProbe {
    fn identify(
        &mut self,
        banner: &str,
        config: &Config,
        toolchain: &Toolchain,
        env: &Env,
    ) -> Result<()> {
        let mut facts = vec![
            banner.to_owned(),
            format!("precompile={}", config.precompile),
        ];
        facts.extend(self.system_includes.iter().map(Utf8PathBuf::to_string));
        for path in self
            .tools
            .iter()
            .chain(&fsutil::children(&toolchain.device_libs))
        {
            let stamp = path.metadata().ok().map(|metadata| os::stamp(&metadata));
            // Scripts and `.cfg` files are small enough to read. Programs are not.
            let is_text =
                self.tools.contains(path) && stamp.is_some_and(|stamp| stamp.size < 1 << 16);
            facts.push(match is_text {
                true => format!("{path} {:?}", Digest::of_file(path).ok()),
                false => format!(
                    "{path} {:?}",
                    stamp.map(|stamp| (stamp.size, stamp.modified))
                ),
            });
        }
        for name in INCLUDE_VARIABLES.iter().chain(&OTHER_VARIABLES) {
            let Some(value) = env.get(name)? else {
                continue;
            };
            if INCLUDE_VARIABLES.contains(name) {
                self.environment_includes
                    .extend(value.split(':').map(|dir| config.package.dir.join(dir)));
            }
            facts.push(format!("{name}={value}"));
        }
        if config
            .all_flags()
            .flat_map(Flag::words)
            .any(|word| word.ends_with("=native"))
        {
            facts.extend(os::cpu_description());
        }
        self.identity = Digest::of_list(facts);
        Ok(())
    }
}

struct Answer {
    archs: Vec<TargetId>,
    jobs: DriverCommands,
}

/// One question for each group of archs that has the same flags.
fn ask(config: &Config, toolchain: &Toolchain) -> Result<Vec<Answer>> {
    let mut groups: BTreeMap<Vec<String>, Vec<&Arch>> = BTreeMap::new();
    for arch in &config.requested_archs {
        let mut flags = pass::flags(config, None, Some(&arch.id))?;
        flags.retain(|flag| matches!(flag.kind, Kind::Compiler(_)));
        let mut command = [toolchain.command(), pass::compile_words(&flags)].concat();
        command.extend(config.rdc.then(|| "-fgpu-rdc".into()));
        groups.entry(command).or_default().push(arch);
    }
    let answer = |(command, archs): (Vec<String>, Vec<&Arch>)| {
        let jobs = DriverCommands::ask(
            &with_archs(command, &archs),
            &config.package.dir,
            &config.package.work_dir(),
        )?;
        Ok(Answer {
            archs: archs.iter().map(|arch| arch.id.clone()).collect(),
            jobs,
        })
    };
    groups.into_iter().map(answer).collect()
}

fn with_archs(mut command: Vec<String>, archs: &[&Arch]) -> Vec<String> {
    command.extend(
        archs
            .iter()
            .map(|arch| format!("--offload-arch={}", arch.id)),
    );
    command.extend(["-x", "hip", os::NULL_DEVICE].map(String::from));
    command
}

fn describe(jobs: &DriverCommands, toolchain: &Toolchain) -> String {
    format!("clang {}, from {}", jobs.version(), toolchain.chosen_by)
}

/// Returns whether the compiler's errors were about an arch.
fn drop_unknown(
    archs: &mut Vec<Arch>,
    jobs: &DriverCommands,
    toolchain: &Toolchain,
) -> Result<bool> {
    let names_arch = |error: &str, arch: &Arch| {
        // After "e.g." comes clang's own example of an ID.
        let mut words = error
            .split("e.g.")
            .next()
            .unwrap_or(error)
            .split([' ', '\'', ';']);
        ["target ID", "gpu architecture", "device library for"]
            .iter()
            .any(|phrase| error.contains(phrase))
            && words.any(|word| word == arch.id.to_string() || word == arch.id.processor)
    };
    let Some((at, error)) = jobs.errors.iter().find_map(|error| {
        Some((
            archs.iter().position(|arch| names_arch(error, arch))?,
            error,
        ))
    }) else {
        return Ok(false);
    };
    let arch = archs.remove(at);
    if arch.optional {
        return if archs.is_empty() {
            Err(archs::none_given().help(format!(
                "this compiler does not know the optional `{}`",
                arch.id
            )))
        } else {
            Ok(true)
        };
    }
    let problem = match error.contains("device library") {
        true => format!(
            "`{}` is not known to the device libraries in {}",
            arch.id, toolchain.device_libs
        ),
        false => format!(
            "`{}` is not known to this compiler ({})",
            arch.id,
            describe(jobs, toolchain)
        ),
    };
    let error = Error::new(problem)
        .at(&arch.origin)
        .help("use a newer ROCm, or list it under `optional-archs`");
    Err(match arch.id.to_string() == arch.id.processor {
        true => error,
        false => error.help(format!(
            "not every GPU has these features: try `{}` alone",
            arch.id.processor
        )),
    })
}

fn link_line(
    jobs: &DriverCommands,
    arch: &TargetId,
    config: &Config,
    toolchain: &Toolchain,
) -> Result<LinkLine> {
    let unexpected = || {
        Error::new(format!(
            "cannot tell how this compiler ({}) links device code for {arch}",
            describe(jobs, toolchain)
        ))
        .help("check that lld is installed beside it")
    };
    if let Some(wrapper) = jobs.running("clang-linker-wrapper").next() {
        let command = wrapped_link(wrapper, jobs, arch, toolchain);
        let link = DriverCommands::ask(&command, &config.package.dir, &config.package.work_dir())?;
        let mut before = link.running("lld").next().ok_or_else(unexpected)?.clone();
        before.retain(|word| word != os::NULL_DEVICE && word != "-o");
        return Ok(LinkLine {
            before,
            after: Vec::new(),
            assembler_options: Vec::new(),
        });
    }
    lld_line(jobs, arch)
        .map(|(line, _)| line)
        .ok_or_else(unexpected)
}

/// The old driver's link for one arch, and its one input.
fn lld_line<'a>(jobs: &'a DriverCommands, arch: &TargetId) -> Option<(LinkLine, &'a str)> {
    let is_for_arch = |output: &str| {
        ['-', '.'].iter().any(|end| {
            Utf8Path::new(output)
                .file_name()
                .is_some_and(|name| name.starts_with(&format!("null-{arch}{end}")))
        })
    };
    let command = jobs
        .running("lld")
        .find(|command| values(command, "-o").any(is_for_arch))?;
    let (before, rest) = command.split_at(command.iter().position(|word| word == "-o")?);
    let [_, _, input, after @ ..] = rest else {
        return None;
    };
    Some((
        LinkLine {
            before: before.to_vec(),
            after: after.to_vec(),
            assembler_options: Vec::new(),
        },
        input,
    ))
}

fn object_link_line(jobs: &DriverCommands, arch: &TargetId) -> Option<LinkLine> {
    let (mut line, input) = lld_line(jobs, arch)?;
    let compiler = jobs
        .frontends()
        .find(|command| values(command, "-o").any(|output| output == input))?;
    let start = compiler.iter().position(|word| word == "-emit-obj")? + 1;
    let end = compiler.iter().position(|word| word == "-disable-free")?;
    // `-dumpdir` and its value come last, and are about the program that the question asked for.
    line.assembler_options = compiler
        .get(start..end)?
        .iter()
        .take_while(|word| *word != "-dumpdir")
        .cloned()
        .collect();
    Some(line)
}

/// The clang command through which the new driver's linker wrapper links one arch.
fn wrapped_link(
    wrapper: &[String],
    jobs: &DriverCommands,
    arch: &TargetId,
    toolchain: &Toolchain,
) -> Vec<String> {
    let images =
        jobs.commands.iter().flatten().filter(|word| {
            word.starts_with("--image=") && word.contains(&format!(",arch={arch},"))
        });
    let triple = images
        .flat_map(|image| image.split(','))
        .find_map(|field| field.strip_prefix("triple="));
    let mut command = vec![
        toolchain.compiler.to_string(),
        "--no-default-config".into(),
        "-flto".into(),
        "-nogpulib".into(),
    ];
    command.extend([
        format!("--target={}", triple.unwrap_or("amdgcn-amd-amdhsa")),
        format!("-mcpu={arch}"),
    ]);
    let without_triple = |value: &str| {
        value
            .split_once("-amdhsa=")
            .map_or(value, |(_, rest)| rest)
            .to_owned()
    };
    for word in wrapper {
        command.extend(word.strip_prefix("--device-compiler=").map(without_triple));
        command.extend(
            word.strip_prefix("--device-linker=")
                .into_iter()
                .flat_map(|value| ["-Xlinker".into(), without_triple(value)]),
        );
    }
    command.extend([os::NULL_DEVICE, "-o", os::NULL_DEVICE].map(String::from));
    command
}

/// A kernel needs its callees in its own module. Drivers that lack the option for that leave them undefined.
fn check_thin_lto(
    line: &LinkLine,
    jobs: &DriverCommands,
    config: &Config,
    toolchain: &Toolchain,
) -> Result<()> {
    let has = |text: &str| line.before.iter().any(|word| word.contains(text));
    if !has("-plugin-opt=thinlto") || has("-avail-extern-to-local") {
        return Ok(());
    }
    let error = Error::new(format!(
        "this compiler ({}) cannot link device code across files with ThinLTO",
        describe(jobs, toolchain)
    ));
    let origins = config
        .all_flags()
        .filter(|flag| flag.value_of("-foffload-lto=").is_some());
    Err(origins
        .fold(error, |error, flag| error.at(&flag.origin))
        .help("use `lto = \"full\"`, or a newer ROCm"))
}

fn warn_of_missing_wave32(config: &Config, warnings: &mut Vec<String>) {
    for arch in config
        .requested_archs
        .iter()
        .filter(|arch| !pass::has_wave32(&arch.id))
    {
        let asked = config
            .flags
            .iter()
            .filter(|flag| flag.reaches(Some(&arch.id)) && flag.value_of(pass::WAVE32).is_some());
        warnings.extend(asked.map(|flag| {
            format!(
                "{} has no wavefront size 32 ({}), and is built for 64",
                arch.id, flag.origin
            )
        }));
    }
}
