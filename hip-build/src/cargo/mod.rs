//! What a build tells cargo: what to link, what to watch, and what to pass on to dependents.

pub mod directives;
mod library_views;
pub mod link;
pub mod offer;
pub mod watch;
