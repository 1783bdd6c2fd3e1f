//! Lists the libraries that a unit's product needs.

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
    link_libs: Vec<Library>,
    warnings: &mut Vec<String>,
) -> Vec<Library> {
    let library = |name: &str, dir: Option<Utf8PathBuf>| Library {
        name: name.to_owned(),
        dir,
    };
    let mut libraries = host.libraries;
    // GNU ld keeps only the shared libraries that something before them needs.
    let (archives, shared): (Vec<_>, Vec<_>) = link_libs.into_iter().partition(Library::is_static);
    libraries.extend(archives);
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
    if config.output != Output::Static {
        return libraries;
    }
    libraries.extend(shared);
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
        Output::Static => {
            config.openmp_sources().count() < config.sources.len() || config.has_other_device_code()
        }
        Output::Module | Output::Modules => config.bindings,
    }
}
