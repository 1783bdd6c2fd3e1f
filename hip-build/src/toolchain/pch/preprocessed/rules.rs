//! What the check needs to know of the project and its flags.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::fsutil;

pub struct Rules<'a> {
    pub working_dir: &'a Utf8Path,
    pub system_dirs: &'a [Utf8PathBuf],
    /// The headers listed under `precompile`, with links resolved. They may define functions, as
    /// may all that they include.
    pub named: &'a [Utf8PathBuf],
    /// The flags ask for more warnings, which may include the one about unused private members.
    pub has_extra_warnings: bool,
}

/// Each method takes a file's name as the compiler spells it.
impl Rules<'_> {
    pub(super) fn is_named(&self, name: &str) -> bool {
        self.named.contains(&self.real_path(name))
    }

    /// The name for a message.
    pub(super) fn relative<'n>(&self, name: &'n str) -> &'n str {
        let inside = name
            .strip_prefix(self.working_dir.as_str())
            .and_then(|rest| rest.strip_prefix('/'));
        inside.unwrap_or(name).trim_start_matches("./")
    }

    /// The name as a TOML string for the manifest, without a detour such as `instances/../`.
    pub(super) fn for_manifest(&self, name: &str) -> String {
        let real = self.real_path(name);
        let path = match real.strip_prefix(fsutil::canonical(self.working_dir)) {
            Ok(inside) => inside.as_str(),
            Err(_) => self.relative(name),
        };
        format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
    }

    fn real_path(&self, name: &str) -> Utf8PathBuf {
        fsutil::canonical(&self.working_dir.join(name))
    }
}
