//! Finds the libraries of `link-libs`, so that a missing one is reported before anything compiles.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, runtime, tools};
use crate::base::blob::View;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, search};
use crate::config::export::Library;
use crate::config::settings::Given;
use crate::config::{Config, manifest};

/// What follows `cargo:` in a directive that gives the linker a folder.
const SEARCH_DIRECTIVES: [&str; 3] = ["rustc-link-search", "rustc-flags", "rustc-link-arg=-L"];

#[derive(Default)]
pub struct LinkLibs {
    pub libraries: Vec<Library>,
    /// The archives that were found, and the paths at which a library was not.
    pub to_watch: Vec<Utf8PathBuf>,
}

impl LinkLibs {
    /// What was learnt before an error stays in `self`, so that its cure can be watched for.
    pub fn find(
        &mut self,
        config: &Config,
        toolchain: &Toolchain,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut dirs = config.link_search.clone();
        dirs.extend(toolchain.lib_dir.clone());
        dirs.extend(["lib", "lib64"].map(|dir| toolchain.root.join(dir)));
        dirs.dedup();
        let linker = Linker::of(env)?;
        for entry in &config.link_libs {
            let mut library = Library {
                name: entry.value.clone(),
                dir: None,
            };
            let in_own_dirs = dirs.iter().find_map(|dir| self.look_in(dir, &library));
            library.dir = in_own_dirs
                .as_ref()
                .and_then(|it| Some(it.parent()?.to_owned()));
            let file = in_own_dirs.or_else(|| {
                let mut dirs = linker.dirs.iter();
                dirs.find_map(|dir| self.look_in(dir, &library))
            });
            match file.or_else(|| linker.own_file(&library)) {
                Some(file) if file.extension() == Some("a") => {
                    library.name = format!("static={}", library.plain_name());
                    self.to_watch.push(file);
                }
                None if linker.cannot_link(&library, config) => {
                    report_missing(entry, &library, &dirs, config, env, warnings)?;
                }
                _ => {}
            }
            if !library.is_static() {
                library.name = library.plain_name().to_owned();
            }
            self.libraries.push(library);
        }
        Ok(())
    }

    fn look_in(&mut self, dir: &Utf8Path, library: &Library) -> Option<Utf8PathBuf> {
        let mut names = file_names(library);
        if !library.is_static() {
            names[0] = runtime::library_file(dir, library.plain_name());
        }
        for path in names.iter().map(|name| dir.join(name)) {
            if path.is_file() {
                return Some(path);
            }
            self.to_watch.push(path);
        }
        None
    }
}

/// In the order in which a linker tries them.
fn file_names(library: &Library) -> Vec<String> {
    let extensions: &[&str] = match library.name.split_once('=') {
        Some(("static", _)) => &["a"],
        Some(_) => &["so"],
        None => &["so", "a"],
    };
    let name = |extension| format!("lib{}.{extension}", library.plain_name());
    extensions.iter().map(name).collect()
}

/// The C compiler with which Rust links.
struct Linker {
    program: Utf8PathBuf,
    /// The folders that RUSTFLAGS give it.
    dirs: Vec<Utf8PathBuf>,
}

impl Linker {
    fn of(env: &Env) -> Result<Self> {
        let flags = env.undeclared("CARGO_ENCODED_RUSTFLAGS")?;
        Ok(Self {
            program: tools::rust_linker(env)?,
            dirs: dirs_in_rust_flags(&flags.unwrap_or_default()),
        })
    }

    fn own_file(&self, library: &Library) -> Option<Utf8PathBuf> {
        let mut names = file_names(library).into_iter();
        names.find_map(|name| tools::library_of(&self.program, &name))
    }

    /// The linker behind it has folders of its own, so it is tried. One that links nothing this way
    /// cannot say.
    fn cannot_link(&self, library: &Library, config: &Config) -> bool {
        let output = config.package.work_dir().join("trial.so");
        let links = |libraries: &[&str]| {
            let mut command = tools::command(&self.program);
            command.args(["-shared", "-o", output.as_str(), "-lc"]);
            let command = command.args(libraries.iter().copied());
            let finished = tools::run(command, &config.package.dir, &output);
            let _ = std::fs::remove_file(&output);
            finished.is_ok_and(|it| it.status.success())
        };
        let mut names = file_names(library).into_iter();
        !names.any(|name| links(&[&format!("-l:{name}")])) && links(&[])
    }
}

/// From `-L [KIND=]DIR`, and from `-LDIR` in a link argument.
fn dirs_in_rust_flags(encoded: &str) -> Vec<Utf8PathBuf> {
    let mut dirs = Vec::new();
    let mut words = encoded.split('\x1f');
    while let Some(word) = words.next() {
        let dir = match word.split_once("-L") {
            Some((_, "")) => words.next().unwrap_or_default(),
            Some((_, dir)) => dir,
            None => continue,
        };
        let mut kinds = ["native=", "all=", ","].into_iter();
        let plain = kinds.find_map(|kind| dir.strip_prefix(kind));
        dirs.push(plain.unwrap_or(dir).into());
    }
    dirs
}

fn report_missing(
    entry: &Given,
    library: &Library,
    dirs: &[Utf8PathBuf],
    config: &Config,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let (origin, files) = (&entry.origin, file_names(library).join(" or "));
    let names_no_place = config.link_search.is_empty() && !entry.value.contains('=');
    if names_no_place && others_may_add_folders(env)? {
        warnings.push(format!(
            "no {files} ({origin}) was found, so the program links only if a build script tells \
             cargo its folder: name that under `link-search`"
        ));
        return Ok(());
    }
    let dirs = dirs.iter().filter(|dir| dir.is_dir());
    let mut places: Vec<&str> = dirs.map(|dir| dir.as_str()).collect();
    places.push("the linker's own folders");
    let message = format!("cannot find the library `{}`", library.plain_name());
    Err(Error::new(message)
        .at(origin)
        .at(format_args!("no {files} is in {}", places.join(", ")))
        .help("install it, with its development files, or name its folder under `link-search`"))
}

/// Cargo does not show a script what folders it or a dependency's script gives the linker. So this
/// asks whether either could give any.
fn others_may_add_folders(env: &Env) -> Result<bool> {
    let is_native = |name: &String| name.ends_with("-sys") || name.ends_with("_sys");
    if !env.with_prefix("DEP_").is_empty() || manifest::dependency_names(env)?.iter().any(is_native)
    {
        return Ok(true);
    }
    let script = std::env::current_exe().ok();
    let script = script.and_then(|path| View::open(fsutil::utf8(&path).ok()?).ok());
    // Put together here, so that this program has the whole text only if other code prints it.
    let mut texts = SEARCH_DIRECTIVES.iter().map(|key| format!(":{key}"));
    Ok(script.is_none_or(|script| texts.any(|text| search::contains(&script, &text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_folder_in_rustflags_is_read() {
        let flags = [
            "-L",
            "/a",
            "-Lnative=/b",
            "-Copt-level=1",
            "-Clink-arg=-L/c=d",
            "-C",
            "link-arg=-Wl,-L,/e",
        ];
        let dirs = dirs_in_rust_flags(&flags.join("\x1f"));
        assert_eq!(dirs, ["/a", "/b", "/c=d", "/e"]);
    }
}
