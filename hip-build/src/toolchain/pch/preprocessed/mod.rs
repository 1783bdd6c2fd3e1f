//! Decides whether headers are safe to precompile, from the preprocessor's output (`-E -dD`) for a
//! file that includes them and then includes them again.

mod pch_safety;
mod pieces;
mod position;
mod rules;

pub use self::pch_safety::{SECOND_TIME, judge};
pub(super) use self::pieces::{Piece, macro_name, pieces};
pub use self::rules::Rules;
