//! The names of kernels and variables in device code.

use crate::base::mangling::{self, ANONYMOUS_NAMESPACE};

/// With RDC, clang makes the name of a variable or a kernel with internal linkage unique by adding
/// one of these and a hash. `__static__` and `__intern__` are CUDA's spellings, never HIP's.
const STATIC_MARKS: [&str; 2] = [".static.", ".intern."];

/// The symbol as host code has it, without the suffix that RDC adds to a `static` one.
pub fn without_static_suffix(symbol: &str) -> &str {
    // Such a symbol is always mangled, even inside `extern "C"`.
    if !mangling::is_mangled(symbol) {
        return symbol;
    }
    for mark in STATIC_MARKS {
        if let Some((name, _hash)) = symbol.rsplit_once(mark) {
            return name;
        }
    }
    symbol
}

/// The qualified name in a symbol, without template arguments, parameters or a `static` suffix.
/// A symbol that has no such name is returned whole.
pub fn plain_name(symbol: &str) -> String {
    let mut parts = match mangling::qualified_name(symbol) {
        Some(name) if !name.is_in_function => name.parts,
        _ => Vec::new(),
    };
    parts.retain(|part| !part.starts_with(ANONYMOUS_NAMESPACE));
    if parts.is_empty() {
        symbol.to_owned()
    } else {
        parts.join("::")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_named_as_in_the_source() {
        let symbols = [
            "saxpy",
            "_Z4fillIiEvPT_",
            "_ZN2ns4mfmaEPf",
            "_ZL2sv.static.b04f",
            "_ZN12_GLOBAL__N_11kEv",
            "_Z1k3Foo",
            "_Z99x",
        ];
        assert_eq!(
            symbols.map(plain_name),
            ["saxpy", "fill", "ns::mfma", "sv", "k", "k", "_Z99x"]
        );
    }

    #[test]
    fn only_the_suffix_that_clang_adds_is_removed() {
        assert_eq!(without_static_suffix("_ZL2sv.static.34808c26"), "_ZL2sv");
        assert_eq!(without_static_suffix("_ZL2skv.intern.34808c26"), "_ZL2skv");
        for symbol in ["saxpy", "_Z12a__intern__bv", "asm.static.label"] {
            assert_eq!(without_static_suffix(symbol), symbol);
        }
    }
}
