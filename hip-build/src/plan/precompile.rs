//! Plans the precompiled headers, as a tree for each distinct set of flags.
//!
//! A root holds what clang includes in every HIP source, with `<hip/hip_runtime.h>` where sources start with it. Above
//! are the longer runs of headers that several sources start with. A compile uses the highest layer that is usable.

use std::collections::BTreeMap;

use super::compile::{HOST, list_headers};
use super::{Planner, pass, words};
use crate::config::Config;
use crate::config::flags::Flag;
use crate::digest::Digest;
use crate::graph::{Gate, Help, Role, Step, StepId};
use crate::headers::opening::{self, Include, Opening};
use crate::headers::vet;

/// Flags that change what comes before a source's first line, or how it is compiled, in ways that are not modelled.
const RULE_IT_OUT: [&str; 8] =
    ["-imacros", "-include-pch", "--include", "-fmodule", "-save-temps", "--save-temps", "-Wp,", "-Xpreprocessor"];

pub struct Candidate {
    step: StepId,
    /// The compile's command, less the source and the forced includes.
    command: Vec<String>,
    run: Vec<Include>,
}

impl Candidate {
    pub fn new(
        step: StepId,
        pass_command: Vec<String>,
        flags: &[Flag],
        opening: &Opening,
        config: &Config,
    ) -> Option<Self> {
        let (forced, others): (Vec<Flag>, Vec<Flag>) =
            flags.iter().cloned().partition(|flag| flag.value_of("-include").is_some());
        let is_unmodelled = |word: &String| RULE_IT_OUT.iter().any(|prefix| word.starts_with(prefix));
        let other_words = pass::compile_words(&others);
        if pass::compile_words(flags).iter().any(is_unmodelled) || other_words.iter().any(|word| word == "-include") {
            return None;
        }
        let mut run: Vec<Include> = forced
            .iter()
            .filter_map(|flag| flag.value_of("-include"))
            .map(|name| opening::forced(name, &config.package.dir))
            .collect();
        run.extend(opening.iter().cloned());
        run.truncate(run.iter().position(|include| !include.can_be_spelled()).unwrap_or(run.len()));
        Some(Self { step, command: [pass_command, other_words].concat(), run })
    }
}

