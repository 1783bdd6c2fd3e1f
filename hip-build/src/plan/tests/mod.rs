//! Settings, and the steps that they give with each version of LLVM. No compiler runs.

mod commands;
mod project;
mod steps;
