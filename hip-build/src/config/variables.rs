//! The environment variables that skip a build, add flags to it or wrap its compiles.

use super::settings::{Given, Origin, Rank};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::words;
use crate::protocol::layout;

const FLAG_VARIABLES: [&str; 2] = ["HIPFLAGS", "HIPCC_COMPILE_FLAGS_APPEND"];
/// When `cargo hip` makes itself rustc's wrapper, it moves the user's to the first of these.
const WRAPPER_VARIABLES: [&str; 2] = [layout::RUSTC_WRAPPER_VARIABLE, "RUSTC_WRAPPER"];

/// Whether this build compiles nothing, as on docs.rs.
pub fn skip_requested(env: &Env) -> Result<bool> {
    // Both are always read, so that cargo watches both.
    let is_skipped = env.switch(layout::SKIP_VARIABLE)?.unwrap_or(false);
    let is_docs_rs = env.get("DOCS_RS")?.is_some();
    Ok(is_skipped || is_docs_rs)
}

/// The words of the flag variables, in order.
pub fn flags(env: &Env) -> Result<Vec<Given>> {
    let mut flags = Vec::new();
    for (index, name) in FLAG_VARIABLES.into_iter().enumerate() {
        let origin = Origin::ranked(name, Rank::Variable(index));
        for word in split_variable(env, name)? {
            flags.push(origin.gives(word));
        }
    }
    Ok(flags)
}

/// The program, with its arguments, that wraps compile steps. Empty if there is none.
pub fn launcher(env: &Env) -> Result<Vec<String>> {
    let mut launcher = split_variable(env, "HIP_BUILD_LAUNCHER")?;
    let Some(program) = launcher.first() else {
        return launcher_from_rustc_wrapper(env);
    };
    if program == "off" {
        return Ok(Vec::new());
    }
    let Some(path) = env.find_program(program) else {
        let message = format!("HIP_BUILD_LAUNCHER names `{program}`, which is not a program");
        return Err(Error::new(message).help("correct it, or unset it"));
    };
    launcher[0] = path.into_string();
    Ok(launcher)
}

/// A compiler cache that wraps rustc can wrap clang too. Other wrappers know only rustc.
fn launcher_from_rustc_wrapper(env: &Env) -> Result<Vec<String>> {
    for name in WRAPPER_VARIABLES {
        let wrapper = env.undeclared(name)?;
        let Some(path) = wrapper.and_then(|wrapper| env.find_program(&wrapper)) else {
            continue;
        };
        if matches!(path.file_stem(), Some("sccache" | "ccache")) {
            return Ok(vec![path.into_string()]);
        }
    }
    Ok(Vec::new())
}

fn split_variable(env: &Env, name: &str) -> Result<Vec<String>> {
    words::split(&env.get(name)?.unwrap_or_default()).ok_or_else(|| {
        Error::new(format!("{name} has an unclosed quote")).help("quote it as you would in a shell")
    })
}
