//! The package that depends on a unit's device crates, and adds what they leave out: a crate type,
//! a profile, a panic handler, and the C functions that `core` calls.

use crate::config::device_crates::{self, DeviceCrates};

pub const NAME: &str = "hip_device_code";
pub const PROFILE: &str = "device";
pub const SOURCE_FILE: &str = "lib.rs";
/// What rustc writes in the package's folder.
pub const BITCODE_FILE: &str = "code.bc";

/// rustc wants a crate of this name. LLVM cannot call a library on this target, so it is empty.
pub const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

/// Weak, since a device crate may have its own.
const C_FUNCTIONS: &str = r#"#![no_std]
#![feature(core_intrinsics, linkage)]

#[no_mangle]
#[linkage = "weak"]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    let mut differences = (0..length).map(|at| i32::from(*a.add(at)) - i32::from(*b.add(at)));
    differences.find(|difference| *difference != 0).unwrap_or(0)
}

#[no_mangle]
#[linkage = "weak"]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    (0..).take_while(|at| *text.add(*at) != 0).count()
}
"#;

const PANIC_HANDLER: &str = "
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
";

/// Whether a line of IR defines one of those functions. Each unit has its own.
pub fn defines_own_function(line: &str) -> bool {
    let is_weak = line.starts_with("define weak ");
    (is_weak && (line.contains(" @memcmp(") || line.contains(" @strlen(")))
        || line.contains("rust_begin_unwind(")
}

pub fn manifest(crates: &DeviceCrates) -> String {
    let tables = &crates.tables;
    format!(
        r#"{tables}
[package]
name = "{NAME}"
version = "0.0.0"
edition = "2021"

[lib]
path = "{SOURCE_FILE}"
crate-type = ["staticlib"]

[workspace]

[profile.{PROFILE}]
inherits = "release"
lto = true
panic = "abort"
strip = false
"#
    )
}

pub fn source(crates: &DeviceCrates, needs_panic_handler: bool) -> String {
    let mut text = C_FUNCTIONS.to_owned();
    if needs_panic_handler {
        text += PANIC_HANDLER;
    }
    for index in 0..crates.crates.len() {
        text += &format!("\nextern crate {};\n", device_crates::alias(index));
    }
    text
}
