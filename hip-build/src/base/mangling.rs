//! Reads the names at the start of a C++ symbol, as the Itanium ABI mangles them.
//!
//! This is not a demangler: it stops at the first template argument, parameter or operator.

/// The start of the name that an anonymous namespace is mangled with.
pub const ANONYMOUS_NAMESPACE: &str = "_GLOBAL__N";

const MANGLED: &str = "_Z";
const TYPE_NAME: &str = "_ZTS";
const GLOBAL_STATIC: &str = "_ZL";
/// The start of the symbol that says whether a variable has been initialised.
const GUARD: &str = "_ZGV";
/// The starts of the symbols for a function's `static` variable, and for that variable's guard.
const FUNCTION_STATIC: &str = "_ZZ";
const FUNCTION_STATIC_GUARD: &str = "_ZGVZ";

/// A qualified name, such as `ns::kernel`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct QualifiedName<'a> {
    /// The outermost comes first.
    pub parts: Vec<&'a str>,
    /// The symbol is a `static` variable inside the function that `parts` names.
    pub is_in_function: bool,
}

pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with(MANGLED)
}

pub fn is_static_at_global_scope(symbol: &str) -> bool {
    symbol.starts_with(GLOBAL_STATIC)
}

/// Returns `None` if the symbol is not mangled.
pub fn qualified_name(symbol: &str) -> Option<QualifiedName<'_>> {
    let mut rest = symbol.strip_prefix(MANGLED)?;
    let mut name = QualifiedName::default();
    while skip(&mut rest, 'Z') {
        name.is_in_function = true;
    }
    let is_nested = skip(&mut rest, 'N');
    loop {
        // This marks a `static` name.
        skip(&mut rest, 'L');
        let Some((part, after)) = split_name(rest) else {
            break;
        };
        name.parts.push(part);
        rest = after;
        // What follows a name that is not nested is the type of a parameter.
        if !is_nested {
            break;
        }
    }
    Some(name)
}

/// The `T` of the symbol that names the type `T` or `ns::T`. Any other symbol gives `None`.
pub fn plain_type_name(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix(TYPE_NAME)?;
    let end = if skip(&mut rest, 'N') { "E" } else { "" };
    loop {
        let (part, after) = split_name(rest)?;
        if after == end {
            return Some(part.into());
        }
        rest = after;
    }
}

/// Whether the symbol names a nested type that has no name, not even a typedef's.
pub fn is_unnamed_type(symbol: &str) -> bool {
    let before_number = symbol.strip_suffix("_E").unwrap_or_default();
    before_number
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .ends_with("Ut")
}

/// If `symbol` is a function's `static` variable or its guard, the function's symbol is one of
/// these. An `E` ends the function's part, but may also occur inside it. Other symbols give none.
pub fn possible_enclosing_functions(symbol: &str) -> Vec<String> {
    let Some(rest) = symbol
        .strip_prefix(FUNCTION_STATIC)
        .or_else(|| symbol.strip_prefix(FUNCTION_STATIC_GUARD))
    else {
        return Vec::new();
    };
    rest.match_indices('E')
        .map(|(end, _)| format!("{MANGLED}{}", &rest[..end]))
        .collect()
}

pub fn is_guard(symbol: &str) -> bool {
    symbol.starts_with(GUARD)
}

/// If `symbol` is the guard of a function's `static` variable, the variable's symbol.
pub fn guarded_static(symbol: &str) -> Option<String> {
    let rest = symbol.strip_prefix(FUNCTION_STATIC_GUARD)?;
    Some(format!("{FUNCTION_STATIC}{rest}"))
}

/// Removes `mark` from the start of `text`, and returns whether it was there.
fn skip(text: &mut &str, mark: char) -> bool {
    let Some(rest) = text.strip_prefix(mark) else {
        return false;
    };
    *text = rest;
    true
}

/// Splits `4fillPf` into `fill` and `Pf`.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_name_and_leaves_the_parameters() {
        let parts = |symbol| qualified_name(symbol).unwrap().parts;
        assert_eq!(parts("_ZN2ns4mfmaEPf"), ["ns", "mfma"]);
        assert_eq!(parts("_Z1k3Foo"), ["k"]);
        assert_eq!(parts("_ZZ3usePiE5count"), ["use"]);
        assert!(parts("_Z99x").is_empty());
        assert_eq!(qualified_name("saxpy"), None);
    }

    #[test]
    fn only_a_plain_type_has_a_plain_name() {
        for symbol in ["_ZTS1P", "_ZTSN1n1v1PE"] {
            assert_eq!(plain_type_name(symbol).unwrap(), "P");
        }
        for symbol in ["_ZTSN1PUt_E", "_ZTS1PIiE", "_Z1P", ""] {
            assert_eq!(plain_type_name(symbol), None);
        }
    }

    #[test]
    fn a_static_variable_and_its_guard_lead_to_their_function() {
        for symbol in ["_ZZN2ns3useEvE5count", "_ZGVZN2ns3useEvE5count"] {
            assert!(possible_enclosing_functions(symbol).contains(&"_ZN2ns3useEv".into()));
        }
        assert!(possible_enclosing_functions("_ZN2ns5countE").is_empty());
    }

    #[test]
    fn the_mark_of_a_static_name_is_no_part_of_it() {
        let parts = |symbol| qualified_name(symbol).unwrap().parts;
        assert_eq!(parts("_ZL1kv"), ["k"]);
        assert_eq!(parts("_ZN2nsL1kEv"), ["ns", "k"]);
        assert_eq!(parts("_ZN2ns1LEv"), ["ns", "L"]);
        assert_eq!(parts("_Z1kILi3EEvv"), ["k"]);
    }
}
