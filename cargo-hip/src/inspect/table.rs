//! The table of kernels that `cargo hip inspect` prints.

use std::cmp::{Ordering, Reverse};
use std::io::Write;

use anyhow::Result;
use console::style;
use tabwriter::{Alignment, TabWriter};

use super::code_object::{CodeObject, Kernel, kernels_by_arch};
use crate::terminal::{count, printable};

/// A heading, and the function that gives a kernel's cell.
type Column = (&'static str, fn(&Kernel) -> String);

const COLUMNS: [Column; 13] = [
    ("VGPR", |kernel| kernel.vgprs.to_string()),
    ("AGPR", |kernel| kernel.agprs.to_string()),
    ("SGPR", |kernel| kernel.sgprs.to_string()),
    ("LDS", |kernel| kernel.lds_bytes.to_string()),
    ("scratch", scratch),
    ("spills", |kernel| kernel.spills().to_string()),
    ("kernarg", |kernel| kernel.kernarg_bytes.to_string()),
    ("preload", |kernel| kernel.kernarg_preload.to_string()),
    ("wave", |kernel| kernel.wavefront_size.to_string()),
    ("block", |kernel| kernel.max_workgroup_size.to_string()),
    ("uniform", uniform),
    ("code", |kernel| kernel.code_bytes.to_string()),
    ("occupancy", |kernel| number_or(kernel.occupancy, "?")),
];

/// The column to sort by.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    Vgpr,
    Agpr,
    Sgpr,
    Lds,
    Scratch,
    Spills,
    Kernarg,
    Preload,
    Wave,
    Block,
    Uniform,
    Code,
    Occupancy,
    Source,
    #[value(alias = "name")]
    Kernel,
}

impl Order {
    /// The kernels that need attention come first.
    pub fn compare(self, a: &Kernel, b: &Kernel) -> Ordering {
        let by_column = match self {
            Self::Source => a.source.cmp(&b.source),
            _ => Reverse(self.weight(a)).cmp(&Reverse(self.weight(b))),
        };
        by_column.then_with(|| a.name.cmp(&b.name))
    }

    fn weight(self, kernel: &Kernel) -> u64 {
        let number = match self {
            Self::Vgpr => kernel.vgprs,
            Self::Agpr => kernel.agprs,
            Self::Sgpr => kernel.sgprs,
            Self::Lds => kernel.lds_bytes,
            Self::Scratch => kernel.scratch_bytes,
            Self::Spills => kernel.spills(),
            Self::Kernarg => kernel.kernarg_bytes,
            Self::Preload => kernel.kernarg_preload,
            Self::Wave => kernel.wavefront_size,
            Self::Block => kernel.max_workgroup_size,
            Self::Uniform => kernel.uniform_block.into(),
            Self::Code => return kernel.code_bytes as u64,
            Self::Occupancy => kernel.occupancy.map_or(0, |waves| u32::MAX - waves),
            Self::Source | Self::Kernel => 0,
        };
        number.into()
    }
}

fn scratch(kernel: &Kernel) -> String {
    let mark = if kernel.dynamic_stack { "+" } else { "" };
    format!("{}{mark}", kernel.scratch_bytes)
}

fn uniform(kernel: &Kernel) -> String {
    if kernel.uniform_block { "yes" } else { "no" }.into()
}

fn number_or(number: Option<u32>, otherwise: &str) -> String {
    number.map_or(otherwise.into(), |number| number.to_string())
}

/// One table for each arch.
pub fn text(code_objects: &[CodeObject], order: Order) -> Result<String> {
    let mut sections = Vec::new();
    for (arch, mut kernels) in kernels_by_arch(code_objects) {
        kernels.sort_by(|a, b| order.compare(a, b));
        let mut section = format!(
            "{}: {}\n",
            style(arch).bold(),
            count(kernels.len(), "kernel")
        );
        let rows = aligned_rows(&kernels)?;
        let mut rows = rows.lines().map(|row| format!(" {row}"));
        section += &format!("{}\n", style(rows.next().unwrap_or_default()).dim());
        section.extend(rows.map(|row| row + "\n"));
        sections.push(section);
    }
    Ok(sections.join("\n"))
}

/// The headings, then a row for each kernel. The name comes last, since a template's can fill
/// lines.
fn aligned_rows(kernels: &[&Kernel]) -> Result<String> {
    let mut table = TabWriter::new(Vec::new())
        .alignment(Alignment::Right)
        .padding(1);
    let headings = COLUMNS.map(|(heading, _)| heading);
    // The sources are aligned here, since they are the only column that is aligned to the left.
    let sources = kernels.iter().filter_map(|kernel| kernel.source.as_ref());
    let width = sources.map(|source| source.chars().count()).max();
    let source_cell = |text: &str| match width {
        Some(width) => format!("{:1$}  ", printable(text), width.max("source".len())),
        None => String::new(),
    };
    writeln!(
        table,
        "{}\t {}kernel",
        headings.join("\t"),
        source_cell("source")
    )?;
    for kernel in kernels {
        let cells = COLUMNS.map(|(_, cell)| cell(kernel));
        let source = source_cell(kernel.source.as_deref().unwrap_or("?"));
        write!(table, "{}\t {source}{}", cells.join("\t"), kernel.name)?;
        if kernel.max_workgroups.iter().any(Option::is_some) {
            let limits = kernel.max_workgroups.map(|limit| number_or(limit, "any"));
            write!(table, "  (grid at most {})", limits.join(" x "))?;
        }
        writeln!(table)?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}
