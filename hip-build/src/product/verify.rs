//! Checks that all that host code registers exists in the device code. Otherwise it would link, and fail at launch.

use super::LoadedImage;
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::object::symbol_name::plain_name;

const MOST_NAMED: usize = 10;

/// `owner` is the source or the crate whose host code registers `names`.
pub fn registered_names(
    config: &Config,
    owner: &str,
    names: &[String],
    image: &LoadedImage,
) -> Result<()> {
    let mut problems = Vec::new();
    for name in names {
        let lacking = config
            .requested_archs
            .iter()
            .zip(&image.code_objects)
            .filter(|(_, code)| !code.has(name));
        let archs: Vec<String> = lacking.map(|(arch, _)| arch.id.to_string()).collect();
        if !archs.is_empty() && !is_arch_specific(config, name) {
            problems.push((name, archs.join(", ")));
        }
    }
    let Some((first, _)) = problems.first() else {
        return Ok(());
    };
    let error = Error::new(format!(
        "host code in {owner} registers kernels or variables that the device code lacks"
    ));
    let error = problems
        .iter()
        .take(MOST_NAMED)
        .fold(error, |error, (name, archs)| {
            let plain = plain_name(name);
            let symbol = if plain == **name {
                String::new()
            } else {
                format!(" ({name})")
            };
            error.at(format_args!("`{plain}`{symbol} is missing for {archs}"))
        });
    Err(error
        .help("define it for every arch, with any `#if` on the arch inside its body")
        .help(format!(
            "or, if it is never used on those GPUs, list it: arch-specific = [\"{}\"]",
            plain_name(first)
        )))
}

pub fn is_arch_specific(config: &Config, symbol: &str) -> bool {
    config.arch_specific.iter().any(|entry| {
        let plain = plain_name(symbol);
        entry == symbol || *entry == plain || plain.ends_with(&format!("::{entry}"))
    })
}
