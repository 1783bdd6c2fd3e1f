//! What the driver makes of each pass's flags.
//!
//! A flag may have many spellings, or come from a configuration file, a response file or a
//! variable. The front end's command has them all, in one spelling. So whatever hip-build needs to
//! know of a flag that has no kind of its own, it reads there.

pub mod named_files;
mod pass;
mod questions;
mod search_path;
pub mod side_files;

pub use pass::ResolvedPass;
pub use questions::ResolvedPasses;
