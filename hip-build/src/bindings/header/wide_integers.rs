//! Rust aligns a 128-bit integer to 16 on the CPU, and to 8 on the GPU. A type that holds one may
//! then have two layouts, and the GPU would misread what the host wrote.

use super::convert::DEEPEST;
use crate::base::error::{Error, Result};
use crate::bindings::ir::{Ir, Kind, Node, Tag};

const ON_CPU: u64 = 16;
const ON_GPU: u64 = 8;

pub fn check<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Result<()> {
    if lies_alike(ir, node, 0) != Some(false) {
        return Ok(());
    }
    let name = ir.qualified_name(node);
    Err(Error::new(format!(
        "`{name}` has another layout on the GPU than on the CPU, since its 128-bit integer is \
         aligned to {ON_GPU} there"
    ))
    .help("use two `u64`, or wrap the integer in a struct with `#[repr(C, align(16))]`")
    .help("if only the GPU makes such values, pass a `*mut c_void`"))
}

/// Whether the CPU's alignment would leave the type as it is. `None` if it does not matter to it.
fn lies_alike<'a>(ir: &Ir<'a>, node: &Node<'a>, depth: usize) -> Option<bool> {
    let size = node.bytes("size");
    match node.tag() {
        _ if depth > DEEPEST => return None,
        Tag::Pointer => return None,
        Tag::Array | Tag::Typedef => return lies_alike(ir, &ir.node(node.base_type()), depth + 1),
        tag if tag == Tag::Enum || node.kind == Kind::BasicType => {
            return (size == ON_CPU).then_some(true);
        }
        // It is packed.
        _ if node.bytes("align") < ON_GPU => return None,
        _ => {}
    }
    let mut is_alike = None;
    let tag_of_enum = ir.node(node.field("discriminator"));
    for part in ir.elements(node).into_iter().chain([tag_of_enum]) {
        // The variants of an enum are in a part that is no member.
        let inner = match part.tag() {
            Tag::Member => lies_alike(ir, &ir.node(part.base_type()), depth + 1),
            _ => lies_alike(ir, &part, depth + 1),
        };
        if let Some(inner) = inner {
            let fits = inner && part.bytes("offset") % ON_CPU == 0 && size % ON_CPU == 0;
            is_alike = Some(fits && is_alike != Some(false));
        }
    }
    is_alike
}
