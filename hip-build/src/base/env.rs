//! The only reader of the environment. It records the names that it reads, so that cargo can be
//! told to watch them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::{Error, Result};
use crate::base::fsutil;

/// A copy of the environment's variables.
pub struct Env {
    variables: BTreeMap<String, OsString>,
    /// The names for `rerun-if-env-changed`.
    declared: RefCell<BTreeSet<String>>,
}

impl Env {
    pub fn of_process() -> Self {
        let pairs = std::env::vars_os();
        Self::from_pairs(pairs.filter_map(|(name, value)| Some((name.into_string().ok()?, value))))
    }

    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<OsString>)>,
    ) -> Self {
        let variables = pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self {
            variables,
            declared: RefCell::default(),
        }
    }

    /// Reads a variable whose change must rerun the build script. A blank one counts as unset.
    pub(crate) fn get(&self, name: &str) -> Result<Option<String>> {
        self.declare(name);
        self.undeclared(name)
    }

    /// As [`get`](Self::get), for a variable of another tool's that means something when blank.
    pub(crate) fn get_even_if_blank(&self, name: &str) -> Result<Option<String>> {
        Ok(self.get(name)?.or(self.has(name).then(String::new)))
    }

    /// Whether the variable is set, if only to nothing. It is not declared.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    /// Reads a variable without declaring it to cargo. This is for one that cargo tracks itself,
    /// or that cannot change what is built.
    pub(crate) fn undeclared(&self, name: &str) -> Result<Option<String>> {
        let Some(value) = self.variables.get(name) else {
            return Ok(None);
        };
        let Some(value) = value.to_str() else {
            let error = Error::new(format!("{name} is not valid UTF-8"));
            return Err(error.help("use a UTF-8 path or value"));
        };
        if value.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(value.to_owned()))
    }

    /// Reads a variable that cargo sets for every build script.
    pub(crate) fn set_by_cargo(&self, name: &str) -> Result<String> {
        self.undeclared(name)?.ok_or_else(|| {
            Error::new(format!("{name} is not set"))
                .help("call hip-build from a build script, where cargo sets it")
        })
    }

    /// As [`get`](Self::get), for a variable that is on or off.
    pub(crate) fn switch(&self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.get(name)? else {
            return Ok(None);
        };
        match value.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Ok(Some(true)),
            "0" | "false" | "off" | "no" => Ok(Some(false)),
            _ => Err(Error::new(format!("{name} is `{value}`")).help("set it to 1 or 0")),
        }
    }

    /// The values of the variables whose names start with `prefix`. They are not declared, so they
    /// must be ones that cargo sets.
    pub(crate) fn with_prefix(&self, prefix: &str) -> Vec<String> {
        let matching = self
            .variables
            .iter()
            .filter(|(name, _)| name.starts_with(prefix));
        matching
            .filter_map(|(_, value)| Some(value.to_str()?.to_owned()))
            .collect()
    }

    /// The bytes of any value, for a tool that reads it on its own. It is not declared.
    pub(crate) fn bytes(&self, name: &str) -> Option<&[u8]> {
        Some(self.variables.get(name)?.as_encoded_bytes())
    }

    /// Has cargo rerun the build script when the variable changes.
    pub(crate) fn declare(&self, name: &str) {
        self.declared.borrow_mut().insert(name.to_owned());
    }

    /// Finds a program as a shell would. `PATH` is not declared: it often differs between an editor
    /// and a shell, and each switch would rerun the script.
    pub(crate) fn find_program(&self, program: &str) -> Option<Utf8PathBuf> {
        if program.contains(std::path::is_separator) {
            let path = fsutil::absolute(Utf8Path::new(program));
            return fsutil::is_executable(&path).then_some(path);
        }
        let search = self.variables.get("PATH")?;
        std::env::split_paths(search)
            .filter_map(|dir| Utf8PathBuf::from_path_buf(dir).ok())
            .map(|dir| fsutil::absolute(&dir.join(program)))
            .find(|path| fsutil::is_executable(path))
    }

    /// The names that cargo must watch, sorted.
    pub(crate) fn declared(&self) -> Vec<String> {
        self.declared.borrow().iter().cloned().collect()
    }
}

/// A pattern is a variable's name, or the start of one and a `*`.
pub fn matches_any(patterns: &[&str], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *pattern,
        })
}

/// Among this process's variables.
pub fn names_matching(patterns: &[&str]) -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| matches_any(patterns, name)).collect()
}

/// The jobserver that this process inherited from cargo or make, if any.
pub fn jobserver() -> Option<jobserver::Client> {
    static INHERITED: OnceLock<Option<jobserver::Client>> = OnceLock::new();
    let inherited = INHERITED.get_or_init(|| {
        // SAFETY: this runs once, the descriptors are checked to be pipes, and a static never
        // closes them.
        unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
    });
    inherited.clone()
}
