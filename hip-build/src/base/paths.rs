//! Names for files that are the same in every checkout and profile, so that results can be shared.

use camino::Utf8PathBuf;

/// Stands for `OUT_DIR` in a portable name or message.
pub const OUT_DIR_LABEL: &str = "$OUT_DIR";

/// The two folders that differ from one build of a package to another.
///
/// A file's portable name starts with `$OUT_DIR`, or is relative to the package, or is absolute.
/// These functions work on strings, because comparing paths is slow in an unoptimised build script.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// The package's folder, where commands run.
    pub dir: Utf8PathBuf,
    pub out_dir: Utf8PathBuf,
}

impl Roots {
    pub fn name(&self, path: &str) -> String {
        if let Some(name) = self.name_in_out_dir(path) {
            return name;
        }
        let relative = match below(path, self.dir.as_str()) {
            Some(rest) => rest.strip_prefix('/').unwrap_or(rest),
            None => path,
        };
        relative.trim_start_matches("./").to_owned()
    }

    /// `None` if the path is not `OUT_DIR` or inside it.
    pub fn name_in_out_dir(&self, path: &str) -> Option<String> {
        below(path, self.out_dir.as_str()).map(|rest| format!("{OUT_DIR_LABEL}{rest}"))
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        match name.strip_prefix(OUT_DIR_LABEL) {
            Some(rest) => format!("{}{rest}", self.out_dir).into(),
            None if name.starts_with('/') => name.into(),
            None => format!("{}/{name}", self.dir).into(),
        }
    }

    /// Rewrites the paths in a tool's message, which other checkouts and profiles will replay.
    pub fn portable_message(&self, text: &str) -> String {
        text.replace(self.out_dir.as_str(), OUT_DIR_LABEL)
            .replace(&format!("{}/", self.dir), "")
    }

    /// A portable message as this build shows it.
    pub fn local_message(&self, text: &str) -> String {
        text.replace(OUT_DIR_LABEL, self.out_dir.as_str())
    }
}

/// What follows `dir` in `path`: nothing, or a separator and more.
fn below<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    path.strip_prefix(dir)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `path` is somewhere inside `dir`.
pub fn is_inside(path: &str, dir: &str) -> bool {
    below(path, dir.trim_end_matches('/')).is_some_and(|rest| !rest.is_empty())
}

/// A folder's name with the separator that a file's name follows. The package's own stays empty.
pub fn as_prefix(dir: &str) -> String {
    if dir.is_empty() || dir.ends_with('/') {
        dir.to_owned()
    } else {
        format!("{dir}/")
    }
}

/// The folder of a file, in the form that [`as_prefix`] gives.
pub fn prefix_of(name: &str) -> &str {
    &name[..name.rfind('/').map_or(0, |separator| separator + 1)]
}

/// `prefix` is in the form that [`as_prefix`] gives. An absolute `name` stays as it is.
pub fn join(prefix: &str, name: &str) -> String {
    if name.starts_with('/') {
        name.to_owned()
    } else {
        [prefix, name].concat()
    }
}

/// For `a/b/c`, gives `a`, `a/b` and `a/b/c`, without those that are shorter than `shortest`.
pub fn leading_parts(name: &str, shortest: usize) -> Vec<&str> {
    let (bytes, mut parts) = (name.as_bytes(), Vec::new());
    let mut end = shortest.max(1);
    while end < bytes.len() {
        if bytes[end] == b'/' {
            parts.push(&name[..end]);
        }
        end += 1;
    }
    parts.push(name);
    parts
}

/// Whether a portable name is relative to a folder, and so could be searched for.
pub fn is_relative(name: &str) -> bool {
    !name.starts_with(['/', '$'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_back_to_its_file() {
        let roots = Roots {
            dir: "/app".into(),
            out_dir: "/app/target/out".into(),
        };
        for (path, name) in [
            ("/app/src/a.hip", "src/a.hip"),
            ("/app/target/out/g.h", "$OUT_DIR/g.h"),
            ("/app/target/out", "$OUT_DIR"),
            ("/app/target/outer/g.h", "target/outer/g.h"),
            ("/application/a.h", "/application/a.h"),
        ] {
            assert_eq!(roots.name(path), name);
            assert_eq!(roots.path(name), path);
        }
        assert_eq!(roots.name("/app"), "");
        assert_eq!(roots.name("././a.h"), "a.h");
    }
}
