//! Plans the precompiled headers, as a tree of layers for each distinct set of flags.
//!
//! The lowest layer holds HIP's own headers. Those above it cover the `#include` lines that several sources start with.
//! A compile uses the highest layer that is not refused.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::compile::list_headers;
use super::header_steps::{HeaderStep, Owner};
use super::layers::{self, Census, Cut, Kind};
use super::missed::Readers;
use super::toolchain_layers::Roots;
use super::{Planner, path_maps, words};
use crate::base::digest::Digest;
use crate::config::target_id::TargetId;
use crate::graph::{Help, StepId};
use crate::toolchain::compile::Compile;
use crate::toolchain::pch;
use crate::toolchain::pch::layer::{self, Check, Layer, Questions};
use crate::toolchain::pch::leading_includes::{Include, LeadingIncludes};
use crate::toolchain::pch::usage::LayerUse;

/// A source with this much code of its own, beyond its layers, is guessed to spend its time generating code.
const SLOW_SOURCE_BYTES: usize = 32 << 10;

/// A compile whose action is complete but for its layers.
pub struct Candidate<'a> {
    pub step: StepId,
    /// Its index among the HIP sources.
    pub source: usize,
    pub arch: Option<TargetId>,
    /// Its flags, less the forced includes.
    pub words: Vec<String>,
    pub opening: &'a LeadingIncludes,
    pub takes_layers: bool,
    pub action: Compile,
}

/// The layers that one compile could use, the best first.
type Stack = Vec<(Cut, LayerUse)>;

/// A planned layer.
#[derive(Clone, Copy)]
struct Planned<'a> {
    step: StepId,
    includes: &'a [Include],
    /// The same system headers for an earlier arch, whose IR is compared for both.
    twin: Option<StepId>,
}

impl Planned<'_> {
    fn for_user(&self, includes: &[Include]) -> LayerUse {
        LayerUse {
            twin: self.twin,
            ..LayerUse::new(self.step, layers::enclosing(includes, self.includes))
        }
    }
}

/// What the groups of one unit have in common.
struct Shared {
    roots: Roots,
    /// The first device layer for each run of system headers, by the digests of its flags and its includes.
    system_layers: HashMap<(Digest, Digest), StepId>,
}

