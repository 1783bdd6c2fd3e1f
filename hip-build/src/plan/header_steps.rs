//! What the steps that read a generated header have in common: their command, and their output's name in the cache.

use camino::Utf8PathBuf;

use super::compile::list_headers;
use super::precompile::Candidate;
use super::{Planner, pass, words};
use crate::base::digest::Digest;
use crate::graph::{Role, Step, StepId};

pub struct HeaderStep<'a> {
    pub subject: &'a str,
    /// From `header_compiler`.
    pub compiler: &'a [String],
    /// The header's.
    pub text: String,
    pub after: Vec<StepId>,
    pub owner: Owner,
}

/// Who may use a helper's output in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Package,
    Everyone,
}

impl Planner<'_> {
    /// A layer sorts its `extern "C"` functions by name, which shows in bitcode. So that no code moves in an RDC link
    /// from one build to the next, layers are used there whether or not they pay.
    pub fn makes_bitcode(&self, user: &Candidate<'_>) -> bool {
        self.config.rdc && user.arch.is_some()
    }

    pub fn generated_header(&self, text: String) -> (Utf8PathBuf, String) {
        (
            self.inputs
                .precompiled_dir
                .join(format!("{}.h", Digest::of(text.as_bytes()))),
            text,
        )
    }

    /// The user's compiler and flags, up to where the header goes.
    pub fn header_compiler(&self, user: &Candidate<'_>, maps: &[String]) -> Vec<String> {
        let mut command = [self.pass_command(user.arch.as_ref()), user.words.clone()].concat();
        command.extend(pass::path_mapping(&command, &self.config.package));
        command.extend_from_slice(maps);
        command.extend(words(&["-fuse-cuid=none", "-x", "hip"]));
        command
    }

    /// A step that precompiles the header. It lacks its action, and what makes it a helper.
    pub fn pch_step(&self, user: &Candidate<'_>, header: HeaderStep<'_>) -> Step {
        let mut step = self.helper_step(user, header);
        step.output.set_extension("pch");
        // Our own signatures decide when it is stale. With timestamps, a touched header would be a fatal error.
        step.command.extend(words(&[
            "-S",
            "-Xclang",
            "-emit-pch",
            "-Xclang",
            "-fno-pch-timestamp",
        ]));
        step.command.extend(words(&["-o", step.output.as_str()]));
        step.command.extend(list_headers(&step.output));
        step
    }

    /// A step that reads the header. Its command ends there, and its output has no extension.
    pub fn helper_step(&self, user: &Candidate<'_>, header: HeaderStep<'_>) -> Step {
        let HeaderStep {
            subject,
            compiler,
            text,
            after,
            owner,
        } = header;
        let (steps, header) = (&self.plan.graph.steps, self.generated_header(text));
        let user = &steps[user.step];
        let command = [compiler, &[header.0.to_string()]].concat();
        let mut identity = command.clone();
        identity.push(self.inputs.survey.identity.to_string());
        identity.extend(after.iter().map(|&before| steps[before].output.to_string()));
        // A layer holds absolute paths. Only one that can read nothing of a package's own may serve other packages.
        let searches_own_folders = user
            .listing
            .as_ref()
            .is_some_and(|listing| !listing.search.is_empty());
        if owner == Owner::Package || searches_own_folders || !self.inputs.flag_files.is_empty() {
            identity.extend(words(&[
                self.config.package.dir.as_str(),
                &self.config.name,
            ]));
        }
        Step {
            role: Role::Precompile,
            subject: subject.to_owned(),
            pass: user.pass.clone(),
            command,
            output: self
                .inputs
                .precompiled_dir
                .join(Digest::of_list(identity).to_string()),
            generated: vec![header],
            reads: self.inputs.flag_files.to_vec(),
            after,
            listing: user.listing.clone(),
            may_fail: true,
            ..Step::default()
        }
    }
}
