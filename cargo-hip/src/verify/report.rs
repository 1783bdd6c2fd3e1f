//! What was compared and what differs, as text and as JSON.

use std::collections::BTreeSet;

use console::style;
use hip_build::__private::protocol::reference::Job;
use hip_build::__private::protocol::step::Pass;
use serde::Serialize;

use super::contents::{Contents, DESCRIPTOR_SUFFIX};
use crate::inspect::code_object::demangle;
use crate::terminal::count;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    DriverError,
    CodeObject,
    Code,
    Descriptor,
    Data,
    Metadata,
    RegisteredName,
    HostSymbol,
    HostData,
    Diagnostic,
    RustCode,
}

impl Kind {
    fn label(self) -> &'static str {
        match self {
            Self::DriverError => "error",
            Self::CodeObject => "code object",
            Self::Code => "machine code",
            Self::Descriptor => "kernel descriptor",
            Self::Data => "device data",
            Self::Metadata => "metadata",
            Self::RegisteredName => "registered name",
            Self::HostSymbol => "host symbol",
            Self::HostData => "host data",
            Self::Diagnostic => "diagnostic",
            Self::RustCode => "Rust code",
        }
    }
}

/// A difference, before it is known which job it belongs to.
#[derive(Serialize)]
pub struct Finding {
    kind: Kind,
    symbol: Option<String>,
    /// The symbol, demangled.
    name: Option<String>,
    detail: String,
}

impl Finding {
    pub fn new(kind: Kind, detail: impl Into<String>) -> Self {
        Self {
            kind,
            symbol: None,
            name: None,
            detail: detail.into(),
        }
    }

    pub fn about(self, symbol: &str) -> Self {
        let name = demangle(symbol.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(symbol));
        Self {
            symbol: Some(symbol.to_owned()),
            name: Some(name),
            ..self
        }
    }

    pub fn of(self, job: &Job) -> Difference {
        self.in_pass(job.inputs.is_empty().then_some(&job.subject), &job.pass)
    }

    pub fn in_pass(self, source: Option<&String>, pass: &Pass) -> Difference {
        Difference {
            source: source.cloned(),
            pass: pass.to_string(),
            finding: self,
        }
    }
}

pub const ONLY_OURS: &str = "only in the build";
pub const ONLY_THEIRS: &str = "only from the driver";

#[derive(Serialize)]
pub struct Difference {
    /// `None` for the device link of all the unit's sources.
    source: Option<String>,
    /// An arch, or "host".
    pass: String,
    #[serde(flatten)]
    finding: Finding,
}

/// As counted in the driver's outputs. A kernel or a variable counts once for each arch.
#[derive(Default, Serialize)]
pub struct Compared {
    pub archs: BTreeSet<String>,
    pub code_objects: usize,
    pub kernels: usize,
    pub variables: usize,
    pub host_objects: usize,
    pub registered_names: usize,
    pub diagnostics: usize,
    /// The device crates count once for each arch.
    pub rust_builds: usize,
}

impl Compared {
    pub fn of_code_object(contents: &Contents, arch: &str) -> Self {
        let data = contents
            .items
            .iter()
            .filter(|item| !item.is_code && item.size > 0);
        let is_variable =
            |name: &&str| !name.ends_with(DESCRIPTOR_SUFFIX) && !name.starts_with("__hip_cuid_");
        Self {
            archs: BTreeSet::from([arch.to_owned()]),
            code_objects: 1,
            kernels: contents.metadata.kernels.len(),
            variables: data
                .filter_map(|item| item.name.as_deref())
                .filter(is_variable)
                .count(),
            ..Self::default()
        }
    }

    pub fn of_host_object(contents: &Contents) -> Self {
        Self {
            host_objects: 1,
            registered_names: contents.registered_names().len(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.archs.extend(other.archs);
        self.code_objects += other.code_objects;
        self.kernels += other.kernels;
        self.variables += other.variables;
        self.host_objects += other.host_objects;
        self.registered_names += other.registered_names;
        self.diagnostics += other.diagnostics;
    }

    fn text(&self) -> String {
        let mut archs = Vec::from_iter(self.archs.iter().cloned()).join(", ");
        if !archs.is_empty() {
            archs.insert_str(0, " for ");
        }
        let rust = match self.rust_builds {
            0 => String::new(),
            builds => format!(
                "  compared {} of the device crates\n",
                count(builds, "build")
            ),
        };
        format!(
            "  compared {} and {} in {}{archs}\n  compared {} in {}, and {}\n{rust}",
            count(self.kernels, "kernel"),
            count(self.variables, "variable"),
            count(self.code_objects, "code object"),
            count(self.registered_names, "registered name"),
            count(self.host_objects, "host object"),
            count(self.diagnostics, "diagnostic"),
        )
    }
}

#[derive(Serialize)]
pub struct UnitReport {
    pub package: String,
    pub unit: String,
    pub compared: Compared,
    pub not_compared: Vec<String>,
    pub differences: Vec<Difference>,
}

impl UnitReport {
    pub fn is_equal(&self) -> bool {
        self.differences.is_empty()
    }

    pub fn text(&self) -> String {
        let verdict = if !self.is_equal() {
            let differences = count(self.differences.len(), "difference");
            style(format!("{differences} from clang's driver")).red()
        } else if self.compared.code_objects + self.compared.host_objects == 0 {
            style("nothing to compare".into()).yellow()
        } else {
            style("the same as from clang's driver".into()).green()
        };
        let mut text = format!("{} ({}): {}\n", self.package, self.unit, verdict.bold());
        let mut last_heading = String::new();
        for Difference {
            source,
            pass,
            finding,
        } in &self.differences
        {
            let heading = format!(
                "  {} [{pass}]\n",
                source.as_deref().unwrap_or("the device link")
            );
            if heading != last_heading {
                text += &heading;
                last_heading = heading;
            }
            let name = finding
                .name
                .as_ref()
                .map_or(String::new(), |name| format!(" `{name}`"));
            text += &format!(
                "    {}{name}: {}\n",
                finding.kind.label(),
                finding.detail.replace('\n', "\n      ")
            );
        }
        text += &self.compared.text();
        for omission in &self.not_compared {
            text += &format!("  not compared: {omission}\n");
        }
        text
    }
}