impl Planner<'_> {
    pub fn precompile(&mut self) {
        let candidates = std::mem::take(&mut self.candidates);
        let mut groups: BTreeMap<&[String], Vec<&Candidate>> = BTreeMap::new();
        for candidate in &candidates {
            groups.entry(&candidate.command).or_default().push(candidate);
        }
        for group in groups.values() {
            // A lone source gains from its own headers once it is being edited.
            let fewest_users = self.config.sources.hip.len().min(2);
            let mut layers: BTreeMap<&[Include], StepId> = BTreeMap::new();
            let highest = |layers: &BTreeMap<&[Include], StepId>, run: &[Include]| {
                (0..=run.len()).rev().find_map(|length| Some((length, *layers.get(&run[..length])?)))
            };
            // A layer sorts its `extern "C"` functions by name, which shows in bitcode. So that no code moves in an RDC
            // link, clang's own come first in a layer of their own, and layers are used whether or not they pay.
            let makes_bitcode = self.config.rdc && self.plan.graph.steps[group[0].step].pass != HOST;
            for run in choose_layers(group, fewest_users, makes_bitcode) {
                let step = self.layer(group[0], run, highest(&layers, run), makes_bitcode);
                layers.insert(run, step);
            }
            for candidate in group {
                self.plan.graph.steps[candidate.step].helper = highest(&layers, &candidate.run).map(|(_, step)| step);
            }
        }
    }

    /// `below` is the layer that this one is built on, with the length of its run.
    fn layer(
        &mut self,
        user: &Candidate,
        run: &[Include],
        below: Option<(usize, StepId)>,
        is_always_built: bool,
    ) -> StepId {
        let package = &self.config.package;
        let directives = |includes: &[Include]| includes.iter().map(Include::directive).collect::<String>();
        let header =
            |text: String| (self.inputs.precompiled_dir.join(format!("{}.h", Digest::of(text.as_bytes()))), text);
        let mut generated = vec![header(directives(&run[below.map_or(0, |(length, _)| length)..]))];

        // The layer names the project's headers by absolute path. `__FILE__` must not show that.
        let mapping = pass::path_mapping(&[user.command.clone(), vec![directives(run)]].concat(), package);
        let mut arguments =
            if run.iter().any(Include::is_file) { pass::prefix_maps(package).to_vec() } else { Vec::new() };
        let base = [user.command.clone(), mapping, words(&["-fuse-cuid=none", "-x", "hip"])].concat();
        let below_output = below.map(|(_, step)| self.plan.graph.steps[step].output.to_string());
        // A layer holds absolute paths. Only one that can read nothing of a package's own may serve other packages.
        let searches_own_folders =
            self.plan.graph.steps[user.step].listing.as_ref().is_some_and(|it| !it.search.is_empty());
        let is_shared = is_toolchain_layer(run) && !searches_own_folders && self.inputs.flag_files.is_empty();
        let owner = (!is_shared).then(|| package.dir.to_string());
        let facts = [directives(run), self.inputs.survey.identity.to_string()];
        let identity = base.iter().cloned().chain(facts).chain(below_output).chain(owner);
        let output = self.inputs.precompiled_dir.join(format!("{}.pch", Digest::of_list(identity)));

        // Our own signatures decide when it is stale. With timestamps, a touched header would be a fatal error.
        let mut command = [
            base.clone(),
            words(&[generated[0].0.as_str(), "-S", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp"]),
        ]
        .concat();
        command.extend(words(&["-o", output.as_str()]));
        command.extend(list_headers(&output));
        let (gate, prelude) = if is_toolchain_layer(run) {
            // Most of what is left of a small compile is instantiating the standard library's templates. For a
            // project's templates that could pick other overloads, so it is done for these headers only.
            command.push("-fpch-instantiate-templates".into());
            (Gate::SystemHeadersOnly, None)
        } else {
            generated.push(header(format!("{0}{1}\n{0}", directives(run), vet::SECOND_TIME)));
            let preprocess =
                words(&[generated[1].0.as_str(), "-E", "-dD", "-o", &format!("{output}{}", Step::PREPROCESSED)]);
            let trusted = vec![
                format!("{}/hip/", self.inputs.toolchain.include_dir),
                "/lib/clang/".into(),
                "/include/c++/".into(),
            ];
            (Gate::Vetted(trusted), Some([base, preprocess, list_headers(&output)].concat()))
        };
        arguments.extend(words(&["-Xclang", "-include-pch", "-Xclang", output.as_str()]));

        let user = &self.plan.graph.steps[user.step];
        let step = Step {
            role: Role::Precompile,
            subject: run.last().map_or("clang's HIP headers".into(), |include| include.label(package)),
            pass: user.pass.clone(),
            command,
            prelude,
            output,
            generated,
            reads: self.inputs.flag_files.to_vec(),
            after: below.map(|(_, step)| step).into_iter().collect(),
            listing: user.listing.clone(),
            helper: below.map(|(_, step)| step),
            helps: Some(Help { arguments, gate, is_always_built }),
            may_fail: true,
            ..Step::default()
        };
        self.plan.graph.add(step)
    }
}

fn is_toolchain_layer(run: &[Include]) -> bool {
    run.is_empty() || run == [Include::hip_runtime()]
}

/// The runs that get a layer, each after those that it starts with.
fn choose_layers<'a>(group: &[&'a Candidate], fewest_users: usize, needs_root: bool) -> Vec<&'a [Include]> {
    let mut users: BTreeMap<&[Include], usize> = BTreeMap::new();
    for candidate in group {
        (0..=candidate.run.len()).for_each(|length| *users.entry(&candidate.run[..length]).or_default() += 1);
    }
    let mut chosen: Vec<&[Include]> = vec![&[]; needs_root.into()];
    for run in group.iter().map(|candidate| &candidate.run[..]) {
        let start = usize::from(run.first() == Some(&Include::hip_runtime()));
        chosen.push(&run[..start]);
        let lengths: Vec<usize> = (start + 1..=run.len())
            .filter(|&length| run[length - 1].is_heavy && users[&run[..length]] >= fewest_users)
            .collect();
        for (index, &length) in lengths.iter().enumerate() {
            // A layer ends where users part ways, and before a project's header, which may prove unsafe.
            let ends_here = lengths.get(index + 1).is_none_or(|&next| {
                users[&run[..next]] < users[&run[..length]] || (run[next - 1].is_file() && !run[length - 1].is_file())
            });
            chosen.extend(ends_here.then_some(&run[..length]));
        }
    }
    chosen.sort();
    chosen.dedup();
    chosen
}
