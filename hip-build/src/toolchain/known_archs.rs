//! Finds out which of the requested archs the compiler knows.

use camino::Utf8Path;

use super::Toolchain;
use super::driver::DriverCommands;
use super::pass_flags::GENERIC_CODE_OBJECT_VERSION;
use crate::base::error::{Error, Result};
use crate::config::archs::{self, Arch};

const PHRASES_ABOUT_ARCHS: [&str; 3] = ["target ID", "gpu architecture", "device library for"];

/// Asks about each arch with no flags. An unknown one is an error, unless it is optional.
pub fn filter(
    mut archs: Vec<Arch>,
    toolchain: &Toolchain,
    scratch_dir: &Utf8Path,
) -> Result<Vec<Arch>> {
    for arch in archs.clone() {
        let mut compiler = toolchain.command();
        if arch.id.is_generic() {
            compiler.arg(format!(
                "-mcode-object-version={GENERIC_CODE_OBJECT_VERSION}"
            ));
        }
        let answer = DriverCommands::ask_for_archs(compiler, [&arch.id], scratch_dir, scratch_dir)?;
        drop_unknown(&mut archs, &answer, toolchain)?;
    }
    Ok(archs)
}

/// Removes the first arch that the driver's errors are about, and returns whether there was one.
/// Fails if that arch is required, or was the last.
pub fn drop_unknown(
    archs: &mut Vec<Arch>,
    answer: &DriverCommands,
    toolchain: &Toolchain,
) -> Result<bool> {
    for error in &answer.errors {
        let Some(index) = archs.iter().position(|arch| is_about(error, arch)) else {
            continue;
        };
        let arch = archs.remove(index);
        if !arch.optional {
            return Err(unknown(&arch, error, answer, toolchain));
        }
        if archs.is_empty() {
            let hint = format!("this compiler does not know the optional `{}`", arch.id);
            return Err(archs::none_given().help(hint));
        }
        return Ok(true);
    }
    Ok(false)
}

fn is_about(error: &str, arch: &Arch) -> bool {
    // After "e.g." comes clang's own example of an ID.
    let before_example = error.split("e.g.").next().unwrap_or(error);
    let id = arch.id.to_string();
    PHRASES_ABOUT_ARCHS.iter().any(|it| error.contains(it))
        && before_example
            .split([' ', '\'', ';'])
            .any(|word| word == id || word == arch.id.processor)
}

fn unknown(arch: &Arch, error: &str, answer: &DriverCommands, toolchain: &Toolchain) -> Error {
    let id = &arch.id;
    let unaware = if error.contains("device library") {
        format!("the device libraries in {}", toolchain.device_libs)
    } else {
        format!("this compiler ({})", answer.describe(toolchain))
    };
    let error = Error::new(format!("`{id}` is not known to {unaware}"))
        .at(&arch.origin)
        .help("use a newer ROCm, or list it under `optional-archs`");
    if id.to_string() == id.processor {
        return error;
    }
    error.help(format!(
        "not every GPU has these features: try `{}` alone",
        id.processor
    ))
}
