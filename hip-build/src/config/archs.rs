//! Chooses the architectures to build for.

use super::gpus;
use super::settings::{Given, Origin, Settings};
use super::target_id::{TargetId, split_lists};
use crate::base::env::Env;
use crate::base::error::{Error, Result};

/// The first that is set counts. `cargo hip --offload-arch` sets the first.
pub const VARIABLES: [&str; 4] = [
    "HIP_OFFLOAD_ARCH",
    "GPU_TARGETS",
    "AMDGPU_TARGETS",
    "HCC_AMDGPU_TARGET",
];

#[derive(Clone, Debug)]
pub struct Arch {
    pub id: TargetId,
    pub origin: Origin,
    /// Left out, without an error, when the compiler does not know it.
    pub optional: bool,
}

/// The `--offload-arch` flags, by who gave them.
#[derive(Default)]
pub struct ArchFlags {
    pub project: Vec<Given>,
    pub environment: Vec<Given>,
}

pub fn choose(
    settings: &Settings,
    flags: &ArchFlags,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Vec<Arch>> {
    let mut replacement = Vec::new();
    for name in VARIABLES {
        if let (true, Some(list)) = (replacement.is_empty(), env.get(name)?) {
            replacement = split_lists(&[Origin::new(name).gives(list)]);
        }
    }
    if replacement.is_empty() {
        replacement = split_lists(&flags.environment);
    }
    let (mut required, optional) = if replacement.is_empty() {
        (
            split_lists(&[&settings.archs[..], &flags.project].concat()),
            split_lists(&settings.optional_archs),
        )
    } else {
        (replacement, Vec::new())
    };
    if required.is_empty() && optional.is_empty() {
        required.push(Origin::new("this machine's GPUs").gives("native".into()));
    }

    let mut archs = Vec::new();
    for (word, optional) in required
        .iter()
        .map(|word| (word, false))
        .chain(optional.iter().map(|word| (word, true)))
    {
        let mut names = vec![word.value.clone()];
        if word.value.eq_ignore_ascii_case("native") {
            names = gpus::detect(env, gpus::TOPOLOGY.as_ref())?;
            if names.is_empty() && !optional {
                return Err(none_given());
            }
        }
        for name in names {
            archs.push(Arch {
                id: TargetId::parse(&word.origin.gives(name))?,
                origin: word.origin.clone(),
                optional,
            });
        }
    }
    archs.sort_by(|a, b| a.id.cmp(&b.id));
    archs.dedup_by(|a, b| a.id == b.id);
    keep_supported(
        &mut archs,
        &split_lists(&settings.supported_archs),
        warnings,
    )?;
    check_features(&archs)?;
    Ok(archs)
}

pub fn none_given() -> Error {
    Error::new("no GPU architecture to build for: none is named, and this machine has no AMD GPU")
        .help("pass one to `cargo hip build --offload-arch gfx90a`")
        .help(format!("or set one of {}", VARIABLES.join(", ")))
        .help("or write `archs = [\"gfx90a\"]` under [package.metadata.hip], or call `Build::arch`")
}

fn keep_supported(
    archs: &mut Vec<Arch>,
    patterns: &[Given],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(first) = patterns.first() else {
        return Ok(());
    };
    let supported = patterns
        .iter()
        .map(|pattern| pattern.value.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    let (kept, left_out): (Vec<Arch>, Vec<Arch>) = archs.drain(..).partition(|arch| {
        patterns
            .iter()
            .any(|pattern| arch.id.matches(&pattern.value))
    });
    *archs = kept;
    let names = left_out
        .iter()
        .map(|arch| arch.id.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match left_out.first() {
        Some(arch) if archs.is_empty() => {
            Err(Error::new(format!("this crate does not support {names}"))
                .at(&arch.origin)
                .at(&first.origin)
                .help(format!(
                    "build for one of its `supported-archs`: {supported}"
                )))
        }
        Some(_) => {
            warnings.push(format!(
                "leaving out {names}: this crate's `supported-archs` are {supported}"
            ));
            Ok(())
        }
        None => Ok(()),
    }
}

fn check_features(archs: &[Arch]) -> Result<()> {
    let Some([a, b]) = archs
        .windows(2)
        .find(|pair| !pair[0].id.can_join(&pair[1].id))
    else {
        return Ok(());
    };
    let processor = &a.id.processor;
    Err(Error::new(format!("`{}` and `{}` cannot be built together", a.id, b.id)).at(&a.origin).at(&b.origin).help(
        format!(
            "name a feature in every entry for a processor or in none: `{processor}` alone runs with either setting, \
         or write both `{processor}:xnack+` and `{processor}:xnack-`"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(text: &str) -> Vec<Given> {
        vec![Origin::new("test").gives(text.to_owned())]
    }

    fn chosen(settings: &Settings, variables: &[(&str, &str)]) -> Result<String> {
        let archs = choose(
            settings,
            &ArchFlags::default(),
            &Env::from_pairs(variables.iter().copied()),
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
