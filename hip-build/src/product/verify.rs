//! Checks the host code against the device code.
//!
//! A kernel or variable that host code registers and an arch lacks would link, and then fail at
//! launch.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::parts::{Artifact, Image, Parts};
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::config::export::Export;
use crate::config::settings::{Given, Output};
use crate::graph::action::{Action, Job, Work};
use crate::object::code_object::CodeObject;
use crate::object::symbol_name::plain_name;
use crate::toolchain::{Version, runtime};

/// An error names at most this many symbols.
const MOST_NAMED: usize = 10;
const PROFILE_PREFIX: &str = "__llvm_profile_";
const NEWEST_CODE_OBJECT_OF_OLD_RUNTIMES: u8 = 5;

#[derive(Debug)]
pub struct Verify {
    pub parts: Arc<Parts>,
    pub arch_specific: ArchSpecific,
    /// The entries of that which should name something in this unit.
    pub expected_names: Vec<Given>,
    /// The imported units whose host code registers with this unit's image.
    pub absorbed: Vec<Export>,
    pub host_checks: Vec<HostCheck>,
    pub has_bindings: bool,
    pub runtime_version: Version,
}

/// The names under `arch-specific`, which some archs may lack.
#[derive(Clone, Debug)]
pub struct ArchSpecific(pub Vec<Given>);

impl ArchSpecific {
    pub fn covers(&self, symbol: &str) -> bool {
        self.0
            .iter()
            .any(|entry| names_symbol(&entry.value, symbol))
    }
}

fn names_symbol(entry: &str, symbol: &str) -> bool {
    let plain = plain_name(symbol);
    entry == symbol || entry == plain || plain.ends_with(&format!("::{entry}"))
}

/// A host object compiled again with one arch's defines. If the two differ, host code depends on
/// those.
#[derive(Debug)]
pub struct HostCheck {
    pub source: String,
    pub object: Artifact,
    pub again: Artifact,
    /// The defines and where each was given, for the warning.
    pub defines: String,
}

impl Verify {
    pub fn inputs(&self) -> Vec<&Artifact> {
        let mut inputs: Vec<&Artifact> = self.parts.code_objects().collect();
        inputs.extend(self.parts.host_objects());
        inputs.extend(self.host_checks.iter().map(|check| &check.again));
        inputs
    }
}

impl Action for Verify {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = Work::default();
        let mut newest = 0;
        // A module registers nothing, so a name that it lacks may be of an arch that is not built.
        let mut unmatched = match self.parts.output {
            Output::Static => self.expected_names.clone(),
            Output::Module | Output::Modules => Vec::new(),
        };
        for image in &self.parts.images {
            let code_objects = image.read_code_objects()?;
            let registered = self.check_image(image, &code_objects)?;
            if self.has_bindings && self.parts.output != Output::Static {
                self.check_module(image, &code_objects)?;
            }
            unmatched.retain(|entry| {
                let defined = code_objects.iter().flat_map(CodeObject::names);
                !(registered.iter().chain(defined)).any(|name| names_symbol(&entry.value, name))
            });
            for code in &code_objects {
                newest = newest.max(code.version);
            }
        }
        for Given { value, origin } in unmatched {
            work.warnings.push(format!(
                "`{value}` ({origin}) is not a kernel or variable of this unit: give its name \
                 without parameters or wildcards, or remove it"
            ));
        }
        let installed = self.runtime_version;
        let generic = self.parts.archs.iter().find(|arch| arch.is_generic());
        if let Some(arch) = generic.filter(|_| installed < runtime::LOADS_GENERIC_TARGETS) {
            work.warnings.push(format!(
                "{arch} is a generic target, which the installed HIP runtime ({installed}) cannot \
                 load: name each GPU's own arch, or run it with ROCm 6.4 or newer"
            ));
        } else if newest > NEWEST_CODE_OBJECT_OF_OLD_RUNTIMES
            && installed < runtime::LOADS_CODE_OBJECT_V6
        {
            work.warnings.push(format!(
                "the device code has code object version {newest}, which the installed HIP runtime \
                 ({installed}) cannot load: set `code-object-version = 5`, or run it with ROCm 6.3 \
                 or newer"
            ));
        }
        for check in &self.host_checks {
            if check.host_code_differs(job)? {
                work.warnings.push(format!(
                    "host code in {} depends on a per-arch define, which only device code sees: \
                     {}. The host is compiled once, so have it ask the GPU at run time",
                    check.source, check.defines
                ));
            }
        }
        fsutil::write(job.output(), b"verified\n")?;
        Ok(work)
    }
}

