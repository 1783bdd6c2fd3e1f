//! What the steps that read a generated header have in common: their command, and the name of their
//! output in the cache.

use camino::Utf8PathBuf;

use super::candidate::Candidate;
use super::path_maps::Paths;
use super::planner::Planner;
use super::tracking;
use crate::base::digest::Digest;
use crate::graph::command::{Arg, Command, Value};
use crate::graph::{Need, Reuse, Step, StepId, Subject};
use crate::protocol::step::Role;
use crate::toolchain::pch::usage::{Enclosing, LayerUse};
use crate::toolchain::{flags, tools};

/// Precompiling costs about one compile. A second user repays that, and so does the next edit.
pub const IF_IT_PAYS: Need = Need::OnDemand { min_users: 2 };
pub const FOR_ANY_USER: Need = Need::OnDemand { min_users: 1 };

/// Who may use a step's output in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Package,
    Everyone,
}

pub struct HeaderStep<'a> {
    /// The compile whose flags and pass it has.
    pub user: &'a Candidate<'a>,
    pub subject: &'a str,
    /// From [`compiler`].
    pub compiler: &'a Command,
    /// The generated header's.
    pub text: String,
    /// The steps that it is built from.
    pub after: Vec<StepId>,
    pub owner: Owner,
}

/// A layer sorts its `extern "C"` functions by name, which shows in bitcode. So that no code moves
/// in an RDC link from one build to the next, such a compile uses layers whether or not they pay.
pub fn makes_bitcode(planner: &Planner<'_>, user: &Candidate<'_>) -> bool {
    planner.config.rdc && user.arch.is_some()
}

pub fn generated_header(planner: &Planner<'_>, text: String) -> Value {
    let name = format!("{}.h", Digest::of(text.as_bytes()));
    Value::Generated(planner.graph.on_demand_dir.join(name), text)
}

/// The user's compiler and flags with `extra`, up to where the header goes.
pub fn compiler(planner: &Planner<'_>, user: &Candidate<'_>, extra: &[Arg]) -> Command {
    let mut command = planner.pass_command(user.arch.as_ref());
    let paths = Paths {
        flags: &user.layer_flags,
        pass: user.pass,
        source: None,
    };
    command
        .args(paths.maps(planner))
        .args(flags::compile_args(&user.layer_flags))
        .args(extra)
        .args(["-fuse-cuid=none", "-x", "hip"]);
    command
}

/// What follows a header to preprocess it with its macros kept.
pub fn preprocess_args() -> Vec<Arg> {
    let mut args = ["-E", "-dD", "-w"].map(Arg::from).to_vec();
    args.extend(tools::output());
    args.extend(tools::depfile());
    args
}

impl HeaderStep<'_> {
    /// The step that precompiles the header. It has no action yet.
    pub fn precompile(self, planner: &Planner<'_>) -> Step {
        // The executor decides when it is stale. With timestamps, clang would refuse it as soon as
        // a header was touched.
        let mut args = vec![Arg::from("-S")];
        args.extend(tools::for_frontend(["-emit-pch", "-fno-pch-timestamp"]));
        args.extend(tools::output());
        args.extend(tools::depfile());
        self.step(planner, args, "pch")
    }

    /// The step that preprocesses the header. It has no action yet.
    pub fn preprocess(self, planner: &Planner<'_>, extension: &str) -> Step {
        self.step(planner, preprocess_args(), extension)
    }

    fn step(self, planner: &Planner<'_>, last_args: Vec<Arg>, extension: &str) -> Step {
        let graph = &planner.graph;
        let user = &graph.steps[self.user.step];
        let mut command = self.compiler.with([generated_header(planner, self.text)]);
        let mut identity = command.words_without_output();
        identity.push(planner.capabilities.identity.to_string());
        let mut implicit_inputs = tracking::header_inputs(planner, self.user.pass);
        let names_files = !implicit_inputs.is_empty();
        for &before in &self.after {
            identity.push(graph.steps[before].output.to_string());
            implicit_inputs.push(graph.output_of(before));
        }
        // A layer holds absolute paths. It may serve other packages only if it can read nothing of
        // this one's.
        let system_dirs = &planner.capabilities.compiler.system_includes;
        let is_everyones = |dir: &Utf8PathBuf| dir.is_absolute() && system_dirs.contains(dir);
        let has_own_dirs = !user.search.dirs.iter().all(is_everyones);
        if self.owner == Owner::Package || names_files || has_own_dirs {
            identity.push(planner.config.package.dir.to_string());
            identity.push(planner.config.name.clone());
        }
        command.args(last_args);
        let name = format!("{}.{extension}", Digest::of_list(identity));
        Step {
            role: Role::Precompile,
            subject: Subject::Headers(self.subject.to_owned()),
            pass: user.pass.clone(),
            command: Some(command),
            implicit_inputs,
            search: user.search.clone(),
            output: graph.on_demand_dir.join(name),
            need: IF_IT_PAYS,
            reuse: Reuse::InPlace,
            ..Step::default()
        }
    }
}

/// Adds a layer's step. `args` are what a command adds to start from it.
pub fn add_layer(planner: &mut Planner<'_>, step: Step, args: Vec<Arg>) -> StepId {
    let id = planner.graph.add(step);
    planner.notes.pch_args.insert(id, args);
    id
}

/// How a command uses a layer that [`add_layer`] added.
pub fn use_of(planner: &Planner<'_>, layer: StepId, enclosing: Vec<Enclosing>) -> LayerUse {
    LayerUse {
        step: layer,
        label: planner.graph.steps[layer].subject.to_string(),
        args: planner.notes.pch_args[&layer].clone(),
        users: 0,
        enclosing,
        checked_by: None,
    }
}
