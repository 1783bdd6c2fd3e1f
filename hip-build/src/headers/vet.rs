//! Decides from preprocessed text whether a run of headers can be precompiled without changing a source's meaning.
//!
//! Two things rule it out. A header without a guard takes effect again when the source includes it. And a precompiled
//! header forgets that host code uses a device variable, so the variable can vanish from the device code or go
//! unregistered. In doubt the answer is no, which only costs time.

/// Stands between the run and its repetition in the text.
pub const SECOND_TIME: &str = "#pragma hip_build_second_time";

/// rocPRIM has such tuning values. Nothing can write to one, and a library's own never go to the symbol functions.
const LIBRARY_CONSTANT: &str = "__attribute__((device)) static constexpr ";

const TYPE_WORDS: &str =
    "void bool char short int long float double signed unsigned const volatile struct class typename auto";

pub fn is_safe(preprocessed: &str, trusted: &[String]) -> bool {
    let Some(at) = preprocessed.rfind(SECOND_TIME) else { return false };
    let (first_time, second_time) = (&preprocessed[..at], &preprocessed[at + SECOND_TIME.len()..]);
    second_time.lines().all(|line| line.trim().is_empty() || line.starts_with("# "))
        && !defines_device_variable(&untrusted_code(first_time, trusted))
}

fn untrusted_code(text: &str, trusted: &[String]) -> String {
    let mut code = String::new();
    let (mut is_trusted, mut is_system) = (false, false);
    for line in text.split('\n') {
        match line.as_bytes() {
            [b'#', b' ', ..] => {
                is_trusted = trusted.iter().any(|folder| line.contains(folder));
                is_system = line.ends_with(" 3") || line.ends_with(" 3 4");
            }
            [] | [b'#', ..] => {}
            _ if is_trusted => {}
            _ if is_system => code.extend([line.trim_ascii_start().trim_start_matches(LIBRARY_CONSTANT), "\n"]),
            _ => code.extend([line, "\n"]),
        }
    }
    code
}

fn defines_device_variable(code: &str) -> bool {
    code.match_indices("__attribute__").any(|(at, keyword)| {
        let mut tokens = Tokens(&code[at + keyword.len()..]);
        tokens.next();
        let attributes = tokens.group();
        let has = |name: &str| attributes.iter().any(|token| token.trim_matches('_') == name);
        if !has("device") && !has("constant") && !has("managed") {
            return false;
        }
        let statement_start = code[..at].rfind([';', '{', '}']).map_or(0, |end| end + 1);
        let mut before = Tokens(&code[statement_start..at]);
        let is_extern = before.clone().any(|token| token == "extern")
            && !before.any(|token| token == "template" || token == "inline");
        match declarator(tokens) {
            Declarator::Function => false,
            Declarator::Bare => !is_extern,
            Declarator::Initialised => true,
        }
    })
}

enum Declarator {
    Function,
    /// A variable with no initialiser.
    Bare,
    /// A variable with one, or something that is not understood.
    Initialised,
}

fn declarator(mut tokens: Tokens<'_>) -> Declarator {
    let mut angle_depth = 0;
    let mut words = Vec::new();
    while let Some(token) = tokens.next() {
        match token {
            "operator" => return Declarator::Function,
            "(" | "[" => {
                let inside = tokens.group();
                let is_specifier = words
                    .last()
                    .is_some_and(|word| ["__attribute__", "decltype", "alignas", "explicit"].contains(word));
                if token == "(" && angle_depth == 0 && !is_specifier {
                    let returns_nothing = words.len() > 1 && words[words.len() - 2] == "void";
                    return after_parentheses(&inside, tokens.next(), returns_nothing);
                }
            }
            "<" => angle_depth += 1,
            ">" if angle_depth > 0 => angle_depth -= 1,
            ";" => return Declarator::Bare,
            "=" | "{" | "}" if angle_depth == 0 => break,
            _ => {}
        }
        words.push(token);
    }
    Declarator::Initialised
}

