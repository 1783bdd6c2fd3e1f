//! Adds to a library the few functions of compiler-rt that its host code calls and that Rust's link
//! may lack.

use camino::Utf8PathBuf;

use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::graph::action::Job;
use crate::graph::command::{Command, Value};
use crate::object::elf::Elf;

const SOURCE: &str = include_str!("bfloat16.c");
pub const MEMBER: &str = "builtins.o";
const FUNCTIONS: [&str; 4] = [
    "__truncsfbf2",
    "__truncdfbf2",
    "__truncxfbf2",
    "__trunctfbf2",
];
const OBJECT_SUFFIX: &str = ".builtins.o";

pub fn are_called_by(object: &Elf) -> bool {
    let mut undefined = object.symbols.iter().filter(|it| it.is_undefined());
    undefined.any(|symbol| FUNCTIONS.contains(&symbol.name.as_str()))
}

#[derive(Debug)]
pub struct Builtins {
    /// It lacks a source and an output.
    pub compiler: Command,
    /// Where to write the source.
    pub source: Utf8PathBuf,
}

impl Builtins {
    pub fn compile(&self, job: &mut dyn Job) -> Result<Elf> {
        fsutil::write_if_changed(&self.source, SOURCE.as_bytes())?;
        let object = job.side_file(OBJECT_SUFFIX);
        let mut command = self.compiler.with([self.source.as_str(), "-o"]);
        let exit = job.run(command.arg(Value::SideFile(OBJECT_SUFFIX)))?;
        let compiled = fsutil::read(&object)
            .ok()
            .and_then(|it| Elf::parse_object(it.into()));
        compiled.ok_or_else(|| {
            Error::new("cannot compile the conversions to `__bf16` that the host code needs")
                .after(&exit.log)
                .help("convert on the device, or use a newer clang")
        })
    }
}
