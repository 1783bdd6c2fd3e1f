//! Finds the toolchain: from variables, then in the usual layouts. docs/toolchains.md gives the
//! order.

mod compiler;
mod libraries;
mod root;
mod search;

use camino::Utf8PathBuf;

use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::os;
use crate::toolchain::Toolchain;
use search::{Attempt, Choice, Search};

pub struct Finder<'a> {
    env: &'a Env,
    memo_dir: Option<Utf8PathBuf>,
    /// Every file that was looked for, in order, whether or not a toolchain was found.
    pub tried: Vec<Attempt>,
}

impl<'a> Finder<'a> {
    /// `memo_dir` is a folder in which hipcc's answer can be kept between builds.
    pub fn new(env: &'a Env, memo_dir: Option<Utf8PathBuf>) -> Self {
        Self {
            env,
            memo_dir,
            tried: Vec::new(),
        }
    }

    /// `target` is the Rust triple whose HIP runtime is wanted.
    pub fn toolchain(&mut self, target: &str) -> Result<Toolchain> {
        let search = &mut Search {
            env: self.env,
            memo_dir: self.memo_dir.as_deref(),
            tried: &mut self.tried,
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
        let compiler = match named_compiler {
            Some(named) => named,
            None => Choice {
                path: compiler::in_prefixes(search, &prefixes, version)?,
                chosen_by: root.chosen_by,
            },
        };
        Ok(Toolchain {
            device_libs: libraries::device_libs(search, &prefixes, &compiler.path)?,
            lib_dir: libraries::runtime_dir(search, &prefixes, target),
            include_dir: root.path.join("include"),
            root: root.path,
            compiler: compiler.path,
            chosen_by: compiler.chosen_by,
            version,
        })
    }
}
