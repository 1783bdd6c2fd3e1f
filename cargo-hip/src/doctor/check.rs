//! The result of one of doctor's checks.

use hip_build::__private::error_parts;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub cure: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            detail: detail.into(),
            cure: None,
        }
    }

    pub fn warning(name: &'static str, detail: impl Into<String>, cure: &str) -> Self {
        Self {
            status: Status::Warning,
            ..Self::error(name, detail, cure)
        }
    }

    pub fn error(name: &'static str, detail: impl Into<String>, cure: &str) -> Self {
        Self {
            name,
            status: Status::Error,
            detail: detail.into(),
            cure: Some(cure.to_owned()),
        }
    }

    pub fn from_error(name: &'static str, error: &hip_build::Error) -> Self {
        let (message, cures) = error_parts(error);
        Self::error(name, message, &cures.join(", "))
    }
}
