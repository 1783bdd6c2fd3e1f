//! Finds the shared libraries that a unit's product needs.

use camino::Utf8PathBuf;

use super::host_runtimes::HostRuntimes;
use super::openmp_runtime::OpenMpRuntime;
use super::{Toolchain, runtime};
use crate::config::Config;
use crate::config::export::Library;
use crate::config::settings::Output;

/// In the order in which they are linked.
pub fn find(
    config: &Config,
    toolchain: &Toolchain,
    openmp: Option<&OpenMpRuntime>,
    host: HostRuntimes,
    warnings: &mut Vec<String>,
) -> Vec<Library> {
    let library = |name: &str, dir: Option<Utf8PathBuf>| Library {
        name: name.to_owned(),
        dir,
    };
    let mut libraries = host.libraries;
    // The runtime comes early, so that the loader takes the C++ library from where it asks for it.
    if needs_runtime(config) {
        if toolchain.lib_dir.is_none() {
            warnings.push(format!(
                "no HIP runtime (libamdhip64.so) for {} is in {}: install it, or tell the linker \
                 where it is",
                config.package.target, toolchain.root
            ));
        }
        libraries.push(library(runtime::NAME, toolchain.lib_dir.clone()));
    }
    if config.output == Output::Module {
        return libraries;
    }
    for name in &config.link_libs {
        libraries.push(library(&name.value, folder_of(&name.value, toolchain)));
    }
    if let Some(openmp) = openmp {
        for name in ["omptarget", "omp"] {
            libraries.push(library(name, Some(openmp.lib_dir.clone())));
        }
    }
    libraries.extend(host.cxx_library);
    for import in &config.imports {
        for imported in &import.value.libraries {
            if libraries.iter().all(|known| known.name != imported.name) {
                libraries.push(imported.clone());
            }
        }
    }
    libraries
}

fn needs_runtime(config: &Config) -> bool {
    match config.output {
        Output::Static => config.hip_sources().next().is_some(),
        Output::Module => config.bindings,
    }
}

/// The toolchain's folder that holds a library. `None` leaves it to the linker's own search.
fn folder_of(name: &str, toolchain: &Toolchain) -> Option<Utf8PathBuf> {
    let in_root = ["lib", "lib64"].map(|dir| toolchain.root.join(dir));
    let mut dirs = toolchain.lib_dir.clone().into_iter().chain(in_root);
    dirs.find(|dir| dir.join(runtime::library_file(dir, name)).exists())
}
