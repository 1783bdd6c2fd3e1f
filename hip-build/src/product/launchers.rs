//! The step that writes a unit's Rust bindings.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::parts::{Artifact, Parts};
use crate::base::error::{Error, Result};
use crate::base::{fsutil, table};
use crate::bindings::{self, Alias, Bindings, Coverage, Found};
use crate::config::binding_options::BindingOptions;
use crate::graph::action::{Action, Job, Work};

/// The step's output lists the second names that host symbols need, for the step that archives
/// them.
const FORMAT: &str = "hip-build aliases 1";
/// For one of several modules, it has the launchers, for the step that lists the modules.
const MODULE_FORMAT: &str = "hip-build launchers 2";

#[derive(Debug)]
pub struct GenerateBindings {
    pub parts: Arc<Parts>,
    pub system_dirs: Vec<Utf8PathBuf>,
    pub options: BindingOptions,
    pub destination: Destination,
}

#[derive(Debug)]
pub enum Destination {
    /// The unit's Rust file, which starts with `preamble`.
    File {
        preamble: String,
        snapshot: Option<Snapshot>,
    },
    /// The Rust module of this name, which is one of several.
    Module(String),
}

/// The copy of the bindings that the user keeps, for builds with no toolchain.
#[derive(Debug)]
pub struct Snapshot {
    /// As the user gave it.
    pub name: String,
    pub kept: Utf8PathBuf,
    /// Where the up-to-date one is written.
    pub latest: Utf8PathBuf,
}

impl Snapshot {
    /// Writes the up-to-date one, and warns if the user's differs.
    pub fn renew(&self, text: &str, work: &mut Work) -> Result<()> {
        let Self { name, kept, latest } = self;
        fsutil::write_if_changed(latest, text.as_bytes())?;
        if !fsutil::read_text(kept).is_ok_and(|kept| kept.lines().eq(text.lines())) {
            work.warnings.push(format!(
                "the bindings snapshot is out of date: copy {latest} to {name}"
            ));
        }
        work.files_opened.push(kept.clone());
        work.other_outputs.push(latest.clone());
        Ok(())
    }
}

impl GenerateBindings {
    pub fn inputs(&self) -> Vec<&Artifact> {
        let mut inputs: Vec<&Artifact> = self.parts.code_objects().collect();
        inputs.extend(self.parts.host_objects());
        inputs.extend(self.parts.sources().flat_map(|source| &source.descriptions));
        inputs
    }

    fn generate(&self) -> Result<Bindings> {
        let parts = &self.parts;
        let code_objects = parts.images.iter().map(|image| image.read_code_objects());
        let code_objects = code_objects.collect::<Result<Vec<_>>>()?;
        let host_objects = parts.host_objects().map(Artifact::read_host_object);
        let host_objects = host_objects.collect::<Result<Vec<_>>>()?;

        let mut host_objects = host_objects.iter();
        let mut images = Vec::new();
        for (image, code_objects) in parts.images.iter().zip(&code_objects) {
            let mut sources = Vec::new();
            for source in &image.sources {
                let descriptions = source.descriptions.iter();
                sources.push(bindings::Source {
                    label: &source.label,
                    descriptions: descriptions.map(|it| it.path.as_path()).collect(),
                    host_object: host_objects.next(),
                });
            }
            images.push(bindings::Image {
                code_objects,
                sources,
            });
        }
        bindings::generate(&bindings::Input {
            package: &parts.package,
            unit: &parts.name,
            output: parts.output,
            module: match &self.destination {
                Destination::Module(name) => Some(name),
                Destination::File { .. } => None,
            },
            archs: &parts.archs,
            options: &self.options,
            system_dirs: &self.system_dirs,
            images,
        })
    }
}

impl Action for GenerateBindings {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let bindings = self.generate()?;
        let mut work = Work {
            warnings: bindings.warnings.clone(),
            files_opened: bindings.files_read.clone(),
            ..Work::default()
        };
        let Destination::File { preamble, snapshot } = &self.destination else {
            fsutil::write(job.output(), encode_module(&bindings).as_bytes())?;
            return Ok(work);
        };
        work.warnings.extend(bindings.found.check(&self.options)?);
        let rust_file = self.parts.rust_file();
        let rust = preamble.clone() + &bindings.rust();
        fsutil::write_if_changed(&rust_file, rust.as_bytes())?;
        fsutil::write(job.output(), encode_aliases(&bindings.aliases).as_bytes())?;
        work.other_outputs.push(rust_file);
        if let Some(snapshot) = snapshot {
            snapshot.renew(&bindings.snapshot(), &mut work)?;
        }
        Ok(work)
    }
}

fn encode_module(bindings: &Bindings) -> String {
    let mut writer = table::Writer::default();
    writer.row("items", &[&bindings.items]);
    for (arch, name) in &bindings.coverage.lacking {
        writer.row("lacking", &[arch, name]);
    }
    for name in &bindings.found.constants {
        writer.row("constant", &[name]);
    }
    for name in &bindings.found.types {
        writer.row("type", &[name]);
    }
    writer.finish(MODULE_FORMAT)
}

/// Reads the step's output for one of several modules. Returns the Rust items, and adds the rest
/// to `coverage` and `found`.
pub fn read_module(path: &Utf8Path, coverage: &mut Coverage, found: &mut Found) -> Result<String> {
    let bytes = fsutil::read(path)?;
    let mut items = None;
    for row in table::read(MODULE_FORMAT, &bytes).unwrap_or_default() {
        match table::fields(&row)[..] {
            ["items", text] => items = Some(text.to_owned()),
            ["lacking", arch, name] => coverage.lacking.push((arch.to_owned(), name.to_owned())),
            ["constant", name] => found.constants.push(name.to_owned()),
            ["type", name] => found.types.push(name.to_owned()),
            _ => {}
        }
    }
    items.ok_or_else(|| damaged(path))
}

fn damaged(path: &Utf8Path) -> Error {
    Error::new(format!("{path} is damaged")).help("build again")
}

fn encode_aliases(aliases: &[Alias]) -> String {
    let mut writer = table::Writer::default();
    for alias in aliases {
        writer.row("alias", &[&alias.source, &alias.symbol, &alias.name]);
    }
    writer.finish(FORMAT)
}

/// Reads the step's output.
pub fn read_aliases(path: &Utf8Path) -> Result<Vec<Alias>> {
    let alias = |row: &table::Row<'_>| match table::fields(row)[..] {
        ["alias", source, symbol, name] => Some(Alias {
            source: source.parse().ok()?,
            symbol: symbol.to_owned(),
            name: name.to_owned(),
        }),
        _ => None,
    };
    let bytes = fsutil::read(path)?;
    let aliases = table::read(FORMAT, &bytes).and_then(|rows| rows.iter().map(alias).collect());
    aliases.ok_or_else(|| damaged(path))
}
