//! Plans one layer of system or project headers: a step that checks them, and one that precompiles
//! them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::candidate::Candidate;
use super::header_steps::{self, FOR_ANY_USER, HeaderStep, Owner};
use super::layers::{self, Cut, Kind};
use super::path_maps;
use super::planner::Planner;
use crate::config::flags::Flag;
use crate::graph::StepId;
use crate::graph::command::{Arg, Value};
use crate::protocol::step::Role;
use crate::toolchain::pch;
use crate::toolchain::pch::check::{self, PchCheck};
use crate::toolchain::pch::layer::{Comparison, Layer, Safety};
use crate::toolchain::pch::leading_includes::Include;
use crate::toolchain::pch::usage::LayerUse;

#[derive(Clone, Copy)]
pub struct PlannedLayer<'a> {
    pub step: StepId,
    pub includes: &'a [Include],
    /// The same system headers for an earlier arch, whose IR is compared on behalf of both.
    pub checked_by: Option<StepId>,
}

impl PlannedLayer<'_> {
    /// How a command that starts with `includes` uses it.
    pub fn for_user(
        &self,
        planner: &Planner<'_>,
        includes: &[Include],
        flag_words: &[String],
    ) -> LayerUse {
        let enclosing = layers::enclosing(includes, self.includes, flag_words);
        LayerUse {
            checked_by: self.checked_by,
            ..header_steps::use_of(planner, self.step, enclosing)
        }
    }
}

pub struct Request<'r, 'a> {
    /// One of the compiles that will use it.
    pub user: &'r Candidate<'a>,
    /// The leading includes of all of them.
    pub users: &'r [&'a [Include]],
    pub cut: Cut,
    pub below: Option<PlannedLayer<'a>>,
    pub checked_by: Option<StepId>,
}

pub fn plan<'a>(planner: &mut Planner<'_>, request: &Request<'_, 'a>) -> PlannedLayer<'a> {
    let Request { user, cut, .. } = *request;
    let includes = most_deeply_nested(request.users, cut.length);
    let text = directives(layers::outermost(includes, cut.length)).concat();
    let label = includes[cut.length - 1].header.label();
    let maps = path_maps::for_layer(user.pass, &planner.config.package);
    let compiler = header_steps::compiler(planner, user, &maps);
    let mut after = Vec::new();
    let mut below = None;
    if let Some(layer) = request.below {
        after.push(layer.step);
        after.extend(layer.checked_by);
        below = Some(layer.for_user(planner, includes, &user.flag_words));
    }
    let header = |text: String| HeaderStep {
        user,
        subject: label,
        compiler: &compiler,
        text,
        after: after.clone(),
        owner: Owner::Package,
    };

    let twice = check::included_twice(&text, &included_again(request, includes));
    let mut step = header(twice).preprocess(planner, "check");
    let named = planner.config.precompile_headers.iter();
    step.role = Role::Check;
    step.action = Some(Arc::new(PchCheck {
        below: below.clone(),
        system_dirs: planner.system_dirs(),
        named: named.map(|header| header.value.clone()).collect(),
        has_extra_warnings: user.layer_flags.iter().any(turns_a_warning_on),
    }));
    let check = planner.graph.add(step);

    let mut step = header(text.clone()).precompile(planner);
    let args_to_use = |file: Arg| [maps.clone(), pch::include_pch(file)].concat();
    let is_host_system_layer = cut.kind == Kind::System && user.arch.is_none();
    step.implicit_inputs.push(planner.graph.output_of(check));
    step.action = Some(Arc::new(Layer {
        label: label.to_owned(),
        below,
        system_dirs: planner.system_dirs(),
        safety: Safety::Compared(Box::new(Comparison {
            check,
            compiler: compiler.clone(),
            includes: text,
            args: args_to_use(Value::Output.into()),
            is_checked_elsewhere: request.checked_by.is_some() || is_host_system_layer,
        })),
    }));
    // A named header can hide an error, and whether it does must not depend on earlier builds.
    if cut.kind == Kind::Named || header_steps::makes_bitcode(planner, user) {
        step.need = FOR_ANY_USER;
    }
    let args = args_to_use(step.output.as_str().into());
    PlannedLayer {
        step: header_steps::add_layer(planner, step, args),
        includes,
        checked_by: request.checked_by,
    }
}

/// Sources may nest the same headers differently. The layer follows the one with the fewest
/// outermost headers, where a named header encloses the most.
fn most_deeply_nested<'a>(users: &[&'a [Include]], length: usize) -> &'a [Include] {
    let outermost_count = |includes: &&&[Include]| layers::outermost(includes, length).len();
    &users
        .iter()
        .min_by_key(outermost_count)
        .unwrap_or(&users[0])[..length]
}

fn directives<'a>(includes: impl IntoIterator<Item = &'a Include>) -> Vec<String> {
    let directive = |include: &Include| format!("#include {}\n", include.header.argument);
    includes.into_iter().map(directive).collect()
}

/// The `#include` lines that a user of the layer will meet again, and that must then add nothing.
fn included_again(request: &Request<'_, '_>, includes: &[Include]) -> String {
    let guarded = includes.iter().filter(|it| it.header.looks_guarded());
    let mut again = BTreeSet::from_iter(directives(guarded));
    for user in request.users {
        again.extend(directives(layers::outermost(user, request.cut.length)));
    }
    again.into_iter().collect()
}

fn turns_a_warning_on(flag: &Flag) -> bool {
    let mut words = flag.other_words().iter();
    words.any(|word| word.starts_with("-W") && !word.starts_with("-Wno-"))
}
