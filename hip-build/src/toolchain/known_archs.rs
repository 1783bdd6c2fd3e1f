//! Finds out which of the requested archs the compiler knows.

use std::process::Command;

use camino::Utf8Path;

use super::Toolchain;
use super::driver::DriverCommands;
use super::pass_flags::GENERIC_CODE_OBJECT_VERSION;
use crate::base::error::{Error, Result};
use crate::config::arch_hints::WRITE_EACH;
use crate::config::archs::{self, Arch};

const PHRASES_ABOUT_ARCHS: [&str; 3] = ["target ID", "gpu architecture", "device library for"];

/// What a compiler says that it can build for.
pub struct Listing {
    pub banner: Option<String>,
    /// Without those that lack device libraries.
    pub archs: Vec<String>,
}

impl Listing {
    /// It is empty if the compiler cannot be run.
    pub fn of(toolchain: &Toolchain) -> Self {
        let output = Command::new(&toolchain.compiler)
            .args(["--target=amdgcn-amd-amdhsa", "-nogpulib"])
            .arg("--print-supported-cpus")
            .output();
        let bytes = output.map_or(Vec::new(), |it| [it.stdout, it.stderr].concat());
        let text = String::from_utf8_lossy(&bytes);
        let lines = || text.lines().map(str::trim);
        let archs = lines().filter(|line| has_device_library(&toolchain.device_libs, line));
        Self {
            banner: lines()
                .find(|it| it.contains("clang version"))
                .map(str::to_owned),
            archs: archs.map(str::to_owned).collect(),
        }
    }
}

fn has_device_library(device_libs: &Utf8Path, arch: &str) -> bool {
    let Some(version) = arch.strip_prefix("gfx") else {
        return false;
    };
    let file = |name: &str| device_libs.join(format!("oclc_isa_version_{name}.bc"));
    // Releases differ in how they spell a generic target.
    file(version).exists() || file(&version.replace('-', "_")).exists()
}

/// Whether two processors differ in their last digit at most.
fn is_kin(a: &str, b: &str) -> bool {
    a.len() == b.len() && !a.contains('-') && a[..a.len() - 1] == b[..b.len() - 1]
}

/// Adds the compiler's list to the error for `all`.
pub fn complete_advice(error: Error, find: impl FnOnce() -> Result<Toolchain>) -> Error {
    if !error
        .message_and_cures()
        .1
        .iter()
        .any(|it| it == WRITE_EACH)
    {
        return error;
    }
    match find().map(|toolchain| Listing::of(&toolchain).archs) {
        Ok(archs) if !archs.is_empty() => {
            error.help(format!("this compiler knows {}", archs.join(" ")))
        }
        _ => error,
    }
}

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
    let mut error = Error::new(format!("`{id}` is not known to {unaware}")).at(&arch.origin);
    let mut kin = Listing::of(toolchain).archs;
    kin.retain(|known| is_kin(known, &id.processor));
    if !kin.is_empty() && !kin.contains(&id.processor) {
        error = error.help(format!("the nearest that it knows: {}", kin.join(", ")));
    }
    // Compilers drop GPUs as well as add them.
    error = error.help(if kin.iter().any(|known| *known > id.processor) {
        "check the name; or use a ROCm that has it, or list it under `optional-archs`"
    } else {
        "use a newer ROCm, or list it under `optional-archs`"
    });
    if id.to_string() == id.processor {
        return error;
    }
    error.help(format!(
        "not every GPU has these features: try `{}` alone",
        id.processor
    ))
}
