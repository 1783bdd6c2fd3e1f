//! Adds hip-build to a manifest, leaving all else in it as it was written.

use anyhow::{Context, Result, bail};
use camino::Utf8Path;
use hip_build::__private::{checked_arch, gpus};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

#[derive(clap::Args)]
pub struct Options {
    /// The GPU architecture to put in the manifest (repeatable) [default: this machine's, or else common ones]
    #[arg(long, value_name = "ARCH")]
    offload_arch: Vec<String>,
    /// Where hip-build comes from: a path, a git URL or a version [default: where this cargo-hip came from]
    #[arg(long, value_name = "SOURCE")]
    hip_build: Option<String>,
}

/// What goes into a manifest, checked before anything is written.
pub struct Additions {
    dependency: InlineTable,
    archs: Vec<(&'static str, Array)>,
}

impl Additions {
    pub fn new(options: &Options, own_source: &[(&str, &str)]) -> Result<Self> {
        let named = options
            .offload_arch
            .iter()
            .flat_map(|list| list.split([',', ';', ' ']))
            .filter(|arch| !arch.is_empty());
        let mut archs = named
            .map(|arch| {
                if arch == "native" {
                    Ok(arch.to_owned())
                } else {
                    checked_arch(arch)
                }
            })
            .collect::<Result<Vec<_>, _>>()?;
        if archs.is_empty() {
            archs = gpus::detect(&crate::cargo::script_environment(), gpus::TOPOLOGY.as_ref())?;
        }
        let archs = match archs.is_empty() {
            true => vec![
                ("archs", Array::from_iter(["gfx90a"])),
                ("optional-archs", Array::from_iter(["gfx942", "gfx1100"])),
            ],
            false => vec![("archs", Array::from_iter(archs))],
        };
        let dependency = match (options.hip_build.as_deref(), own_source) {
            (Some(url), _) if url.contains("://") => InlineTable::from_iter([("git", url)]),
            (Some(version), _) if cargo_metadata::semver::VersionReq::parse(version).is_ok() => {
                InlineTable::from_iter([("version", version)])
            }
            (Some(path), _) | (None, &[("path", path)]) => by_path(path.into())?,
            (None, keys) => keys.iter().copied().collect(),
        };
        Ok(Self { dependency, archs })
    }

    /// `wants_bindings` is for a package that gets our sample kernel.
    pub fn apply(&self, text: &str, wants_bindings: bool) -> Result<String> {
        let (mark, body) = text
            .strip_prefix('\u{feff}')
            .map_or(("", text), |rest| ("\u{feff}", rest));
        let mut document: DocumentMut = body.parse().context("cannot parse Cargo.toml")?;
        let dependencies = table_at(document.as_table_mut(), &["build-dependencies"])?;
        dependencies
            .entry("hip-build")
            .or_insert(value(self.dependency.clone()));
        let hip = table_at(document.as_table_mut(), &["package", "metadata", "hip"])?;
        if !self.archs.iter().any(|(key, _)| hip.contains_key(key)) {
            self.archs
                .iter()
                .for_each(|(key, list)| drop(hip.insert(key, value(list.clone()))));
        }
        if wants_bindings {
            hip.entry("bindings").or_insert(value(true));
        }
        let edited = format!("{mark}{document}");
        Ok(if text.contains("\r\n") {
            edited.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            edited
        })
    }
}

fn by_path(path: &Utf8Path) -> Result<InlineTable> {
    let Some(dir) = [path.join("hip-build"), path.to_owned()]
        .into_iter()
        .find(|dir| dir.join("Cargo.toml").is_file())
    else {
        bail!(
            "hip-build's source is not in {path}\n  help: name its folder, git URL or version with --hip-build"
        )
    };
    Ok(InlineTable::from_iter([(
        "path",
        dir.canonicalize_utf8()?.as_str(),
    )]))
}

fn table_at<'a>(root: &'a mut Table, path: &[&str]) -> Result<&'a mut dyn TableLike> {
    let (mut table, mut is_inline): (&mut dyn TableLike, bool) = (root, false);
    for key in path {
        let mut new = Table::new();
        new.set_implicit(true);
        let item = table.entry(key).or_insert(if is_inline {
            value(InlineTable::new())
        } else {
            Item::Table(new)
        });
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

    fn additions() -> Additions {
        Additions::new(
            &Options {
                offload_arch: vec!["gfx90A".into()],
                hip_build: None,
            },
            &[("git", "file:///a \"b\"")],
        )
        .unwrap()
    }

    #[test]
    fn keeps_comments_line_ends_and_what_is_set() {
        let old = "\u{feff}# Mine.\r\n[package]\r\nname   = 'a' # Odd.\r\n";
        let new = additions().apply(old, true).unwrap();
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
        assert_eq!(additions().apply(&new, true).unwrap(), new);
    }

    #[test]
    fn adds_to_an_inline_table() {
        let new = additions()
            .apply("[package]\nmetadata = { other = 1 }\n", true)
            .unwrap();
        assert_eq!(
            new.parse::<DocumentMut>().unwrap()["package"]["metadata"]["hip"]["bindings"].as_bool(),
            Some(true)
        );
    }
}
