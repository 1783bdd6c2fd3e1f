//! Reads all of a unit's descriptions.

use std::collections::BTreeSet;

use super::constants::{self, Reading};
use super::convert::Converter;
use super::input::Input;
use super::ir::Ir;
use super::items::{self, Item};
use super::place::Place;
use super::types::Types;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::object::symbol_name;

/// The whole description for an arch that is known to see what the first arch sees.
pub const SAME_AS_FIRST_ARCH: &str = "; the same as for the first arch\n";

/// Everything, as often as sources and archs describe it.
#[derive(Default)]
pub struct Described {
    pub types: Types,
    /// Each with the index of its arch.
    pub items: Vec<(usize, Item)>,
    /// For each entry of `bindings-constants`.
    pub constants: Vec<Vec<Reading>>,
    /// The name and the source of each kernel or variable that has no debug information.
    pub undescribed: BTreeSet<(String, String)>,
}

pub fn read(input: &Input<'_>) -> Result<Described> {
    let is_users = |place: &Place| {
        let path = place.path(input.package);
        !input.system_dirs.iter().any(|dir| path.starts_with(dir))
    };
    let (options, target) = (input.options, &input.package.target);
    let mut all = Described::default();
    all.constants.resize_with(options.constants.len(), Vec::new);
    for (number, (image, source)) in input.sources().into_iter().enumerate() {
        for (arch, path) in source.descriptions.iter().enumerate() {
            let text = fsutil::read_text(path)?;
            if text == SAME_AS_FIRST_ARCH {
                continue;
            }
            let ir = Ir::parse(&text);
            let mut converter = Converter::new(&ir, &mut all.types, target, &options.types);
            for mut item in items::read(&mut converter, &is_users) {
                (item.image, item.sources) = (image, vec![number]);
                all.items.push((arch, item));
            }
            for (index, readings) in all.constants.iter_mut().enumerate() {
                readings.push(Reading {
                    source: source.label.to_owned(),
                    arch: input.archs[arch].to_string(),
                    value: constants::read(&mut converter, &text, index),
                });
            }
            for symbol in items::undescribed(&ir) {
                let name = symbol_name::plain_name(&symbol);
                all.undescribed.insert((name, source.label.to_owned()));
            }
        }
    }
    Ok(all)
}
