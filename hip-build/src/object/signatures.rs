//! The type of each function and variable that a file of bitcode shares with others.

use std::collections::BTreeMap;

use super::bitstream::{self, ATTRIBUTE_GROUPS_BLOCK, MODULE_BLOCK, STRING_TABLE_BLOCK};

const ATTRIBUTE_LISTS_BLOCK: u64 = 9;
const TYPE_BLOCK: u64 = 17;
const VARIABLE_RECORD: u64 = 7;
const FUNCTION_RECORD: u64 = 8;
/// The linkages `internal` and `private`.
const LOCAL_LINKAGES: [u64; 2] = [3, 9];
const ADDRESS_SPACE_SHIFT: u64 = 2;
const SHARED_ADDRESS_SPACE: u64 = 3;
const KERNEL_CONVENTION: u64 = 91;
const EXTENSIONS: [(u64, &str); 2] = [(24, " signext"), (34, " zeroext")];

const TYPE_COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const INTEGER: u64 = 7;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const BFLOAT: u64 = 23;
const POINTER: u64 = 25;

/// A type that is spelt longer is no signature's. Nested ones could grow without bound.
const LONGEST_TYPE: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub struct Symbol {
    /// As in IR: `float (ptr, i32)`. For a variable, the memory that it is in.
    pub signature: String,
    pub is_defined: bool,
}

/// By symbol. `None` if the file is damaged.
pub fn read(bytes: &[u8]) -> Option<BTreeMap<String, Symbol>> {
    let mut module = Module::default();
    let blocks = [TYPE_BLOCK, ATTRIBUTE_LISTS_BLOCK, ATTRIBUTE_GROUPS_BLOCK];
    bitstream::visit(bytes, &blocks, &mut |block, code, values| {
        module.add(block, code, values);
        true
    })?;
    let strings = bitstream::blob(bytes, STRING_TABLE_BLOCK)?;
    let name_at = |start: u64, length: u64| {
        let name = strings.get(start as usize..)?.get(..length as usize)?;
        Some(String::from_utf8_lossy(name).into_owned())
    };
    let mut symbols = BTreeMap::new();
    for record in &module.functions {
        let [
            start,
            length,
            of_type,
            convention,
            is_declaration,
            linkage,
            attributes,
            ..,
        ] = record[..]
        else {
            return None;
        };
        if LOCAL_LINKAGES.contains(&linkage) {
            continue;
        }
        let mut signature = module.signature(of_type, attributes)?;
        if convention == KERNEL_CONVENTION {
            signature.insert_str(0, "amdgpu_kernel ");
        }
        let function = Symbol {
            signature,
            is_defined: is_declaration == 0,
        };
        symbols.insert(name_at(start, length)?, function);
    }
    for record in &module.variables {
        let [start, length, _, flags, initial_value, linkage, ..] = record[..] else {
            return None;
        };
        let is_shared = flags >> ADDRESS_SPACE_SHIFT == SHARED_ADDRESS_SPACE;
        let variable = Symbol {
            signature: if is_shared { "__shared__" } else { "global" }.into(),
            is_defined: initial_value != 0,
        };
        if !LOCAL_LINKAGES.contains(&linkage) {
            symbols.insert(name_at(start, length)?, variable);
        }
    }
    Some(symbols)
}

