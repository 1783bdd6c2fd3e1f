//! Has cargo link a unit's product and the libraries that it needs.

use camino::{Utf8Path, Utf8PathBuf};

use super::directives::Directives;
use super::library_views::{self, Wanted};
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, os};
use crate::config::Config;
use crate::config::export::Library;
use crate::config::package::{Package, is_profile_dir};
use crate::plan::Product;
use crate::protocol::layout::{RUNTIME_LINKS_DIR, RUSTC_WRAPPER_VARIABLE};
use crate::toolchain::runtime;

/// A folder, or with the second part a view of it.
type Place = (Utf8PathBuf, Option<Wanted>);

pub fn declare(
    product: &Product,
    libraries: &[Library],
    config: &Config,
    env: &Env,
    directives: &mut Directives,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let package = &config.package;
    if let Product::Library(archive) = product {
        link_archive(&archive.path, directives)?;
    }
    let own_dirs = config.link_search.iter();
    let own_dirs = own_dirs.filter(|dir| !os::is_system_library_dir(&fsutil::canonical(dir)));
    let mut places: Vec<Place> = own_dirs.map(|dir| (dir.clone(), None)).collect();
    for library in libraries {
        directives.add("rustc-link-lib", for_rustc(library))?;
        for place in places_of(library) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
    }
    let mut dirs = Vec::new();
    for (index, (dir, wanted)) in places.iter().enumerate() {
        let dir = match wanted {
            Some(wanted) => library_views::make(dir, wanted, package, env, directives)?,
            None => dir.clone(),
        };
        add_private_dir(index, &dir, package, directives)?;
        dirs.push(dir.into_string());
    }
    if !dirs.is_empty() {
        warnings.extend(unreachable_from_dependents(&dirs, package, env)?);
    }
    Ok(())
}

fn for_rustc(library: &Library) -> String {
    let name = library.plain_name();
    match (library.name.split_once('='), &library.dir) {
        // rustc would copy the archive into the crate, and does not know where it is.
        (Some(("static", _)), _) => format!("static:-bundle={name}"),
        (Some(_), _) => library.name.clone(),
        (None, Some(dir)) if !dir.join(format!("lib{name}.so")).exists() => {
            format!("dylib:+verbatim={}", runtime::library_file(dir, name))
        }
        (None, _) => format!("dylib={name}"),
    }
}

/// Where the linker and the loader must look for the library, beyond their defaults.
fn places_of(library: &Library) -> Vec<Place> {
    let (Some(dir), name) = (&library.dir, library.plain_name()) else {
        return Vec::new();
    };
    // A compiler's folder has its other runtimes too, and this library may come in several files.
    if library.is_cxx() {
        return vec![(dir.clone(), Some(Wanted::Named(format!("lib{name}"))))];
    }
    let with_view = |dir: Utf8PathBuf| {
        if !library_views::is_shared(&dir) {
            (dir, None)
        } else if runtime::is_rocms(name) {
            (dir, Some(Wanted::Rocm))
        } else {
            (dir, Some(Wanted::Named(format!("lib{name}."))))
        }
    };
    let dirs = runtime::private_dirs(dir, &runtime::library_file(dir, name));
    dirs.into_iter().map(with_view).collect()
}

/// A warning if `build.build-dir` has moved `OUT_DIR` out of the target folder, from which alone
/// cargo takes folders for the loader's path.
fn unreachable_from_dependents(
    dirs_to_load: &[String],
    package: &Package,
    env: &Env,
) -> Result<Option<String>> {
    let can_have_dependents = package.links.is_some() || package.dir.join("src/lib.rs").exists();
    if !can_have_dependents || env.has(RUSTC_WRAPPER_VARIABLE) {
        return Ok(None);
    }
    // No variable names the target folder, but a build script has a profile's folder on this path.
    let loader_path = env.undeclared("LD_LIBRARY_PATH")?.unwrap_or_default();
    let mut dirs = loader_path.split(':').map(Utf8Path::new);
    let target_dir = dirs
        .find(|dir| is_profile_dir(dir))
        .and_then(Utf8Path::parent);
    let (Some(target_dir), Some(build_dir)) = (target_dir, package.target_dir()) else {
        return Ok(None);
    };
    let is_moved = fsutil::canonical(target_dir) != fsutil::canonical(build_dir);
    Ok(is_moved.then(|| {
        format!(
            "with `build.build-dir` set, plain `cargo run` and `cargo test` of a dependent cannot \
             load the HIP runtime: use `cargo hip run` and `cargo hip test`, or set \
             LD_LIBRARY_PATH={}",
            dirs_to_load.join(":")
        )
    }))
}

/// The whole archive is linked, because nothing refers to the constructors that register kernels.
fn link_archive(archive: &Utf8Path, directives: &mut Directives) -> Result<()> {
    let stem = archive.file_stem().unwrap_or_default();
    let name = stem.strip_prefix("lib").unwrap_or(stem);
    let dir = archive.parent().unwrap_or(archive);
    directives.add("rustc-link-search", format_args!("native={dir}"))?;
    let library = format!("static:+whole-archive={name}");
    directives.add("rustc-link-lib", library)
}

/// Lets the linker and the loader find libraries in a folder that they do not search by default.
///
/// An rpath does not reach dependents. `cargo run` and `cargo test` put a search folder on the
/// loader's path for them too, but only if it is under `target`. So the search goes through a link
/// there, whose name starts with a number because cargo sorts the folders.
fn add_private_dir(
    index: usize,
    dir: &Utf8Path,
    package: &Package,
    directives: &mut Directives,
) -> Result<()> {
    let links = package.work_dir().join(RUNTIME_LINKS_DIR);
    let unique = Digest::of(dir.as_str().as_bytes()).short();
    let link = links.join(format!("{index}-{unique}"));
    fsutil::create_dir(&links)?;
    fsutil::link(dir, &link)?;
    directives.add("rustc-link-search", format_args!("native={link}"))?;
    for word in runtime::rpath_arguments(dir) {
        directives.add("rustc-link-arg", word)?;
    }
    Ok(())
}