impl Verify {
    /// Returns the names that host code registers.
    fn check_image(&self, image: &Image, code_objects: &[CodeObject]) -> Result<Vec<String>> {
        let mut registered = Vec::new();
        for source in &image.sources {
            let Some(object) = &source.host_object else {
                continue;
            };
            let object = object.read_host_object()?;
            let is_registered = image.registration.is_some() && object.has_readable_entries();
            if object.entries_section().is_some() && !is_registered {
                return Err(unregistered(&source.label));
            }
            if object.has_unreadable_registration() {
                return Err(unreadable(&source.label));
            }
            self.check_names(&source.label, &object.registered, code_objects)?;
            registered.extend_from_slice(&object.registered);
        }
        for prebuilt in image.prebuilt.iter().filter(|it| it.joins_link) {
            let object = prebuilt.read()?;
            self.check_names(&prebuilt.label, &object.registered, code_objects)?;
            registered.extend(object.registered);
        }
        for import in &self.absorbed {
            self.check_names(&import.package, &import.registered, code_objects)?;
            registered.extend_from_slice(&import.registered);
        }
        Ok(registered)
    }

    /// A module's launchers stand in for the host code that it lacks.
    fn check_module(&self, image: &Image, code_objects: &[CodeObject]) -> Result<()> {
        let kernels = code_objects
            .iter()
            .flat_map(|code| code.kernels().into_keys());
        let kernels = Vec::from_iter(BTreeSet::from_iter(kernels));
        let module = match &image.sources[..] {
            [only] => only.label.clone(),
            _ => format!("the module `{}`", self.parts.name),
        };
        let message =
            format!("{module} has kernels for some archs only, and a launcher must work on all");
        self.check_presence(message, &kernels, code_objects)
    }

    /// `owner` is the source or the crate whose host code registers `names`.
    fn check_names(&self, owner: &str, names: &[String], code: &[CodeObject]) -> Result<()> {
        let message = format!(
            "host code in {owner} registers kernels or variables that the device code lacks"
        );
        self.check_presence(message, names, code)
    }

    fn check_presence(&self, message: String, names: &[String], code: &[CodeObject]) -> Result<()> {
        let mut missing = Vec::new();
        for name in names {
            let mut archs = Vec::new();
            for (arch, code_object) in self.parts.archs.iter().zip(code) {
                if !code_object.has(name) {
                    archs.push(arch.to_string());
                }
            }
            if !archs.is_empty() && !self.arch_specific.covers(name) {
                missing.push((name, archs.join(", ")));
            }
        }
        let Some((first, _)) = missing.first() else {
            return Ok(());
        };
        let mut error = Error::new(message);
        for (symbol, archs) in missing.iter().take(MOST_NAMED) {
            let plain = plain_name(symbol);
            error = if plain == **symbol {
                error.at(format_args!("`{plain}` is missing for {archs}"))
            } else {
                error.at(format_args!("`{plain}` ({symbol}) is missing for {archs}"))
            };
        }
        if first.starts_with(PROFILE_PREFIX) {
            return Err(error.help(
                "from clang 23, a profile of host code also reads the GPU's counters, and the \
                 program would abort without them: use `--coverage`, or clang 22",
            ));
        }
        Err(error
            .help("define it for every arch, with any `#if` on the arch inside its body")
            .help(format!(
                "or, if it is never used on those GPUs, list it: arch-specific = [\"{}\"]",
                plain_name(first)
            )))
    }
}

impl HostCheck {
    fn host_code_differs(&self, job: &dyn Job) -> Result<bool> {
        if job.built(self.again.step).is_none() {
            return Ok(true);
        }
        let again = self.again.read_host_object()?;
        Ok(!again.has_same_content(&self.object.read_host_object()?))
    }
}

fn unregistered(source: &str) -> Error {
    let message = format!(
        "nothing would register the kernels of {source}, which was compiled by clang's new offload \
         driver"
    );
    Error::new(message).help(
        "give `--offload-new-driver` in `flags`, so that it reaches every pass; with RDC it needs \
         clang 20 or newer",
    )
}

fn unreadable(source: &str) -> Error {
    let message = format!(
        "cannot tell which kernels and variables {source} registers, so they cannot be checked or \
         kept apart from those of other units"
    );
    Error::new(message).help("remove the host flag or plugin that rewrites `__hip_module_ctor`")
}
