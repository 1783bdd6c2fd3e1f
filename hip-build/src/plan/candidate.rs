//! Decides, from its flags, which shortcuts a compile may take.

use super::path_maps::Paths;
use super::planner::Planner;
use super::{link, tracking};
use crate::config::flags::{Flag, Kind};
use crate::config::target_id::TargetId;
use crate::graph::StepId;
use crate::graph::command::{Command, Value};
use crate::protocol::step::Obstacle;
use crate::toolchain::actions::back_end::BackEnd;
use crate::toolchain::actions::compile::{Compile, InProcess};
use crate::toolchain::actions::link_inputs::LinkInputs;
use crate::toolchain::pch::leading_includes::LeadingIncludes;
use crate::toolchain::resolved::ResolvedPass;
use crate::toolchain::{flags, pch, tools};

/// The front end's options that change what comes before a source's first line, or that put the
/// command or unmapped paths in the output.
const RULE_OUT_LAYERS: &[&str] = &[
    "-imacros",
    "--imacros",
    "-include-pch",
    "-fmodule",
    "-record-command-line",
    "-dwarf-debug-flags",
    "-fsanitize=",
    "-fcoverage-mapping",
];
/// Flags with which the driver does more for `-c` than for `-S`, or names files after the output.
const NEED_THE_DRIVER: &[&str] = &[
    "--config",
    "-Xclang",
    "-Wa,",
    "-Xassembler",
    "-fsanitize",
    "-flto",
    "-foffload-lto",
    "-gz",
    "-ftime-",
    "-fprofile",
    "-fcoverage",
    "-fno-integrated",
    "-frecord-",
    "-grecord-",
    "-fembed",
];
/// Flags that reach neither the assembler nor the link of a finished object.
const FRONT_END_FLAGS: [&str; 4] = ["-U", "-i", "-W", "-ffp-"];

/// What a compile writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    HostObject,
    /// Device code for a later link.
    Bitcode,
    CodeObject,
    /// IR with debug information, for bindings.
    Types,
}

pub struct PlainCompile<'r, 'a> {
    pub step: StepId,
    /// Its index among the HIP sources.
    pub source: usize,
    pub arch: Option<&'r TargetId>,
    pub flags: &'r [Flag],
    pub pass: &'a ResolvedPass,
    pub goal: Goal,
    /// It ends with a link that lists what it read.
    pub tracks_link: bool,
    /// Nothing but its plain command will do.
    pub is_plain_only: bool,
    /// Its command, without the arguments that say how far to go and where to write.
    pub up_to_source: Command,
}

/// A compile whose action is complete except for its layers.
pub struct Candidate<'a> {
    pub step: StepId,
    /// Its index among the HIP sources.
    pub source: usize,
    pub arch: Option<TargetId>,
    pub pass: &'a ResolvedPass,
    /// The flags that a layer is built with: the compile's, without the forced includes.
    pub layer_flags: Vec<Flag>,
    /// All the words of its flags, in which a header's guard might be defined.
    pub flag_words: Vec<String>,
    pub leading: &'a LeadingIncludes,
    pub takes_layers: bool,
    pub action: Compile,
}

impl Candidate<'_> {
    /// Compiles for one pass can share layers if this is equal.
    pub fn flag_kinds(&self) -> Vec<Kind> {
        flags::kinds(&self.layer_flags)
    }
}

/// `None` if the compile has to run its plain command. Notes why it can take no layer, if a setting
/// is the cause.
pub fn consider<'a>(
    planner: &mut Planner<'a>,
    plain: PlainCompile<'_, 'a>,
) -> Option<Candidate<'a>> {
    let (config, capabilities) = (planner.config, planner.capabilities);
    let mut takes_layers = config.precompile;
    if takes_layers {
        if let Some(obstacle) = obstacle_to_layers(planner, &plain) {
            planner.notes.obstacles.push((plain.step, obstacle));
            takes_layers = false;
        }
    }
    if plain.is_plain_only {
        return None;
    }
    let mut flag_words: Vec<String> = plain.flags.iter().flat_map(flags::words).collect();
    flag_words.extend(plain.pass.defines().into_iter().map(str::to_owned));
    let mut layer_flags = plain.flags.to_vec();
    layer_flags.retain(|flag| flag.is_for_compile() && !matches!(flag.kind, Kind::ForceInclude(_)));
    let named = config.precompile_headers.iter();
    Some(Candidate {
        step: plain.step,
        source: plain.source,
        arch: plain.arch.cloned(),
        pass: plain.pass,
        layer_flags,
        flag_words,
        leading: capabilities.source_starts[plain.source].for_search(&plain.pass.project_search)?,
        takes_layers,
        action: Compile {
            in_process: in_process(planner, &plain),
            back_end: back_end(planner, &plain),
            layers: Vec::new(),
            missed: Vec::new(),
            named: named.map(|it| config.package.label(&it.value)).collect(),
        },
    })
}

