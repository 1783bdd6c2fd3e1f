//! Chooses the architectures to build for.

use super::settings::{Given, Origin, Settings};
use super::target_id::{TargetId, split_lists};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::protocol::layout;

/// The variables that replace a project's archs. The first that is set wins.
pub const VARIABLES: [&str; 4] = [
    layout::ARCH_VARIABLE,
    "GPU_TARGETS",
    "AMDGPU_TARGETS",
    "HCC_AMDGPU_TARGET",
];
/// PyTorch's variable is often set for other programs, so it only fills in for a project with no
/// archs.
const LAST_VARIABLE: &str = "PYTORCH_ROCM_ARCH";
/// In a list of archs, this stands for the machine's own GPUs.
const NATIVE: &str = "native";
const DEFAULT_ORIGIN: &str = "this machine's GPUs";
const NONE_GIVEN: &str =
    "no GPU architecture to build for: none is named, and this machine has no AMD GPU";

#[derive(Clone, Debug)]
pub struct Arch {
    pub id: TargetId,
    pub origin: Origin,
    /// Left out, without an error, when the compiler does not know it.
    pub optional: bool,
}

/// What `native` stands for.
#[derive(Default)]
pub struct LocalGpus {
    /// Sorted, and each once.
    pub processors: Vec<String>,
    /// A cure, if there are none although the machine's settings suggest one.
    pub why_none: Option<String>,
}

/// Looks for the machine's GPUs. It is called only if the archs depend on them.
pub type FindGpus<'a> = &'a dyn Fn(&Env) -> Result<LocalGpus>;

/// The `--offload-arch` flags that the project gave, and those from variables such as `HIPFLAGS`.
#[derive(Default)]
pub struct ArchFlags {
    pub project: Vec<Given>,
    pub environment: Vec<Given>,
}

