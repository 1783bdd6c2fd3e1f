//! Takes the files of `device-libs` apart: bitcode for each arch's link, and host objects.
//!
//! This comes before the plan, so that a library that cannot be used is reported before anything
//! compiles. The parts are written to the unit's folder, and are inputs like any other from there.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::blob::View;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::config::Config;
use crate::config::settings::{Origin, Output};
use crate::config::target_id::TargetId;
use crate::object::bitcode::{self, Summary};
use crate::object::device_parts::{self, Part};
use crate::object::elf::{AMDGPU, machine_of};
use crate::object::host::HostObject;
use crate::object::{bundle, image};
use crate::protocol::layout;
use crate::toolchain::probe::CompilerProbe;
use crate::toolchain::{Version, archives};

/// In the unit's folder.
const DIR: &str = "prebuilt";

#[derive(Default)]
pub struct Prebuilt {
    /// In the order of the libraries and their members.
    pub bitcode: BTreeMap<TargetId, Vec<Utf8PathBuf>>,
    /// A module has none.
    pub objects: Vec<Object>,
    /// Some object only lists its kernels and variables, as those of the new offload driver do.
    pub needs_registration: bool,
}

#[derive(Clone, Debug)]
pub struct Object {
    /// Its library, and its name there.
    pub label: String,
    pub path: Utf8PathBuf,
    pub digest: Digest,
    /// If not, it is plain host code, or has its own finished device code.
    pub joins_link: bool,
}

impl Object {
    pub fn read(&self) -> Result<HostObject> {
        let damaged = || Error::new(format!("{} is damaged", self.path)).help("build again");
        HostObject::read(View::open(&self.path)?).ok_or_else(damaged)
    }
}

/// The files that a unit's device libraries are made of.
pub fn files(config: &Config) -> Vec<Utf8PathBuf> {
    let mut files = Vec::new();
    for library in &config.device_libs {
        files.push(library.value.clone());
        files.extend(archives::thin_members(&library.value));
    }
    files
}

pub fn unpack(
    config: &Config,
    compiler: &CompilerProbe,
    warnings: &mut Vec<String>,
) -> Result<Prebuilt> {
    let mut unpacker = Unpacker {
        config,
        compiler,
        dir: layout::unit_dir(&config.package.out_dir, &config.name).join(DIR),
        prebuilt: Prebuilt::default(),
        written: BTreeSet::new(),
        device_only: Vec::new(),
        warnings,
    };
    for library in &config.device_libs {
        let (path, origin) = (&library.value, &library.origin);
        let added = unpacker.add_library(path, origin);
        added.map_err(|error| error.at(origin))?;
    }
    unpacker.check_device_only()?;
    fsutil::prune(&unpacker.dir, |path| unpacker.written.contains(path));
    Ok(unpacker.prebuilt)
}

/// A file with no host code. Libraries ship one for each arch, so it need not have them all.
struct DeviceOnly<'a> {
    label: String,
    origin: &'a Origin,
    archs: Vec<String>,
}

struct Unpacker<'a> {
    config: &'a Config,
    compiler: &'a CompilerProbe,
    dir: Utf8PathBuf,
    prebuilt: Prebuilt,
    written: BTreeSet<Utf8PathBuf>,
    device_only: Vec<DeviceOnly<'a>>,
    warnings: &'a mut Vec<String>,
}

impl<'a> Unpacker<'a> {
    fn add_library(&mut self, path: &Utf8Path, origin: &'a Origin) -> Result<()> {
        let label = self.config.package.label(path);
        let mut has_device_code = false;
        for (index, (name, bytes)) in members(path, &label)?.into_iter().enumerate() {
            // An archive may have two members of one name.
            let stem = Digest::of_list([&name, &index.to_string()]).short();
            has_device_code |= self.add_member(name, &stem, bytes, origin)?;
        }
        if has_device_code {
            return Ok(());
        }
        Err(not_rdc(&label))
    }