fn obstacle_to_layers(planner: &Planner<'_>, plain: &PlainCompile<'_, '_>) -> Option<Obstacle> {
    if let Some(launcher) = planner.config.launcher.first() {
        return Some(Obstacle::new(
            launcher,
            "a launcher's cache cannot share a compile that uses a precompiled header",
            "set HIP_BUILD_LAUNCHER=off, or `precompile = false` if its cache is worth more",
        ));
    }
    let option = option_that_rules_out_layers(planner, plain)?;
    let (place, words) = match flag_behind(&option, plain.flags) {
        Some(flag) => (flag.origin.to_string(), flags::words(flag).join(" ")),
        None => ("the front end's command".to_owned(), option),
    };
    Some(Obstacle::new(
        place,
        format!("`{words}` is not known to work with a precompiled header"),
        "remove it, or limit it to the files that need it with an override",
    ))
}

fn option_that_rules_out_layers(
    planner: &Planner<'_>,
    plain: &PlainCompile<'_, '_>,
) -> Option<String> {
    let PlainCompile { flags, pass, .. } = *plain;
    let writes = pass.side_file_option.as_deref();
    if let Some(option) = pass.find(RULE_OUT_LAYERS).or(writes) {
        return Some(option.to_owned());
    }
    // The check of a header cannot see a macro such as `__DATE__` that a define uses.
    let mut defines = flags
        .iter()
        .filter_map(Flag::definition)
        .chain(pass.defines());
    if let Some(definition) = defines.find(|text| pch::has_unstable_macro(text)) {
        return Some(format!("-D{definition}"));
    }
    // A layer's command must do without these, and only a plain `-include` can be taken out.
    let is_plain = |name: &&String| {
        flags
            .iter()
            .any(|it| it.kind == Kind::ForceInclude((*name).clone()))
    };
    if let Some(name) = pass.project_search.forced.iter().find(|it| !is_plain(it)) {
        return Some(format!("-include={name}"));
    }
    let paths = Paths {
        flags,
        pass,
        source: planner.graph.steps[plain.step].source(),
    };
    tracking::blind_spot(pass)
        .map(|obstacle| obstacle.place)
        .or_else(|| paths.map_that_rules_out_layers(planner))
}

/// The flag that has the same name as an option of the front end, or else the same value.
fn flag_behind<'f>(option: &str, flags: &'f [Flag]) -> Option<&'f Flag> {
    let (name, value) = option.split_once('=').unwrap_or((option, option));
    let with = |text: &str| flags.iter().find(|flag| flags::mentions(flag, text));
    with(option)
        .or_else(|| with(name.trim_start_matches('-')))
        .or_else(|| with(value))
}

fn in_process(planner: &Planner<'_>, plain: &PlainCompile<'_, '_>) -> Option<InProcess> {
    let (Goal::CodeObject, Some(arch)) = (plain.goal, plain.arch) else {
        return None;
    };
    let line = planner.capabilities.compiler.links.get(arch)?;
    let uses_lto = |flag: &Flag| matches!(flag.kind, Kind::DeviceLto(_));
    if flags::find_other(plain.flags, NEED_THE_DRIVER).is_some() || plain.flags.iter().any(uses_lto)
    {
        return None;
    }
    // The link line is the driver's answer for the flags that all sources share.
    let shared = planner.flags(None, Some(arch)).ok()?;
    if back_end_flags(plain.flags) != back_end_flags(&shared) {
        return None;
    }

    let object = Value::SideFile(tools::OBJECT_SUFFIX);
    let mut compile = plain.up_to_source.with(["-S"]);
    compile
        .args(tools::for_frontend(["-emit-obj"]))
        .args(tools::for_frontend(&line.assembler_options))
        .arg("-o")
        .arg(object.clone())
        .args(tools::depfile());
    let mut link = line.start.with([link::ONE_THREAD]);
    link.args(plain.flags.iter().filter_map(Flag::linker_option))
        .args(plain.tracks_link.then(LinkInputs::option))
        .args(tools::output())
        .arg(object)
        .args(&line.end);
    Some(InProcess { compile, link })
}

/// The flags that may change what the driver tells the assembler or the linker.
fn back_end_flags(flags: &[Flag]) -> Vec<&Kind> {
    let is_for_front_end = |flag: &Flag| match flag.kind {
        Kind::Define(_) | Kind::SearchDir(..) | Kind::ForceInclude(_) | Kind::Standard(_) => true,
        _ => FRONT_END_FLAGS
            .iter()
            .any(|option| flag.other_value(option).is_some()),
    };
    flags
        .iter()
        .filter(|flag| flag.is_compiler_option() && !is_for_front_end(flag))
        .map(|flag| &flag.kind)
        .collect()
}

fn back_end(planner: &Planner<'_>, plain: &PlainCompile<'_, '_>) -> Option<BackEnd> {
    // Bitcode that is made in two parts has other names inside, and an exporter's symbols derive
    // from its bitcode.
    let is_exported = planner.config.export && plain.goal == Goal::Bitcode;
    if plain.goal == Goal::Types || is_exported {
        return None;
    }
    Some(BackEnd {
        links: plain.goal == Goal::CodeObject,
        is_probably_slow: false,
        system_dirs: planner.system_dirs(),
    })
}
