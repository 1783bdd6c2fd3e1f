//! Rust's names as C++ can have them.

use std::collections::HashMap;

/// C++'s keywords, common macros, and the names that the header itself relies on.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch \
    char char8_t char16_t char32_t class compl concept const consteval constexpr constinit \
    const_cast continue co_await co_return co_yield decltype default delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert \
    static_cast struct switch template this thread_local throw true try typedef typeid typename \
    typeof union unsigned using virtual void volatile wchar_t while xor xor_eq \
    DOMAIN EOF INFINITY NAN NULL errno linux offsetof stderr stdin stdout unix \
    ptrdiff_t size_t int8_t int16_t int32_t int64_t uint8_t \
    uint16_t uint32_t uint64_t";

/// `Pair<f32, u8>` becomes `Pair_f32_u8`, and the field `__0` of a tuple struct `_0`.
pub fn identifier(name: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let words: Vec<&str> = name
        .split(is_separator)
        .filter(|it| !it.is_empty())
        .collect();
    let joined = words.join("_");
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    match joined.strip_prefix("__").unwrap_or(&joined) {
        rest if starts_with_digit(rest) => format!("_{rest}"),
        _ if RESERVED.split(' ').any(|word| word == joined) => joined + "_",
        _ => joined,
    }
}

/// An identifier that is not yet `taken`, which it joins. An empty name stays empty.
pub fn unique(name: &str, taken: &mut Vec<String>) -> String {
    let mut name = identifier(name);
    while !name.is_empty() && taken.contains(&name) {
        name.push('_');
    }
    taken.push(name.clone());
    name
}

/// A type has its own name, unless an earlier one took that. Then it has its path.
#[derive(Default)]
pub struct TypeNames {
    by_id: HashMap<String, String>,
    taken: Vec<String>,
}

impl TypeNames {
    pub fn of(&mut self, id: &str, name: &str, path: &str) -> String {
        let name = self.by_id.entry(id.to_owned()).or_insert_with(|| {
            let own = identifier(name);
            let is_free = !own.is_empty() && !self.taken.contains(&own);
            unique(if is_free { name } else { path }, &mut self.taken)
        });
        name.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_word_that_is_no_keyword() {
        let names = ["Pair<f32, m::T>", "__0", "__x", "new", "größe", "1st"].map(identifier);
        assert_eq!(
            names,
            ["Pair_f32_m_T", "_0", "__x", "new_", "größe", "_1st"]
        );
    }

    #[test]
    fn two_types_never_share_a_name() {
        let mut names = TypeNames::default();
        let types = [("1", "a::T"), ("2", "b::T"), ("3", "b::T"), ("1", "a::T")];
        let given = types.map(|(id, path)| names.of(id, "T", path));
        assert_eq!(given, ["T", "b_T", "b_T_", "T"]);
    }
}
