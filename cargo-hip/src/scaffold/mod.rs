//! `cargo hip new` and `cargo hip init`.

pub mod init;
mod manifest;
pub mod new;
mod sample_test;
mod templates;
