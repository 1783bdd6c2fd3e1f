//! The Rust file of a unit with a module for each source: a Rust module for each, and their list.

use std::collections::BTreeMap;

use super::launchers::{self, Snapshot};
use super::module::ModuleFiles;
use super::parts::Artifact;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::bindings::{self, Coverage, Found};
use crate::config::binding_options::BindingOptions;
use crate::config::settings::Output;
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::graph::action::{Action, Job, Work};

#[derive(Clone, Debug)]
pub struct Module {
    /// As Rust code writes it.
    pub name: String,
    pub files: ModuleFiles,
}

impl Module {
    /// `files` are those that the unit would have as one module.
    pub fn for_each(sources: &[&Source], files: &ModuleFiles) -> Result<Vec<Self>> {
        let module = |name: String| Self {
            files: ModuleFiles {
                stem: format!("{}.{}", files.stem, name.trim_start_matches("r#")),
                ..files.clone()
            },
            name,
        };
        Ok(names(sources)?.into_iter().map(module).collect())
    }

    pub fn plain_name(&self) -> &str {
        self.name.trim_start_matches("r#")
    }
}

/// Each source's stem. Sources that would share a name get their folders in front, one at a time.
fn names(sources: &[&Source]) -> Result<Vec<String>> {
    let parts: Vec<Vec<&str>> = sources.iter().map(|it| parts_of(it)).collect();
    let mut lengths = vec![1; sources.len()];
    loop {
        let name = |(parts, &length): (&Vec<&str>, &usize)| {
            bindings::module_name(&parts[parts.len() - length..].join("_"))
        };
        let names: Vec<String> = parts.iter().zip(&lengths).map(name).collect();
        let mut users: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for (index, name) in names.iter().enumerate() {
            users.entry(name).or_default().push(index);
        }
        users.retain(|_, users| users.len() > 1);
        if users.is_empty() {
            return Ok(names);
        }
        for users in users.into_values() {
            if users.iter().all(|&it| lengths[it] == parts[it].len()) {
                return Err(same_name(sources[users[0]], sources[users[1]]));
            }
            for index in users {
                lengths[index] = parts[index].len().min(lengths[index] + 1);
            }
        }
    }
}

/// Its folders, and its stem.
fn parts_of(source: &Source) -> Vec<&str> {
    let mut parts: Vec<&str> = source.label.split('/').collect();
    parts.pop();
    parts.retain(|part| !matches!(*part, "" | "." | ".."));
    parts.push(source.path.file_stem().unwrap_or_default());
    parts
}

fn same_name(first: &Source, second: &Source) -> Error {
    let (one, other) = (&first.label, &second.label);
    Error::new(format!(
        "the modules of {one} and {other} would have the same name"
    ))
    .at(&first.origin)
    .at(&second.origin)
    .help("rename one of them, or leave it out with `exclude` and build it as another unit")
}

/// `launchers` has each module's, if the unit has bindings.
pub fn rust(
    modules: &[Module],
    launchers: Option<&[String]>,
    coverage: &Coverage,
    derives: &[String],
) -> String {
    let mut text = String::new();
    let mut list = String::new();
    for (index, module) in modules.iter().enumerate() {
        let (name, plain) = (&module.name, module.plain_name());
        text +=
            &format!("/// The module `{plain}`.\n#[allow(nonstandard_style)]\npub mod {name} {{\n");
        text += &module.files.rust();
        if let Some(launchers) = launchers {
            text += "\n#[allow(unused_imports)]\nuse super::hip_support;\n";
            text += launchers.get(index).map_or("", String::as_str);
        }
        text += "}\n\n";
        list += &format!("    ({plain:?}, self::{name}::BUNDLE),\n");
    }
    let archs = &coverage.archs;
    text += &format!(
        "/// The name and the bundle of each module, in the order of the sources.\n\
         #[allow(dead_code)]\npub static MODULES: &[(&str, &[u8])] = &[\n{list}];\n\n\
         /// The archs in each bundle.\n\
         #[allow(dead_code)]\npub static ARCHS: &[&str] = &{archs:?};\n\n"
    );
    if launchers.is_some() {
        text += &bindings::common_items(Output::Modules, coverage, derives);
    }
    text
}

