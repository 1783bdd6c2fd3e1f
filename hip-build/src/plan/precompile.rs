//! Plans the precompiled headers, as a tree of layers for each pass and set of flags.
//!
//! The lowest layer holds HIP's own headers. Those above it cover the `#include` lines that several
//! sources start with. A compile uses the highest layer that is not refused.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::candidate::Candidate;
use super::checked_layers::{self, PlannedLayer, Request};
use super::layers::{self, Census, Cut, Kind};
use super::missed::Readers;
use super::planner::Planner;
use super::toolchain_layers::{self, Families};
use crate::base::digest::Digest;
use crate::config::flags;
use crate::graph::StepId;
use crate::toolchain::capabilities::SourceStart;
use crate::toolchain::pch::leading_includes::{Include, LeadingIncludes};
use crate::toolchain::pch::usage::LayerUse;

/// A source with this much code beyond its layers is guessed to spend its time generating code.
const SLOW_SOURCE_BYTES: usize = 32 << 10;

/// The layers that one compile could use, the best first.
type Stack = Vec<(Cut, LayerUse)>;

/// What the groups of one unit have in common.
struct Shared {
    families: Families,
    /// The first device layer for each set of flags and run of system headers.
    system_layers: HashMap<(Vec<flags::Kind>, Digest), StepId>,
}

/// Adds the layers, and gives each candidate's step its action.
pub fn plan(planner: &mut Planner<'_>, candidates: Vec<Candidate<'_>>) {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, candidate) in candidates.iter().enumerate() {
        if candidate.takes_layers {
            let key = (candidate.flag_kinds(), &candidate.arch);
            groups.entry(key).or_default().push(index);
        }
    }
    let mut shared = Shared {
        families: Families::new(&candidates),
        system_layers: HashMap::new(),
    };
    let mut stacks: Vec<Stack> = vec![Vec::new(); candidates.len()];
    for members in groups.into_values() {
        let group: Vec<&Candidate<'_>> = members.iter().map(|&index| &candidates[index]).collect();
        for (index, stack) in members
            .into_iter()
            .zip(plan_group(planner, &group, &mut shared))
        {
            stacks[index] = stack;
        }
    }
    pair_with_device_layers(&candidates, &mut stacks);

    let starts = planner.capabilities.source_starts.iter();
    let starts: Vec<&LeadingIncludes> = starts.map(SourceStart::for_first_arch).collect();
    let readers = Readers::new(&starts);
    for (candidate, stack) in candidates.into_iter().zip(stacks) {
        give_action(planner, candidate, stack, &readers);
    }
    if planner.config.precompile {
        warn_of_unused_names(planner, &starts);
    }
}

fn give_action(
    planner: &mut Planner<'_>,
    candidate: Candidate<'_>,
    stack: Stack,
    readers: &Readers<'_>,
) {
    let mut action = candidate.action;
    let mut covered = 0;
    if let Some((highest, _)) = stack.first() {
        covered = highest.length;
        action.missed = readers.missed(candidate.leading, covered, highest.kind == Kind::Named);
    }
    if let Some(back_end) = &mut action.back_end {
        back_end.is_probably_slow = is_probably_slow(candidate.leading, covered);
    }
    let step = &mut planner.graph.steps[candidate.step];
    for (_, layer) in stack {
        step.speedups.push(layer.step);
        step.speedups.extend(layer.checked_by);
        action.layers.push(layer);
    }
    step.action = Some(Arc::new(action));
}

