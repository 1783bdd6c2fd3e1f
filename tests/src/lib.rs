//! Makes small projects in temporary folders, builds them with real cargo and clang, and runs them
//! on AMD's runtime, with a stand-in for the GPU.

mod artifact;
pub mod bundle;
pub mod ggml;
mod machine;
mod package;
mod project;
mod run;
mod rust;
mod toolchain;
pub mod versions;

pub use artifact::CodeObject;
pub use hip_build::__private::protocol::step::{Outcome, Pass, Role};
pub use machine::Machine;
pub use package::Package;
pub use project::{Project, built, repository};
pub use run::{Run, Runs, wait_until};
pub use toolchain::{Hip, toolchains_dir};

/// The build scripts in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/settings.md")]
#[doc = include_str!("../../docs/migrating.md")]
struct Manual;

/// Makes a test of a function for each toolchain: `on!(name: hip6, hip7)` gives `name::hip6` and
/// `name::hip7`.
#[macro_export]
macro_rules! on {
    ($test:ident: $($hip:ident),+) => {
        mod $test {$(
            #[test]
            fn $hip() {
                super::$test($crate::Hip::named(stringify!($hip)));
            }
        )+}
    };
}
