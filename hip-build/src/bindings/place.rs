//! Where something is declared.

use camino::Utf8PathBuf;

use super::ir::{Ir, Node};
use crate::config::package::Package;

/// The compiler is told to name the files in `OUT_DIR` with this in place of that folder.
const OUT_DIR_PREFIX: &str = "OUT_DIR/";

/// The default has no file. It is for generated fields, such as a vector's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// As the compiler names it.
    pub file: String,
    pub line: u64,
}

impl Place {
    pub fn of(ir: &Ir<'_>, node: &Node<'_>) -> Self {
        let file = ir.node(node.field("file")).text("filename");
        Self {
            file: file.trim_start_matches("./").to_owned(),
            line: node.number("line"),
        }
    }

    pub fn path(&self, package: &Package) -> Utf8PathBuf {
        match self.file.strip_prefix(OUT_DIR_PREFIX) {
            Some(rest) => package.out_dir.join(rest),
            None => package.dir.join(&self.file),
        }
    }
}
