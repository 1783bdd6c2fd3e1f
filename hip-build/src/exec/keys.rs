//! The hashes that say whether two runs of a step are the same.

use super::files::Files;
use super::record::Record;
use crate::base::digest::Digest;
use crate::base::paths::OUT_DIR_LABEL;
use crate::graph::{Graph, Reuse, Step};

/// Goes up whenever an older hip-build could have recorded a wrong result for the same command.
const KEY_VERSION: &str = "5";

#[derive(Clone, Copy, Debug, Default)]
pub struct Keys {
    /// A hash of the tools, the environment, the command and the action.
    pub command: Digest,
    /// `command`, the known inputs other than the source, and what other steps' outputs refer to.
    pub without_source: Digest,
    /// `without_source`, the source, and the outputs of other steps that it reads.
    pub whole: Digest,
}

impl Keys {
    /// `before` has the record of each of `step.after()`, unless that failed.
    pub fn of(
        step: &Step,
        graph: &Graph,
        files: &mut Files<'_>,
        before: &[Option<&Record>],
    ) -> Self {
        let mut content = |path: &str| files.content(&files.name(path)).unwrap_or_default();
        let command = command_digest(step, graph);
        let mut parts = vec![command];
        for path in step.inputs() {
            parts.push(content(path.as_str()));
        }
        parts.extend(before.iter().flatten().filter_map(|it| it.refers_to));
        let without_source = combine(&parts);

        let mut parts = vec![without_source];
        parts.extend(step.source().map(|path| content(path.as_str())));
        for record in before {
            parts.push(record.map(|it| it.output).unwrap_or_default());
        }
        Self {
            command,
            without_source,
            whole: combine(&parts),
        }
    }
}

fn combine(parts: &[Digest]) -> Digest {
    Digest::of_list(parts.iter().map(Digest::to_string))
}

fn command_digest(step: &Step, graph: &Graph) -> Digest {
    let mut text = format!("{KEY_VERSION}\0{}", graph.context);
    let mut add = |part: &str| {
        text.push('\0');
        text.push_str(part);
    };
    if let Some(command) = &step.command {
        let environment = format!("{:?}", command.environment);
        add(&environment.replace(graph.roots.out_dir.as_str(), OUT_DIR_LABEL));
        add(&command.tool.program);
        command.tool.fixed_args.iter().for_each(|word| add(word));
        let output = step.output.as_str();
        let portable_output = graph.roots.name(output);
        for arg in &command.args {
            if step.reuse == Reuse::InPlace {
                add(&arg.word(output));
            } else {
                add(&arg.portable_word(&portable_output, &graph.roots));
            }
        }
    }
    let searched = step.search.dirs.iter().map(|dir| dir.as_path());
    for path in searched.chain(step.inputs()) {
        add(&graph.roots.name(path.as_str()));
    }
    for (_, content) in step.generated() {
        add(content);
    }
    if let Some(action) = &step.action {
        add(&action.identity());
    }
    Digest::of(text.as_bytes())
}
