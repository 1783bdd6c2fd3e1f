//! Flags for some of a unit's files or archs.

use std::collections::BTreeSet;

use super::flag_parser::Sorted;
use super::flags::{Flag, Kind, Scope};
use super::language::List;
use super::overruled;
use super::package::Package;
use super::selector::{PATHS_ARE_RELATIVE, Selector, has_wildcard};
use super::settings::{Given, OverrideSettings};
use super::sources::{Found, Source};
use super::target_id::{TargetId, split_lists};
use crate::base::error::{Error, Result};

pub struct Override {
    /// The labels of the sources it applies to, or `None` for all.
    files: Option<BTreeSet<String>>,
    /// Patterns. With none, it applies to every arch and to the host.
    archs: Vec<Given>,
    pub flags: Vec<Flag>,
    /// It names files, and all of them are host sources. So its flags are their compiler's.
    pub is_for_host_sources: bool,
}

impl Override {
    pub(super) fn resolve(
        given: &OverrideSettings,
        found: &Found,
        package: &Package,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut sorted = Sorted::default();
        for Given { value, origin } in &given.tuning.undefines {
            let kind = Kind::Other(vec![format!("-U{value}")]);
            sorted.flags.push(Flag::new(kind, Scope::Both, origin));
        }
        sorted.add_tuning(&given.tuning, &package.dir)?;
        warnings.append(&mut sorted.warnings);
        refuse_unit_flags(&sorted)?;

        let archs = split_lists(&given.archs);
        for pattern in &archs {
            if !has_wildcard(&pattern.value) {
                TargetId::parse(pattern)?;
            }
        }
        if !archs.is_empty() {
            refuse_host_flags(&sorted.flags)?;
        }
        overruled::settle_override(&mut sorted.flags, warnings);
        let matches = Matches::of(given, found, package)?;
        let mut entry = Self {
            files: (!given.files.is_empty()).then_some(matches.labels),
            archs,
            flags: sorted.flags,
            is_for_host_sources: false,
        };
        if entry.files.as_ref().is_some_and(|it| !it.is_empty()) && !matches.have_device_code {
            entry.keep_to_host_sources(warnings);
        }
        Ok(entry)
    }

    fn keep_to_host_sources(&mut self, warnings: &mut Vec<String>) {
        self.is_for_host_sources = true;
        for flag in &mut self.flags {
            // These files have no device code for `opt-level` to be about.
            if matches!(flag.kind, Kind::OptLevel(_)) {
                flag.scope = Scope::Host;
            }
        }
        let for_device = self.flags.iter().filter(|flag| !flag.reaches(None));
        let mut origins = for_device.map(|flag| &flag.origin);
        if let Some(origin) = self.archs.first().map(|it| &it.origin).or(origins.next()) {
            warnings.push(format!(
                "a setting for device code ({origin}) has no effect, since its override has only \
                 host sources: remove it"
            ));
        }
    }

    /// Whether it applies to one pass over one source. If `source` is `None`, only an override for
    /// every file does. If `arch` is `None`, the pass is the host's.
    pub fn applies(&self, source: Option<&Source>, arch: Option<&TargetId>) -> bool {
        self.applies_to_source(source) && self.applies_to_arch(arch)
    }

    pub fn is_per_arch(&self) -> bool {
        !self.archs.is_empty()
    }

    fn applies_to_source(&self, source: Option<&Source>) -> bool {
        match &self.files {
            None => true,
            Some(labels) => source.is_some_and(|source| labels.contains(&source.label)),
        }
    }

    fn applies_to_arch(&self, arch: Option<&TargetId>) -> bool {
        !self.is_per_arch() || arch.is_some_and(|arch| arch.matches_any(&self.archs))
    }
}

fn refuse_unit_flags(sorted: &Sorted) -> Result<()> {
    let origin = if let Some(arch) = sorted.archs.first() {
        &arch.origin
    } else if let Some(rdc) = &sorted.rdc {
        &rdc.origin
    } else if let Some(compress) = &sorted.compress {
        &compress.origin
    } else {
        return Ok(());
    };
    let message = "this flag applies to a whole unit, so it cannot be in an override";
    Err(Error::new(message).at(origin).help("move it to `flags`"))
}

fn refuse_host_flags(flags: &[Flag]) -> Result<()> {
    let Some(flag) = flags.iter().find(|flag| flag.scope == Scope::Host) else {
        return Ok(());
    };
    let message = "a host flag cannot depend on the arch, since there is one host compile";
    Err(Error::new(message)
        .at(&flag.origin)
        .help("put it in an override without `archs`"))
}

/// The sources that an override names.
#[derive(Default)]
struct Matches {
    labels: BTreeSet<String>,
    /// Those of a feature that is off count too, so that it does not change what the flags mean.
    have_device_code: bool,
}

impl Matches {
    fn of(given: &OverrideSettings, found: &Found, package: &Package) -> Result<Self> {
        let mut matches = Self::default();
        for pattern in &given.files {
            let selector = Selector::new(pattern, package)?;
            let mut has_match = false;
            for (list, _) in found
                .dormant
                .iter()
                .filter(|(_, path)| selector.covers(path))
            {
                matches.have_device_code |= *list != List::Host;
                has_match = true;
            }
            for source in found.sources.iter().filter(|it| selector.covers(&it.path)) {
                matches.labels.insert(source.label.clone());
                matches.have_device_code |= !source.language.is_host();
                has_match = true;
            }
            if !has_match {
                return Err(Error::new(format!(
                    "the override's `{}` matches none of this unit's sources",
                    pattern.value
                ))
                .at(&pattern.origin)
                .at(&given.origin)
                .help(PATHS_ARE_RELATIVE));
            }
        }
        Ok(matches)
    }
}
