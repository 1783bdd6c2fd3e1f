//! Adds hip-build and its settings to a manifest, and keeps the rest as it was written.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use camino::Utf8Path;
use cargo_metadata::semver::VersionReq;
use hip_build::__private::{checked_arch, detect_gpus, split_archs};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use crate::cargo::configuration::script_environment;

/// The keys and values of a dependency on the hip-build that this program was built with.
const OWN_SOURCE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/own_source.rs"));
/// For a machine with no GPU. The optional ones are unknown to old compilers.
const COMMON_ARCHS: [&str; 1] = ["gfx90a"];
const COMMON_OPTIONAL_ARCHS: [&str; 2] = ["gfx942", "gfx1100"];
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(clap::Args)]
pub struct Options {
    /// The GPU architecture to put in the manifest (repeatable) [default: this machine's, or else
    /// common ones]
    #[arg(long, value_name = "ARCH")]
    offload_arch: Vec<String>,
    /// Where hip-build comes from: a path, a git URL or a version [default: where this cargo-hip
    /// came from]
    #[arg(long, value_name = "SOURCE")]
    hip_build: Option<String>,
}

/// What goes into a manifest. Making this checks the options, before anything is written.
pub struct Additions {
    dependency: InlineTable,
    /// Keys of `[package.metadata.hip]`, with their values.
    archs: Vec<(&'static str, Array)>,
    archs_were_named: bool,
}

/// What a manifest is to get besides the archs.
#[derive(Default)]
pub struct Wishes {
    pub dependency: bool,
    pub bindings: bool,
    /// The path of a new build script.
    pub script: Option<&'static str>,
}

impl Additions {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            archs: arch_keys(&options.offload_arch)?,
            archs_were_named: !options.offload_arch.is_empty(),
            dependency: dependency(options.hip_build.as_deref(), OWN_SOURCE)?,
        })
    }

    /// Returns the edited manifest.
    pub fn apply(&self, text: &str, wishes: &Wishes) -> Result<String> {
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let mut document: DocumentMut = body.parse().context("cannot parse Cargo.toml")?;
        if wishes.dependency {
            // If both spellings are there, cargo ignores the old one.
            let names = ["build-dependencies", "build_dependencies"];
            let name = names.into_iter().find(|name| document.contains_key(name));
            table_at(document.as_table_mut(), &[name.unwrap_or(names[0])])?
                .entry("hip-build")
                .or_insert(value(self.dependency.clone()));
        }
        let package = table_at(document.as_table_mut(), &["package"])?;
        // With no script, this key can only be `false`.
        if let (Some(path), Some(Item::Value(old))) = (wishes.script, package.get_mut("build")) {
            let decor = old.decor().clone();
            *old = path.into();
            *old.decor_mut() = decor;
        }
        let hip = table_at(document.as_table_mut(), &["package", "metadata", "hip"])?;
        if !self.archs.iter().any(|(key, _)| hip.contains_key(key)) {
            for (key, list) in &self.archs {
                hip.insert(key, value(list.clone()));
            }
        } else if self.archs_were_named {
            let set = hip.get("archs").and_then(Item::as_array);
            ensure!(
                set.map(arch_set) == self.archs.first().map(|(_, list)| arch_set(list)),
                "Cargo.toml already has other `archs` than --offload-arch names\n  \
                 help: change them there, or leave the option out"
            );
        }
        if wishes.bindings {
            hip.entry("bindings").or_insert(value(true));
        }

        let mut edited = document.to_string();
        if text.starts_with(BYTE_ORDER_MARK) {
            edited.insert(0, BYTE_ORDER_MARK);
        }
        if text.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        Ok(edited)
    }
}

fn arch_set(list: &Array) -> BTreeSet<String> {
    let items: Vec<String> = list
        .iter()
        .filter_map(|it| Some(it.as_str()?.into()))
        .collect();
    let archs = split_archs(&items).into_iter();
    archs.map(|it| checked_arch(&it).unwrap_or(it)).collect()
}

