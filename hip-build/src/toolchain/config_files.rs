//! The configuration files that the driver read, and those that it would have read.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::driver::DriverCommands;
use crate::base::{fsutil, response_file};

/// The names of the driver's modes, for which it looks for a default file.
const DRIVER_NAMES: [&str; 2] = ["clang++", "clang"];

#[derive(Debug, Default)]
pub struct ConfigFiles {
    /// The driver names only the outermost. These include the files that those lead to.
    pub read: BTreeSet<Utf8PathBuf>,
    pub words: Vec<String>,
    /// Where a new file could be read beside them, or in their place.
    pub looked_for: BTreeSet<Utf8PathBuf>,
}

impl ConfigFiles {
    /// Adds those of another answer, and returns the files that were read for it.
    pub fn add(&mut self, answer: &DriverCommands, dir: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
        let files = Self::of(answer, dir);
        self.read.extend(files.read.iter().cloned());
        self.words.extend(files.words);
        self.looked_for.extend(files.looked_for);
        files.read
    }

    /// `dir` is where the driver ran.
    fn of(answer: &DriverCommands, dir: &Utf8Path) -> Self {
        let mut files = Self::default();
        let search: Vec<Utf8PathBuf> = answer.config_dirs.iter().map(|it| dir.join(it)).collect();
        let target = &answer.target;
        let mut names = vec![format!("{target}.cfg")];
        for driver in DRIVER_NAMES {
            names.extend([format!("{target}-{driver}.cfg"), format!("{driver}.cfg")]);
        }
        for path in &answer.config_files {
            names.extend(path.file_name().map(str::to_owned));
            files.read_file(&dir.join(path), &search);
        }
        for name in &names {
            let paths = search.iter().map(|dir| dir.join(name));
            files.looked_for.extend(paths);
        }
        files
    }

    fn read_file(&mut self, path: &Utf8Path, search: &[Utf8PathBuf]) {
        let Ok(text) = fsutil::read_text(path) else {
            self.looked_for.insert(path.to_owned());
            return;
        };
        if !self.read.insert(fsutil::normalize(path)) {
            return;
        }
        let own_dir = path.parent().unwrap_or(path);
        let mut words = words_of(&text, own_dir).into_iter();
        while let Some(word) = words.next() {
            let nested = match word.strip_prefix("--config=") {
                Some(name) => Some(name.to_owned()),
                None if word == "--config" => words.next(),
                None => None,
            };
            match (word.strip_prefix('@'), nested) {
                (Some(name), _) => self.read_file(&own_dir.join(name), search),
                (_, Some(name)) if name.contains('/') => {
                    self.read_file(&own_dir.join(name), search);
                }
                (_, Some(name)) => {
                    for dir in search {
                        self.read_file(&dir.join(&name), search);
                    }
                }
                (None, None) => self.words.push(word),
            }
        }
    }
}

fn words_of(text: &str, own_dir: &Utf8Path) -> Vec<String> {
    let mut words = Vec::new();
    let joined = text.replace("\\\r\n", "").replace("\\\n", "");
    for line in joined
        .lines()
        .filter(|it| !it.trim_start().starts_with('#'))
    {
        for word in response_file::split(line).unwrap_or_default() {
            words.push(word.replace("<CFGDIR>", own_dir.as_str()));
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    #[test]
    fn nested_files_are_followed_and_default_ones_looked_for() {
        let dir = folder_with(&[]);
        for (name, text) in [
            (
                "c/a.cfg",
                "# it's @no.cfg\n-DA @b.\\\r\ncfg --config=named.cfg",
            ),
            ("c/b.cfg", "-I<CFGDIR>/inc @a.cfg"),
            ("bin/named.cfg", "-DC"),
        ] {
            fsutil::write(&dir.join(name), text.as_bytes()).unwrap();
        }
        let answer = "Target: x\nInstalledDir: bin\nConfiguration file: ./c/a.cfg\n\
                      User configuration file directory: user";
        let files = ConfigFiles::of(&DriverCommands::parse(answer), &dir);
        let read = ["bin/named.cfg", "c/a.cfg", "c/b.cfg"].map(|name| dir.join(name));
        assert!(files.read.iter().eq(&read));
        assert_eq!(files.words, ["-DA", &format!("-I{}/./c/inc", &*dir), "-DC"]);
        for name in ["user/x-clang++.cfg", "bin/x.cfg", "user/named.cfg"] {
            assert!(files.looked_for.contains(&dir.join(name)), "{name}");
        }
    }
}
