//! `cargo hip inspect --deny`.

use anyhow::{Result, ensure};

use super::code_object::{Kernel, kernels_by_arch};
use super::contents::Contents;
use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Denied {
    /// Registers that did not fit
    Spills,
    /// Any use of scratch memory
    Scratch,
}

impl Denied {
    /// Describes what the kernel has of it. `None` if it has nothing.
    fn found_in(self, kernel: &Kernel) -> Option<String> {
        let Kernel {
            vgpr_spills,
            sgpr_spills,
            scratch_bytes,
            ..
        } = *kernel;
        match self {
            Self::Spills if vgpr_spills > 0 || sgpr_spills > 0 => Some(format!(
                "spills {vgpr_spills} VGPRs and {sgpr_spills} SGPRs"
            )),
            Self::Scratch if scratch_bytes > 0 || kernel.dynamic_stack => {
                Some(format!("uses {scratch_bytes} bytes of scratch memory"))
            }
            _ => None,
        }
    }
}

/// Passes only if every kernel that was asked for was read, and has none of `denied`.
pub fn check(contents: &Contents, denied: &[Denied]) -> Result<()> {
    let mut lines = String::new();
    for (arch, kernels) in kernels_by_arch(&contents.code_objects) {
        for kernel in kernels {
            for found in denied.iter().filter_map(|it| it.found_in(kernel)) {
                lines += &format!("\n  --> {} [{arch}] {found}", kernel.name);
                if let Some(source) = &kernel.source {
                    lines += &format!(", in {}", terminal::printable(source));
                }
            }
        }
    }
    ensure!(lines.is_empty(), "kernels have what --deny forbids{lines}");
    let mut code_objects = contents.code_objects.iter();
    ensure!(
        code_objects.any(|code| !code.kernels.is_empty()),
        "--deny found no kernel to check\n  help: `cargo hip inspect` lists them"
    );
    ensure!(
        contents.omissions.is_empty(),
        "--deny could not check everything that it was asked to\n  \
         help: the warnings above say what is missing"
    );
    Ok(())
}
