//! Finds what a unit imports, through the `DEP_*` variables that cargo sets for the dependents of
//! a `links` crate.

use camino::Utf8Path;

use super::export::{self, Export, Unreadable};
use super::settings::Given;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

/// The variable in which cargo passes on the metadata `key` of the crate with this `links` name.
pub fn dependency_variable(links: &str, key: &str) -> String {
    format!("DEP_{links}_{key}")
        .to_uppercase()
        .replace('-', "_")
}

/// The units behind the `links` names, and all that they import, each once. `importer` is the name
/// of the package being built.
pub fn find(names: &[Given], importer: &str, env: &Env) -> Result<Vec<Given<Export>>> {
    let mut units: Vec<Given<Export>> = Vec::new();
    for name in names {
        let files = env.with_prefix(&dependency_variable(&name.value, export::KEY));
        if files.is_empty() {
            return Err(Error::new(format!(
                "no dependency with `links = \"{}\"` exports device code",
                name.value
            ))
            .at(&name.origin)
            .help(
                "it must be a direct entry of [dependencies], with that `links` name and \
                 `export = true`",
            ));
        }
        for file in files {
            for export in read(Utf8Path::new(&file), name, importer)? {
                if units.iter().all(|unit| unit.value.id != export.id) {
                    units.push(name.origin.gives(export));
                }
            }
        }
    }
    Ok(units)
}

fn read(file: &Utf8Path, name: &Given, importer: &str) -> Result<Vec<Export>> {
    export::decode(&fsutil::read(file)?).map_err(|reason| {
        let links = &name.value;
        let cure = match reason {
            Unreadable::Newer => {
                format!("a newer hip-build wrote it: upgrade hip-build in `{importer}`")
            }
            Unreadable::Older => format!(
                "an older hip-build wrote it: upgrade hip-build in the crate with \
                 `links = \"{links}\"`"
            ),
            Unreadable::Damaged => {
                "use the same version of hip-build in both crates, or `cargo clean` that one".into()
            }
        };
        Error::new(format!("cannot read what `{links}` exports ({file})"))
            .at(&name.origin)
            .help(cure)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::table;
    use crate::config::settings::Origin;

    /// Imports `dev-math`, whose units wrote these files.
    fn import(files: &[String]) -> Result<Vec<String>> {
        let dir = tempfile::tempdir().unwrap();
        let mut variables = Vec::new();
        for (index, text) in files.iter().enumerate() {
            let path = dir.path().join(index.to_string());
            std::fs::write(&path, text).unwrap();
            variables.push((format!("DEP_DEV_MATH_HIP_EXPORT_UNIT{index}"), path));
        }
        let names = [Origin::new("test").gives("dev-math".to_owned())];
        let units = find(&names, "app", &Env::from_pairs(variables))?;
        Ok(units.into_iter().map(|unit| unit.value.id).collect())
    }

    fn file_of(ids: [&str; 2]) -> String {
        let exports = ids.map(|id| Export {
            id: id.into(),
            ..Export::default()
        });
        export::encode(exports.iter())
    }

    #[test]
    fn a_unit_that_is_reached_twice_is_imported_once() {
        let files = [file_of(["a", "shared"]), file_of(["b", "shared"])];
        assert_eq!(import(&files).unwrap(), ["a", "shared", "b"]);
    }

    #[test]
    fn an_error_says_which_crate_to_change() {
        let error = |files: &[String]| import(files).unwrap_err().to_string();
        let in_format = |format| [table::Writer::default().finish(format)];
        assert!(error(&[]).starts_with("no dependency with `links = \"dev-math\"`"));
        assert!(error(&in_format("hip-build export 2")).ends_with("upgrade hip-build in `app`"));
        assert!(
            error(&in_format("hip-build export 0"))
                .ends_with("upgrade hip-build in the crate with `links = \"dev-math\"`")
        );
        assert!(error(&["junk".into()]).contains("`cargo clean`"));
    }
}
