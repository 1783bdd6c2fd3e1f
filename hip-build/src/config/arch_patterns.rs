//! Warns of patterns for archs that are malformed, or that match no arch of the project's.

use super::flags::Scope;
use super::resolved::Config;
use super::settings::{Given, Settings};
use super::target_id::{TargetId, pattern_problem, split_lists};

/// `arch_flags` are the project's own `--offload-arch` flags.
pub fn warn(
    config: &Config,
    settings: &Settings,
    arch_flags: &[Given],
    warnings: &mut Vec<String>,
) {
    let supported = split_lists(&settings.supported_archs);
    warnings.extend(supported.iter().filter_map(malformed));

    let mut patterns = Vec::new();
    for entry in &settings.overrides {
        patterns.extend(split_lists(&entry.archs));
    }
    for flag in config.all_flags().filter(|flag| flag.origin.is_project()) {
        if let Scope::Arch(arch) = &flag.scope {
            patterns.push(flag.origin.gives(arch.clone()));
        }
    }
    let archs = project_archs(config, settings, arch_flags);
    for pattern in &patterns {
        if let Some(warning) = malformed(pattern) {
            warnings.push(warning);
        } else if let Some(archs) = &archs {
            warnings.extend(unmatched(pattern, archs, &supported));
        }
    }
}

fn malformed(Given { value, origin }: &Given) -> Option<String> {
    let cure = pattern_problem(value)?;
    Some(format!("`{value}` ({origin}) can match no arch: {cure}"))
}

/// Those that it lists, and those being built. `None` if it leaves the choice to the machine or the
/// user, for whom any pattern may be meant.
fn project_archs(config: &Config, settings: &Settings, flags: &[Given]) -> Option<Vec<TargetId>> {
    let listed = split_lists(&[&settings.archs, &settings.optional_archs, flags].concat());
    let mut archs = Vec::new();
    for name in &listed {
        archs.push(TargetId::parse(name).ok()?);
    }
    let dormant = split_lists(&settings.dormant_archs);
    archs.extend(dormant.iter().filter_map(|it| TargetId::parse(it).ok()));
    archs.extend(config.requested_archs.iter().map(|arch| arch.id.clone()));
    archs.sort();
    archs.dedup();
    (!listed.is_empty()).then_some(archs)
}

fn unmatched(pattern: &Given, archs: &[TargetId], supported: &[Given]) -> Option<String> {
    let Given { value, origin } = pattern;
    let is_supported = match TargetId::parse(pattern) {
        Ok(arch) => arch.matches_any(supported),
        Err(_) => supported.iter().any(|other| other.value == *value),
    };
    if is_supported || archs.iter().any(|arch| arch.matches(value)) {
        return None;
    }
    let names: Vec<String> = archs.iter().map(TargetId::to_string).collect();
    Some(format!(
        "`{value}` ({origin}) matches none of this unit's archs ({}): correct it, or add its \
         archs to `archs` or `supported-archs`",
        names.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use crate::config::testing::{assert_quiet, assert_warns, warnings};

    #[test]
    fn a_pattern_that_no_arch_could_match_is_named() {
        for pattern in [
            "gfx9[",
            "gfx9**a",
            "gxf9*",
            "mi3*",
            "gfx9*:xnack",
            "gfx9*:ecc+",
        ] {
            let start = format!("`{pattern}` (Cargo.toml:2:");
            let tables = [
                format!("supported-archs = ['gfx9*', '{pattern}']"),
                format!("override = [{{ archs = ['{pattern}'] }}]"),
            ];
            for table in tables {
                assert!(assert_warns(&table, &start).contains("can match no arch"));
            }
        }
        assert_warns("supported-archs = ['gfx9*', 'sm_80']", "`sm_80`");
        assert_quiet("supported-archs = ['*', 'GFX9?[0-9a]', 'gfx*:xnack-', 'gfx11-generic']");
    }

    #[test]
    fn an_override_or_a_flag_for_no_listed_arch_is_named() {
        for (setting, start) in [
            ("override = [{ archs = ['gfx924'] }]", "`gfx924`"),
            ("override = [{ archs = ['gfx90a', 'gfx1*'] }]", "`gfx1*`"),
            ("override = [{ archs = ['gfx90a:xnack+'] }]", "`gfx90a:x"),
            ("flags = ['-Xarch_gfx942', '-DN']", "`gfx942`"),
        ] {
            let text = assert_warns(&format!("archs = ['gfx90a']\n{setting}"), start);
            assert!(text.contains("none of this unit's archs (gfx90a)"));
        }
    }

    #[test]
    fn one_for_an_arch_that_only_this_build_lacks_is_quiet() {
        let for_gfx942 = "override = [{ archs = ['gfx942'] }]";
        for (archs, chosen) in [
            ("archs = ['gfx90a', 'gfx942']", "gfx90a"),
            ("archs = ['gfx90a']\noptional-archs = ['gfx942']", "gfx90a"),
            ("archs = ['gfx90a']\nsupported-archs = ['gfx9*']", ""),
            ("archs = ['gfx90a']", "gfx942"),
            ("archs = ['native']", ""),
            ("", "gfx90a"),
        ] {
            let table = format!("{archs}\n{for_gfx942}");
            assert_eq!(warnings(&table, &[("GPU_TARGETS", chosen)]), [""; 0]);
        }
    }
}
