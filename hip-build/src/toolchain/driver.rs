//! What `clang -###` says that it would run.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, Version, cures, tools};
use crate::base::error::{Error, Result};
use crate::base::{fsutil, os, words};
use crate::config::Config;
use crate::config::target_id::TargetId;
use crate::graph::command::Command;

/// With these, the driver says where it looks for configuration files, and `-Werror` does not end
/// the answer at a flag that only another pass uses.
pub const QUESTION_FLAGS: [&str; 2] = ["-v", "-Wno-error=unused-command-line-argument"];

const CONFIG_DIR_LABELS: [&str; 3] = [
    "User configuration file directory: ",
    "System configuration file directory: ",
    "InstalledDir: ",
];

#[derive(Debug, Default)]
pub struct DriverCommands {
    /// The line that names the compiler, with its vendor and revision.
    pub banner: String,
    pub target: String,
    pub config_files: Vec<Utf8PathBuf>,
    /// Where it looks for those. Some are told only with `-v`.
    pub config_dirs: Vec<Utf8PathBuf>,
    /// None is empty.
    pub commands: Vec<Vec<String>>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The warnings as they were printed.
    pub log: String,
}

impl DriverCommands {
    /// Asks about `command`, as it would run in `dir` and write to `output`.
    ///
    /// The driver makes its temporary files even when it runs nothing. They go in a folder beside
    /// `output`, which is removed again.
    pub fn ask(command: &Command, dir: &Utf8Path, output: &Utf8Path) -> Result<Self> {
        let temporary = fsutil::scratch_beside(output);
        fsutil::create_dir(&temporary)?;
        let mut question = command.with(["-###"]);
        let variable = ("TMPDIR".into(), temporary.to_string());
        question.environment.push(variable);
        let finished = tools::run(&question, dir, output);
        let _ = std::fs::remove_dir_all(&temporary);
        let finished = finished?;

        let answer = Self::parse(&finished.log);
        answer.remove_saved_assembly(dir);
        if answer.banner.is_empty() && answer.errors.is_empty() {
            let (program, status) = (&command.tool.program, finished.status);
            let message = format!("{program} does not answer as clang does ({status})");
            return Err(Error::new(message)
                .after(&finished.log)
                .help("set HIPCXX to the clang++ of a HIP installation"));
        }
        Ok(answer)
    }

    /// Asks how `compiler`, with its flags, would build a program from an empty HIP source.
    pub fn ask_for_archs<'a>(
        mut compiler: Command,
        archs: impl IntoIterator<Item = &'a TargetId>,
        dir: &Utf8Path,
        scratch_dir: &Utf8Path,
    ) -> Result<Self> {
        for arch in archs {
            compiler.arg(format!("--offload-arch={arch}"));
        }
        compiler.args(["-x", "hip", os::NULL_DEVICE]);
        Self::ask(&compiler, dir, &scratch_dir.join("probe"))
    }

    /// With `-save-temps`, the driver leaves the assembly of an RDC bundle in the working folder. It
    /// is named after the source, which is /dev/null.
    fn remove_saved_assembly(&self, dir: &Utf8Path) {
        for word in self.commands.iter().flatten() {
            if word.starts_with("null-") && word.ends_with(".mcin") {
                let _ = std::fs::remove_file(dir.join(word));
            }
        }
    }

    pub fn parse(text: &str) -> Self {
        let mut answer = Self::default();
        for line in text.lines() {
            if line.starts_with(" \"") {
                answer.commands.extend(words::split(line));
            } else if let Some(path) = line.strip_prefix("Configuration file: ") {
                answer.config_files.push(path.into());
            } else if let Some(dir) = CONFIG_DIR_LABELS
                .iter()
                .find_map(|it| line.strip_prefix(it))
            {
                answer.config_dirs.push(dir.into());
            } else if let Some(triple) = line.strip_prefix("Target: ") {
                answer.target = triple.into();
            } else if let Some((_, message)) = line.split_once("error: ") {
                answer.errors.push(message.into());
            } else if let Some((_, message)) = line.split_once("warning: ") {
                answer.warnings.push(message.into());
                answer.log.extend([line, "\n"]);
            } else if line.contains("clang version ") {
                answer.banner = line.into();
            }
        }
        answer.errors.dedup();
        answer
    }

    pub fn version(&self) -> Version {
        self.banner
            .split_once("clang version ")
            .and_then(|(_, rest)| Version::find_in(rest))
            .unwrap_or_default()
    }

    /// Names the compiler in a message.
    pub fn describe(&self, toolchain: &Toolchain) -> String {
        let chosen_by = &toolchain.chosen_by.compiler;
        format!("clang {}, from {chosen_by}", self.version())
    }

    /// The error for an answer that has errors, or lacks the commands that were asked for.
    pub fn refusal(&self, config: &Config, toolchain: &Toolchain) -> Error {
        if self.errors.is_empty() {
            return Error::new(format!("{} would compile nothing", toolchain.compiler));
        }
        let (text, compiler) = (self.errors.join("\n"), self.describe(toolchain));
        let error = Error::new(format!(
            "this compiler ({compiler}) refuses the flags: {text}"
        ));
        cures::point_at_flags(error, &text, config.all_flags())
    }

    /// The commands whose program's name contains `name`.
    pub fn running<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Vec<String>> {
        self.commands.iter().filter(move |command| {
            let program = Utf8Path::new(&command[0]).file_name();
            program.is_some_and(|program| program.contains(name))
        })
    }

    pub fn frontends(&self) -> impl Iterator<Item = &Vec<String>> {
        self.commands
            .iter()
            .filter(|command| command.get(1).is_some_and(|word| word == "-cc1"))
    }

    /// The command with which the new offload driver links.
    pub fn linker_wrapper(&self) -> Option<&Vec<String>> {
        self.running("clang-linker-wrapper").next()
    }
}

