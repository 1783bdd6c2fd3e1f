//! Checks that Rust and the other inputs of a device link agree on the type of each function, and
//! on which variables are `__shared__`.
//!
//! The link does not, and a call with other types than its callee's computes with garbage.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::blob::View;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::graph::action::{Action, Job, Work};
use crate::object::signatures::{self, Symbol};
use crate::object::symbol_name::plain_name;

/// How the name of a file of Rust's bitcode ends. An importer knows it by that.
pub const RUST_BITCODE: &str = "rust.bc";

pub fn is_rust(bitcode: &Utf8Path) -> bool {
    bitcode.file_name() == Some(RUST_BITCODE)
}

#[derive(Debug)]
pub struct CompareSignatures {
    pub arch: String,
    /// The link's inputs, each after its name for the user.
    pub inputs: Vec<(String, Utf8PathBuf)>,
}

impl Action for CompareSignatures {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut modules = Vec::new();
        for (label, path) in &self.inputs {
            modules.push((label, is_rust(path), read(path)?));
        }
        let mut mismatches = Vec::new();
        for (index, (label, is_rust, functions)) in modules.iter().enumerate() {
            for (other_label, is_other_rust, others) in &modules[..index] {
                if !is_rust && !is_other_rust {
                    continue;
                }
                // An intrinsic's type can change with the version of LLVM, which upgrades it.
                for (symbol, function) in functions.iter().filter(|it| !it.0.starts_with("llvm.")) {
                    if let Some(other) = others.get(symbol) {
                        let sides = [(*label, function), (*other_label, other)];
                        mismatches.extend(self.mismatch(symbol, sides));
                    }
                }
            }
        }
        if let Some(error) = mismatches.into_iter().reduce(Error::and) {
            return Err(error);
        }
        fsutil::write(job.output(), b"")?;
        Ok(Work::default())
    }
}

impl CompareSignatures {
    fn mismatch(&self, symbol: &str, mut sides: [(&String, &Symbol); 2]) -> Option<Error> {
        sides.sort_by_key(|(_, function)| function.is_defined);
        let [(caller, declared), (owner, defined)] = sides;
        if declared.signature == defined.signature {
            return None;
        }
        let message = format!(
            "`{}` is `{}` in {caller}, but `{}` in {owner} (for {})",
            plain_name(symbol),
            declared.signature,
            defined.signature,
            self.arch
        );
        if !declared.signature.contains('(') && !defined.signature.contains('(') {
            let cure = "Rust cannot name a `__shared__` variable: pass it a pointer to that";
            return Some(Error::new(message).help(cure));
        }
        Some(
            Error::new(message)
                .help("in C++, include the crate's header instead of declaring its functions")
                .help(
                    "in Rust, write `extern \"C\"` and C++'s types, and pass a struct by a pointer",
                ),
        )
    }
}

fn read(path: &Utf8Path) -> Result<BTreeMap<String, Symbol>> {
    signatures::read(&View::open(path)?).ok_or_else(|| {
        Error::new(format!("cannot read the functions of {path}"))
            .help("check for a flag that changes what clang writes")
    })
}