fn arch_keys(lists: &[String]) -> Result<Vec<(&'static str, Array)>> {
    let mut archs = split_archs(lists);
    for arch in archs.iter_mut().filter(|arch| *arch != "native") {
        *arch = checked_arch(arch)?;
    }
    if archs.is_empty() {
        archs = detect_gpus(&script_environment())?;
    }
    if archs.is_empty() {
        return Ok(vec![
            ("archs", Array::from_iter(COMMON_ARCHS)),
            ("optional-archs", Array::from_iter(COMMON_OPTIONAL_ARCHS)),
        ]);
    }
    Ok(vec![("archs", Array::from_iter(archs))])
}

fn dependency(named: Option<&str>, own_source: &[(&str, &str)]) -> Result<InlineTable> {
    let Some(source) = named else {
        return match own_source {
            [("path", path)] => path_dependency(Utf8Path::new(path)),
            keys => Ok(keys.iter().copied().collect()),
        };
    };
    if source.contains("://") {
        Ok(InlineTable::from_iter([("git", source)]))
    } else if VersionReq::parse(source).is_ok() {
        Ok(InlineTable::from_iter([("version", source)]))
    } else {
        path_dependency(source.into())
    }
}

/// `path` is hip-build's folder, or the checkout that holds it.
fn path_dependency(path: &Utf8Path) -> Result<InlineTable> {
    for dir in [path.join("hip-build"), path.to_owned()] {
        if dir.join("Cargo.toml").is_file() {
            let dir = dir.canonicalize_utf8()?;
            return Ok(InlineTable::from_iter([("path", dir.as_str())]));
        }
    }
    bail!(
        "hip-build's source is not in {path}\n  \
         help: name its folder, git URL or version with --hip-build"
    )
}

/// Creates the tables that are missing. Inside an inline table, they must be inline too.
fn table_at<'a>(root: &'a mut Table, path: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = root;
    let mut is_inline = false;
    for key in path {
        let empty = if is_inline {
            value(InlineTable::new())
        } else {
            let mut empty = Table::new();
            empty.set_implicit(true);
            Item::Table(empty)
        };
        let item = table.entry(key).or_insert(empty);
        is_inline = item.is_inline_table();
        table = item
            .as_table_like_mut()
            .with_context(|| format!("`{key}` in Cargo.toml is not a table"))?;
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: &Wishes = &Wishes {
        dependency: true,
        bindings: true,
        script: Some("build.rs"),
    };

    fn additions() -> Additions {
        Additions {
            archs: arch_keys(&["gfx90A".into()]).unwrap(),
            archs_were_named: true,
            dependency: dependency(None, &[("git", "file:///a \"b\"")]).unwrap(),
        }
    }

    #[test]
    fn keeps_comments_line_ends_and_what_is_set() {
        let old = "\u{feff}# Mine.\r\n[package]\r\nname   = 'a' # Odd.\r\n";
        let new = additions().apply(old, ALL).unwrap();
        assert!(
            new.starts_with(old) && !new.replace("\r\n", "").contains('\n'),
            "{new:?}"
        );
        let document: DocumentMut = new[3..].parse().unwrap();
        assert_eq!(
            document["build-dependencies"]["hip-build"]["git"].as_str(),
            Some("file:///a \"b\"")
        );
        assert_eq!(
            document["package"]["metadata"]["hip"]["archs"][0].as_str(),
            Some("gfx90a")
        );
        assert_eq!(additions().apply(&new, ALL).unwrap(), new);
    }

    #[test]
    fn adds_to_an_inline_table() {
        let new = additions()
            .apply("[package]\nmetadata = { other = 1 }\n", ALL)
            .unwrap();
        assert_eq!(
            new.parse::<DocumentMut>().unwrap()["package"]["metadata"]["hip"]["bindings"].as_bool(),
            Some(true)
        );
    }
}
