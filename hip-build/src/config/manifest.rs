//! Reads `[package.metadata.hip]`, keeping the line and column of every value.

use std::ops::Range;

use camino::Utf8Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::settings::{Given, Lto, Origin, Output, OverrideSettings, Settings, Tuning};
use crate::base::error::{Error, Result, nearest};
use crate::base::fsutil;

const TABLE: &str = "package.metadata.hip";
const TUNING_KEYS: &str = "defines flags device-flags host-flags mllvm opt-level";
const OVERRIDE_KEYS: &str = "files archs";
const UNIT_KEYS: &str = "name sources exclude openmp-sources archs optional-archs supported-archs rdc output \
    code-objects bindings bindings-snapshot \
    include include-from force-include offload-linker link-libs std debug lto uniform-block \
    wavefront-size code-object-version compress precompile export import arch-specific override";

pub fn read(path: &Utf8Path) -> Result<Settings> {
    parse(&fsutil::read_text(path)?)
}

pub fn parse(text: &str) -> Result<Settings> {
    let document = DeTable::parse(text).map_err(|error| {
        Error::new(format!("cannot parse Cargo.toml: {}", error.message()))
            .at(position(text, error.span().unwrap_or(0..0)))
    })?;
    let mut settings = Settings {
        keep_default_sources: true,
        ..Settings::default()
    };
    let package = document.get_ref().get("package");
    let Some(value) =
        package.and_then(|package| package.get_ref().get("metadata")?.get_ref().get("hip"))
    else {
        return Ok(settings);
    };
    let table = Entry {
        text,
        path: TABLE.to_owned(),
        key: "hip",
        key_span: value.span(),
        value,
    };
    for entry in table.entries()? {
        match entry.key {
            "name" => settings.name = Some(entry.string()?),
            "sources" => {
                (settings.globs, settings.keep_default_sources) = (entry.strings()?, false)
            }
            "exclude" => settings.exclude = entry.strings()?,
            "openmp-sources" => settings.openmp_sources = entry.strings()?,
            "archs" => settings.archs = entry.strings()?,
            "optional-archs" => settings.optional_archs = entry.strings()?,
            "supported-archs" => settings.supported_archs = entry.strings()?,
            "rdc" => settings.rdc = Some(entry.boolean()?),
            "output" => {
                settings.output =
                    Some(entry.choice([("static", Output::Static), ("module", Output::Module)])?)
            }
            "code-objects" => settings.code_objects = Some(entry.boolean()?),
            "bindings" => settings.bindings = Some(entry.boolean()?),
            "bindings-snapshot" => settings.bindings_snapshot = Some(entry.string()?),
            "include" => settings.include = entry.strings()?,
            "include-from" => settings.include_from = entry.strings()?,
            "force-include" => settings.force_include = entry.strings()?,
            "offload-linker" => settings.offload_linker = entry.strings()?,
            "link-libs" => settings.link_libs = entry.strings()?,
            "std" => settings.std = Some(entry.string()?),
            "debug" => settings.debug = Some(entry.boolean()?),
            "lto" => settings.lto = Some(entry.choice([("full", Lto::Full), ("thin", Lto::Thin)])?),
            "uniform-block" => settings.uniform_block = Some(entry.boolean()?),
            "wavefront-size" => settings.wavefront_size = Some(entry.number()?),
            "code-object-version" => settings.code_object_version = Some(entry.number()?),
            "compress" => settings.compress = Some(entry.boolean()?),
            "precompile" if entry.value.get_ref().is_array() => {
                settings.precompile_headers = entry.strings()?
            }
            "precompile" => {
                let what = "true, false or a list of headers, such as [\"src/common.h\"]";
                settings.precompile = Some(entry.boolean().map_err(|_| entry.expected(what))?);
            }
            "export" => settings.export = Some(entry.boolean()?),
            "import" => settings.import = entry.strings()?,
            "arch-specific" => settings.arch_specific = entry.strings()?,
            "override" => {
                let tables =
                    entry.items("a list of tables, written [[package.metadata.hip.override]]")?;
                settings.overrides = tables.iter().map(read_override).collect::<Result<_>>()?;
            }
            _ => read_tuning(&entry, &mut settings.tuning, UNIT_KEYS)?,
        }
    }
    Ok(settings)
}

fn read_override(table: &Entry<'_>) -> Result<OverrideSettings> {
    let mut settings = OverrideSettings::new(table.origin());
    for entry in table.entries()? {
        match entry.key {
            "files" => settings.files = entry.strings()?,
            "archs" => settings.archs = entry.strings()?,
            _ => read_tuning(&entry, &mut settings.tuning, OVERRIDE_KEYS)?,
        }
    }
    Ok(settings)
}