    /// Returns whether it has device code to link.
    fn add_member(
        &mut self,
        label: String,
        stem: &str,
        bytes: View,
        origin: &'a Origin,
    ) -> Result<bool> {
        if let Some(object) = HostObject::read(bytes.clone()) {
            return self.add_object(label, stem, &object, &bytes);
        }
        let mut parts = Vec::new();
        if bytes.starts_with(bitcode::MAGIC) {
            let Summary {
                mut processors,
                features,
                ..
            } = self.summary(&label, &bytes)?;
            if processors.is_empty() {
                processors.extend(self.compiler.archs.iter().map(|it| it.processor.clone()));
            }
            let features = String::from_iter(features);
            let archs = processors.into_iter().map(|it| it + &features);
            parts.extend(archs.map(|arch| Part { arch, code: &bytes }));
        } else if bundle::is_compressed(&bytes) {
            return Err(Error::new(format!("{label} is a compressed bundle"))
                .help("compile it without `--offload-compress`"));
        } else {
            parts = device_parts::of_bundle(&bytes).ok_or_else(|| unreadable(&label))?;
        }
        for arch in &self.compiler.archs {
            self.add_parts(&label, stem, &parts, arch)?;
        }
        let archs: Vec<String> = parts.into_iter().map(|part| part.arch).collect();
        if archs.is_empty() {
            return Ok(false);
        }
        self.device_only.push(DeviceOnly {
            label,
            origin,
            archs,
        });
        Ok(true)
    }

    fn add_object(
        &mut self,
        label: String,
        stem: &str,
        object: &HostObject,
        bytes: &[u8],
    ) -> Result<bool> {
        if !object.elf.is_relocatable() || object.elf.machine() == AMDGPU {
            return Err(not_rdc(&label));
        }
        let parts = device_parts::of_object(&object.elf).ok_or_else(|| unreadable(&label))?;
        let joins_link = !parts.is_empty();
        for arch in &self.compiler.archs {
            if !self.add_parts(&label, stem, &parts, arch)? && joins_link {
                return Err(missing_arch(&label, arch, parts.iter().map(|it| &it.arch)));
            }
        }
        if self.config.output != Output::Static {
            return Ok(joins_link);
        }
        if let Some(fat_binary) = object.elf.find_data(|it| it.name == image::SECTION) {
            self.check_finished_code(&label, fat_binary)?;
        }
        let target = &self.config.package.target;
        if machine_of(target).is_some_and(|machine| machine != object.elf.machine()) {
            let message = format!("{label} has host code for another CPU than {target}");
            return Err(Error::new(message).help("get a build of it for this target"));
        }
        if joins_link && object.entries_section().is_some() {
            if !object.has_readable_entries() {
                let message = format!("nothing would register the kernels of {label}");
                return Err(Error::new(message)
                    .help("compile it without `--offload-new-driver`, or with clang 20 or newer"));
            }
            self.prebuilt.needs_registration = true;
        }
        let path = self.write(&format!("{stem}.o"), bytes)?;
        self.prebuilt.objects.push(Object {
            label,
            path,
            digest: Digest::of(bytes),
            joins_link,
        });
        Ok(joins_link)
    }

    /// An object that was compiled without RDC registers its own code, whatever archs that is for.
    fn check_finished_code(&mut self, label: &str, fat_binary: &[u8]) -> Result<()> {
        let Some(parts) = device_parts::of_bundle(fat_binary) else {
            self.warnings.push(format!(
                "the archs of {label} are not checked, since its device code is finished and \
                 compressed: compile it with `-fgpu-rdc`, or without `--offload-compress`"
            ));
            return Ok(());
        };
        let archs = || parts.iter().map(|part| &part.arch);
        let mut wanted = self.compiler.archs.iter();
        match wanted.find(|it| !archs().any(|arch| it.can_load(arch))) {
            Some(arch) => Err(missing_arch(label, arch, archs())),
            None => Ok(()),
        }
    }

