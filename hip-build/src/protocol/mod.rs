//! All that passes between hip-build and `cargo hip`.
//!
//! Users install cargo-hip once and get hip-build from each project's lock file, so the two can be
//! of any versions. These rules let them work together:
//!
//! - A reader skips the rows, trailing fields and events that it does not know, and keeps an
//!   unknown role, pass or outcome as `Other`. A writer adds new data in those ways.
//! - The file `journal` gets nothing new, since the first cargo-hip refuses any addition. New rows
//!   go in `details`.
//! - A format's number goes up only when an old reader would misread it. That reader then tells
//!   the user to upgrade.
//! - The names in [`layout`] keep their meaning. So a reader that cannot read a journal still finds
//!   the unit, and can make cargo rerun its build script.

pub mod format;
pub mod journal;
mod journal_files;
pub mod layout;
pub mod progress;
pub mod reference;
pub mod step;
