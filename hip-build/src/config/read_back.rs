//! The include folders and macros that a unit's host code gets, for a build script that asks.

use camino::Utf8PathBuf;

use super::flags::Kind;
use super::overrides::Override;
use super::package::Package;
use super::resolve::{sort_flags, unit_flags};
use super::settings::{Origin, Settings, macro_name};
use super::sources::Found;
use super::{imports, include, manifest, variables};
use crate::base::env::Env;
use crate::base::error::Result;

#[derive(Debug, Default)]
pub struct Preprocessing {
    /// Absolute, each once, in the order in which they are searched.
    pub includes: Vec<Utf8PathBuf>,
    /// Each macro once, with its value unless it is bare.
    pub defines: Vec<(String, Option<String>)>,
}

impl Preprocessing {
    /// It needs no toolchain, no arch and no source.
    pub fn of(settings: &Settings, package: &Package, env: &Env) -> Result<Self> {
        let warnings = &mut Vec::new();
        let is_built = manifest::has_features(&settings.required_features, env)?
            && !variables::skip_requested(env)?;
        let include = if is_built {
            let imports = imports::find(&settings.import, &package.name, env)?;
            include::search_path(settings, &imports, package, env, warnings)?
        } else {
            let dirs = include::search_path_when_skipped(settings, package, env);
            let origin = Origin::new("`include`");
            dirs.into_iter().map(|dir| origin.gives(dir)).collect()
        };
        let (mut sorted, _) = sort_flags(settings, &variables::flags(env)?, &package.dir)?;
        let mut flags = unit_flags(settings, &include, &mut sorted, package, warnings)?;
        for given in &settings.overrides {
            if given.files.is_empty() {
                let entry = Override::resolve(given, &Found::default(), package, warnings)?;
                if entry.applies(None, None) {
                    flags.extend(entry.flags);
                }
            }
        }

        let mut found = Self::default();
        let mut dirs = Vec::new();
        for flag in flags.iter().filter(|flag| flag.reaches(None)) {
            if let Some(name) = flag.define_name().or(flag.other_value("-U")) {
                found.defines.retain(|(old, _)| macro_name(old) != name);
            }
            match &flag.kind {
                Kind::SearchDir(list, dir) => dirs.push((*list, package.resolve(dir))),
                Kind::Define(text) => found.defines.push(match text.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                    None => (text.clone(), None),
                }),
                _ => {}
            }
        }
        dirs.sort_by_key(|(list, _)| *list);
        for (_, dir) in dirs {
            if !found.includes.contains(&dir) {
                found.includes.push(dir);
            }
        }
        Ok(found)
    }
}
