//! Gives the IR of the device crates what clang gives a unit's own functions.

use camino::Utf8PathBuf;

use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings::ir::defines_shared_function;
use crate::graph::action::{Action, Job, Work};
use crate::toolchain::rust::{DeviceTarget, root_package};

/// LLVM drops the debug information of a module that lacks this flag.
const DEBUG_VERSION_FLAG: &str = "!\"Debug Info Version\"";
const PROCESSOR_ATTRIBUTE: &str = "\"target-cpu\"=";

#[derive(Debug)]
pub struct FitToUnit {
    pub ir: Utf8PathBuf,
    pub target: DeviceTarget,
    pub has_exact_remainder: bool,
}

impl Action for FitToUnit {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let text = fit(&fsutil::read_text(&self.ir)?, &self.target);
        fsutil::write(job.output(), text.as_bytes())?;
        let mut work = Work::default();
        if !self.has_exact_remainder && text.contains(" = frem ") {
            let warning = "Rust's `%` of floats is not exact on the GPU before LLVM 22: use \
                           `libm::fmodf` or `libm::fmod`, or a newer ROCm";
            work.warnings.push(warning.into());
        }
        Ok(work)
    }
}

fn fit(ir: &str, target: &DeviceTarget) -> String {
    let attributes = [&target.attributes.join(" "), " ", PROCESSOR_ATTRIBUTE].concat();
    let mut fitted = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        match line.as_bytes()[0] {
            // A comment names the input's path.
            b';' => {}
            b'd' if defines_shared_function(line) => fitted += &with_visibility(line),
            b'd' if line.starts_with("declare ") && !line.contains(" @llvm.") => {
                fitted += &with_visibility(line);
            }
            // Any call may reach a barrier or a wave's vote, which LLVM must then leave in place.
            // It takes the attribute off again where it finds none.
            b'a' => {
                let line = line.replacen(" = { ", " = { convergent ", 1);
                fitted += &line.replacen(PROCESSOR_ATTRIBUTE, &attributes, 1);
            }
            b'!' if !target.has_debug_info && line.contains(DEBUG_VERSION_FLAG) => {
                fitted += &line.replacen(DEBUG_VERSION_FLAG, "!\"no debug info\"", 1);
            }
            _ => fitted += line,
        }
    }
    fitted
}

/// Only kernels are to be seen from outside the code object, so that the link drops a function
/// once it is inlined.
fn with_visibility(line: &str) -> String {
    let (start, mut rest) = line.split_once(' ').unwrap_or_default();
    let mut linkage = "";
    for word in ["weak ", "weak_odr ", "extern_weak "] {
        if let Some(after) = rest.strip_prefix(word) {
            (linkage, rest) = (word, after);
        }
    }
    for word in ["dso_local ", "hidden ", "protected "] {
        rest = rest.trim_start_matches(word);
    }
    if root_package::defines_own_function(line) {
        format!("define internal {rest}")
    } else if rest.starts_with("amdgpu_kernel ") {
        format!("{start} {linkage}protected {rest}")
    } else {
        format!("{start} {linkage}hidden {rest}")
    }
}
