//! Has cargo link a unit's product and the shared libraries that it needs.

use camino::Utf8Path;

use super::directives::Directives;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::export::Library;
use crate::config::package::Package;
use crate::plan::Product;
use crate::protocol::layout::RUNTIME_LINKS_DIR;
use crate::toolchain::runtime;

pub fn declare(
    product: &Product,
    libraries: &[Library],
    package: &Package,
    directives: &mut Directives,
) -> Result<()> {
    if let Product::Library(archive) = product {
        link_archive(&archive.path, directives)?;
    }
    let mut private_dirs = Vec::new();
    for Library { name, dir } in libraries {
        directives.add("rustc-link-lib", format_args!("dylib={name}"))?;
        let Some(dir) = dir else { continue };
        for needed in runtime::private_dirs(dir, &format!("lib{name}.so")) {
            if !private_dirs.contains(&needed) {
                private_dirs.push(needed);
            }
        }
    }
    for (index, dir) in private_dirs.iter().enumerate() {
        add_private_dir(index, dir, package, directives)?;
    }
    Ok(())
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
