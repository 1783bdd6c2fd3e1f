//! The only writer to stdout: what a build has to tell cargo.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use camino::Utf8Path;

use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::config::export::Library;
use crate::config::package::Package;
use crate::toolchain::runtime;

#[derive(Default)]
pub struct Directives {
    lines: Vec<String>,
}

impl Directives {
    /// The one-colon form, which cargo accepts whatever a crate's `rust-version` is.
    pub fn add(&mut self, key: &str, value: impl Display) -> Result<()> {
        let line = format!("cargo:{key}={value}");
        if line.contains(['\n', '\r']) {
            return Err(Error::new(format!(
                "cannot pass {:?} to cargo, since it has a line break",
                value.to_string()
            ))
            .help("rename it"));
        }
        self.lines.push(line);
        Ok(())
    }

    pub fn warn(&mut self, warnings: &[String]) {
        let mut seen = BTreeSet::new();
        let distinct = warnings.iter().filter(|warning| seen.insert(*warning));
        self.lines.extend(
            distinct
                .flat_map(|warning| warning.split(['\n', '\r']))
                .map(|line| format!("cargo:warning={line}")),
        );
    }

    /// Whole, because nothing refers to the constructors that register kernels.
    pub fn link_archive(&mut self, archive: &Utf8Path) -> Result<()> {
        let name = archive
            .file_stem()
            .and_then(|stem| stem.strip_prefix("lib"))
            .unwrap_or_default();
        self.add(
            "rustc-link-search",
            format_args!("native={}", archive.parent().unwrap_or(archive)),
        )?;
        self.add(
            "rustc-link-lib",
            format_args!("static:+whole-archive={name}"),
        )
    }

    pub fn link_libraries(&mut self, libraries: &[Library], package: &Package) -> Result<()> {
        let mut dirs = Vec::new();
        for library in libraries {
            self.add("rustc-link-lib", format_args!("dylib={}", library.name))?;
            let needed = library
                .dir
                .iter()
                .flat_map(|dir| runtime::private_dirs(dir, &format!("lib{}.so", library.name)));
            for dir in needed {
                if !dirs.contains(&dir) {
                    dirs.push(dir);
                }
            }
        }
        let links = package.work_dir().join(runtime::LINKS_FOLDER);
        for (index, dir) in dirs.iter().enumerate() {
            // `cargo run` and `cargo test` put a search folder on the loader's path only if it is under `target`, and
            // then for dependents too, whom an rpath does not reach. Cargo sorts them, hence the number.
            let link = links.join(format!(
                "{index}-{}",
                Digest::of(dir.as_str().as_bytes()).short()
            ));
            fsutil::create_dir(&links)?;
            fsutil::link(dir, &link)?;
            self.add("rustc-link-search", format_args!("native={link}"))?;
            runtime::rpath_arguments(dir)
                .iter()
                .try_for_each(|word| self.add("rustc-link-arg", word))?;
        }
        Ok(())
    }

    pub fn print(self) {
        let text: String = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        // If cargo has gone, there is nobody left to tell.
        let _ = std::io::stdout().lock().write_all(text.as_bytes());
    }
}
