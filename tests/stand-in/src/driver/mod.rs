//! The kernel driver, KFD, as AMD's runtime sees it.

mod drm;
mod files;
mod pools;
mod queue;
mod requests;
mod topology;
