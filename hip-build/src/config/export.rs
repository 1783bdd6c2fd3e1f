//! What a unit with `export = true` hands to the crates that import it, and the file that holds it.
//!
//! The two crates may use different versions of hip-build. Every row affects what is linked, so a
//! reader refuses a file with a row or a field that it does not know.

use std::collections::BTreeMap;
use std::iter::once;

use camino::Utf8PathBuf;

use super::settings::{Given, Origin};
use super::target_id::TargetId;
use crate::base::error::{Error, Result};
use crate::base::{table, words};

const FORMAT: &str = "hip-build export";
const VERSION: u32 = 1;
/// The cargo metadata key that names the file. Importers take every key that starts with it.
pub const KEY: &str = "hip_export_";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Export {
    pub id: String,
    pub package: String,
    /// Whether the unit, or one that it imports, has device variables. If so, only one image in a
    /// program may hold its code.
    pub has_state: bool,
    pub include: Vec<Utf8PathBuf>,
    pub libraries: Vec<Library>,
    /// Host objects for the importer's archive, since rustc leaves out a crate that Rust code never
    /// names.
    pub objects: Vec<Utf8PathBuf>,
    /// The device names that its host code registers for every arch.
    pub registered: Vec<String>,
    /// The name of each host symbol that leads to a kernel, by the one that the compiler gave it.
    pub renames: BTreeMap<String, String>,
    /// By target ID.
    pub code: BTreeMap<String, ArchCode>,
}

/// A library to link, and its folder if it was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// It is a shared library, unless a kind comes first, as in `static=stdc++`.
    pub name: String,
    pub dir: Option<Utf8PathBuf>,
}

impl Library {
    pub fn plain_name(&self) -> &str {
        self.name.split_once('=').map_or(&self.name, |it| it.1)
    }

    pub fn is_static(&self) -> bool {
        self.name.contains('=') && self.name.starts_with("static")
    }

    pub fn is_cxx(&self) -> bool {
        matches!(self.plain_name(), "stdc++" | "c++")
    }
}

/// What joins the importer's device link for one arch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArchCode {
    pub bitcode: Vec<Utf8PathBuf>,
    pub llvm_options: Vec<Given>,
}

impl Export {
    /// The code for `arch`, one of `importer_archs`. `origin` is where the import was asked for.
    pub fn code_for(
        &self,
        arch: &TargetId,
        importer_archs: &[TargetId],
        origin: &Origin,
    ) -> Result<&ArchCode> {
        // The kernels of a unit with variables move to the importer's image too, so they would lose
        // any arch that the importer lacks.
        let loses_archs = self.has_state && self.code.len() != importer_archs.len();
        match self.code.get(&arch.to_string()) {
            Some(code) if !loses_archs => Ok(code),
            _ => Err(self.arch_mismatch(importer_archs).at(origin)),
        }
    }

    fn arch_mismatch(&self, importer_archs: &[TargetId]) -> Error {
        let ours: Vec<String> = importer_archs.iter().map(TargetId::to_string).collect();
        let theirs: Vec<&str> = self.code.keys().map(String::as_str).collect();
        Error::new(format!(
            "the archs do not match: `{}` is built for {}, and this unit for {}",
            self.package,
            theirs.join(", "),
            ours.join(", ")
        ))
        .help(
            "give both crates the same `archs`, or choose for the whole build with --offload-arch \
             or HIP_OFFLOAD_ARCH",
        )
    }
}

pub fn encode<'a>(exports: impl Iterator<Item = &'a Export>) -> String {
    let mut writer = table::Writer::default();
    for export in exports {
        writer.row("unit", &[&export.id, &export.package, &export.has_state]);
        writer.list("include", &export.include);
        writer.list("objects", &export.objects);
        writer.list("registered", &export.registered);
        for library in &export.libraries {
            match &library.dir {
                Some(dir) => writer.row("library", &[&library.name, dir]),
                None => writer.row("library", &[&library.name]),
            }
        }
        for (old, new) in &export.renames {
            writer.row("rename", &[old, new]);
        }
        for (arch, code) in &export.code {
            let files = code.bitcode.iter().map(|path| path.as_str());
            writer.list("bitcode", once(arch.as_str()).chain(files));
            for option in &code.llvm_options {
                writer.row("mllvm", &[arch, &option.value, &option.origin]);
            }
        }
    }
    writer.finish(&format!("{FORMAT} {VERSION}"))
}

/// Why a file of exports cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// A newer hip-build wrote it.
    Newer,
    /// An older hip-build wrote it.
    Older,
    Damaged,
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Export>, Unreadable> {
    let version = version_of(bytes).ok_or(Unreadable::Damaged)?;
    if version > VERSION {
        return Err(Unreadable::Newer);
    }
    if version < VERSION {
        return Err(Unreadable::Older);
    }
    let rows = table::read(&format!("{FORMAT} {VERSION}"), bytes).ok_or(Unreadable::Damaged)?;
    let mut exports = Vec::new();
    for row in &rows {
        // The checksum is right, so an unknown row is not damage: a later version wrote it.
        decode_row(&table::fields(row), &mut exports).ok_or(Unreadable::Newer)?;
    }
    Ok(exports)
}