fn read_tuning(entry: &Entry<'_>, tuning: &mut Tuning, other_keys: &str) -> Result<()> {
    match entry.key {
        "defines" => {
            for define in entry.entries()? {
                tuning.defines.push(define.origin().gives(format!(
                    "{}={}",
                    define.key,
                    define.scalar()?
                )));
            }
        }
        "flags" => tuning.flags = entry.strings()?,
        "device-flags" => tuning.device_flags = entry.strings()?,
        "host-flags" => tuning.host_flags = entry.strings()?,
        "mllvm" => tuning.mllvm = entry.strings()?,
        "opt-level" => tuning.opt_level = Some(entry.origin().gives(entry.scalar()?)),
        unknown => {
            let known = other_keys
                .split_whitespace()
                .chain(TUNING_KEYS.split_whitespace());
            return Err(Error::new(format!("unknown key `{unknown}`"))
                .at(format_args!(
                    "{}, {}",
                    position(entry.text, entry.key_span.clone()),
                    entry.path
                ))
                .help(format!(
                    "the nearest valid key is `{}`",
                    nearest(unknown, known).unwrap_or_default()
                )));
        }
    }
    Ok(())
}

fn position(text: &str, span: Range<usize>) -> String {
    let before = text.get(..span.start).unwrap_or(text);
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    format!("Cargo.toml:{}:{column}", before.matches('\n').count() + 1)
}

#[derive(Clone)]
struct Entry<'a> {
    text: &'a str,
    path: String,
    key: &'a str,
    key_span: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    fn origin(&self) -> Origin {
        Origin::new(format_args!(
            "{}, {}",
            position(self.text, self.value.span()),
            self.path
        ))
    }

    fn expected(&self, what: &str) -> Error {
        Error::new(format!("`{}` must be {what}", self.key)).at(self.origin())
    }

    fn entries(&self) -> Result<Vec<Entry<'a>>> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected("a table, such as { NAME = \"1\" }"))?;
        let entries = table.iter().map(|(key, value)| Entry {
            text: self.text,
            path: format!("{}.{}", self.path, key.get_ref()),
            key: key.get_ref(),
            key_span: key.span(),
            value,
        });
        Ok(entries.collect())
    }

    fn items(&self, what: &str) -> Result<Vec<Entry<'a>>> {
        let array = self
            .value
            .get_ref()
            .as_array()
            .ok_or_else(|| self.expected(what))?;
        Ok(array
            .iter()
            .map(|value| Entry {
                value,
                ..self.clone()
            })
            .collect())
    }

    fn strings(&self) -> Result<Vec<Given>> {
        let what = "a list of strings, such as [\"a\", \"b\"]";
        self.items(what)?
            .iter()
            .map(|item| item.string().map_err(|_| item.expected(what)))
            .collect()
    }

    fn string(&self) -> Result<Given> {
        let text = self
            .value
            .get_ref()
            .as_str()
            .ok_or_else(|| self.expected("a string"))?;
        Ok(self.origin().gives(text.to_owned()))
    }

    fn boolean(&self) -> Result<Given<bool>> {
        let value = self
            .value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.expected("true or false, without quotes"))?;
        Ok(self.origin().gives(value))
    }

    fn integer(&self) -> Option<i64> {
        let integer = self.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    fn number(&self) -> Result<Given<u32>> {
        let value = self.integer().and_then(|value| value.try_into().ok());
        Ok(self
            .origin()
            .gives(value.ok_or_else(|| self.expected("a whole number, without quotes"))?))
    }

    // Not booleans: `NAME = false` could mean either 0 or undefined.
    fn scalar(&self) -> Result<String> {
        let text = self.value.get_ref().as_str().map(str::to_owned);
        text.or_else(|| Some(self.integer()?.to_string()))
            .ok_or_else(|| self.expected("a string or a whole number"))
    }

    fn choice<T: Copy>(&self, choices: [(&str, T); 2]) -> Result<Given<T>> {
        let chosen = choices
            .iter()
            .find(|(name, _)| self.value.get_ref().as_str() == Some(name));
        let what = format!("\"{}\" or \"{}\"", choices[0].0, choices[1].0);
        Ok(self
            .origin()
            .gives(chosen.ok_or_else(|| self.expected(&what))?.1))
    }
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
            "unknown key `arch`\n  --> Cargo.toml:3:3, package.metadata.hip.arch\n  help: the nearest valid key is `archs`"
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
        for key in UNIT_KEYS
            .split_whitespace()
            .chain(TUNING_KEYS.split_whitespace())
        {
            assert!(error(&format!("{key} = 1.5")).contains("must be"), "{key}");
        }
    }
}
