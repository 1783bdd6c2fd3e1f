//! Picks the units of the chosen packages from all that a build has.

use anyhow::{Result, bail};

use crate::cargo::messages::BuildScript;
use crate::unit::{Unit, Units};

/// Cargo reports the build scripts that succeeded, and the progress socket also those that failed.
pub fn all_units(scripts: Vec<BuildScript>, mut observed: Units) -> Units {
    let mut all = Units::default();
    for script in scripts {
        all.extend(script.units);
    }
    let is_listed = |dir: &_| all.unreadable.iter().any(|unit| unit.dir == *dir);
    observed.unreadable.retain(|unit| !is_listed(&unit.dir));
    all.extend(observed);
    all.readable.sort_by_key(|it| (it.title(), it.dir.clone()));
    all.readable.dedup_by(|a, b| a.dir == b.dir);
    all
}

/// Returns the chosen units, and the others. Fails if a chosen one cannot be read, since a report
/// without it would look complete.
pub fn chosen_units(mut units: Units, packages: &[String]) -> Result<(Vec<Unit>, Vec<Unit>)> {
    let is_chosen = |unit: &Unit| packages.contains(&unit.journal.package);
    let may_be_chosen =
        |name: &Option<String>| name.as_ref().is_none_or(|it| packages.contains(it));
    let unreadable = &mut units.unreadable;
    let mut others = Vec::new();
    if units.readable.iter().any(is_chosen)
        || unreadable.iter().any(|it| may_be_chosen(&it.package))
    {
        (units.readable, others) = units.readable.into_iter().partition(is_chosen);
        unreadable.retain(|unit| may_be_chosen(&unit.package));
    }
    if let Some(unit) = unreadable.first() {
        bail!("{}", unit.message());
    }
    Ok((units.readable, others))
}

#[cfg(test)]
mod tests {
    use hip_build::__private::protocol::format::ReadError;
    use hip_build::__private::protocol::journal::Journal;

    use super::*;
    use crate::unit::{Details, UnreadableUnit};

    /// Chooses `app` from a build with one readable and one unreadable unit.
    fn choose(readable: &str, unreadable: Option<&str>) -> Result<Vec<Unit>> {
        let mut units = Units::default();
        units.add(Ok(Unit {
            dir: "unit-a".into(),
            journal: Journal {
                package: readable.into(),
                ..Journal::default()
            },
            details: Details::NotRecorded,
        }));
        units.add(Err(UnreadableUnit {
            dir: "unit-b".into(),
            package: unreadable.map(str::to_owned),
            error: ReadError::LaterFormat,
        }));
        Ok(chosen_units(units, &["app".into()])?.0)
    }

    #[test]
    fn an_unreadable_unit_is_an_error_only_if_it_may_be_wanted() {
        assert_eq!(choose("app", Some("dependency")).unwrap().len(), 1);
        for (readable, unreadable) in [
            ("dependency", Some("app")),
            ("dependency", Some("another")),
            ("app", None),
        ] {
            let error = choose(readable, unreadable).err().unwrap();
            assert!(error.to_string().contains("upgrade cargo-hip"), "{error}");
        }
    }
}
