//! Reads `[package.metadata.hip]`, keeping the line and column of every value.

use camino::Utf8Path;
use toml::de::DeTable;

use super::keys;
use super::manifest_entry::{Entry, position};
use super::settings::Settings;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

const TABLE: &str = "package.metadata.hip";

pub fn read(path: &Utf8Path) -> Result<Settings> {
    parse(&fsutil::read_text(path)?)
}

/// `text` is the whole of a Cargo.toml. One without the table gives the default settings.
pub fn parse(text: &str) -> Result<Settings> {
    let document = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        Error::new(format!("cannot parse Cargo.toml: {}", error.message()))
            .at(position(text, offset))
    })?;
    let mut settings = Settings {
        keep_default_sources: true,
        ..Settings::default()
    };
    let package = document.get_ref().get("package");
    let metadata = package.and_then(|package| package.get_ref().get("metadata"));
    if let Some(table) = metadata.and_then(|metadata| metadata.get_ref().get("hip")) {
        keys::merge_unit(&Entry::new(text, TABLE, table), &mut settings)?;
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(table: &str) -> String {
        parse(&format!("[{TABLE}]\n{table}"))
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
        assert!(
            error("defines = { A = false }").starts_with("`A` must be a string or a whole number")
        );
    }

    #[test]
    fn every_suggested_key_is_read() {
        for key in keys::unit_key_names() {
            assert!(error(&format!("{key} = 1.5")).contains("must be"), "{key}");
        }
    }
}
