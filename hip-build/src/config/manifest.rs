//! Reads `[package.metadata.hip]`, keeping the line and column of every value.

use camino::Utf8Path;
use toml::de::DeTable;

use super::features::{self, Features};
use super::manifest_entry::{Entry, position};
use super::package::Package;
use super::settings::{Given, Settings};
use super::{conditional, keys};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

const TABLE: &str = "package.metadata.hip";

/// `env` says which features and profile the build has.
pub fn read(path: &Utf8Path, env: &Env) -> Result<Settings> {
    parse(&fsutil::read_text(path)?, env)
}

/// `text` is the whole of a Cargo.toml. One without the table gives the default settings.
pub fn parse(text: &str, env: &Env) -> Result<Settings> {
    let document = document(text)?;
    let mut settings = Settings {
        keep_default_sources: true,
        ..Settings::default()
    };
    let package = document.get("package");
    let metadata = package.and_then(|package| package.get_ref().get("metadata"));
    if let Some(table) = metadata.and_then(|metadata| metadata.get_ref().get("hip")) {
        let main = Entry::new(text, TABLE, table);
        keys::merge_unit(&main, &mut settings)?;
        conditional::apply(&main, &Features::of(&document), env, &mut settings)?;
    }
    Ok(settings)
}

/// Whether the build has all of these features. Fails if the package lacks one.
pub fn has_features(names: &[Given], env: &Env) -> Result<bool> {
    if names.is_empty() {
        return Ok(true);
    }
    let known = Features::of(&document(&own_text(env)?)?);
    let mut has_all = true;
    for name in names {
        known.check(name)?;
        has_all &= features::is_on(&name.value, env)?;
    }
    Ok(has_all)
}

/// The names of the dependencies of the crate and of its build script.
pub fn dependency_names(env: &Env) -> Result<Vec<String>> {
    let text = own_text(env)?;
    let document = document(&text)?;
    let dependencies = features::dependencies(&document).into_iter();
    Ok(dependencies.map(|(name, _)| name.to_owned()).collect())
}

fn own_text(env: &Env) -> Result<String> {
    fsutil::read_text(&Package::manifest_path(env)?)
}

fn document(text: &str) -> Result<DeTable<'_>> {
    let document = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        Error::new(format!("cannot parse Cargo.toml: {}", error.message()))
            .at(position(text, offset))
    })?;
    Ok(document.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(table: &str) -> String {
        crate::config::testing::settings(table)
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn an_unknown_key_names_its_place_and_the_nearest_key() {
        assert_eq!(
            error("rdc = true\n  arch = []"),
            "unknown key `arch`\n  --> Cargo.toml:3:3, package.metadata.hip.arch\n  \
             help: the nearest valid key is `archs`"
        );
        assert!(error("opt_level = 1").ends_with("`opt-level`"));
        assert!(error("[[package.metadata.hip.override]]\nfile = []").ends_with("`files`"));
    }

    #[test]
    fn a_wrong_type_names_its_place_and_the_right_type() {
        assert!(
            error("archs = [\"gfx90a\", 942]")
                .contains("--> Cargo.toml:2:20, package.metadata.hip.archs")
        );
        assert!(error("rdc = \"true\"").starts_with("`rdc` must be true or false"));
        assert!(error("lto = \"fat\"").starts_with("`lto` must be \"full\" or \"thin\""));
        assert!(error("defines = { A = 1.5 }").starts_with("`A` must be a string, a whole number"));
    }

    #[test]
    fn every_suggested_key_is_read() {
        for key in keys::unit_key_names() {
            assert!(error(&format!("{key} = 1.5")).contains("must be"), "{key}");
        }
    }
}
