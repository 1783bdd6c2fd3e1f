//! The C++ that has the compiler evaluate `bindings-constants`. It follows a source, and gives each
//! constant's type and value to variables, which the IR then shows.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::toolchain::log;

/// Starts the name of each of those variables.
pub const PREFIX: &str = "hip_build_probe_";
/// The type of what stands in for a name that the source lacks.
pub const MISSING: &str = "hip_build_probe_missing";
/// With a number, it is the file name under which the compiler reports a constant's errors.
const PLACE: &str = "bindings-constants entry ";
/// Starts a summary's line for a constant that did not compile: its number and the error.
const ERROR_ROW: &str = "; no constant ";
/// What `__builtin_classify_type` gives for a floating-point type.
const REAL_CLASS: u8 = 8;
/// The errors of a name that the source lacks.
const UNDECLARED: [&str; 3] = [
    "undeclared identifier",
    "no member named",
    "incomplete type",
];

#[derive(Clone, Debug)]
pub struct Probes {
    names: Vec<String>,
    /// Most sources lack some of the names, and an error costs another compile. So each name gets
    /// a stand-in that C++ finds only if there is no other.
    has_stand_ins: bool,
    errors: BTreeMap<usize, String>,
}

impl Probes {
    pub fn new(names: Vec<String>) -> Self {
        Self {
            names,
            has_stand_ins: true,
            errors: BTreeMap::new(),
        }
    }

    pub fn source(&self) -> String {
        let mut text = format!(
            "struct {MISSING} {{ constexpr operator int() const {{ return 0; }} }};\n\
             namespace {PREFIX}stand_ins {{}}\nusing namespace {PREFIX}stand_ins;\n"
        );
        // These come last, so that no macro is made of a stand-in.
        let mut of_declarations = String::new();
        for (number, name) in self.names.iter().enumerate() {
            if self.errors.contains_key(&number) {
                continue;
            }
            let probe = |expression: &str| probe(number, expression);
            let mut stand_in = String::new();
            if self.has_stand_ins {
                let mut scopes: Vec<&str> = name.split("::").collect();
                let last = scopes.pop().unwrap_or_default();
                stand_in = format!("constexpr {MISSING} {last}{{}};");
                for scope in scopes.iter().rev() {
                    stand_in = format!("namespace {scope} {{ {stand_in} }}");
                }
            }
            let declared = format!(
                "#line 1 \"{PLACE}{number}\"\nnamespace {PREFIX}stand_ins {{ {stand_in} }}\n{}",
                probe(&format!("::{name}"))
            );
            if name.contains("::") {
                of_declarations += &declared;
            } else {
                _ = write!(text, "#ifdef {name}\n{}#endif\n", probe(name));
                _ = write!(of_declarations, "#ifndef {name}\n{declared}#endif\n");
            }
        }
        text + &of_declarations
    }

    /// Changes the probes to avoid the errors in a compiler's log. Returns false if none is theirs.
    pub fn avoid_errors(&mut self, log: &str) -> bool {
        let mut errors = BTreeMap::new();
        for error in log::errors(log) {
            let rest = error.place.split_once(PLACE).unwrap_or_default().1;
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next();
            if let Ok(number) = digits.unwrap_or_default().parse::<usize>() {
                errors.entry(number).or_insert(error.message.to_owned());
            }
        }
        errors.retain(|number, _| !self.errors.contains_key(number));
        let has_any = !errors.is_empty();
        // A stand-in clashes with a name from an anonymous namespace, for one.
        if self.has_stand_ins && !errors.values().all(|message| is_undeclared(message)) {
            self.has_stand_ins = false;
        } else {
            self.errors.append(&mut errors);
        }
        has_any
    }

    /// The summary's lines for the constants that the source has, and that did not compile.
    pub fn error_rows(&self) -> String {
        let errors = self.errors.iter().filter(|it| !is_undeclared(it.1));
        let rows = errors.map(|(number, message)| format!("{ERROR_ROW}{number} {message}\n"));
        rows.collect()
    }
}

fn is_undeclared(message: &str) -> bool {
    UNDECLARED.iter().any(|phrase| message.contains(phrase))
}

/// The compiler's error for the constant with this number, if the summary has one.
pub fn error_in(summary: &str, number: usize) -> Option<&str> {
    let (_, rest) = summary.split_once(&format!("\n{ERROR_ROW}{number} "))?;
    rest.lines().next()
}

/// The names of a constant's variables: a pointer to its type, its value if that is an integer, and
/// the bits of its value as a `double` if not.
pub fn variables(number: usize) -> [String; 3] {
    ["type", "integer", "real"].map(|part| format!("{PREFIX}{part}_{number}"))
}

fn probe(number: usize, expression: &str) -> String {
    let [of_type, integer, real] = variables(number);
    let start = "__attribute__((__used__, device))";
    // With no parentheses of its own, a macro such as `16, 8` is an error here.
    let is_real = format!("__builtin_classify_type({expression}) == {REAL_CLASS}");
    let bits = format!("__builtin_bit_cast(unsigned long long, (double)({expression}))");
    format!(
        "#line 1 \"{PLACE}{number}\"\n\
         extern \"C\" {{ {start} __typeof__(({expression})) *{of_type}; }}\n\
         {start} __int128 {integer} = {is_real} ? 0 : (__int128)({expression});\n\
         {start} unsigned long long {real} = {is_real} ? {bits} : 0;\n"
    )
}
