//! Defines the types that a header's functions mention, with assertions of rustc's layout.
//!
//! Debug information does not say what is `#[repr(C)]`. A struct is defined if its fields lie where
//! C would put them, and is otherwise only declared.

use std::collections::HashMap;

use super::c_type::CType;
use super::convert::{Converter, Named};
use super::{names, wide_integers};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::bindings::ir::{Node, Tag};

pub fn render(converter: &mut Converter<'_, '_>) -> Result<String> {
    let mut writer = Writer {
        converter,
        is_defined: HashMap::new(),
        declarations: String::new(),
        definitions: String::new(),
    };
    let mut index = 0;
    // Each definition may mention more.
    while index < writer.converter.named.len() {
        writer.define(index)?;
        index += 1;
    }
    let gap = if writer.declarations.is_empty() {
        ""
    } else {
        "\n"
    };
    Ok([gap, &writer.declarations, &writer.definitions].concat())
}

struct Writer<'w, 'c, 'a> {
    converter: &'w mut Converter<'c, 'a>,
    /// By index, for each type that was seen.
    is_defined: HashMap<usize, bool>,
    declarations: String,
    definitions: String,
}

impl<'a> Writer<'_, '_, 'a> {
    /// Writes it after those that it holds by value. Returns whether it has a definition.
    fn define(&mut self, index: usize) -> Result<bool> {
        if let Some(&is_defined) = self.is_defined.get(&index) {
            return Ok(is_defined);
        }
        self.is_defined.insert(index, false);
        let Named { name, node } = self.converter.named[index].clone();
        wide_integers::check(self.converter.ir, &node)?;
        let members = self.converter.ir.elements(&node);
        let (head, definition) = match node.tag() {
            Tag::Enum => {
                let integer = self.converter.convert(node.base_type());
                let mut integer = integer.unwrap_or(CType::Void).declare("");
                // rustc passes a byte that can only be 0 or 1 as it does a `bool`.
                let mut values: Vec<&str> = members.iter().map(|it| it.field("value")).collect();
                values.sort_unstable();
                if integer == "uint8_t" && values == ["0", "1"] {
                    integer = "bool".into();
                }
                let head = format!("enum class {name} : {integer}");
                let definition = format!("{head} {{\n{}}};\n", enumerators(&members));
                (head, definition)
            }
            tag => {
                let keyword = if tag == Tag::Union { "union" } else { "struct" };
                if let Some(reason) = why_opaque(&node, &members) {
                    self.declarations += &format!("{keyword} {name}; // Opaque: {reason}.\n");
                    return Ok(false);
                }
                let definition = self.record(keyword, &name, &node, &members)?;
                (format!("{keyword} {name}"), definition)
            }
        };
        self.declarations += &format!("{head};\n");
        // Another crate's header may have the same definition.
        let guard = format!(
            "HIP_RUST_TYPE_{}",
            Digest::of(definition.as_bytes()).short()
        );
        self.definitions += &format!("\n#ifndef {guard}\n#define {guard}\n{definition}#endif\n");
        self.is_defined.insert(index, true);
        Ok(true)
    }

    fn record(
        &mut self,
        keyword: &str,
        name: &str,
        node: &Node<'a>,
        members: &[Node<'a>],
    ) -> Result<String> {
        let (size, alignment) = (node.bytes("size"), node.bytes("align"));
        let check = |fact: String| format!("static_assert({fact}, \"Rust has another layout\");\n");
        let mut checks = check(format!("sizeof({name}) == {size}"));
        checks += &check(format!("alignof({name}) == {alignment}"));
        let mut fields = String::new();
        let mut taken = vec![name.to_owned()];
        // C++ has no field of size 0, so the next one takes over its alignment.
        let mut carried = 1;
        for member in members {
            let natural = member.bytes("align");
            carried = carried.max(natural.min(alignment));
            if member.bytes("size") == 0 {
                continue;
            }
            let field = names::unique(&member.name(), &mut taken);
            let wanted = std::mem::replace(&mut carried, 1);
            let of_type = self.field_type(member)?;
            let mut line = match &of_type {
                Some(of_type) => of_type.declare(&field),
                None => format!("unsigned char {field}[{}]", member.bytes("size")),
            };
            let has_own_alignment = of_type.is_some_and(|it| !it.innermost().is_wide_integer());
            if wanted != natural || !has_own_alignment {
                line += &format!(" __attribute__((packed, aligned({wanted})))");
            }
            fields += &format!("    {line};\n");
            let offset = member.bytes("offset");
            checks += &check(format!("offsetof({name}, {field}) == {offset}"));
        }
        Ok(format!(
            "{keyword} alignas({alignment}) {name} {{\n{fields}}};\n{checks}"
        ))
    }

    /// `None` if C++ can only have its bytes.
    fn field_type(&mut self, member: &Node<'a>) -> Result<Option<CType>> {
        let of_type = self.converter.convert(member.base_type());
        match of_type.as_ref().map(CType::innermost) {
            Some(CType::Record(index, _)) if !self.define(*index)? => Ok(None),
            _ => Ok(of_type),
        }
    }
}

fn why_opaque(node: &Node<'_>, members: &[Node<'_>]) -> Option<&'static str> {
    if members.iter().any(|member| member.tag() != Tag::Member) {
        return Some("it is an enum with data");
    }
    let (size, alignment) = (node.bytes("size"), node.bytes("align").max(1));
    if size == 0 {
        return Some("it is empty");
    }
    let mut end = 0u64;
    let mut is_as_in_c = true;
    for member in members {
        let offset = match node.tag() {
            Tag::Union => 0,
            _ => end.next_multiple_of(member.bytes("align").clamp(1, alignment)),
        };
        is_as_in_c &= offset == member.bytes("offset");
        end = end.max(offset + member.bytes("size"));
    }
    let is_as_in_c = is_as_in_c && end.next_multiple_of(alignment) == size;
    (!is_as_in_c).then_some("mark it #[repr(C)] to use its fields")
}

fn enumerators(members: &[Node<'_>]) -> String {
    let mut taken = Vec::new();
    let mut text = String::new();
    for member in members {
        let name = names::unique(&member.name(), &mut taken);
        // The extremes of 64 bits have no plain literal.
        let value = match member.field("value").parse::<i64>() {
            Ok(i64::MIN) => "INT64_MIN".to_owned(),
            Ok(value) => value.to_string(),
            Err(_) => format!("{}u", member.field("value")),
        };
        text += &format!("    {name} = {value},\n");
    }
    text
}
