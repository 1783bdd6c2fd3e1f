//! Looks into device code, with LLVM's own tools.

use std::path::Path;
use std::process::Command;

use crate::run::Runs;
use crate::toolchain::Hip;

#[derive(Clone, PartialEq, Eq)]
pub struct CodeObject {
    pub arch: String,
    pub bytes: Vec<u8>,
}

impl CodeObject {
    /// The code objects of every bundle in a file of any kind.
    pub fn all_in(path: &Path) -> Vec<Self> {
        let bytes = std::fs::read(path).unwrap();
        // A section's name can also start with the magic. In a bundle, a small count follows it.
        let is_start = |at: &usize| match &bytes[*at..] {
            [b'_', ..] => {
                bytes[*at..].starts_with(b"__CLANG_OFFLOAD_BUNDLE__") && bytes[at + 25] == 0
            }
            rest => rest.starts_with(b"CCOB\x02\0"),
        };
        let read = |start: usize| {
            crate::bundle::code_objects(&|at, size| bytes[start + at..][..size].to_vec())
        };
        (0..bytes.len())
            .filter(is_start)
            .flat_map(read)
            .map(|(arch, bytes)| Self { arch, bytes })
            .collect()
    }

    /// What an LLVM tool prints for it.
    pub fn through(&self, hip: Hip, tool: &str, options: &[&str]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.bytes).unwrap();
        Command::new(hip.tool(tool))
            .args(options)
            .arg(file.path())
            .ok()
            .replace(file.path().to_str().unwrap(), "")
    }

    /// With single spaces, as in ".kernarg_segment_size: 8\n".
    pub fn metadata(&self, hip: Hip) -> String {
        let text = self.through(hip, "llvm-readelf", &["--notes"]);
        text.lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect()
    }

    /// The instructions, the kernel descriptors and constants, and the metadata.
    pub fn machine_code(&self, hip: Hip) -> String {
        self.through(
            hip,
            "llvm-objdump",
            &["-s", "-j", ".text", "-j", ".rodata", "-j", ".data"],
        ) + &self.metadata(hip)
    }
}
