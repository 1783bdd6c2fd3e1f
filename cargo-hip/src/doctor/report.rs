//! Doctor's report, which is its JSON, and the same as text.

use console::style;
use serde::Serialize;

use super::check::{Check, Status};
use super::description::Description;

const NAME_WIDTH: usize = 17;
/// Aligns the later lines of a check with its name.
const CHECK_INDENT: &str = "           ";

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    pub toolchain: Option<Description>,
    pub tried: Vec<Place>,
    pub gpus: Vec<String>,
    pub checks: Vec<Check>,
}

/// A path at which a part of the toolchain was looked for.
#[derive(Serialize)]
pub struct Place {
    pub wanted: &'static str,
    pub path: String,
    pub found: bool,
}

impl Report {
    pub fn text(&self) -> String {
        let mut sections = Vec::new();
        if let Some(toolchain) = &self.toolchain {
            sections.push(section("Toolchain", toolchain_lines(toolchain)));
        }
        sections.push(section("Places tried", self.tried.iter().map(place_line)));
        let gpus = if self.gpus.is_empty() {
            "none, so a build must name its archs".into()
        } else {
            self.gpus.join(" ")
        };
        sections.push(section("GPUs", [gpus]));
        sections.push(section("Checks", self.checks.iter().map(check_text)));
        sections.join("\n")
    }
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut text = format!("{}\n", style(title).bold());
    for line in lines {
        text += &format!("  {line}\n");
    }
    text
}

fn toolchain_lines(toolchain: &Description) -> [String; 5] {
    let Description {
        root,
        chosen_by,
        root_chosen_by,
        hip_version,
        compiler,
        compiler_version,
        ..
    } = toolchain;
    let is_variable = |chosen_by: &str| !chosen_by.starts_with('/');
    let root_reason = if is_variable(root_chosen_by) {
        format!("{root_chosen_by} is set")
    } else {
        "it is the first of the places below".into()
    };
    let own_reason = |chosen_by: &str| {
        if is_variable(chosen_by) && chosen_by != root_chosen_by {
            format!(", since {chosen_by} is set")
        } else {
            String::new()
        }
    };
    let compiler = format!("{compiler} ({compiler_version}){}", own_reason(chosen_by));
    let device_libraries =
        toolchain.device_libraries.clone() + &own_reason(&toolchain.device_libraries_chosen_by);
    let runtime = match (&toolchain.runtime_version, &toolchain.runtime_directory) {
        (Some(version), Some(dir)) => format!("{version} in {dir}"),
        _ => "none".into(),
    };
    let rows = [
        (
            "HIP",
            format!("{hip_version} in {root}, since {root_reason}"),
        ),
        ("compiler", compiler),
        ("device libraries", device_libraries),
        ("runtime", runtime),
        ("supported archs", toolchain.supported_archs.join(" ")),
    ];
    rows.map(|(name, value)| format!("{name:<NAME_WIDTH$} {value}"))
}

fn place_line(place: &Place) -> String {
    let result = if place.found { "found" } else { "no" };
    format!("{:<NAME_WIDTH$} {result:<6} {}", place.wanted, place.path)
}

fn check_text(check: &Check) -> String {
    let status = match check.status {
        Status::Ok => style("ok").green(),
        Status::Warning => style("warning").yellow(),
        Status::Error => style("error").red(),
    };
    let mut text = format!("{status:<8} {}: {}", check.name, check.detail);
    if let Some(cure) = &check.cure {
        text += &format!("\nhelp: {cure}");
    }
    text.replace('\n', &format!("\n{CHECK_INDENT}"))
}