impl Planner<'_> {
    pub fn precompile(&mut self) {
        let candidates = std::mem::take(&mut self.candidates);
        let mut groups: BTreeMap<(Vec<String>, Option<TargetId>), Vec<usize>> = BTreeMap::new();
        for (index, candidate) in candidates
            .iter()
            .enumerate()
            .filter(|(_, candidate)| candidate.takes_layers)
        {
            groups
                .entry((candidate.words.clone(), candidate.arch.clone()))
                .or_default()
                .push(index);
        }
        let openings: Vec<&LeadingIncludes> = self
            .inputs
            .openings
            .iter()
            .map(|searches| &searches[0].1)
            .collect();
        let readers = Readers::new(&openings);
        let mut shared = Shared {
            roots: Roots::new(&candidates),
            system_layers: HashMap::new(),
        };
        let mut stacks: Vec<Stack> = vec![Vec::new(); candidates.len()];
        for members in groups.values() {
            let group: Vec<&Candidate<'_>> =
                members.iter().map(|&index| &candidates[index]).collect();
            for (&index, stack) in members.iter().zip(self.plan_group(&group, &mut shared)) {
                stacks[index] = stack;
            }
        }
        pair_with_device_layers(&candidates, &mut stacks);
        for (
            Candidate {
                step,
                opening,
                mut action,
                ..
            },
            stack,
        ) in candidates.into_iter().zip(stacks)
        {
            let highest = stack.first().map(|(cut, _)| *cut);
            if let Some(Cut { length, kind }) = highest {
                action.missed = readers.missed(opening, length, kind == Kind::Named);
            }
            if let Some(back_end) = &mut action.back_end {
                back_end.is_probably_slow =
                    is_probably_slow(opening, highest.map_or(0, |cut| cut.length));
            }
            action.layers = stack.into_iter().map(|(_, layer)| layer).collect();
            let step = &mut self.plan.graph.steps[step];
            for layer in &action.layers {
                step.helpers.push(layer.step);
                step.helpers.extend(layer.twin);
            }
            step.action = Some(Arc::new(action));
        }
        self.warn_of_unused_names(&openings);
    }

    fn plan_group(&mut self, group: &[&Candidate<'_>], shared: &mut Shared) -> Vec<Stack> {
        let openings: Vec<&[Include]> = group
            .iter()
            .map(|candidate| &candidate.opening.includes[..])
            .collect();
        // A lone source gains from its own headers once it is being edited.
        let census = Census::new(&openings, self.config.hip_sources().count().min(2));
        let mut planned: HashMap<Digest, Planned<'_>> = HashMap::new();
        let mut results = Vec::new();
        for (user, includes) in group.iter().zip(&openings) {
            let (mut stack, mut below) = (Stack::new(), None);
            for cut in census.cuts(includes) {
                let prefix = layers::prefix(includes, cut.length);
                let layer = *planned.entry(prefix).or_insert_with(|| match cut.kind {
                    Kind::Toolchain => {
                        let step = self.toolchain_layer(user, cut.length > 0, &mut shared.roots);
                        Planned {
                            step,
                            includes: &includes[..cut.length],
                            twin: None,
                        }
                    }
                    _ => {
                        let shares_it = |other: &&[Include]| {
                            other
                                .get(cut.length - 1)
                                .is_some_and(|it| it.prefix == prefix)
                        };
                        let users: Vec<&[Include]> =
                            openings.iter().copied().filter(shares_it).collect();
                        if cut.kind != Kind::System || user.arch.is_none() {
                            return self.checked_layer(user, &users, cut, below, None);
                        }
                        let key = (Digest::of_list(&user.words), prefix);
                        let layer = self.checked_layer(
                            user,
                            &users,
                            cut,
                            below,
                            shared.system_layers.get(&key).copied(),
                        );
                        shared.system_layers.entry(key).or_insert(layer.step);
                        layer
                    }
                });
                if cut.kind != Kind::Project {
                    below = Some(layer);
                }
                stack.insert(
                    0,
                    (
                        cut,
                        LayerUse {
                            users: census.users(includes, cut.length),
                            ..layer.for_user(includes)
                        },
                    ),
                );
            }
            results.push(stack);
        }
        results
    }

    /// `users` are the openings that start with the layer's headers.
    fn checked_layer<'o>(
        &mut self,
        user: &Candidate<'_>,
        users: &[&'o [Include]],
        cut: Cut,
        below: Option<Planned<'_>>,
        twin: Option<StepId>,
    ) -> Planned<'o> {
        let directive = |include: &Include| format!("#include {}\n", include.header.argument);
        // Sources may nest the same headers differently. The most deeply nested way has named headers around the most.
        let simplest = users
            .iter()
            .min_by_key(|includes| layers::outermost(includes, cut.length).len());
        let includes = &simplest.unwrap_or(&users[0])[..cut.length];
        let text: String = layers::outermost(includes, cut.length)
            .into_iter()
            .map(directive)
            .collect();
        let mut again = BTreeSet::new();
        again.extend(
            includes
                .iter()
                .filter(|include| include.header.looks_guarded())
                .map(directive),
        );
        for other in users {
            again.extend(
                layers::outermost(other, cut.length)
                    .into_iter()
                    .map(directive),
            );
        }
        let twice = self.generated_header(layer::included_twice(
            &text,
            &again.into_iter().collect::<String>(),
        ));

        let maps = path_maps::for_layer(&user.words, &self.config.package);
        let compiler = self.header_compiler(user, &maps);
        let label = includes[cut.length - 1].header.label();
        let after = below
            .iter()
            .flat_map(|below| [Some(below.step), below.twin])
            .flatten()
            .collect();
        let header = HeaderStep {
            subject: label,
            compiler: &compiler,
            text: text.clone(),
            after,
            owner: Owner::Package,
        };
        let mut step = self.pch_step(user, header);
        let arguments = [maps, pch::include_pch(step.output.as_str())].concat();
        let preprocess = [
            compiler.clone(),
            words(&[twice.0.as_str(), "-E", "-dD", "-w"]),
            list_headers(&step.output),
        ];
        let named = self
            .config
            .precompile_headers
            .iter()
            .map(|header| header.value.clone())
            .collect();
        step.action = Some(Arc::new(Layer {
            label: label.to_owned(),
            command: step.command.clone(),
            below: below.map(|below| below.for_user(includes)),
            system_dirs: self.inputs.survey.system_includes.clone(),
            check: Check::Full(Questions {
                compiler,
                preprocess: preprocess.concat(),
                includes: text,
                arguments: arguments.clone(),
                named,
                has_twin: twin.is_some() || (cut.kind == Kind::System && user.arch.is_none()),
            }),
        }));
        step.generated.push(twice);
        // A named header can hide an error, and whether it does must not depend on what was built before.
        step.helps = Some(Help {
            arguments,
            is_always_built: cut.kind == Kind::Named || self.makes_bitcode(user),
        });
        Planned {
            step: self.plan.graph.add(step),
            includes,
            twin,
        }
    }

    fn warn_of_unused_names(&mut self, openings: &[&LeadingIncludes]) {
        for named in self
            .config
            .precompile_headers
            .iter()
            .filter(|_| self.config.precompile)
        {
            let is_it = |include: &Include| include.header.identity() == named.value;
            if !openings
                .iter()
                .any(|opening| opening.includes.iter().any(is_it))
            {
                self.warnings.push(format!(
                    "{} ({}) is not precompiled, since no source starts with it: name a header that the sources \
                     include before any other code",
                    self.config.package.label(&named.value),
                    named.origin
                ));
            }
        }
    }
}

/// Gives each of the host's layers its device twin, and drops those that have none.
fn pair_with_device_layers(candidates: &[Candidate<'_>], stacks: &mut [Stack]) {
    let key = |user: &Candidate<'_>, cut: &Cut| {
        (
            user.source,
            layers::prefix(&user.opening.includes, cut.length),
        )
    };
    let mut twins = HashMap::new();
    for (user, stack) in candidates
        .iter()
        .zip(&*stacks)
        .filter(|(user, _)| user.arch.is_some())
    {
        for (cut, layer) in stack {
            twins
                .entry(key(user, cut))
                .or_insert(layer.twin.unwrap_or(layer.step));
        }
    }
    for (user, stack) in candidates
        .iter()
        .zip(stacks)
        .filter(|(user, _)| user.arch.is_none())
    {
        for (cut, layer) in stack
            .iter_mut()
            .filter(|(cut, _)| cut.kind != Kind::Toolchain)
        {
            layer.twin = twins.get(&key(user, cut)).copied();
        }
        stack.retain(|(cut, layer)| cut.kind == Kind::Toolchain || layer.twin.is_some());
    }
}

fn is_probably_slow(opening: &LeadingIncludes, covered: usize) -> bool {
    let beyond_layers = opening.includes[covered..]
        .iter()
        .map(|include| include.weight.project_bytes);
    let is_template_library = |include: &Include| {
        let name = &include.header.name;
        include.header.file.is_none() && (name.ends_with(".hpp>") || name.starts_with("<thrust/"))
    };
    beyond_layers.sum::<usize>() + opening.other_bytes >= SLOW_SOURCE_BYTES
        || opening.includes.iter().any(is_template_library)
}
