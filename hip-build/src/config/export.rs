//! What a unit with `export = true` hands to the crates that import it, through a file that cargo's `DEP_*` names.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, table};
use crate::cargo::directives::Library;
use crate::config::Config;
use crate::config::settings::{Given, Origin};
use crate::config::target_id::TargetId;
use crate::object::isolate_symbols::Renames;

const FORMAT: &str = "hip-build export 1";
/// The metadata key, which the unit's name follows.
pub const KEY: &str = "hip_export_";

#[derive(Clone, Debug, Default)]
pub struct Export {
    pub id: String,
    pub package: String,
    /// It, or something it imports, has device variables. Then only one image in a program may hold it.
    pub has_state: bool,
    pub include: Vec<Utf8PathBuf>,
    pub libraries: Vec<Library>,
    /// What an importer carries, for when Rust code never names this crate and rustc leaves it out.
    pub objects: Vec<Utf8PathBuf>,
    /// The device names that its host code registers for every arch.
    pub registered: Vec<String>,
    pub renames: Renames,
    pub code: BTreeMap<String, ArchCode>,
}

#[derive(Clone, Debug, Default)]
pub struct ArchCode {
    pub bitcode: Vec<Utf8PathBuf>,
    pub llvm_options: Vec<Given>,
}

impl Export {
    pub fn code_for(
        &self,
        arch: &TargetId,
        importer: &Config,
        origin: &Origin,
    ) -> Result<&ArchCode> {
        // With variables, its own kernels move to the importer's image too, and would lose any arch that lacks.
        let fits = !self.has_state || self.code.len() == importer.archs.len();
        self.code.get(&arch.to_string()).filter(|_| fits).ok_or_else(|| {
            let ours: Vec<String> = importer.archs.iter().map(|arch| arch.id.to_string()).collect();
            let theirs: Vec<&str> = self.code.keys().map(String::as_str).collect();
            Error::new(format!("the archs do not match: `{}` is built for {}, and this unit for {}", self.package, theirs.join(", "), ours.join(", ")))
                .at(origin)
                .help("give both crates the same `archs`, or choose for the whole build with --offload-arch or HIP_OFFLOAD_ARCH")
        })
    }
}

/// The start of the variables that cargo gives to the dependents of a `links` crate.
pub fn variable_prefix(links: &str) -> String {
    format!("DEP_{}_", links.to_uppercase().replace('-', "_"))
}

/// The units behind the `links` names, and all that they import.
pub fn imported(names: &[Given], env: &Env) -> Result<Vec<Given<Export>>> {
    let mut units: Vec<Given<Export>> = Vec::new();
    for name in names {
        let files = env.with_prefix(&format!(
            "{}{}",
            variable_prefix(&name.value),
            KEY.to_uppercase()
        ));
        if files.is_empty() {
            return Err(Error::new(format!("no dependency with `links = \"{}\"` exports device code", name.value))
                .at(&name.origin)
                .help("it must be a direct entry of [dependencies], with that `links` name and `export = true`"));
        }
        for file in files {
            let exports = decode(&fsutil::read(Utf8Path::new(&file))?).ok_or_else(|| {
                Error::new(format!(
                    "cannot read what `{}` exports ({file})",
                    name.value
                ))
                .at(&name.origin)
                .help("use the same version of hip-build in both crates, or `cargo clean` that one")
            })?;
            for export in exports {
                if units.iter().all(|unit| unit.value.id != export.id) {
                    units.push(name.origin.gives(export));
                }
            }
        }
    }
    Ok(units)
}

pub fn encode<'a>(exports: impl Iterator<Item = &'a Export>) -> String {
    let mut writer = table::Writer::default();
    for export in exports {
        writer.row("unit", &[&export.id, &export.package, &export.has_state]);
        writer.list("include", &export.include);
        writer.list("objects", &export.objects);
        writer.list("registered", &export.registered);
        for library in &export.libraries {
            writer.list(
                "library",
                std::iter::once(library.name.as_str())
                    .chain(library.dir.as_ref().map(|dir| dir.as_str())),
            );
        }
        for (old, new) in &export.renames {
            writer.row("rename", &[old, new]);
        }
        for (arch, code) in &export.code {
            writer.list(
                "bitcode",
                std::iter::once(arch.as_str()).chain(code.bitcode.iter().map(|path| path.as_str())),
            );
            for option in &code.llvm_options {
                writer.row("mllvm", &[arch, &option.value, &option.origin]);
            }
        }
    }
    writer.finish(FORMAT)
}

fn decode(bytes: &[u8]) -> Option<Vec<Export>> {
    let mut exports: Vec<Export> = Vec::new();
    for row in &table::read(FORMAT, bytes)? {
        let fields = table::fields(row);
        if let ["unit", id, package, has_state] = fields[..] {
            exports.push(Export {
                id: id.into(),
                package: package.into(),
                has_state: has_state.parse().ok()?,
                ..Export::default()
            });
            continue;
        }
        let export = exports.last_mut()?;
        let paths = |names: &[&str]| names.iter().map(Utf8PathBuf::from).collect();
        match fields[..] {
            ["include", ref dirs @ ..] => export.include = paths(dirs),
            ["objects", ref files @ ..] => export.objects = paths(files),
            ["registered", ref names @ ..] => {
                export.registered = names.iter().map(|name| (*name).to_owned()).collect()
            }
            ["library", name, ref dir @ ..] => export.libraries.push(Library {
                name: name.into(),
                dir: dir.first().map(Into::into),
            }),
            ["rename", old, new] => drop(export.renames.insert(old.into(), new.into())),
            ["bitcode", arch, ref files @ ..] => {
                export.code.entry(arch.into()).or_default().bitcode = paths(files)
            }
            ["mllvm", arch, option, origin] => {
                let origin = Origin::new(format_args!("`{}`, {origin}", export.package));
                export
                    .code
                    .get_mut(arch)?
                    .llvm_options
                    .push(origin.gives(option.into()));
            }
            _ => return None,
        }
    }
    Some(exports)
}

/// Whether LLVM IR defines or uses a variable that outlives a kernel: one in global or constant memory that device or
/// host code can write. Bitcode is asked because a link drops the variables that its own kernels do not use.
pub fn has_variables(ir: &str) -> bool {
    ir.lines().filter(|line| line.starts_with('@')).any(|line| {
        let is_ours = line.starts_with("@__hip_cuid_")
            || line.starts_with("@llvm.")
            || line.contains("__hip_builtin_");
        let is_writable = [
            "addrspace(1) global ",
            "addrspace(4) global ",
            " externally_initialized ",
        ]
        .iter()
        .any(|text| line.contains(text));
        is_writable && !is_ours
    })
}