/// The archs to build for, sorted and each once. docs/settings.md gives the order of precedence.
pub fn choose(
    settings: &Settings,
    flags: &ArchFlags,
    env: &Env,
    find_gpus: FindGpus<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Arch>> {
    let mut required = from_environment(flags, env, warnings)?;
    let mut optional = Vec::new();
    if required.is_empty() {
        required = split_lists(&settings.archs);
        required.extend(split_lists(&flags.project));
        optional = split_lists(&settings.optional_archs);
        warn_if_also_required(&optional, &required, warnings);
    }
    if required.is_empty() && optional.is_empty() {
        let list = env.get(LAST_VARIABLE)?.unwrap_or_default();
        required = split_lists(&[Origin::new(LAST_VARIABLE).gives(list)]);
        warn_if_for_other_gpus(&required, env, find_gpus, warnings);
    }
    if required.is_empty() && optional.is_empty() {
        required.push(Origin::new(DEFAULT_ORIGIN).gives(NATIVE.into()));
    }

    let mut archs = Vec::new();
    for (names, optional) in [(&required, false), (&optional, true)] {
        for name in names {
            let mut ids = vec![name.value.clone()];
            if name.value.eq_ignore_ascii_case(NATIVE) {
                let gpus = find_gpus(env)?;
                if gpus.processors.is_empty() && !optional {
                    return Err(no_gpu(name, gpus.why_none));
                }
                ids = gpus.processors;
            }
            for id in ids {
                archs.push(Arch {
                    id: TargetId::parse(&name.origin.gives(id))?,
                    origin: name.origin.clone(),
                    optional,
                });
            }
        }
    }
    if archs.is_empty() {
        return Err(none_given());
    }
    // The sort is stable, so an arch that is in both lists stays required.
    archs.sort_by(|a, b| a.id.cmp(&b.id));
    archs.dedup_by(|a, b| a.id == b.id);
    let archs = keep_supported(archs, &split_lists(&settings.supported_archs), warnings)?;
    check_features(&archs)?;
    Ok(archs)
}

/// The names that replace the project's, or none if the environment gives none.
fn from_environment(
    flags: &ArchFlags,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Vec<Given>> {
    let mut lists = Vec::new();
    // Every variable is read, so that cargo watches them all.
    for variable in VARIABLES {
        if let Some(list) = env.get(variable)? {
            let names = split_lists(&[Origin::new(variable).gives(list.clone())]);
            if names.is_empty() {
                warnings.push(format!(
                    "{variable} is `{list}`, which names no arch: fill it, or unset it"
                ));
            }
            lists.push(names);
        }
    }
    lists.push(split_lists(&flags.environment));
    let first = lists.into_iter().find(|names| !names.is_empty());
    Ok(first.unwrap_or_default())
}

fn warn_if_for_other_gpus(
    names: &[Given],
    env: &Env,
    find_gpus: FindGpus<'_>,
    warnings: &mut Vec<String>,
) {
    let ids: Result<Vec<TargetId>> = names.iter().map(TargetId::parse).collect();
    let Some(ids) = ids.ok().filter(|ids| !ids.is_empty()) else {
        return;
    };
    let gpus = find_gpus(env).unwrap_or_default().processors;
    let is_served = |gpu: &String| ids.iter().any(|id| id.serves(gpu));
    if !gpus.is_empty() && !gpus.iter().any(is_served) {
        warnings.push(format!(
            "the archs come from {LAST_VARIABLE}, which leaves out this machine's {}: to run here, \
             set HIP_OFFLOAD_ARCH=native",
            gpus.join(", ")
        ));
    }
}

fn warn_if_also_required(optional: &[Given], required: &[Given], warnings: &mut Vec<String>) {
    for Given { value, origin } in optional {
        let mut same = required.iter().rev();
        let Some(other) = same.find(|name| name.value.eq_ignore_ascii_case(value)) else {
            continue;
        };
        if !other.origin.outranks(origin) {
            warnings.push(format!(
                "`{value}` ({origin}) is not optional, since it is also required ({}): remove one",
                other.origin
            ));
        }
    }
}

fn no_gpu(native: &Given, why: Option<String>) -> Error {
    let mut error = if native.origin.to_string() == DEFAULT_ORIGIN {
        Error::new(NONE_GIVEN)
    } else {
        Error::new("`native` stands for this machine's GPUs, and no AMD GPU was found")
            .at(&native.origin)
    };
    if let Some(why) = why {
        error = error.help(why);
    }
    with_ways_to_name(error)
}

pub fn none_given() -> Error {
    with_ways_to_name(Error::new(NONE_GIVEN))
}

pub fn is_none_given(error: &Error) -> bool {
    error.message_and_cures().0 == NONE_GIVEN
}

fn with_ways_to_name(error: Error) -> Error {
    error
        .help("pass one to `cargo hip build --offload-arch gfx90a`")
        .help(format!("or set one of {}", VARIABLES.join(", ")))
        .help("or write `archs = [\"gfx90a\"]` under [package.metadata.hip], or call `Build::arch`")
}

/// Applies the patterns of `supported-archs`, if there are any.
fn keep_supported(
    archs: Vec<Arch>,
    patterns: &[Given],
    warnings: &mut Vec<String>,
) -> Result<Vec<Arch>> {
    if patterns.is_empty() {
        return Ok(archs);
    }
    let (kept, left_out): (Vec<Arch>, Vec<Arch>) = archs
        .into_iter()
        .partition(|arch| arch.id.matches_any(patterns));
    if left_out.is_empty() {
        return Ok(kept);
    }
    let names = comma_list(left_out.iter().map(|arch| arch.id.to_string()));
    let supported = comma_list(patterns.iter().map(|pattern| pattern.value.clone()));
    if kept.is_empty() {
        let cure = format!("build for one of its `supported-archs`: {supported}");
        return Err(Error::new(format!("this crate does not support {names}"))
            .at(&left_out[0].origin)
            .at(&patterns[0].origin)
            .help(cure));
    }
    warnings.push(format!(
        "leaving out {names}: this crate's `supported-archs` are {supported}"
    ));
    Ok(kept)
}

fn comma_list(names: impl Iterator<Item = String>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

/// Refuses archs that one bundle cannot hold. `archs` is sorted, so those of one processor are
/// adjacent.
fn check_features(archs: &[Arch]) -> Result<()> {
    let conflict = archs
        .windows(2)
        .find(|pair| !pair[0].id.can_join(&pair[1].id));
    let Some([a, b]) = conflict else {
        return Ok(());
    };
    let processor = &a.id.processor;
    let message = format!("`{}` and `{}` cannot be built together", a.id, b.id);
    let cure = format!(
        "name a feature in every entry for a processor or in none: `{processor}` alone runs with \
         either setting, or write both `{processor}:xnack+` and `{processor}:xnack-`"
    );
    Err(Error::new(message).at(&a.origin).at(&b.origin).help(cure))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::testing::{assert_warns, one_gpu, warnings};

    fn list(text: &str) -> Vec<Given> {
        vec![Origin::new("test").gives(text.to_owned())]
    }

    fn chosen(settings: &Settings, variables: &[(&str, &str)]) -> Result<String> {
        let archs = choose(
            settings,
            &ArchFlags::default(),
            &Env::from_pairs(variables.iter().copied()),
            &one_gpu,
            &mut Vec::new(),
        )?;
        Ok(archs
            .iter()
            .map(|arch| format!("{}{}", arch.id, if arch.optional { "?" } else { "" }))
            .collect::<Vec<_>>()
            .join(" "))
    }

    #[test]
    fn the_first_variable_that_is_set_replaces_both_lists() {
        let settings = Settings {
            archs: list("gfx942"),
            optional_archs: list("gfx1201 gfx942"),
            ..Settings::default()
        };
        assert_eq!(
            chosen(&settings, &[("HIP_OFFLOAD_ARCH", " ")]).unwrap(),
            "gfx1201? gfx942"
        );
        let variables = [
            ("HIP_OFFLOAD_ARCH", ""),
            ("GPU_TARGETS", "gfx90A;gfx908, gfx90a"),
            ("AMDGPU_TARGETS", "gfx906"),
        ];
        assert_eq!(chosen(&settings, &variables).unwrap(), "gfx908 gfx90a");
    }

    #[test]
    fn pytorchs_variable_outranks_only_the_machines_gpus() {
        let pytorch = [("PYTORCH_ROCM_ARCH", "gfx942;gfx1100")];
        let mut settings = Settings::default();
        assert_eq!(chosen(&settings, &[]).unwrap(), "gfx90a");
        assert_eq!(chosen(&settings, &pytorch).unwrap(), "gfx1100 gfx942");
        settings.archs = list("gfx908");
        assert_eq!(chosen(&settings, &pytorch).unwrap(), "gfx908");
    }

    #[test]
    fn unsupported_archs_are_left_out_unless_none_would_remain() {
        let settings = Settings {
            archs: list("gfx90a gfx1100"),
            supported_archs: list("gfx9*"),
            ..Settings::default()
        };
        assert_eq!(chosen(&settings, &[]).unwrap(), "gfx90a");
        let error = chosen(&settings, &[("GPU_TARGETS", "gfx1100")]).unwrap_err();
        assert!(error.to_string().contains("does not support gfx1100"));
    }

    #[test]
    fn an_arch_in_both_lists_or_a_variable_with_none_is_named() {
        let table = "archs = ['gfx90a']\noptional-archs = ['GFX90A', 'gfx942']";
        assert_warns(table, "`GFX90A` (Cargo.toml:3:19");
        let [warning] = &warnings("", &[("GPU_TARGETS", ";")])[..] else {
            panic!("not one warning");
        };
        assert!(warning.starts_with("GPU_TARGETS is `;`, which names no arch"));
    }

    #[test]
    fn a_feature_is_in_every_entry_or_in_none() {
        let with = |archs| {
            chosen(
                &Settings {
                    archs: list(archs),
                    ..Settings::default()
                },
                &[],
            )
        };
        assert_eq!(
            with("gfx90a:xnack+ gfx90a:xnack-").unwrap(),
            "gfx90a:xnack- gfx90a:xnack+"
        );
        assert!(
            with("gfx90a gfx90a:xnack+")
                .unwrap_err()
                .to_string()
                .contains("cannot be built together")
        );
    }
}
