//! Compiles a line of C with some flags, to see what the host's compiler makes of them.

use camino::Utf8PathBuf;

use super::compiler::HostCompiler;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::flags::Flag;
use crate::config::package::Package;
use crate::toolchain::{flags, tools};

/// `-Wpedantic` objects to an empty file.
const SOURCE: &str = "typedef int trial;\n";
const SOURCE_FILE: &str = "trial.c";
const OUTPUT_FILE: &str = "trial.o";

pub struct Trial {
    pub succeeded: bool,
    pub log: String,
    pub wrote_side_files: bool,
}

impl Trial {
    /// `more` follows the flags.
    pub fn run(
        compiler: &HostCompiler,
        flags: &[Flag],
        more: &[&str],
        package: &Package,
    ) -> Result<Self> {
        let dir = fsutil::scratch_beside(&package.work_dir().join("trial"));
        let (source, output) = (dir.join(SOURCE_FILE), dir.join(OUTPUT_FILE));
        fsutil::write(&source, SOURCE.as_bytes())?;
        let mut command = compiler.command.with(flags::compile_args(flags));
        command.launcher.clear();
        command.args(more.iter().copied());
        command.args(["-x", language_word(compiler), "-c", source.as_str()]);
        let finished = tools::run(command.args(["-o", output.as_str()]), &package.dir, &output);
        let is_side_file = |path: &Utf8PathBuf| ![&source, &output].contains(&path);
        let wrote_side_files = fsutil::children(&dir).iter().any(is_side_file);
        let _ = std::fs::remove_dir_all(&dir);
        let finished = finished?;
        Ok(Self {
            succeeded: finished.status.success(),
            log: finished.log.replace(dir.as_str(), ""),
            wrote_side_files,
        })
    }

    /// With `-v`: where headers are looked for. The folders that are missing come first, since the
    /// compiler does not say where they would be.
    pub fn search_dirs(&self) -> Vec<Utf8PathBuf> {
        let mut dirs = Vec::new();
        let mut is_in_list = false;
        for line in self.log.lines() {
            if let Some(quoted) = line.strip_prefix("ignoring nonexistent directory ") {
                dirs.push(quoted.trim_matches('"').into());
            } else if let (true, Some(dir)) = (is_in_list, line.strip_prefix(' ')) {
                dirs.push(dir.into());
            } else {
                is_in_list = line.ends_with("search starts here:");
            }
        }
        dirs
    }

    /// With `-v`: the lines that say which compiler and assembler ran, behind any wrapper.
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        let names_tool = |line: &&str| line.contains(" version ") || line.contains(" checksum: ");
        let lines = self.log.lines().filter(|line| !line.starts_with(' '));
        lines.filter(names_tool)
    }
}

/// The value of `-x`.
pub fn language_word(compiler: &HostCompiler) -> &'static str {
    if compiler.language.is_c() { "c" } else { "c++" }
}
