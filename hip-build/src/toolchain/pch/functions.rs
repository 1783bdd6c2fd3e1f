//! Finds where preprocessed code might define a function or an inline device variable. It errs towards yes, which only costs time.
//!
//! Every function and lambda has a `(` or `[` before its `{`, with no `;` or brace between. Nothing more of C++ is known.

use crate::search::{self, is_word_byte};

/// Their parentheses are no parameters.
const ATTRIBUTES: [&[u8]; 3] = [b"__attribute__", b"alignas", b"__declspec"];

/// Takes the text in pieces, as it comes between directives.
#[derive(Default)]
pub struct FunctionFinder {
    has_seen_parameters: bool,
    is_after_assignment: bool,
    is_after_attribute: bool,
    attribute_depth: usize,
}

impl FunctionFinder {
    /// The offset of a `{` that may open a function's body.
    pub fn find(&mut self, code: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = code.get(at) {
            let length = token_length(&code[at..]);
            if !byte.is_ascii_whitespace() && self.opens_body(&code[at..at + length]) {
                return Some(at);
            }
            at += length;
        }
        None
    }

    fn opens_body(&mut self, token: &[u8]) -> bool {
        let opens_body = token == b"{" && self.has_seen_parameters && !self.is_after_assignment;
        match token {
            b"(" if self.is_after_attribute || self.attribute_depth > 0 => self.attribute_depth += 1,
            b")" if self.attribute_depth > 0 => self.attribute_depth -= 1,
            b"(" | b")" | b"]" if self.attribute_depth == 0 => self.has_seen_parameters = true,
            b";" | b"{" | b"}" => self.has_seen_parameters = false,
            _ => {}
        }
        self.is_after_assignment = token == b"=";
        self.is_after_attribute = ATTRIBUTES.contains(&token);
        opens_body
    }
}

/// The offset of what may be an inline device variable: such a declaration that ends before it has any parameters.
/// `earlier` is the code before `code`, which shows whether a `constexpr` one is in a class, and so inline too.
pub fn inline_device_variable(code: &[u8], earlier: &[&[u8]]) -> Option<usize> {
    let declares_one = |&at: &usize| {
        let end = code[at..].iter().position(|byte| b";{=[".contains(byte)).map_or(code.len(), |end| at + end);
        let declaration = &code[statement_start(&code[..at])..end];
        let has = |word: &str| search::has_word(declaration, word);
        let is_inline = || has("inline") || (has("static") && !is_at_namespace_scope(&code[..at], earlier));
        (has("inline") || has("constexpr"))
            && !has("operator")
            && FunctionFinder::default().find(&[declaration, b"{"].concat()).is_none()
            && is_inline()
    };
    let attributes = ["((device))", "((constant))", "((__device__))", "((__constant__))"];
    attributes.iter().flat_map(|attribute| search::positions(code, attribute)).map(|at| at + 2).find(declares_one)
}

fn statement_start(before: &[u8]) -> usize {
    before.iter().rposition(|byte| b";{}".contains(byte)).map_or(0, |end| end + 1)
}

fn is_at_namespace_scope(before: &[u8], earlier: &[&[u8]]) -> bool {
    let mut depth = 0;
    for code in [before].into_iter().chain(earlier.iter().rev().copied()) {
        for (at, &byte) in code.iter().enumerate().rev() {
            depth += i32::from(byte == b'}') - i32::from(byte == b'{');
            if depth < 0 {
                let head = &code[statement_start(&code[..at])..at];
                return search::has_word(head, "namespace") || search::has_word(head, "extern");
            }
        }
    }
    true
}

/// A word, a literal on one line, or a single byte.
fn token_length(code: &[u8]) -> usize {
    match code[0] {
        quote @ (b'"' | b'\'') => {
            let mut at = 1;
            while let Some(&byte) = code.get(at).filter(|&&byte| byte != b'\n') {
                if byte == quote {
                    return at + 1;
                }
                at += if byte == b'\\' { 2 } else { 1 };
            }
            1
        }
        // A number may hold `'`.
        b'0'..=b'9' => code.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'\'').count(),
        _ => code.iter().take_while(|&&byte| is_word_byte(byte)).count().max(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{for_seeds, text};

    fn has_function(code: &str) -> bool {
        FunctionFinder::default().find(code.as_bytes()).is_some()
    }

    #[test]
    fn every_kind_of_body_is_found() {
        for code in [
            "inline int f() { return 1; }",
            "struct S { S() : a{1} {} int a; };",
            "auto f = [] { return 1; };",
            "template <class T> auto f(T x = {}) -> T requires C<T> { return x; }",
            "void f(char c = ';') const noexcept __attribute__((annotate(\";\"))) try { } catch (...) { }",
            "S& operator=(S) { }",
            "int n = 1'000; int f() { return '1'; }",
        ] {
            assert!(has_function(code), "{code}");
        }
    }

    #[test]
    fn types_tables_and_declarations_are_none() {
        assert!(!has_function(
            "namespace n { struct __attribute__((aligned((16)))) V { float x[4]; }; struct alignas(8) W { V v; };
             enum class E : int { A = (1 << 2) }; static const int table[2] = {1, 2}; int f(int);
             extern \"C\" { void g(); } const char *text = \"() {\"; }"
        ));
    }

    #[test]
    fn inline_device_variables_are_told_from_functions() {
        let finds = |earlier: &str, code: &str| {
            let code = code.replace("DEV", "__attribute__((device))");
            inline_device_variable(code.as_bytes(), &[earlier.as_bytes()]).is_some()
        };
        assert!(finds("", "int f(); inline DEV int a[2];"));
        assert!(finds("", "struct S { DEV static inline Pair<int, int> a{}; };"));
        assert!(finds("struct S { void f() {}", "static constexpr DEV int a = 1;"));
        assert!(!finds("namespace n { struct S {};", "static constexpr DEV int a[1] = {1};"));
        assert!(!finds("", "inline DEV int f(int a = 1); DEV inline S& operator=(S); static DEV int a; inline int b;"));
    }

    #[test]
    fn a_body_is_found_after_any_text() {
        for_seeds(|rng| assert!(has_function(&format!("{};\nint f() {{}}", text(rng, "a1<>()[]=é\"'\\,{")))));
    }
}
