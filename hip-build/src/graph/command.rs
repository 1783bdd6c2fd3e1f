//! A command is a tool and typed arguments.
//!
//! Each argument says what it means to the build. Cache keys, scratch outputs, dependencies between
//! steps and the list of files to watch all come from these types, so nothing parses a command.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::paths::Roots;
use crate::base::process::Invocation;

/// A step's index in its graph. A step comes after those whose outputs it reads.
pub type StepId = usize;

/// What a depfile's name adds to the output's.
pub const DEPFILE_SUFFIX: &str = ".d";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    pub program: String,
    /// Arguments that select what the program is, and that it reads before any response file.
    pub fixed_args: Vec<String>,
    /// Variables that it must not inherit. A `*` at the end stands for any text.
    pub unset: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepfileFormat {
    Makefile,
    /// A path on each line.
    Lines,
}

/// A relative path in a value starts from the folder where the command runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    /// The file that the step compiles.
    Source(Utf8PathBuf),
    /// Another file that the tool reads.
    Input(Utf8PathBuf),
    /// A folder that the tool searches, or a file that it searches for. Only the name is in the
    /// key. The depfile says what was found, and the step's `search` where else the tool looked.
    Searched(Utf8PathBuf),
    /// Another step's output.
    OutputOf(StepId, Utf8PathBuf),
    /// A file with this text, which the executor writes before the step runs.
    Generated(Utf8PathBuf, String),
    /// The step's output. The tool gets a scratch file, which is renamed when the step succeeds.
    Output,
    /// A scratch file whose name is the output's with this suffix. It is removed after the step.
    SideFile(&'static str),
    /// A file or folder for the user, named in the same way. It is for a step that keeps its side
    /// files.
    KeptFile(&'static str),
    /// A side file in which the tool lists the files that it read.
    Depfile(DepfileFormat),
    /// `FROM=TO`, which has the tool write `TO` in its output for paths that start with `FROM`.
    PathMap(String, String),
}

/// One word of a command line: a prefix such as `-I`, which is usually empty, and a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arg {
    pub prefix: &'static str,
    pub value: Value,
}

impl Value {
    pub fn with_prefix(self, prefix: &'static str) -> Arg {
        Arg {
            prefix,
            value: self,
        }
    }

    fn path(&self) -> Option<&Utf8Path> {
        match self {
            Self::Source(path)
            | Self::Input(path)
            | Self::Searched(path)
            | Self::OutputOf(_, path)
            | Self::Generated(path, _) => Some(path),
            _ => None,
        }
    }

    /// The suffix of the scratch file that this value names, if it names one.
    pub fn side_file_suffix(&self) -> Option<&'static str> {
        match self {
            Self::SideFile(suffix) => Some(suffix),
            Self::Depfile(_) => Some(DEPFILE_SUFFIX),
            _ => None,
        }
    }
}

impl From<Value> for Arg {
    fn from(value: Value) -> Self {
        value.with_prefix("")
    }
}

impl From<String> for Arg {
    fn from(text: String) -> Self {
        Value::Text(text).into()
    }
}

impl From<&String> for Arg {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Arg {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Arg> for Arg {
    fn from(arg: &Arg) -> Self {
        arg.clone()
    }
}

impl Arg {
    /// The word that the tool gets, when it is to write to `output`.
    pub fn word(&self, output: &str) -> String {
        let prefix = self.prefix;
        match &self.value {
            Value::Text(text) => [prefix, text].concat(),
            Value::Source(path)
            | Value::Input(path)
            | Value::Searched(path)
            | Value::OutputOf(_, path)
            | Value::Generated(path, _) => [prefix, path.as_str()].concat(),
            Value::Output => [prefix, output].concat(),
            Value::SideFile(suffix) | Value::KeptFile(suffix) => [prefix, output, suffix].concat(),
            Value::Depfile(_) => [prefix, output, DEPFILE_SUFFIX].concat(),
            Value::PathMap(from, to) => [prefix, from, "=", to].concat(),
        }
    }

    /// The word of an argument that is known not to name the output.
    pub fn word_without_output(&self) -> String {
        self.word("")
    }

