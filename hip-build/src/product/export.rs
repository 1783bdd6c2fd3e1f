//! Writes what a unit with `export = true` hands to the crates that import it.

use camino::Utf8PathBuf;

use super::parts::Artifact;
use super::verify::ArchSpecific;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings::ir;
use crate::config::export::{self, Export};
use crate::object::archive::Member;

#[derive(Debug)]
pub struct Exporter {
    /// The fields that are known before anything is compiled.
    pub planned: Export,
    /// The unit's own bitcode for every arch.
    pub bitcode: Vec<Artifact>,
    /// That bitcode as text, which shows whether it has variables.
    pub disassemblies: Vec<Artifact>,
    pub arch_specific: ArchSpecific,
    /// For the host objects.
    pub dir: Utf8PathBuf,
    /// Describes this unit and all that it imports. Cargo passes its path to dependents.
    pub file: Utf8PathBuf,
}

impl Exporter {
    /// `export` is `self.planned` with what the host objects say. Returns the files written.
    pub fn write(
        &self,
        mut export: Export,
        objects: &[Member],
        image: Option<&Member>,
        imports: &[Export],
    ) -> Result<Vec<Utf8PathBuf>> {
        export
            .registered
            .retain(|name| !self.arch_specific.covers(name));
        export.has_state = imports.iter().any(|import| import.has_state) || self.has_variables()?;
        let mut members: Vec<&Member> = objects.iter().collect();
        // If there are variables, the importer's image takes the place of this one.
        if !export.has_state {
            members.extend(image);
        }
        for member in members {
            let path = self.dir.join(&member.name);
            member.bytes.write_if_changed(&path)?;
            export.objects.push(path);
        }
        fsutil::prune(&self.dir, |path| export.objects.iter().any(|it| it == path));
        self.write_file(&export, imports)?;

        let mut written = export.objects;
        written.push(self.file.clone());
        Ok(written)
    }

    /// For a dry run, so that importers can plan theirs.
    pub fn write_planned(&self, id: String, imports: &[Export]) -> Result<()> {
        let export = Export {
            id,
            ..self.planned.clone()
        };
        self.write_file(&export, imports)
    }

    fn write_file(&self, export: &Export, imports: &[Export]) -> Result<()> {
        let text = export::encode(std::iter::once(export).chain(imports));
        fsutil::write_if_changed(&self.file, text.as_bytes())
    }

    fn has_variables(&self) -> Result<bool> {
        for disassembly in &self.disassemblies {
            if ir::has_variables(&fsutil::read_text(&disassembly.path)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
