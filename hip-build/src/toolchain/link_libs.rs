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
const OTHER_WAYS_TO_ADD_DIRS: [&str; 5] = ["--sysroot", "-B", "-T", "--script", "@"];

#[derive(Default)]
pub struct LinkLibs {
    pub libraries: Vec<Library>,
    /// The libraries that were found, and the paths at which a library was not.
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
                Some(file) => {
                    if file.extension() == Some("a") {
                        library.name = format!("static={}", library.plain_name());
                    }
                    self.to_watch.push(file);
                }
                None if !linker.cannot_link(&library, config) => {}
                None => {
                    let names_no_place =
                        config.link_search.is_empty() && !entry.value.contains('=');
                    let may_be_elsewhere = linker.has_unknown_dirs
                        || (names_no_place && others_may_add_folders(&library, env)?);
                    if !may_be_elsewhere {
                        return Err(missing(entry, &library, &dirs));
                    }
                    warnings.push(perhaps_missing(entry, &library));
                }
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
    /// RUSTFLAGS give it others, or some from the folder that cargo runs rustc in.
    has_unknown_dirs: bool,
}

impl Linker {
    fn of(env: &Env) -> Result<Self> {
        let flags = tools::rust_flags(env)?;
        let words = words_of_rust_flags(&flags);
        let dirs = dirs_in(&words);
        let adds_dirs = |word: &&str| OTHER_WAYS_TO_ADD_DIRS.iter().any(|it| word.starts_with(it));
        Ok(Self {
            program: tools::rust_linker(env)?,
            has_unknown_dirs: words.iter().any(adds_dirs) || dirs.iter().any(|it| it.is_relative()),
            dirs,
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

/// rustc's own, with the link arguments taken apart.
fn words_of_rust_flags(encoded: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for flag in encoded.split('\x1f') {
        let flag = flag.strip_prefix("--codegen=").unwrap_or(flag);
        let arguments = match flag.split_once('=') {
            Some((key, list)) if key.ends_with("link-args") => list.split_whitespace().collect(),
            Some((key, argument)) if key.ends_with("link-arg") => vec![argument],
            _ => vec![flag],
        };
        for argument in arguments {
            match argument.strip_prefix("-Wl,") {
                Some(list) => words.extend(list.split(',')),
                None => words.push(argument),
            }
        }
    }
    words.retain(|word| !matches!(*word, "-C" | "--codegen" | "-Xlinker"));
    words
}

fn dirs_in(words: &[&str]) -> Vec<Utf8PathBuf> {
    let mut dirs = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let mut options = ["-L", "--library-path=", "--library-path"].into_iter();
        let dir = match options.find_map(|option| word.strip_prefix(option)) {
            Some("") => words.next().copied().unwrap_or_default(),
            Some(dir) => dir,
            None => continue,
        };
        let mut kinds = ["native=", "all="].into_iter();
        let plain = kinds.find_map(|kind| dir.strip_prefix(kind));
        dirs.push(plain.unwrap_or(dir).into());
    }
    dirs
}

fn perhaps_missing(entry: &Given, library: &Library) -> String {
    let (origin, files) = (&entry.origin, file_names(library).join(" or "));
    format!(
        "no {files} ({origin}) was found, so the program links only if a build script or \
         RUSTFLAGS give the linker its folder: name that under `link-search`"
    )
}

fn missing(entry: &Given, library: &Library, dirs: &[Utf8PathBuf]) -> Error {
    let (origin, files) = (&entry.origin, file_names(library).join(" or "));
    let dirs = dirs.iter().filter(|dir| dir.is_dir());
    let mut places: Vec<&str> = dirs.map(|dir| dir.as_str()).collect();
    places.push("the linker's own folders");
    let message = format!("cannot find the library `{}`", library.plain_name());
    Error::new(message)
        .at(origin)
        .at(format_args!("no {files} is in {}", places.join(", ")))
        .help("install it, with its development files, or name its folder under `link-search`")
}

/// Cargo does not show a script what folders it or a dependency's script gives the linker. So this
/// asks whether either could give any. One of ROCm's libraries would come from a `-sys` crate.
fn others_may_add_folders(library: &Library, env: &Env) -> Result<bool> {
    let may_add = |name: &String| match runtime::is_rocms(library.plain_name()) {
        true => name.ends_with("-sys") || name.ends_with("_sys"),
        false => name != env!("CARGO_PKG_NAME"),
    };
    if !env.with_prefix("DEP_").is_empty() || manifest::dependency_names(env)?.iter().any(may_add) {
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
        let flags = "-L|/a|-Lnative=/b|-Copt-level=1|-Clink-arg=-L/c=d|-C|link-arg=-Wl,-L,/e|\
            -Clink-args=-L/f -Wl,-L/g,-rpath,/x -L /h|-C|link-arg=-L|-C|link-arg=/i j|\
            --codegen=link-args=-Xlinker --library-path -Xlinker /k|--cfg=not-L/y";
        let dirs = dirs_in(&words_of_rust_flags(&flags.replace('|', "\x1f")));
        assert_eq!(
            dirs,
            ["/a", "/b", "/c=d", "/e", "/f", "/g", "/h", "/i j", "/k"]
        );
    }
}
