//! Plans the layers that hold HIP's own headers. Archs with the same flags build theirs on one shared root.

use std::sync::Arc;

use super::compile::list_headers;
use super::header_steps::{HeaderStep, Owner};
use super::precompile::Candidate;
use super::{Planner, words};
use crate::config::target_id::TargetId;
use crate::graph::{Help, Step, StepId};
use crate::toolchain::pch::layer::{Check, Layer};
use crate::toolchain::pch::shared_root::{ArchLayer, Summary};
use crate::toolchain::pch::usage::LayerUse;
use crate::toolchain::pch::{self, HIP_RUNTIME};

const CLANGS_HEADERS: &str = "clang's HIP headers";
const SHARED_HEADERS: &str = "the headers that archs share";
/// Nearly all of `<hip/hip_runtime.h>`, and none of what depends on the arch. That it includes each of these is checked.
const SHARED_PART: &str = "#include <tuple>
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 7
#include <functional>
#endif
";

/// The roots of one unit.
pub struct Roots(Vec<Family>);

/// The device passes that have the same flags, and agree on whether they start with `<hip/hip_runtime.h>`.
struct Family {
    words: Vec<String>,
    has_runtime: bool,
    archs: Vec<TargetId>,
    root: Option<Root>,
}

#[derive(Clone, Copy)]
struct Root {
    pch: StepId,
    /// That of the arch which it is built for.
    summary: StepId,
}

impl Roots {
    pub fn new(candidates: &[Candidate<'_>]) -> Self {
        let mut roots = Self(Vec::new());
        for candidate in candidates.iter().filter(|candidate| candidate.takes_layers) {
            let first = candidate.opening.includes.first();
            let family = roots.family(
                candidate,
                first.is_some_and(|first| first.header.name == HIP_RUNTIME),
            );
            family.archs.extend(
                candidate
                    .arch
                    .clone()
                    .filter(|arch| !family.archs.contains(arch)),
            );
        }
        roots
    }

    fn family(&mut self, user: &Candidate<'_>, has_runtime: bool) -> &mut Family {
        let found = self
            .0
            .iter()
            .position(|family| family.has_runtime == has_runtime && family.words == user.words);
        if found.is_none() {
            self.0.push(Family {
                words: user.words.clone(),
                has_runtime,
                archs: Vec::new(),
                root: None,
            });
        }
        let index = found.unwrap_or(self.0.len() - 1);
        &mut self.0[index]
    }
}

impl Planner<'_> {
    pub fn toolchain_layer(
        &mut self,
        user: &Candidate<'_>,
        has_runtime: bool,
        roots: &mut Roots,
    ) -> StepId {
        let whole = if has_runtime {
            format!("#include {HIP_RUNTIME}\n")
        } else {
            String::new()
        };
        let subject = if has_runtime {
            HIP_RUNTIME.trim_matches(['<', '>'])
        } else {
            CLANGS_HEADERS
        };
        let family = roots.family(user, has_runtime);
        if user.arch.is_none() || family.archs.len() < 2 {
            return self.unshared_layer(user, subject, whole);
        }

        let part = if has_runtime { SHARED_PART } else { "" };
        let is_first_arch = family.root.is_none();
        let summary = self.summary(user, part, &whole, family.root.map(|root| root.summary));
        let new_root = || Root {
            pch: self.unshared_layer(user, SHARED_HEADERS, part.to_owned()),
            summary,
        };
        let root = *family.root.get_or_insert_with(new_root);
        let mut step = self.toolchain_step(user, subject, whole, vec![root.pch, summary]);
        let (command, system_dirs) = (
            step.command.clone(),
            self.inputs.survey.system_includes.clone(),
        );
        step.action = Some(Arc::new(ArchLayer {
            command,
            root: root.pch,
            summary,
            is_first_arch,
            system_dirs,
        }));
        // On top of the root it costs so little that it pays for one compile.
        step.helps = Some(Help {
            arguments: pch::include_pch(step.output.as_str()),
            is_always_built: true,
        });
        self.plan.graph.add(step)
    }

    fn unshared_layer(&mut self, user: &Candidate<'_>, subject: &str, text: String) -> StepId {
        // In bitcode, clang's own functions must come first, as they do with no layer.
        let mut below = None;
        if self.makes_bitcode(user) && !text.is_empty() {
            below = Some(self.unshared_layer(user, CLANGS_HEADERS, String::new()));
        }
        let mut step = self.toolchain_step(user, subject, text, below.into_iter().collect());
        if let Some(twin) = self
            .plan
            .graph
            .steps
            .iter()
            .position(|other| other.output == step.output)
        {
            return twin;
        }
        step.action = Some(Arc::new(Layer {
            label: subject.to_owned(),
            command: step.command.clone(),
            below: below.map(|step| LayerUse::new(step, Vec::new())),
            system_dirs: self.inputs.survey.system_includes.clone(),
            check: Check::SystemHeadersOnly,
        }));
        // It changes the order of a device pass's IR, so a first build without it would leave a key that never matches.
        let is_always_built = user.arch.is_some();
        step.helps = Some(Help {
            arguments: pch::include_pch(step.output.as_str()),
            is_always_built,
        });
        self.plan.graph.add(step)
    }

    fn toolchain_step(
        &self,
        user: &Candidate<'_>,
        subject: &str,
        text: String,
        after: Vec<StepId>,
    ) -> Step {
        // Most of what is left of a small compile is instantiating the standard library's templates. For a project's
        // templates that could pick other overloads, so it is done for these headers only.
        let compiler = self.header_compiler(user, &words(&["-fpch-instantiate-templates"]));
        // The subject tells a root from a layer with the same text on top of it.
        let text = format!("// {subject}\n{text}");
        self.pch_step(
            user,
            HeaderStep {
                subject,
                compiler: &compiler,
                text,
                after,
                owner: Owner::Everyone,
            },
        )
    }

    /// `part` is the root's text, and `whole` that of the layers on it.
    fn summary(
        &mut self,
        user: &Candidate<'_>,
        part: &str,
        whole: &str,
        first: Option<StepId>,
    ) -> StepId {
        let compiler = self.header_compiler(user, &[]);
        let header = HeaderStep {
            subject: &format!("the macros of {SHARED_HEADERS}"),
            compiler: &compiler,
            text: format!("// Part of: {whole}\n{part}"),
            after: Vec::from_iter(first),
            owner: Owner::Everyone,
        };
        let mut step = self.helper_step(user, header);
        step.output.set_extension("macros");
        let ending = [
            words(&["-E", "-dD", "-w", "-o", step.output.as_str()]),
            list_headers(&step.output),
        ]
        .concat();
        step.command.extend_from_slice(&ending);
        let mut list_whole = None;
        if first.is_none() && !part.is_empty() {
            let whole = self.generated_header(whole.to_owned());
            list_whole = Some([compiler, vec![whole.0.to_string()], ending].concat());
            step.generated.push(whole);
        }
        step.action = Some(Arc::new(Summary {
            command: step.command.clone(),
            list_whole,
            first,
        }));
        step.helps = Some(Help::default());
        self.plan.graph.add(step)
    }
}
