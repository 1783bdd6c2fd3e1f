//! Plans the layers that hold HIP's own headers. Archs with the same flags build theirs on one
//! shared root.

use std::collections::HashMap;
use std::sync::Arc;

use super::candidate::Candidate;
use super::header_steps::{self, FOR_ANY_USER, HeaderStep, Owner};
use super::layers;
use super::planner::Planner;
use crate::config::flags::Kind;
use crate::config::target_id::TargetId;
use crate::graph::{Step, StepId};
use crate::toolchain::pch::layer::{Layer, Safety};
use crate::toolchain::pch::shared_root::{ArchLayer, Summary};
use crate::toolchain::pch::{self, HIP_RUNTIME};

const CLANGS_HEADERS: &str = "clang's HIP headers";
const SHARED_HEADERS: &str = "the headers that archs share";
/// Nearly all of `<hip/hip_runtime.h>`, and none of what depends on the arch. The first arch's
/// summary checks that it includes each of these.
const SHARED_PART: &str = "#include <tuple>
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 7
#include <functional>
#endif
";

/// The device passes that can share a root. They have the same flags, and agree on whether they
/// start with `<hip/hip_runtime.h>`.
#[derive(Default)]
struct Family {
    archs: Vec<TargetId>,
    root: Option<Root>,
}

#[derive(Clone, Copy)]
struct Root {
    pch: StepId,
    /// That of the arch which it is built for.
    summary: StepId,
}

/// The families of one unit.
pub struct Families(HashMap<(Vec<Kind>, bool), Family>);

impl Families {
    pub fn new(candidates: &[Candidate<'_>]) -> Self {
        let mut families = Self(HashMap::new());
        for candidate in candidates.iter().filter(|candidate| candidate.takes_layers) {
            let Some(arch) = &candidate.arch else {
                continue;
            };
            let family = families.of(candidate);
            if !family.archs.contains(arch) {
                family.archs.push(arch.clone());
            }
        }
        families
    }

    fn of(&mut self, user: &Candidate<'_>) -> &mut Family {
        let has_runtime = layers::starts_with_runtime(&user.leading.includes);
        self.0.entry((user.flag_kinds(), has_runtime)).or_default()
    }
}

/// The lowest layer for a compile: what clang includes in every HIP source, and
/// `<hip/hip_runtime.h>` if the source starts with it.
pub fn plan(planner: &mut Planner<'_>, user: &Candidate<'_>, families: &mut Families) -> StepId {
    let (subject, whole, part) = if layers::starts_with_runtime(&user.leading.includes) {
        let name = HIP_RUNTIME.trim_matches(['<', '>']);
        (name, format!("#include {HIP_RUNTIME}\n"), SHARED_PART)
    } else {
        (CLANGS_HEADERS, String::new(), "")
    };
    let family = families.of(user);
    if user.arch.is_none() || family.archs.len() < 2 {
        return unshared_layer(planner, user, subject, &whole);
    }

    let first_summary = family.root.map(|root| root.summary);
    let summary = summary(planner, user, part, &whole, first_summary);
    let root = *family.root.get_or_insert_with(|| Root {
        pch: unshared_layer(planner, user, SHARED_HEADERS, part),
        summary,
    });
    let mut step = precompile(planner, user, subject, &whole, vec![root.pch, summary]);
    step.action = Some(Arc::new(ArchLayer {
        root: root.pch,
        summary,
        is_first_arch: first_summary.is_none(),
        system_dirs: planner.system_dirs(),
    }));
    // On top of the root it costs so little that one compile repays it.
    step.need = FOR_ANY_USER;
    add(planner, step)
}

fn unshared_layer(
    planner: &mut Planner<'_>,
    user: &Candidate<'_>,
    subject: &str,
    text: &str,
) -> StepId {
    // In bitcode, clang's own functions must come first, as they do with no layer.
    let mut below = None;
    if header_steps::makes_bitcode(planner, user) && !text.is_empty() {
        below = Some(unshared_layer(planner, user, CLANGS_HEADERS, ""));
    }
    let mut step = precompile(planner, user, subject, text, Vec::from_iter(below));
    let is_same = |other: &Step| other.output.as_str() == step.output.as_str();
    if let Some(already_planned) = planner.graph.steps.iter().position(is_same) {
        return already_planned;
    }
    step.action = Some(Arc::new(Layer {
        label: subject.to_owned(),
        below: below.map(|below| header_steps::use_of(planner, below, Vec::new())),
        system_dirs: planner.system_dirs(),
        safety: Safety::SystemHeadersOnly,
    }));
    // The layer changes the order of a device pass's IR. A first build without it would leave a
    // checkpoint that no later build matches.
    if user.arch.is_some() {
        step.need = FOR_ANY_USER;
    }
    add(planner, step)
}

fn add(planner: &mut Planner<'_>, step: Step) -> StepId {
    let args = pch::include_pch(step.output.as_str());
    header_steps::add_layer(planner, step, args)
}

fn precompile(
    planner: &Planner<'_>,
    user: &Candidate<'_>,
    subject: &str,
    text: &str,
    after: Vec<StepId>,
) -> Step {
    // Most of what is left of a small compile is instantiating the standard library's templates.
    // Doing it early could pick other overloads for a project's templates, so only these get it.
    let compiler = header_steps::compiler(planner, user, &["-fpch-instantiate-templates".into()]);
    let header = HeaderStep {
        user,
        subject,
        compiler: &compiler,
        // The subject tells a root from a layer with the same text on top of it.
        text: format!("// {subject}\n{text}"),
        after,
        owner: Owner::Everyone,
    };
    header.precompile(planner)
}

/// `part` is the root's text, and `whole` that of the layers on it. `first` is the first arch's
/// summary.
fn summary(
    planner: &mut Planner<'_>,
    user: &Candidate<'_>,
    part: &str,
    whole: &str,
    first: Option<StepId>,
) -> StepId {
    let compiler = header_steps::compiler(planner, user, &[]);
    let header = HeaderStep {
        user,
        subject: &format!("the macros of {SHARED_HEADERS}"),
        compiler: &compiler,
        text: format!("// Part of: {whole}\n{part}"),
        after: Vec::from_iter(first),
        owner: Owner::Everyone,
    };
    let mut step = header.preprocess(planner, "macros");
    let mut list_whole = None;
    if first.is_none() && !part.is_empty() {
        let whole = header_steps::generated_header(planner, whole.to_owned());
        let mut command = compiler.with([whole.clone()]);
        command.args(header_steps::preprocess_args());
        list_whole = Some(command);
        step.implicit_inputs.push(whole);
    }
    step.action = Some(Arc::new(Summary { list_whole, first }));
    planner.graph.add(step)
}
