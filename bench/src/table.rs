//! Prints the table, a row at a time.

use std::collections::HashMap;

use crate::tool::{Tool, jobs};

/// The seconds that each tool took.
pub type Times = HashMap<Tool, f64>;

pub fn print_head() {
    println!(
        "With {} jobs. In brackets, the peer's time over ours.\n",
        jobs()
    );
    println!("| build | hip-build | CMake + Ninja | cc | cc + ccache |");
    println!("| --- | --- | --- | --- | --- |");
}

/// `ours` is the tool for hip-build's column. A peer that did not run gets an empty cell.
pub fn print_row(title: &str, ours: Tool, times: &Times) {
    let ours = times[&ours];
    let cells = [Tool::CMake, Tool::Cc, Tool::CcWithCcache].map(|peer| match times.get(&peer) {
        Some(time) => format!("{time:.2} s ({:.1}×)", time / ours),
        None => String::new(),
    });
    println!("| {title} | {ours:.2} s | {} |", cells.join(" | "));
}
