//! Finds the few kinds of code that precompiling can change in ways that the compiler cannot be
//! asked about.
//!
//! This is not a parser: it knows brackets and a handful of keywords. In doubt it reports a find,
//! since a false one only makes the build slower.

use crate::base::search::is_word_byte;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// clang defers some errors in a function until it is emitted, and a precompiled header does
    /// not keep them.
    Function,
    /// A precompiled header does not keep which private members were never used.
    PrivateMembers,
    /// Lambdas outside all scopes are numbered through the whole source, and a precompiled header
    /// does not keep the count.
    GlobalLambda,
    /// The host registers such a variable only if host code uses it, and a precompiled header does
    /// not keep that use.
    InlineDeviceVariable,
}

/// The depth of parentheses at the name in `__attribute__((device))`.
const ATTRIBUTE_DEPTH: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Namespace,
    Class,
    Function,
    /// Braces that open no scope: an initialiser or an `extern` block.
    Transparent,
}

/// What has been seen since the last `;` or brace.
#[derive(Default)]
struct Statement {
    scope_keyword: Option<Scope>,
    is_inline: bool,
    is_constexpr: bool,
    is_device: bool,
    is_operator: bool,
    /// Any parentheses but those of an attribute or a `decltype`.
    has_parentheses: bool,
    /// Parentheses where a function's parameters would be.
    has_parameters: bool,
    is_assignment: bool,
    angle_depth: usize,
}

/// Takes the code in pieces, as it comes between directives.
#[derive(Default)]
pub struct Outline<'a> {
    scopes: Vec<Scope>,
    statement: Statement,
    parenthesis_depth: usize,
    /// The token before the current one.
    previous: &'a [u8],
}

impl<'a> Outline<'a> {
    /// Returns each find, with its offset in `code`.
    pub fn read(&mut self, code: &'a [u8]) -> Vec<(Found, usize)> {
        let mut all = Vec::new();
        let mut at = 0;
        while at < code.len() {
            if code[at].is_ascii_whitespace() {
                at += 1;
                continue;
            }
            let (token, rest) = code[at..].split_at(token_length(&code[at..]));
            if let Some(found) = self.see(token, rest) {
                all.push((found, at));
            }
            self.previous = token;
            at += token.len();
        }
        all
    }

    /// Whether all brackets are closed. If not, one may have been in a raw string, and the code
    /// after it was misread.
    pub fn is_closed(&self) -> bool {
        self.scopes.is_empty() && self.parenthesis_depth == 0
    }

    fn see(&mut self, token: &[u8], rest: &[u8]) -> Option<Found> {
        let is_outside_parentheses = self.parenthesis_depth == 0;
        let statement = &mut self.statement;
        match token {
            b"(" => return self.open_parenthesis(rest.trim_ascii_start()),
            b")" => self.parenthesis_depth = self.parenthesis_depth.saturating_sub(1),
            b"[" if starts_lambda(self.previous, rest) => {
                let is_global = self.scopes.iter().all(|scope| *scope == Scope::Transparent);
                return Some(if is_global {
                    Found::GlobalLambda
                } else {
                    Found::Function
                });
            }
            b"device" | b"constant" | b"__device__" | b"__constant__"
                if self.parenthesis_depth == ATTRIBUTE_DEPTH =>
            {
                statement.is_device = true;
            }
            _ if !is_outside_parentheses => {}
            b"{" => return self.open_brace(),
            b"}" | b";" => {
                let found = self.variable_unless_function();
                self.statement = Statement::default();
                if token == b"}" {
                    self.scopes.pop();
                }
                return found;
            }
            b"=" if statement.angle_depth == 0 && !statement.is_operator => {
                statement.is_assignment = true;
                return self.declared_variable();
            }
            b"<" if !statement.is_operator => statement.angle_depth += 1,
            b">" => statement.angle_depth = statement.angle_depth.saturating_sub(1),
            b"inline" => statement.is_inline = true,
            b"constexpr" => statement.is_constexpr = true,
            b"operator" => statement.is_operator = true,
            b"namespace" => statement.scope_keyword = Some(Scope::Namespace),
            b"struct" | b"union" | b"class" if statement.angle_depth == 0 => {
                statement.scope_keyword = Some(Scope::Class);
                if token == b"class" && self.previous != b"enum" {
                    return Some(Found::PrivateMembers);
                }
            }
            b"private" => return Some(Found::PrivateMembers),
            _ => {}
        }
        None
    }

    fn open_parenthesis(&mut self, rest: &[u8]) -> Option<Found> {
        self.parenthesis_depth += 1;
        let is_specifier = matches!(
            self.previous,
            b"__attribute__" | b"alignas" | b"decltype" | b"__typeof__"
        );
        if self.parenthesis_depth > 1 || is_specifier {
            return None;
        }
        self.statement.has_parentheses = true;
        if self.statement.angle_depth > 0 {
            return None;
        }
        // These start no parameter, as in `int (*pointer)()` and `int x(5)`.
        let found = match rest.first() {
            Some(b'*' | b'&' | b'0'..=b'9') => self.declared_variable(),
            _ => None,
        };
        self.statement.has_parameters = true;
        found
    }

    fn open_brace(&mut self) -> Option<Found> {
        let statement = &self.statement;
        let mut found = self.variable_unless_function();
        if found.is_none() && statement.has_parentheses && self.previous != b"=" {
            found = Some(Found::Function);
        }
        let scope = if statement.is_assignment {
            Scope::Transparent
        } else if statement.has_parameters || self.follows_parameters() {
            Scope::Function
        } else {
            statement.scope_keyword.unwrap_or(Scope::Transparent)
        };
        self.scopes.push(scope);
        self.statement = Statement::default();
        found
    }