/// Plans the layers of compiles that have the same pass and flags. Returns each one's stack.
fn plan_group<'a>(
    planner: &mut Planner<'_>,
    group: &[&Candidate<'a>],
    shared: &mut Shared,
) -> Vec<Stack> {
    let starts: Vec<&'a [Include]> = group.iter().map(|it| &it.leading.includes[..]).collect();
    // A lone source gains from its own headers once it is being edited.
    let fewest_users = planner.config.hip_sources().count().min(2);
    let census = Census::new(&starts, fewest_users);
    let mut planned: HashMap<Digest, PlannedLayer<'a>> = HashMap::new();
    let mut stacks = Vec::new();
    for (user, includes) in group.iter().zip(&starts) {
        let mut stack = Stack::new();
        let mut below = None;
        for cut in census.cuts(includes) {
            let prefix = layers::prefix(includes, cut.length);
            let layer = *planned
                .entry(prefix)
                .or_insert_with(|| plan_layer(planner, user, &starts, cut, below, shared));
            // A layer of headers that nobody named is often refused, so none is built on it.
            if cut.kind != Kind::Project {
                below = Some(layer);
            }
            let mut usage = layer.for_user(planner, includes, &user.flag_words);
            usage.users = census.users(includes, cut.length);
            stack.insert(0, (cut, usage));
        }
        stacks.push(stack);
    }
    stacks
}

/// `starts` are the leading includes of every compile in `user`'s group.
fn plan_layer<'a>(
    planner: &mut Planner<'_>,
    user: &Candidate<'a>,
    starts: &[&'a [Include]],
    cut: Cut,
    below: Option<PlannedLayer<'a>>,
    shared: &mut Shared,
) -> PlannedLayer<'a> {
    let includes = &user.leading.includes[..cut.length];
    if cut.kind == Kind::Toolchain {
        return PlannedLayer {
            step: toolchain_layers::plan(planner, user, &mut shared.families),
            includes,
            checked_by: None,
        };
    }
    let prefix = layers::prefix(includes, cut.length);
    let mut users = starts.to_vec();
    users.retain(|other| other.len() >= cut.length && layers::prefix(other, cut.length) == prefix);
    let mut request = Request {
        user,
        users: &users,
        cut,
        below,
        checked_by: None,
    };
    if cut.kind != Kind::System || user.arch.is_none() {
        return checked_layers::plan(planner, &request);
    }
    let key = (user.flag_kinds(), prefix);
    request.checked_by = shared.system_layers.get(&key).copied();
    let layer = checked_layers::plan(planner, &request);
    shared.system_layers.entry(key).or_insert(layer.step);
    layer
}

/// Gives each of the host's layers the device layer that checks it, and drops those that have none.
fn pair_with_device_layers(candidates: &[Candidate<'_>], stacks: &mut [Stack]) {
    let key = |user: &Candidate<'_>, cut: &Cut| {
        let prefix = layers::prefix(&user.leading.includes, cut.length);
        (user.source, prefix)
    };
    let mut checkers = HashMap::new();
    for (user, stack) in candidates.iter().zip(&*stacks) {
        if user.arch.is_some() {
            for (cut, layer) in stack {
                let compared = layer.checked_by.unwrap_or(layer.step);
                checkers.entry(key(user, cut)).or_insert(compared);
            }
        }
    }
    for (user, stack) in candidates.iter().zip(stacks) {
        if user.arch.is_none() {
            stack.retain_mut(|(cut, layer)| {
                if cut.kind == Kind::Toolchain {
                    return true;
                }
                layer.checked_by = checkers.get(&key(user, cut)).copied();
                layer.checked_by.is_some()
            });
        }
    }
}

/// `covered` is how many of the leading includes its highest layer holds.
fn is_probably_slow(leading: &LeadingIncludes, covered: usize) -> bool {
    let beyond_layers = leading.includes[covered..].iter();
    let own_bytes: usize = beyond_layers.map(|it| it.weight.project_bytes).sum();
    let is_template_library = |include: &Include| {
        let name = &include.header.name;
        include.header.file.is_none() && (name.ends_with(".hpp>") || name.starts_with("<thrust/"))
    };
    own_bytes + leading.other_bytes >= SLOW_SOURCE_BYTES
        || leading.includes.iter().any(is_template_library)
}

fn warn_of_unused_names(planner: &mut Planner<'_>, starts: &[&LeadingIncludes]) {
    let config = planner.config;
    for named in &config.precompile_headers {
        let mut includes = starts.iter().flat_map(|start| &start.includes);
        if !includes.any(|include| include.header.identity() == named.value) {
            planner.warnings.push(format!(
                "{} ({}) is not precompiled, since no source starts with it: name a header that \
                 the sources include before any other code",
                config.package.label(&named.value),
                named.origin
            ));
        }
    }
}
