//! The type of each function that a file of bitcode shares with others.

use std::collections::BTreeMap;

use super::bitstream::{self, MODULE_BLOCK, STRING_TABLE_BLOCK};

const TYPE_BLOCK: u64 = 17;
const FUNCTION_RECORD: u64 = 8;
/// The linkages `internal` and `private`.
const LOCAL_LINKAGES: [u64; 2] = [3, 9];
const KERNEL_CONVENTION: u64 = 91;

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
pub struct Function {
    /// As in IR: `float (ptr, i32)`.
    pub signature: String,
    pub is_defined: bool,
}

/// By symbol. `None` if the file is damaged.
pub fn read(bytes: &[u8]) -> Option<BTreeMap<String, Function>> {
    let mut types: Vec<String> = Vec::new();
    let mut records = Vec::new();
    bitstream::visit(bytes, TYPE_BLOCK, &mut |block, code, values| {
        match (block, code) {
            (TYPE_BLOCK, TYPE_COUNT | STRUCT_NAME) => {}
            (TYPE_BLOCK, _) => {
                let text = spell(code, values, &types).filter(|it| it.len() < LONGEST_TYPE);
                types.push(text.unwrap_or_else(|| format!("type {code}")));
            }
            (MODULE_BLOCK, FUNCTION_RECORD) => records.push(values.to_vec()),
            _ => {}
        }
        true
    })?;
    let strings = bitstream::blob(bytes, STRING_TABLE_BLOCK)?;
    let mut functions = BTreeMap::new();
    for record in records {
        let [
            start,
            length,
            of_type,
            convention,
            is_declaration,
            linkage,
            ..,
        ] = record[..]
        else {
            return None;
        };
        if LOCAL_LINKAGES.contains(&linkage) {
            continue;
        }
        let name = strings.get(start as usize..)?.get(..length as usize)?;
        let mut signature = types.get(of_type as usize)?.clone();
        if convention == KERNEL_CONVENTION {
            signature.insert_str(0, "amdgpu_kernel ");
        }
        let function = Function {
            signature,
            is_defined: is_declaration == 0,
        };
        functions.insert(String::from_utf8_lossy(name).into_owned(), function);
    }
    Some(functions)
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
        (FUNCTION, [is_variadic, result, parameters @ ..]) => {
            let more = if *is_variadic == 0 { "" } else { ", ..." };
            format!("{} ({}{more})", one(*result)?, list(parameters)?)
        }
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
        let expected = Function {
            signature: "i32 (i32)".into(),
            is_defined: true,
        };
        assert_eq!(read(SAMPLE).unwrap(), [("_Z1fi".into(), expected)].into());
    }

    #[test]
    fn a_damaged_file_does_no_harm() {
        for_seeds(|rng| {
            for function in read(&mutate(rng, SAMPLE)).unwrap_or_default().values() {
                assert!(function.signature.len() < 2 * LONGEST_TYPE);
            }
        });
    }
}