/// Its output is the Rust file.
#[derive(Debug)]
pub struct ListModules {
    pub modules: Vec<Module>,
    pub archs: Vec<TargetId>,
    /// If the unit has bindings, the output of each module's step for them.
    pub launchers: Option<Vec<Artifact>>,
    pub options: BindingOptions,
    pub snapshot: Option<Snapshot>,
    /// What the launchers' link names start with.
    pub symbol_prefix: String,
}

impl Action for ListModules {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut coverage = Coverage {
            archs: self.archs.iter().map(ToString::to_string).collect(),
            lacking: Vec::new(),
        };
        let (mut texts, mut found) = (Vec::new(), Found::default());
        for artifact in self.launchers.iter().flatten() {
            texts.push(launchers::read_module(
                &artifact.path,
                &mut coverage,
                &mut found,
            )?);
        }
        let launchers = self.launchers.as_ref().map(|_| &texts[..]);
        let mut work = Work {
            warnings: found.check(&self.options)?,
            ..Work::default()
        };
        let derives = &self.options.derives;
        let text = rust(&self.modules, launchers, &coverage, derives);
        fsutil::write(job.output(), text.as_bytes())?;

        if let Some(snapshot) = &self.snapshot {
            let mut empty = self.modules.clone();
            for module in &mut empty {
                module.files = ModuleFiles::empty(String::new());
            }
            let text = rust(&empty, launchers, &Coverage::default(), derives);
            snapshot.renew(
                &bindings::without_version(&text, &self.symbol_prefix),
                &mut work,
            )?;
        }
        Ok(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::for_seeds;
    use crate::config::settings::Origin;
    use crate::config::sources::Language;

    fn names_of(labels: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let source = |label: &str| Source {
            path: label.into(),
            label: label.into(),
            language: Language::Hip,
            origin: Origin::new("a test"),
        };
        let sources: Vec<Source> = labels.iter().map(|it| source(it.as_ref())).collect();
        names(&Vec::from_iter(&sources))
    }

    #[test]
    fn a_stem_becomes_a_rust_name() {
        let labels = [
            "a/Soft-max.v2.cu",
            "2d.hip",
            "type.hip",
            "self.hip",
            "Launch.hip",
            "é.hip",
        ];
        let expected = ["Soft_max_v2", "_2d", "r#type", "self_", "Launch_", "__"];
        assert_eq!(names_of(&labels).unwrap(), expected);
    }

    #[test]
    fn equal_stems_get_as_many_folders_as_tell_them_apart() {
        let labels = ["k/a/x/s.hip", "k/b/x/s.hip", "k/s.hip", "s.hip", "k/t.hip"];
        assert_eq!(
            names_of(&labels).unwrap(),
            ["a_x_s", "b_x_s", "k_s", "s", "t"]
        );
        let error = names_of(&["k/s.hip", "k/s.cu"]).unwrap_err().to_string();
        assert!(
            error.starts_with("the modules of k/s.hip and k/s.cu"),
            "{error}"
        );
    }

    #[test]
    fn names_are_distinct_and_do_not_depend_on_the_order() {
        for_seeds(|rng| {
            let mut label = || {
                let parts = (0..rng.usize(1..4)).map(|_| ["a", "b", "a_b", "a-b"][rng.usize(..4)]);
                parts.collect::<Vec<_>>().join("/") + ".hip"
            };
            let mut labels = [label(), label(), label(), label()];
            let Ok(mut names) = names_of(&labels) else {
                return;
            };
            labels.reverse();
            names.reverse();
            assert_eq!(names_of(&labels).unwrap(), names);
            assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), 4);
        });
    }
}