    /// Returns whether any of the parts suits the arch. After `ld -r`, several may.
    fn add_parts(
        &mut self,
        label: &str,
        stem: &str,
        parts: &[Part<'_>],
        arch: &TargetId,
    ) -> Result<bool> {
        let suits = |part: &Part<'_>| arch.can_link(&part.arch);
        for (index, part) in parts.iter().enumerate().filter(|(_, it)| suits(it)) {
            if !part.code.starts_with(bitcode::MAGIC) {
                return Err(not_rdc(label));
            }
            self.summary(label, part.code)?;
            let name = format!("{stem}-{index}.{}.bc", part.arch.replace(':', "_"));
            let path = self.write(&name, part.code)?;
            let paths = self.prebuilt.bitcode.entry(arch.clone()).or_default();
            paths.push(path);
        }
        Ok(parts.iter().any(suits))
    }

    /// Fails unless this compiler can link the bitcode.
    fn summary(&self, label: &str, code: &[u8]) -> Result<Summary> {
        let summary = Summary::read(code).ok_or_else(|| unreadable(label))?;
        let Summary {
            producer, triple, ..
        } = &summary;
        if !triple.starts_with("amdg") {
            let message = format!("{label} is bitcode for `{triple}`, and not for an AMD GPU");
            return Err(
                Error::new(message).help("compile it as HIP with `-fgpu-rdc`, and no `-flto`")
            );
        }
        let (theirs, ours) = (
            Version::find_in(producer).unwrap_or_default(),
            self.compiler.version,
        );
        if theirs.0 > ours.0 {
            return Err(Error::new(format!(
                "{label} has bitcode from LLVM {theirs}, which is newer than this compiler's \
                 (LLVM {ours})"
            ))
            .help(format!(
                "use a ROCm with LLVM {} or later, or rebuild the library with this compiler",
                theirs.0
            )));
        }
        Ok(summary)
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<Utf8PathBuf> {
        let path = self.dir.join(name);
        fsutil::write_if_changed(&path, bytes)?;
        self.written.insert(path.clone());
        Ok(path)
    }

    /// A file is for another arch only if a file of the same library could be for this one.
    fn check_device_only(&mut self) -> Result<()> {
        let suits = |file: &DeviceOnly<'_>, arch: &TargetId| {
            file.archs.iter().any(|other| arch.can_link(other))
        };
        let files = &self.device_only;
        let counted = |arch| files.iter().filter(|file| suits(file, arch)).count();
        let complete =
            |file: &&DeviceOnly<'_>| self.compiler.archs.iter().all(|it| suits(file, it));
        let most = self.compiler.archs.iter().map(counted).max();
        for arch in &self.compiler.archs {
            let Some(other) = files.iter().rfind(|file| !suits(file, arch)) else {
                continue;
            };
            if counted(arch) == files.iter().filter(complete).count() {
                return Err(missing_arch(&other.label, arch, other.archs.iter()).at(other.origin));
            }
            if Some(counted(arch)) < most {
                self.warnings.push(format!(
                    "fewer files of `device-libs` ({}) are for {arch} than for another arch: add \
                     the one that is missing",
                    other.origin
                ));
            }
        }
        Ok(())
    }
}

/// The label and the content of each member of an archive, or else of the file itself.
fn members(path: &Utf8Path, label: &str) -> Result<Vec<(String, View)>> {
    // Not mapped, since its owner may write it in place.
    let bytes = View::from(fsutil::read(path)?);
    let mut members = Vec::new();
    if bytes.starts_with(archives::MAGIC) {
        members = archives::members(&bytes).ok_or_else(|| unreadable(label))?;
    } else if bytes.starts_with(archives::THIN_MAGIC) {
        for file in archives::thin_members(path) {
            let name = file.file_name().unwrap_or_default().to_owned();
            members.push((name, fsutil::read(&file)?.into()));
        }
    } else {
        return Ok(vec![(label.to_owned(), bytes)]);
    }
    let labelled = |(name, bytes)| (format!("{label}({name})"), bytes);
    Ok(members.into_iter().map(labelled).collect())
}

fn missing_arch<'a>(
    label: &str,
    wanted: &TargetId,
    archs: impl Iterator<Item = &'a String>,
) -> Error {
    let archs: BTreeSet<&str> = archs.map(String::as_str).collect();
    let archs = Vec::from_iter(archs).join(", ");
    Error::new(format!(
        "{label} has no device code for {wanted}, only for {archs}"
    ))
    .help(format!(
        "get a build of it for {wanted}, or build only for its archs, with the same features"
    ))
}

fn not_rdc(label: &str) -> Error {
    Error::new(format!("{label} has no relocatable device code"))
        .help("compile it with `-fgpu-rdc -c`")
        .help("or, for a finished library, name it under `link-libs` and `link-search`")
}

fn unreadable(label: &str) -> Error {
    Error::new(format!(
        "{label} is damaged, or is no object, archive or bitcode"
    ))
    .help("copy or build it again; with Git LFS, check that the file was fetched")
}
