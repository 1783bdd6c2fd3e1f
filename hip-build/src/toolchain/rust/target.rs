//! What Rust must have in common with the kernels of one arch, as the driver resolved it.

use crate::config::target_id::{FEATURES, TargetId};
use crate::toolchain::driver::{is_for, values};
use crate::toolchain::probe::CompilerProbe;

/// The front end gives each function an attribute for these. LLVM inlines only if they agree.
const ATTRIBUTE_OPTIONS: [&str; 2] = ["denormal-fp-math", "denormal-fp-math-f32"];

#[derive(Clone, Debug, Default)]
pub struct DeviceTarget {
    pub processor: String,
    /// Such as `+xnack` and `+wavefrontsize64`.
    pub features: Vec<String>,
    /// As IR spells them.
    pub attributes: Vec<String>,
    pub code_object_version: Option<String>,
    pub has_debug_info: bool,
}

impl DeviceTarget {
    pub fn of(arch: &TargetId, probe: &CompilerProbe) -> Self {
        let answers = probe.answers.iter().filter(|it| it.archs.contains(arch));
        let mut frontends = answers.flat_map(|answer| answer.driver.frontends());
        let words = frontends
            .find(|words| is_for(words, Some(arch)))
            .map_or(&[][..], Vec::as_slice);
        let value = |option: &str| words.iter().rev().find_map(|it| it.strip_prefix(option));

        // That front end may be the one for the same processor with other settings of these.
        let is_in_id = |feature: &str| FEATURES.contains(&feature.trim_start_matches(['+', '-']));
        let others = values(words, "-target-feature").filter(|it| !is_in_id(it));
        let mut features: Vec<String> = others.map(str::to_owned).collect();
        for (name, is_on) in &arch.features {
            features.push(format!("{}{name}", if *is_on { '+' } else { '-' }));
        }
        let attribute = |name: &&str| {
            let mode = value(&format!("-f{name}="))?;
            Some(format!("\"{name}\"=\"{mode}\""))
        };
        Self {
            processor: arch.processor.clone(),
            features,
            attributes: ATTRIBUTE_OPTIONS.iter().filter_map(attribute).collect(),
            code_object_version: value("-mcode-object-version=").map(str::to_owned),
            has_debug_info: value("-debug-info-kind=").is_some(),
        }
    }
}