#[derive(Default)]
struct Module {
    types: Vec<String>,
    /// By index, the record of each type that is a function's.
    function_types: BTreeMap<u64, Vec<u64>>,
    /// The IDs of the groups in each.
    attribute_lists: Vec<Vec<u64>>,
    /// By a group's ID: the place of a small integer, where 0 is the result, and how it is widened.
    extensions: BTreeMap<u64, (u64, &'static str)>,
    functions: Vec<Vec<u64>>,
    variables: Vec<Vec<u64>>,
}

impl Module {
    fn add(&mut self, block: u64, code: u64, values: &[u64]) {
        match (block, code, values) {
            (TYPE_BLOCK, TYPE_COUNT | STRUCT_NAME, _) => {}
            (TYPE_BLOCK, ..) => {
                if code == FUNCTION {
                    self.function_types
                        .insert(self.types.len() as u64, values.to_vec());
                }
                let text = spell(code, values, &self.types).filter(|it| it.len() < LONGEST_TYPE);
                self.types
                    .push(text.unwrap_or_else(|| format!("type {code}")));
            }
            (ATTRIBUTE_LISTS_BLOCK, ..) => self.attribute_lists.push(values.to_vec()),
            (ATTRIBUTE_GROUPS_BLOCK, _, [id, place, attributes @ ..]) => {
                // Those without a value come first, each as a 0 and its key.
                for pair in attributes.chunks_exact(2).take_while(|pair| pair[0] == 0) {
                    if let Some((_, word)) = EXTENSIONS.iter().find(|it| it.0 == pair[1]) {
                        self.extensions.insert(*id, (*place, word));
                    }
                }
            }
            (MODULE_BLOCK, FUNCTION_RECORD, _) => self.functions.push(values.to_vec()),
            (MODULE_BLOCK, VARIABLE_RECORD, _) => self.variables.push(values.to_vec()),
            _ => {}
        }
    }

    /// `attributes` counts from 1, and is 0 for a function that has none.
    fn signature(&self, of_type: u64, attributes: u64) -> Option<String> {
        let (is_variadic, indices) = self.function_types.get(&of_type)?.split_first()?;
        let spelt = indices
            .iter()
            .map(|&it| self.types.get(it as usize).cloned());
        let mut types: Vec<String> = spelt.collect::<Option<_>>()?;
        let groups = self
            .attribute_lists
            .get((attributes as usize).wrapping_sub(1));
        for id in groups.into_iter().flatten() {
            if let Some(&(place, word)) = self.extensions.get(id) {
                let of_type = types.get_mut(place as usize)?;
                // clang also marks a `char32_t`, which fills its register anyway.
                if of_type != "i32" {
                    *of_type += word;
                }
            }
        }
        if *is_variadic != 0 {
            types.push("...".into());
        }
        let (result, parameters) = types.split_first()?;
        Some(format!("{result} ({})", parameters.join(", ")))
    }
}

/// A struct's name is left out, since it does not change how the struct is passed.
fn spell(code: u64, values: &[u64], earlier: &[String]) -> Option<String> {
    let one = |index: u64| earlier.get(index as usize).map(String::as_str);
    let list = |indices: &[u64]| {
        let types: Option<Vec<&str>> = indices.iter().map(|&index| one(index)).collect();
        Some(types?.join(", "))
    };
    Some(match (code, values) {
        (VOID, _) => "void".into(),
        (HALF, _) => "half".into(),
        (BFLOAT, _) => "bfloat".into(),
        (FLOAT, _) => "float".into(),
        (DOUBLE, _) => "double".into(),
        (INTEGER, [bits]) => format!("i{bits}"),
        (POINTER, [0]) => "ptr".into(),
        (POINTER, [space]) => format!("ptr addrspace({space})"),
        (ARRAY, &[count, item]) => format!("[{count} x {}]", one(item)?),
        (VECTOR, &[count, item, ..]) => format!("<{count} x {}>", one(item)?),
        (STRUCT | NAMED_STRUCT, [_is_packed, fields @ ..]) => format!("{{ {} }}", list(fields)?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    const SAMPLE: &[u8] = include_bytes!("sample.bc");

    #[test]
    fn a_function_is_read_with_its_type() {
        let expected = Symbol {
            signature: "i32 (i32)".into(),
            is_defined: true,
        };
        let symbols = read(SAMPLE).unwrap();
        assert_eq!(symbols["_Z1fi"], expected);
        assert_eq!(symbols["__oclc_ABI_version"].signature, "global");
    }

    #[test]
    fn a_damaged_file_does_no_harm() {
        for_seeds(|rng| {
            for function in read(&mutate(rng, SAMPLE)).unwrap_or_default().values() {
                assert!(!function.signature.is_empty());
            }
        });
    }
}
