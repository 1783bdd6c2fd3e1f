//! Finds the toolchain: from variables, then in the usual layouts. docs/toolchains.md gives the
//! order.

mod compiler;
mod libraries;
mod root;
mod search;
mod wheels;

use camino::Utf8PathBuf;

use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::os;
use crate::toolchain::{ChosenBy, Toolchain};
use search::{Attempt, Choice, Search};

pub struct Finder<'a> {
    env: &'a Env,
    memo_dir: Option<Utf8PathBuf>,
    /// Every file that was looked for, in order, whether or not a toolchain was found.
    pub tried: Vec<Attempt>,
    /// About installations that the user seems to want, and that were passed over.
    pub warnings: Vec<String>,
}

impl<'a> Finder<'a> {
    /// `memo_dir` is a folder in which hipcc's answer can be kept between builds.
    pub fn new(env: &'a Env, memo_dir: Option<Utf8PathBuf>) -> Self {
        Self {
            env,
            memo_dir,
            tried: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// `target` is the Rust triple whose HIP runtime is wanted.
    pub fn toolchain(&mut self, target: &str) -> Result<Toolchain> {
        let search = &mut Search {
            env: self.env,
            memo_dir: self.memo_dir.as_deref(),
            tried: &mut self.tried,
            warnings: &mut self.warnings,
        };
        let named_compiler = compiler::from_variables(search)?;
        let root = root::find(search, named_compiler.as_ref(), os::ADD_ON_DIR.as_ref())?;
        let version = root::header_version(&root.path)?;

        // Where HIP_PATH names HIP alone, the other parts may be under ROCM_PATH.
        let mut prefixes = vec![root.path.clone()];
        if let Some(rocm) = search.folder_variable("ROCM_PATH")? {
            prefixes.push(rocm.path);
            prefixes.dedup();
        }
        let mut displaced_compiler = None;
        let compiler = match named_compiler {
            Some(named) => {
                displaced_compiler = compiler::shipped_in(&root.path);
                named
            }
            None => Choice {
                path: compiler::in_prefixes(search, &prefixes, version)?,
                chosen_by: root.chosen_by.clone(),
            },
        };
        let device_libs = libraries::device_libs(search, &prefixes, &compiler.path)?;
        Ok(Toolchain {
            device_libs: device_libs.path,
            lib_dir: libraries::runtime_dir(search, &prefixes, target),
            include_dir: root.path.join("include"),
            root: root.path,
            compiler: compiler.path,
            chosen_by: ChosenBy {
                root: root.chosen_by,
                compiler: compiler.chosen_by,
                device_libs: device_libs.chosen_by,
            },
            displaced_compiler,
            version,
        })
    }
}