pub fn is_about_unused_flag(warning: &str) -> bool {
    warning.starts_with("argument unused during compilation")
}

/// Each word that follows `option` in a command.
pub fn values<'a>(command: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    command
        .windows(2)
        .filter(move |pair| pair[0] == option)
        .map(|pair| pair[1].as_str())
}

/// Whether a front end's command is for this arch, or for the host.
pub fn is_for(command: &[String], arch: Option<&TargetId>) -> bool {
    let is_for_device = values(command, "-triple").any(|it| it == tools::DEVICE_TRIPLE);
    match arch {
        Some(arch) => {
            is_for_device && values(command, "-target-cpu").any(|it| it == arch.processor)
        }
        None => !is_for_device,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    const ANSWER: &str = r#"AMD clang version 19.0.0git (roc-6.4.1 25184)
Target: x86_64-unknown-linux-gnu
Configuration file: /opt/my rocm/clang++.cfg
clang++: warning: argument unused during compilation: '-x1' [-Wunused-command-line-argument]
clang++: error: invalid target ID 'gfx1'
clang++: error: invalid target ID 'gfx1'
 "/opt/my rocm/clang-19" "-cc1" "-D" "A=\"error: \$x\\\"" "-o" "a.o"
 "/opt/my rocm/lld" "-flavor" "gnu" "-o" "a.out" "a.o"
"#;

    #[test]
    fn each_kind_of_line_is_told_from_the_others() {
        let answer = DriverCommands::parse(ANSWER);
        assert_eq!(answer.version(), Version(19, 0, 0));
        assert_eq!(answer.config_files, ["/opt/my rocm/clang++.cfg"]);
        assert_eq!(answer.errors, ["invalid target ID 'gfx1'"]);
        assert_eq!(answer.warnings.len(), 1);
        let frontend = answer.frontends().next().unwrap();
        assert!(values(frontend, "-D").eq([r#"A="error: $x\""#]));
        assert_eq!(answer.running("lld").count(), 1);
    }

    #[test]
    fn a_damaged_answer_has_no_empty_command() {
        for_seeds(|rng| {
            let damaged = mutate(rng, ANSWER.as_bytes());
            let answer = DriverCommands::parse(&String::from_utf8_lossy(&damaged));
            assert!(answer.commands.iter().all(|command| !command.is_empty()));
        });
    }
}
