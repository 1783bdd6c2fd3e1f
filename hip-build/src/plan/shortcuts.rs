//! Decides which shortcuts a compile may take, from its flags.

use camino::Utf8PathBuf;

use super::compile::list_headers;
use super::precompile::Candidate;
use super::{Planner, pass, path_maps, words};
use crate::config::flags::{Flag, Kind};
use crate::config::target_id::TargetId;
use crate::graph::StepId;
use crate::protocol::step::Obstacle;
use crate::toolchain::back_end::BackEnd;
use crate::toolchain::compile::{Compile, InProcess, OBJECT_SUFFIX};
use crate::toolchain::pch;

/// Flags that change what comes before a source's first line, or that put the command or unmapped paths in the output.
const RULE_OUT_LAYERS: &str = "-imacros --imacros -include-pch --include -fmodule -save-temps --save-temps -Wp, \
    -Xpreprocessor -frecord- -grecord- -fsanitize=";
/// Flags with which the driver does more for `-c` than for `-S`, or names files after the output.
const NEED_THE_DRIVER: &str = "-save-temps --save-temps -Xclang -Wa, -Xassembler -fsanitize -flto -foffload-lto -gz \
    -ftime- -fprofile -fcoverage -ftest-coverage --coverage -fstack-usage -fsave-optimization -fno-integrated \
    -frecord- -grecord- -fembed";
/// Flags that reach neither the assembler nor the link of a finished object.
const FRONT_END_FLAGS: [&str; 7] = ["-D", "-U", "-I", "-i", "-W", "-std=", "-ffp-"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Code,
    /// IR with debug information, for bindings.
    Types,
}

pub struct PlainCompile<'a> {
    pub step: StepId,
    /// Its index among the HIP sources.
    pub source: usize,
    pub arch: Option<&'a TargetId>,
    pub flags: &'a [Flag],
    pub goal: Goal,
    /// The step's command, without what says how far to go and where to write.
    pub up_to_source: Vec<String>,
}

/// The first flag that has a word which starts with one of `options`.
fn flag_among<'a>(flags: &'a [Flag], options: &str) -> Option<&'a Flag> {
    let is_listed = |word: &String| {
        options
            .split_whitespace()
            .any(|option| word.starts_with(option))
    };
    flags
        .iter()
        .find(|flag| matches!(&flag.kind, Kind::Compiler(words) if words.iter().any(is_listed)))
}