    /// The word as it is in every checkout and profile. `output` is the output's portable name.
    ///
    /// Text is left as it is, since a path in a define reaches the output. The plan must give a
    /// `PathMap` for any `OUT_DIR` path that the tool could copy to its output.
    pub fn portable_word(&self, output: &str, roots: &Roots) -> String {
        if let Value::PathMap(from, to) = &self.value {
            return [self.prefix, &roots.name(from), "=", to].concat();
        }
        let path = self.value.path();
        match path.and_then(|path| roots.name_in_out_dir(path.as_str())) {
            Some(name) => [self.prefix, &name].concat(),
            None => self.word(output),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub tool: Tool,
    pub args: Vec<Arg>,
    /// A value may name `OUT_DIR` only as a place to work or search in.
    pub environment: Vec<(String, String)>,
    /// A program and its arguments that wrap the tool, such as ccache. It is in no key.
    pub launcher: Vec<String>,
    /// The suffix of a side file that gets the tool's standard output.
    pub stdout: Option<&'static str>,
    /// The tool may take job tokens for its own jobs after the first.
    pub joins_jobserver: bool,
}

impl Command {
    pub fn new(tool: Tool) -> Self {
        Self {
            tool,
            args: Vec::new(),
            environment: Vec::new(),
            launcher: Vec::new(),
            stdout: None,
            joins_jobserver: false,
        }
    }

    pub fn arg(&mut self, arg: impl Into<Arg>) -> &mut Self {
        self.args.push(arg.into());
        self
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<Arg>>) -> &mut Self {
        for arg in args {
            self.args.push(arg.into());
        }
        self
    }

    /// A copy with more arguments at the end.
    pub fn with(&self, args: impl IntoIterator<Item = impl Into<Arg>>) -> Self {
        let mut command = self.clone();
        command.args(args);
        command
    }

    /// The command line, without the launcher.
    pub fn words(&self, output: &str) -> Vec<String> {
        let mut words = vec![self.tool.program.clone()];
        words.extend_from_slice(&self.tool.fixed_args);
        for arg in &self.args {
            words.push(arg.word(output));
        }
        words
    }

    /// The same, for a command that names no output yet.
    pub fn words_without_output(&self) -> Vec<String> {
        self.words("")
    }

    /// The place of the source among the [`words`](Self::words).
    pub fn source_index(&self) -> Option<usize> {
        let is_source = |arg: &Arg| matches!(arg.value, Value::Source(_));
        Some(1 + self.tool.fixed_args.len() + self.args.iter().position(is_source)?)
    }

    pub fn depfile_format(&self) -> Option<DepfileFormat> {
        self.args.iter().rev().find_map(|arg| match arg.value {
            Value::Depfile(format) => Some(format),
            _ => None,
        })
    }

    /// The process that runs this command in `dir` and writes to `output`.
    pub fn invocation(&self, dir: &Utf8Path, output: &Utf8Path) -> Invocation {
        let mut fixed_args = self.launcher.clone();
        fixed_args.push(self.tool.program.clone());
        fixed_args.extend_from_slice(&self.tool.fixed_args);
        let mut args = Vec::new();
        for arg in &self.args {
            args.push(arg.word(output.as_str()));
        }
        Invocation {
            program: fixed_args.remove(0),
            fixed_args,
            args,
            environment: self.environment.clone(),
            unset: self.tool.unset,
            joins_jobserver: self.joins_jobserver,
            dir: dir.to_owned(),
            response_file: format!("{output}.rsp").into(),
            stdout: self.stdout.map(|suffix| format!("{output}{suffix}").into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(dir: &str) -> (Command, Roots) {
        let roots = Roots {
            dir: dir.into(),
            out_dir: format!("{dir}/out").into(),
        };
        let mut command = Command::new(Tool {
            program: "tool".into(),
            fixed_args: vec!["mode".into()],
            unset: &[],
        });
        command
            .arg(Value::Searched(roots.out_dir.join("inc")).with_prefix("-I"))
            .arg(Value::PathMap(format!("{dir}/"), String::new()).with_prefix("-map="))
            .arg(Value::Source("a.c".into()))
            .arg(Value::Output.with_prefix("-o"))
            .arg(Value::Depfile(DepfileFormat::Makefile));
        (command, roots)
    }

    fn portable((command, roots): &(Command, Roots)) -> Vec<String> {
        let word = |arg: &Arg| arg.portable_word("$OUT_DIR/a.o", roots);
        command.args.iter().map(word).collect()
    }

    #[test]
    fn the_words_name_the_output_that_is_asked_for() {
        let (command, _) = compile("/p");
        let words = command.words("x.o");
        let expected = "tool mode -I/p/out/inc -map=/p/= a.c -ox.o x.o.d";
        assert_eq!(words.join(" "), expected);
        assert_eq!(words[command.source_index().unwrap()], "a.c");
    }

    #[test]
    fn text_is_never_taken_for_a_path() {
        let (mut one, mut other) = (compile("/one"), compile("/other"));
        assert_eq!(portable(&one), portable(&other));
        one.0.arg("/one/out/a.o");
        other.0.arg("/other/out/a.o");
        assert_ne!(portable(&one), portable(&other));
        assert_eq!(one.0.words("scratch").pop().unwrap(), "/one/out/a.o");
    }

    #[test]
    fn the_launcher_and_the_tool_stay_out_of_a_response_file() {
        let (mut command, roots) = compile("/p");
        command.launcher = vec!["ccache".into(), "--flag".into()];
        let invocation = command.invocation(&roots.dir, "x.o".as_ref());
        assert_eq!(invocation.program, "ccache");
        assert_eq!(invocation.fixed_args, ["--flag", "tool", "mode"]);
        assert_eq!(invocation.args.len(), command.args.len());
    }
}