fn version_of(bytes: &[u8]) -> Option<u32> {
    let rest = std::str::from_utf8(bytes).ok()?.strip_prefix(FORMAT)?;
    rest.split_whitespace().next()?.parse().ok()
}

/// A `unit` row starts an export, and the other rows add to it. `None` means an unknown row.
fn decode_row(fields: &[&str], exports: &mut Vec<Export>) -> Option<()> {
    if let ["unit", id, package, has_state] = *fields {
        exports.push(Export {
            id: id.into(),
            package: package.into(),
            has_state: has_state.parse().ok()?,
            ..Export::default()
        });
        return Some(());
    }
    let export = exports.last_mut()?;
    let paths = |names: &[&str]| names.iter().map(Utf8PathBuf::from).collect();
    match *fields {
        ["include", ref dirs @ ..] => export.include = paths(dirs),
        ["objects", ref files @ ..] => export.objects = paths(files),
        ["registered", ref names @ ..] => export.registered = words::owned(names),
        ["library", name] => export.libraries.push(Library {
            name: name.into(),
            dir: None,
        }),
        ["library", name, dir] => export.libraries.push(Library {
            name: name.into(),
            dir: Some(dir.into()),
        }),
        ["rename", old, new] => {
            export.renames.insert(old.into(), new.into());
        }
        ["bitcode", arch, ref files @ ..] => {
            export.code.entry(arch.into()).or_default().bitcode = paths(files);
        }
        ["mllvm", arch, option, origin] => {
            let origin = Origin::new(format_args!("`{}`, {origin}", export.package));
            let code = export.code.get_mut(arch)?;
            code.llvm_options.push(origin.gives(option.into()));
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Digest;
    use crate::base::testing::{for_seeds, mutate};

    /// Version 1 as it was released, with every kind of row.
    const ROWS: &str = "unit\tid\tmath\ttrue\n\
        include\t/a\t/b\n\
        objects\t/x.o\n\
        registered\tkernel\n\
        library\tamdhip64\t/lib\n\
        library\tstdc++\n\
        rename\told\tnew\n\
        bitcode\tgfx90a\t/a.bc\n\
        mllvm\tgfx90a\t-x\tCargo.toml:3:1\n\
        bitcode\tgfx942\t/b.bc\n";

    fn file(version: u32, rows: &str) -> Vec<u8> {
        let checksum = Digest::of(rows.as_bytes());
        format!("hip-build export {version} {checksum}\n{rows}").into_bytes()
    }

    fn export() -> Export {
        decode(&file(1, ROWS)).unwrap().remove(0)
    }

    #[test]
    fn the_released_format_is_read_and_written() {
        let export = export();
        assert!(export.has_state);
        assert_eq!(export.libraries[0].dir, Some("/lib".into()));
        assert_eq!(export.renames["old"], "new");
        assert_eq!(export.code["gfx942"].bitcode, ["/b.bc"]);
        // An option's origin gains the name of the package that gave it.
        let rows = ROWS.replace("Cargo.toml", "`math`, Cargo.toml");
        assert_eq!(encode(once(&export)).into_bytes(), file(1, &rows));
    }

    #[test]
    fn nothing_that_another_version_wrote_is_skipped() {
        assert_eq!(decode(&file(0, ROWS)), Err(Unreadable::Older));
        assert_eq!(decode(&file(2, ROWS)), Err(Unreadable::Newer));
        for row in [
            "archive\t/x.a\n",
            "library\tm\t/lib\tstatic\n",
            "unit\tid\tmath\ttrue\tmore\n",
        ] {
            let bytes = file(1, &format!("{ROWS}{row}"));
            assert_eq!(decode(&bytes), Err(Unreadable::Newer), "{row}");
        }
    }

    #[test]
    fn any_damage_is_noticed() {
        let whole = file(1, ROWS);
        assert_eq!(decode(&whole[..whole.len() - 1]), Err(Unreadable::Damaged));
        for_seeds(|rng| {
            let damaged = mutate(rng, &whole);
            assert_eq!(decode(&damaged).is_ok(), damaged == whole);
        });
    }

    #[test]
    fn an_importer_may_have_fewer_archs_only_if_there_are_no_variables() {
        let origin = Origin::new("test");
        let archs = ["gfx90a", "gfx942", "gfx1100"]
            .map(|name| TargetId::parse(&origin.gives(name.into())).unwrap());
        let mut export = export();
        assert!(export.code_for(&archs[0], &archs[..2], &origin).is_ok());
        let error = export.code_for(&archs[0], &archs[..1], &origin);
        let text = error.unwrap_err().to_string();
        assert!(text.contains("`math` is built for gfx90a, gfx942, and this unit for gfx90a\n"));

        export.has_state = false;
        assert!(export.code_for(&archs[0], &archs[..1], &origin).is_ok());
        assert!(export.code_for(&archs[2], &archs, &origin).is_err());
    }
}