impl Planner<'_> {
    pub fn plan_shortcuts(&mut self, plain: &PlainCompile<'_>) {
        let (config, inputs) = (self.config, self.inputs);
        let obstacle = if config.precompile {
            self.obstacle_to_layers(plain)
        } else {
            None
        };
        let takes_layers = config.precompile && obstacle.is_none();
        self.plan
            .obstacles
            .extend(obstacle.map(|obstacle| (plain.step, obstacle)));
        let search = pass::search(plain.flags, inputs.survey);
        let opening = inputs.openings[plain.source]
            .iter()
            .find(|(known, _)| *known == search);
        let (Some((_, opening)), true) = (opening, config.launcher.is_empty()) else {
            return;
        };

        let action = Compile {
            command: self.plan.graph.steps[plain.step].command.clone(),
            in_process: self.in_process(plain),
            back_end: self.back_end(plain),
            named: config
                .precompile_headers
                .iter()
                .map(|header| config.package.label(&header.value))
                .collect(),
            ..Compile::default()
        };
        let unforced: Vec<Flag> = plain
            .flags
            .iter()
            .filter(|flag| flag.value_of("-include").is_none())
            .cloned()
            .collect();
        let (arch, words) = (plain.arch.cloned(), pass::compile_words(&unforced));
        self.candidates.push(Candidate {
            step: plain.step,
            source: plain.source,
            arch,
            words,
            opening,
            takes_layers,
            action,
        });
    }

    fn obstacle_to_layers(&self, plain: &PlainCompile<'_>) -> Option<Obstacle> {
        if let Some(launcher) = self.config.launcher.first() {
            return Some(Obstacle::new(
                launcher,
                "a launcher's cache cannot share a compile that uses a precompiled header",
                "set HIP_BUILD_LAUNCHER=off, or `precompile = false` if its cache is worth more",
            ));
        }
        let package = &self.config.package;
        let is_mapped =
            |dir: &&Utf8PathBuf| dir.starts_with(&package.dir) || dir.starts_with(&package.out_dir);
        if let Some(dir) = self
            .inputs
            .survey
            .environment_includes
            .iter()
            .find(is_mapped)
        {
            let reason = "headers from this folder of CPATH or CPLUS_INCLUDE_PATH could get another `__FILE__`";
            return Some(Obstacle::new(
                dir.as_str(),
                reason,
                "list the folder under `include` instead",
            ));
        }
        let forces_include = |flag: &&Flag| {
            flag.value_of("-Xclang")
                .is_some_and(|word| word.starts_with("-include"))
        };
        let hides_poison = |flag: &&Flag| flag.value_of("-D").is_some_and(pch::has_unstable_macro);
        let flag = flag_among(plain.flags, RULE_OUT_LAYERS)
            .or_else(|| plain.flags.iter().find(hides_poison))
            .or_else(|| plain.flags.iter().find(forces_include))
            .or_else(|| path_maps::conflicting_flag(plain.flags, &self.config.package))?;
        Some(Obstacle::new(
            flag.origin.to_string(),
            format!(
                "`{}` is not known to work with a precompiled header",
                flag.words().join(" ")
            ),
            "remove it, or limit it to the files that need it with an override",
        ))
    }

    fn in_process(&self, plain: &PlainCompile<'_>) -> Option<InProcess> {
        let arch = plain
            .arch
            .filter(|_| plain.goal == Goal::Code && !self.config.rdc)?;
        let line = self.inputs.survey.links.get(arch)?;
        // The survey asked with the flags that all sources share.
        let shaping = |flags: &[Flag]| -> Vec<Kind> {
            let shapes = |flag: &&Flag| {
                matches!(flag.kind, Kind::Compiler(_))
                    && FRONT_END_FLAGS.iter().all(|it| flag.value_of(it).is_none())
            };
            flags
                .iter()
                .filter(shapes)
                .map(|flag| flag.kind.clone())
                .collect()
        };
        let shared = pass::flags(self.config, None, Some(arch)).ok()?;
        if flag_among(plain.flags, NEED_THE_DRIVER).is_some()
            || shaping(plain.flags) != shaping(&shared)
        {
            return None;
        }

        let output = &self.plan.graph.steps[plain.step].output;
        let object = format!("{output}{OBJECT_SUFFIX}");
        let mut compile = [
            plain.up_to_source.clone(),
            words(&["-S", "-Xclang", "-emit-obj"]),
        ]
        .concat();
        for option in &line.assembler_options {
            compile.extend(words(&["-Xclang", option]));
        }
        compile.extend(words(&["-o", &object]));
        compile.extend(list_headers(output));
        let mut link = [line.before.clone(), words(&["--threads=1"])].concat();
        link.extend(linker_options(plain.flags).map(str::to_owned));
        link.extend(words(&["-o", output.as_str(), &object]));
        link.extend_from_slice(&line.after);
        Some(InProcess { compile, link })
    }

    fn back_end(&self, plain: &PlainCompile<'_>) -> Option<BackEnd> {
        let names_library = |word: &str| {
            ["-l", "-L", "--library"]
                .iter()
                .any(|option| word.starts_with(option))
        };
        let reads_libraries = linker_options(plain.flags).any(names_library)
            || flag_among(plain.flags, "-l -L").is_some();
        // Bitcode that is made in two parts has other names inside, and an exporter's symbols derive from its bitcode.
        let is_exported = self.config.export && plain.arch.is_some();
        (plain.goal == Goal::Code && !reads_libraries && !is_exported).then(|| BackEnd {
            links: plain.arch.is_some() && !self.config.rdc,
            is_probably_slow: false,
            system_dirs: self.inputs.survey.system_includes.clone(),
        })
    }
}

fn linker_options(flags: &[Flag]) -> impl Iterator<Item = &str> {
    flags.iter().filter_map(|flag| match &flag.kind {
        Kind::Linker(option) => Some(option.as_str()),
        _ => None,
    })
}
