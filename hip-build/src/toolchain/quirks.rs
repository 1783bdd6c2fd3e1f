//! What differs between versions of LLVM, where `clang -###` does not show it.

use super::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quirks {
    /// The driver drops `-cuid` from a host-only compile, so `static` kernels would get two names.
    pub drops_cuid_from_host_pass: bool,
    pub can_compress_bundles: bool,
    /// To unbundle, the bundler needs an entry for the host, under the triple that the driver uses.
    pub bundler_needs_host_entry: bool,
    /// The triple in the name of a bundle's entry has a fourth field, which is empty.
    pub bundle_triple_has_four_fields: bool,
    /// Otherwise `frem` is a rounded division and a subtraction. Only Rust's `%` becomes one.
    pub has_exact_remainder: bool,
}

impl Quirks {
    pub fn of(llvm: Version) -> Self {
        let Version(major, ..) = llvm;
        Self {
            drops_cuid_from_host_pass: major < 22,
            can_compress_bundles: major >= 18,
            bundler_needs_host_entry: major < 19,
            bundle_triple_has_four_fields: major >= 20,
            has_exact_remainder: major >= 22,
        }
    }
}
