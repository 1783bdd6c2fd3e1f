//! What a build tells cargo: what to link, and what to watch.

pub mod directives;
pub mod watch;
