//! What a build tells cargo: what to link, what to watch, and what to pass on to dependents.

pub mod directives;
pub mod link;
pub mod offer;
pub mod watch;
