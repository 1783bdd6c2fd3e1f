//! Messages for a project whose hip-build is of another version than this cargo-hip.

/// The cure for anything that a later hip-build wrote and this version cannot read.
pub const UPGRADE_CARGO_HIP: &str = concat!(
    "upgrade cargo-hip (this is ",
    env!("CARGO_PKG_VERSION"),
    ") with `cargo install cargo-hip`; add `--git` or `--path` if hip-build comes from there"
);

/// The cure for anything that an earlier hip-build did not record.
pub const UPGRADE_HIP_BUILD: &str = concat!(
    "upgrade hip-build to that of cargo-hip ",
    env!("CARGO_PKG_VERSION"),
    ", with `cargo update hip-build` or by naming it in Cargo.toml"
);

/// The cure for a damaged file in a package's `OUT_DIR`.
pub fn clean_package(package: &str) -> String {
    format!("run `cargo clean -p {package}`, then build again")
}
