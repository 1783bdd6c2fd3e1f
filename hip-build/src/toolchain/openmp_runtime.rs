//! Asks the compiler for its OpenMP offload runtime, and how it links for that.

use camino::{Utf8Path, Utf8PathBuf};

use super::driver::DriverCommands;
use super::probe::CompilerProbe;
use super::{Toolchain, openmp_flags, tools};
use crate::base::error::{Error, Result};
use crate::base::{fsutil, os};
use crate::config::package::Package;

const LIBRARY: &str = "libomptarget.so";
/// AMD's clang has a way of its own to link, which cannot make a relocatable object.
const USE_LINKER_WRAPPER: &str = "--no-opaque-offload-linker";

pub struct OpenMpRuntime {
    pub lib_dir: Utf8PathBuf,
    /// The archive of device code that a link must name. Other versions of clang add it themselves.
    pub device_archive: Option<Utf8PathBuf>,
    /// The flag, if one is needed, with which the driver links through `clang-linker-wrapper`.
    pub link_flag: Option<&'static str>,
}

impl OpenMpRuntime {
    pub fn ask(toolchain: &Toolchain, probe: &CompilerProbe, package: &Package) -> Result<Self> {
        let lib_dir = lib_dir(toolchain, probe, package)?;
        let archive = lib_dir.join("libomptarget.devicertl.a");
        Ok(Self {
            device_archive: archive.exists().then_some(archive),
            lib_dir,
            link_flag: link_flag(toolchain, probe, package)?,
        })
    }
}

fn lib_dir(toolchain: &Toolchain, probe: &CompilerProbe, package: &Package) -> Result<Utf8PathBuf> {
    let bin = probe.frontend.parent().unwrap_or(&probe.frontend);
    let lib = bin.with_file_name("lib");
    let mut files = Vec::new();
    if !package.is_cross() {
        files.extend(tools::library_of(&toolchain.compiler, LIBRARY));
    }
    // The driver adds these to a link only if it is for OpenMP.
    files.extend([lib.join(&package.target).join(LIBRARY), lib.join(LIBRARY)]);
    let found = files.iter().find(|file| file.exists());
    let dir = found.and_then(|file| file.parent()).map(Utf8Path::to_owned);
    dir.map(|dir| fsutil::canonical(&dir)).ok_or_else(|| {
        let message = format!("`openmp-sources` needs {LIBRARY}, which is not in {lib}");
        Error::new(message).help(format!(
            "install ROCm's `openmp-extras`, or on Debian and Ubuntu `libomp-{0}-dev` and, where \
             it exists, `liboffload-{0}-dev`",
            probe.version.0
        ))
    })
}

fn link_flag(
    toolchain: &Toolchain,
    probe: &CompilerProbe,
    package: &Package,
) -> Result<Option<&'static str>> {
    let scratch = package.work_dir().join("probe");
    for flag in [None, Some(USE_LINKER_WRAPPER)] {
        let mut link = openmp_flags::driver(toolchain, &probe.archs);
        link.args(flag).args(["-r", "-x", "c", os::NULL_DEVICE]);
        let answer = DriverCommands::ask(&link, &package.dir, &scratch)?;
        let is_refused = flag.is_some() && !answer.errors.is_empty();
        if answer.linker_wrapper().is_some() && !is_refused {
            return Ok(flag);
        }
    }
    let message = format!(
        "`openmp-sources` needs a compiler that links with clang-linker-wrapper, and {} does not",
        toolchain.compiler
    );
    Err(Error::new(message).help("use a newer ROCm, or set HIPCXX to LLVM's own clang++"))
}
