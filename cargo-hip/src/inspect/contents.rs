//! Gathers the code objects of a file or of a build, and says what it could not read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hip_build::__private::arch_matches;
use object::archive::THIN_MAGIC;
use object::read::archive::ArchiveFile;

use super::code_object::{CodeObject, kernels_by_arch};
use super::container::{self, DAMAGED_ARCHIVE, Unread};
use super::sources::Sources;
use crate::selection::Selected;

#[derive(Default)]
pub struct Contents {
    pub code_objects: Vec<CodeObject>,
    /// What was asked for and is not among them, each with its cure.
    pub omissions: Vec<String>,
}

impl Contents {
    pub fn of_file(path: &Path) -> Result<Self> {
        let mut contents = Self::default();
        contents.add_file(path, true)?;
        if contents.code_objects.is_empty() {
            let path = path.display();
            match contents.omissions.first() {
                Some(omission) => bail!("cannot inspect {omission}"),
                None => bail!("cannot inspect {path}: it holds no AMD GPU code"),
            }
        }
        Ok(contents)
    }

    pub fn of_build(selected: &Selected) -> Result<Self> {
        let mut contents = Self::default();
        for unit in &selected.units {
            let Some(product) = unit.product() else {
                bail!("{} did not build", unit.title())
            };
            let first = contents.code_objects.len();
            if unit.journal.modules.is_empty() {
                contents.add_file(product.as_ref(), false)?;
            }
            for bundle in &unit.journal.modules {
                contents.add_file(bundle.as_ref(), false)?;
            }
            let mut sources = Sources::of(unit, selected.units.iter().chain(&selected.others));
            for code in &mut contents.code_objects[first..] {
                sources.label(code);
            }
        }
        ensure!(
            !contents.code_objects.is_empty(),
            "this build has host code only\n  help: name a package with kernels, with -p"
        );
        contents.omissions.extend(selected.omissions());
        Ok(contents)
    }

    fn add_file(&mut self, path: &Path, may_be_thin: bool) -> Result<()> {
        let added = self.unpack(path, may_be_thin);
        added.with_context(|| format!("cannot inspect {}", path.display()))
    }

    fn unpack(&mut self, path: &Path, may_be_thin: bool) -> Result<()> {
        // Reading a device or a pipe might never end.
        ensure!(path.metadata()?.is_file(), "it is not a file");
        let bytes = std::fs::read(path)?;
        if may_be_thin && bytes.starts_with(&THIN_MAGIC) {
            for member in ArchiveFile::parse(&*bytes)
                .context(DAMAGED_ARCHIVE)?
                .members()
            {
                let name = OsStr::from_bytes(member.context(DAMAGED_ARCHIVE)?.name());
                self.add_file(&path.parent().unwrap_or(path).join(name), false)?;
            }
            return Ok(());
        }
        let found = container::unpack(&bytes)?;
        for code in found.code_objects {
            self.code_objects.push(CodeObject::read(code)?);
        }
        let describe = |unread: &Unread| format!("{}: {unread}", path.display());
        self.omissions.extend(found.unread.iter().map(describe));
        Ok(())
    }

    /// Keeps everything if `wanted` is empty.
    pub fn keep_archs(&mut self, wanted: &[String]) -> Result<()> {
        let mut absent = wanted.to_vec();
        absent.retain(|arch| {
            !self
                .code_objects
                .iter()
                .any(|it| arch_matches(&it.arch, arch))
        });
        if !absent.is_empty() {
            let present =
                Vec::from_iter(kernels_by_arch(&self.code_objects).into_keys()).join(", ");
            let text = format!(
                "there is no code for {}, only for {present}",
                absent.join(", ")
            );
            ensure!(absent.len() < wanted.len(), "{text}");
            self.omissions.push(text);
        }
        let is_wanted = |code: &CodeObject| wanted.iter().any(|it| arch_matches(&code.arch, it));
        self.code_objects
            .retain(|code| wanted.is_empty() || is_wanted(code));
        Ok(())
    }

    /// Keeps everything if `wanted` is empty. Returns the texts that no kernel's name holds.
    pub fn keep_kernels<'a>(&mut self, wanted: &'a [String]) -> Vec<&'a str> {
        let mut unmatched: Vec<&str> = wanted.iter().map(String::as_str).collect();
        if wanted.is_empty() {
            return unmatched;
        }
        for code in &mut self.code_objects {
            code.kernels.retain(|kernel| {
                unmatched.retain(|text| !kernel.is_named_by(text));
                wanted.iter().any(|text| kernel.is_named_by(text))
            });
        }
        self.code_objects.retain(|code| !code.kernels.is_empty());
        unmatched
    }
}