    /// Like [`Self::declared_variable`], at a place where a function's declarator could also end.
    fn variable_unless_function(&self) -> Option<Found> {
        if self.follows_parameters() {
            return None;
        }
        self.declared_variable()
    }

    fn follows_parameters(&self) -> bool {
        self.statement.has_parentheses && matches!(self.previous, b")" | b"const" | b"noexcept")
    }

    /// Reports an inline device variable, if the statement's declarator ends here and is one.
    fn declared_variable(&self) -> Option<Found> {
        let statement = &self.statement;
        let is_inline = statement.is_inline
            || (statement.is_constexpr && self.scopes.last() == Some(&Scope::Class));
        let is_variable = !statement.has_parameters && !statement.is_operator;
        (statement.is_device && is_inline && is_variable).then_some(Found::InlineDeviceVariable)
    }
}

/// Whether a `[` starts a lambda. A subscript follows a name or a bracket, and an attribute has
/// two.
fn starts_lambda(previous: &[u8], rest: &[u8]) -> bool {
    let is_subscript = previous
        .first()
        .is_some_and(|&byte| is_word_byte(byte) || b")]>\"[".contains(&byte));
    (!is_subscript || previous == b"return") && !rest.starts_with(b"[")
}

/// The length of the first token: a word, a literal on one line, or else a single byte.
fn token_length(code: &[u8]) -> usize {
    let mut at = 1;
    match code[0] {
        quote @ (b'"' | b'\'') => {
            while at < code.len() && code[at] != b'\n' {
                if code[at] == quote {
                    return at + 1;
                }
                at += if code[at] == b'\\' { 2 } else { 1 };
            }
            1
        }
        first if is_word_byte(first) => {
            // A number may hold `'`.
            while at < code.len()
                && (is_word_byte(code[at]) || (code[at] == b'\'' && first.is_ascii_digit()))
            {
                at += 1;
            }
            at
        }
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    fn has(wanted: Found, code: &str) -> bool {
        let code = code.replace("DEV", "__attribute__((device))");
        Outline::default()
            .read(code.as_bytes())
            .iter()
            .any(|(found, _)| *found == wanted)
    }

    #[track_caller]
    fn assert_found_in_just(wanted: Found, with: &[&str], without: &[&str]) {
        for code in with {
            assert!(has(wanted, code), "not found in {code}");
        }
        for code in without {
            assert!(!has(wanted, code), "found in {code}");
        }
    }

    #[test]
    fn every_kind_of_body_is_a_function() {
        let with = [
            "inline int f() { return 1; }",
            "struct S { S() : a{1} {} int a; };",
            "namespace n { auto f = [] { return 1; }; }",
            "template <class T> auto f(T x = {}) -> T requires C<T> { return x; }",
            "void f(char c = ';') const noexcept __attribute__((annotate(\";\"))) try { } \
             catch (...) { }",
            "S& operator=(S) { }",
            "int n = 1'000; int f() { return '1'; }",
        ];
        let without = [
            "namespace n { struct __attribute__((aligned((16)))) V { float x[4]; }; \
             struct alignas(8) W { V v; }; }",
            "enum class E : decltype(1) { A = (1 << 2) }; \
             static const int t[2] = {1, 2}, u[2] {1, 2}; int f(int);",
            "extern \"C\" { [[nodiscard]] int g(); } const char *text = \"() {\";",
        ];
        assert_found_in_just(Found::Function, &with, &without);
    }

    #[test]
    fn a_lambda_is_global_outside_namespaces_classes_and_functions() {
        let with = [
            "constexpr auto twice = [](int x) { return x * 2; };",
            "int f() { return 1; } static const int a = call(1, [&] { return 1; });",
            "extern \"C\" { struct Entry table[] = { {1, +[] {}} }; }",
            "Entry table[1] { [] {} };",
        ];
        let without = [
            "namespace n { auto f = [] {}; } struct S { int a = [] { return 1; }(); };",
            "template <int N = 1> auto f(int a = 2) -> int { auto g = [] {}; } \
             S& operator=(S) { g([] {}); }",
            "int a[2][2], b = a[0][1]; void operator delete[](void *);",
        ];
        assert_found_in_just(Found::GlobalLambda, &with, &without);
    }

    #[test]
    fn inline_device_variables_are_told_from_functions() {
        let with = [
            "int f(); inline DEV int a[2];",
            "inline DEV decltype(N + 1) a[2];",
            "inline DEV Array<int, sizeof(int)> a{};",
            "DEV inline int (*pointer)(int);",
            "inline DEV int a(5);",
            "struct S { void f() {} static constexpr DEV int a = 1; };",
        ];
        let without = [
            "namespace n { struct S {}; static constexpr DEV int a[1] = {1}; } \
             static DEV int a; inline int b;",
            "inline DEV int f(int a = 1); struct S { DEV inline S& operator=(S); \
             constexpr DEV S() = default; };",
            "template <int N = 1> DEV inline enable_if_t<N < 3, int> f(int) { static constexpr \
             DEV int a = 1; }",
        ];
        assert_found_in_just(Found::InlineDeviceVariable, &with, &without);
    }

    #[test]
    fn only_a_class_or_a_label_makes_members_private() {
        let without = ["template <class T> struct S { T a; }; enum class E {};"];
        assert_found_in_just(
            Found::PrivateMembers,
            &["class C { int a; };", "struct S { private: int a; };"],
            &without,
        );
    }

    #[test]
    fn a_body_is_found_after_any_text() {
        for_seeds(|rng| {
            assert!(has(
                Found::Function,
                &format!("{};\nint f() {{}}", text(rng, "a1<>)[]=é\"'\\,{}"))
            ))
        });
    }
}
