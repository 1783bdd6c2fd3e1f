//! Finds units that cannot share a host variable, before the linker does.
//!
//! This sees the units of one build script and all that they import. The linker checks the rest.

use std::collections::BTreeMap;

use camino::Utf8Path;

use crate::base::error::{Error, Result};
use crate::base::{fsutil, table};
use crate::object::symbol_name::plain_name;
use crate::object::tie::{Doubt, Tie};

const FORMAT: &str = "hip-build ties 1";

/// Saves the ties in a library, each after the words that name its unit in a message.
pub fn write(path: &Utf8Path, ties: &[(String, Tie)]) -> Result<()> {
    let mut writer = table::Writer::default();
    for (owner, tie) in ties {
        writer.row("tie", &[owner, &tie.signature()]);
    }
    fsutil::write_if_changed(path, writer.finish(FORMAT).as_bytes())
}

fn read(path: &Utf8Path) -> Result<Vec<(String, Tie)>> {
    let tie = |row: &table::Row<'_>| match table::fields(row)[..] {
        ["tie", owner, signature] => Some((owner.to_owned(), Tie::parse(signature)?)),
        _ => None,
    };
    let bytes = fsutil::read(path)?;
    let ties = table::read(FORMAT, &bytes).and_then(|rows| rows.iter().map(tie).collect());
    ties.ok_or_else(|| Error::new(format!("{path} is damaged")).help("build again"))
}

/// The ties of the libraries that a build script has made so far.
pub struct Ties {
    /// The first owner and its version, by variable, target and doubt.
    known: BTreeMap<(String, String, Option<Doubt>), (String, String)>,
}

impl Ties {
    pub const fn new() -> Self {
        Self {
            known: BTreeMap::new(),
        }
    }

    /// Adds those in a file from [`write`], unless one disagrees with another.
    pub fn add(&mut self, path: &Utf8Path, warnings: &mut Vec<String>) -> Result<()> {
        let mut doubtful = BTreeMap::new();
        let mut known = self.known.clone();
        for (owner, tie) in read(path)? {
            let (first, version) = known
                .entry((tie.variable.clone(), tie.target.clone(), tie.doubt))
                .or_insert_with(|| (owner.clone(), tie.version.clone()));
            if *version == tie.version {
                continue;
            }
            let Some(doubt) = tie.doubt else {
                return Err(disagreement([first, &owner], &tie));
            };
            // One warning will do for each variable.
            let warning = possible_disagreement([first, &owner], &tie, doubt);
            doubtful.entry(tie.variable).or_insert(warning);
        }
        warnings.extend(doubtful.into_values());
        self.known = known;
        Ok(())
    }
}

fn disagreement([first, second]: [&str; 2], tie: &Tie) -> Error {
    let (variable, target) = (describe(&tie.variable), describe(&tie.target));
    Error::new(format!(
        "{first} and {second} share the host variable {variable}, which depends on {target}, and \
         each has its own version of that"
    ))
    .help("give each unit its own variable, with `static` or a namespace")
    .help("or define the variable and the code that uses it in one source, not in a header")
    .help("or, for a kernel that uses no device variable, give both the same code, flags and archs")
}

fn possible_disagreement([first, second]: [&str; 2], tie: &Tie, doubt: Doubt) -> String {
    let (variable, target) = (describe(&tie.variable), describe(&tie.target));
    let problem = match doubt {
        Doubt::Inlined => format!(
            "which may depend on {target}, and each has its own version of that (a build with \
             unoptimised host code can tell)"
        ),
        Doubt::Constants => format!(
            "which depends on {target}, and that may read constant data in which they differ"
        ),
    };
    format!(
        "{first} and {second} share the host variable {variable}, {problem}: to be safe, give each \
         unit its own variable, with `static` or a namespace"
    )
}

fn describe(symbol: &str) -> String {
    match plain_name(symbol) {
        plain if plain == symbol => format!("`{symbol}`"),
        plain => format!("`{plain}` ({symbol})"),
    }
}
