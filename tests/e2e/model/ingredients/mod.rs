//! The parts that a project can have, and the ways in which each can change.

mod headers;
mod other_inputs;
mod project;

use super::world::World;

pub const ALWAYS: u32 = 100;
const ONLY_WHEN_DEALT: u32 = 0;

/// It makes a step ten times as slow, so its rounds are short.
pub const SLOW_INGREDIENT: &str = headers::HIP_HEADERS.name;

/// A dial for a file that may hide another: 0 is no file, and the rest are versions.
const MAY_APPEAR: u32 = 3;
/// A dial for a file that the build needs: versions, and then [`BROKEN`].
const NEEDED: u32 = 4;
const BROKEN: u32 = NEEDED - 1;
/// A dial for a file that only has versions.
const VERSIONS: u32 = 3;

pub struct Ingredient {
    pub name: &'static str,
    /// To be in a round that it was not dealt to, in percent.
    pub chance: u32,
    /// Each with its number of positions. With all at 0, the build must succeed.
    pub dials: &'static [(&'static str, u32)],
    /// Adds it to a world, given the dials' positions.
    pub add: fn(&mut World, &[u32]),
}

/// They are added in this order.
pub static ALL: &[Ingredient] = &[
    project::SOURCES,
    project::MORE_SOURCES,
    project::SETTINGS,
    project::RDC,
    project::HIPFLAGS,
    project::TOOLCHAIN,
    project::CCACHE,
    headers::HIP_HEADERS,
    headers::PRECOMPILED,
    headers::PER_PASS,
    headers::SEARCH_PATH,
    headers::SEARCH_FLAG,
    headers::FOLDER_IN_THE_WAY,
    headers::FORCED,
    headers::OUTSIDE,
    headers::SYSTEM_PATH,
    headers::HAS_INCLUDE,
    headers::SYSTEM_HAS_INCLUDE,
    headers::LINK,
    headers::GENERATED,
    headers::OUT_DIR_LINK,
    headers::OVERLAY,
    other_inputs::INCBIN,
    other_inputs::EMBED,
    other_inputs::EXTRA_INPUT,
    other_inputs::RESPONSE_FILE,
    other_inputs::CONFIG_FILE,
    other_inputs::DEFAULT_CONFIG,
    other_inputs::BUILTIN_BITCODE,
    other_inputs::DEVICE_LIBRARY,
    other_inputs::LINKER_SCRIPT,
    other_inputs::LINKER_RESPONSE_FILE,
    project::SECOND_UNIT,
    project::MODULE,
];