/// Tells `f(int x)` from `x(5)` and from `(*pointer)(int)`.
fn after_parentheses(inside: &[&str], next: Option<&str>, returns_nothing: bool) -> Declarator {
    let is_name = |token: &str| token.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let starts_with_type = inside
        .first()
        .is_none_or(|first| TYPE_WORDS.split_whitespace().any(|word| word == *first) && inside.get(1) != Some(&"("));
    let names_a_parameter = inside
        .windows(2)
        .any(|pair| (is_name(pair[0]) && is_name(pair[1]) && pair[0] != "sizeof") || pair == ["&", ","]);
    match next {
        _ if matches!(inside.first(), Some(&("*" | "&"))) => Declarator::Initialised,
        Some(";" | ",") if starts_with_type || names_a_parameter || returns_nothing || inside.last() == Some(&"&") => {
            Declarator::Function
        }
        Some(";" | "," | "(" | "[") | None => Declarator::Initialised,
        // `int (x) = 1`, unless it is `f(T) = delete`, which is rare enough to give up on.
        Some("=") if inside.len() == 1 && !starts_with_type => Declarator::Initialised,
        Some(_) => Declarator::Function,
    }
}

/// Words, and single characters of anything else.
#[derive(Clone)]
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_ascii_start();
        let word =
            text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()).count();
        let (token, rest) = text.split_at_checked(word.max(1))?;
        self.0 = rest;
        Some(token)
    }
}

impl<'a> Tokens<'a> {
    /// The tokens up to the bracket that closes the one just read.
    fn group(&mut self) -> Vec<&'a str> {
        let mut depth = 1;
        let within = |token: &&str| {
            depth += i32::from(matches!(*token, "(" | "[")) - i32::from(matches!(*token, ")" | "]"));
            depth > 0
        };
        self.take_while(within).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{for_seeds, text};

    fn safe(code: &str) -> bool {
        let code = code.replace("DEV", "__attribute__((device))").replace("CONST", "__attribute__((constant))");
        is_safe(&format!("# 1 \"a.h\"\n{code}\n{SECOND_TIME}\n# 2 \"a.h\"\n"), &["/trusted/".into()])
    }

    #[test]
    fn only_a_system_librarys_constants_are_let_through() {
        assert!(safe("# 1 \"lib.h\" 1 3\n  DEV static constexpr int size = 4;"));
        assert!(!safe("DEV static constexpr int size = 4;"));
        assert!(!safe("# 1 \"lib.h\" 1 3\nDEV static int count = 4;"));
    }

    #[test]
    fn device_variables_rule_it_out() {
        for code in [
            "static CONST float table[4];",
            "inline DEV int counter = 0;",
            "template <class T> DEV T zero{};",
            "static DEV int x(5);",
            "static DEV int x(a * b);",
            "static DEV int (*pointer)(int);",
            "static DEV Pair<int, decltype(f(1))> pair;",
            "static int late DEV;",
            "extern DEV int defined_here = 1;",
            "struct S { static inline __attribute__((used, __managed__)) int m; };",
            "extern \"C\" { static DEV int inside; }",
        ] {
            assert!(!safe(code), "{code}");
        }
    }

    #[test]
    fn functions_and_declarations_do_not() {
        for code in [
            "DEV inline int twice(int x) { return 2 * x; }",
            "DEV float norm(Vec v); DEV void clear(T* p); DEV int id();",
            "template <class T> DEV __attribute__((always_inline)) std::enable_if_t<(N > 1), T> f(T) { }",
            "struct V { DEV V(T x) : x(x) {} DEV V& operator=(V); DEV ~V() = default; };",
            "extern DEV int elsewhere; extern CONST float table[4];",
            "# 1 \"/trusted/b.h\"\nstatic DEV int known;",
        ] {
            assert!(safe(code), "{code}");
        }
    }

    #[test]
    fn a_header_that_acts_twice_rules_it_out() {
        assert!(!is_safe(&format!("int a;\n{SECOND_TIME}\nint a;\n"), &[]));
        assert!(!is_safe(&format!("#define A 1\n{SECOND_TIME}\n#define A 1\n"), &[]));
    }

    #[test]
    fn a_variable_is_found_after_any_text() {
        for_seeds(|rng| assert!(!safe(&format!("DEV {};\nstatic DEV int x = 1;", text(rng, "a<>()[]=é *&,{")))));
    }
}
