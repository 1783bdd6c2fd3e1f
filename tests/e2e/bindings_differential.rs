//! Random types and signatures: each value must arrive, and each layout must be clang's.
//!
//! `HIP_TEST_CASES=500` runs that many. The same seed gives the same case.

use std::fmt::Write;

use fastrand::Rng;
use hip_tests::*;

const CASES_IN_CI: u64 = 16;
const CASES_IN_A_BUILD: u64 = 50;
const MOST_LEAVES: usize = 12;
/// Each C++ type with its Rust type.
const SCALARS: [(&str, &str); 14] = [
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("char16_t", "u16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long", "i64"),
    ("unsigned long long", "u64"),
    ("size_t", "usize"),
    ("__int128", "i128"),
    ("float", "f32"),
    ("double", "f64"),
    ("bool", "bool"),
    ("const short *", "*const i16"),
];
const INTEGERS: usize = 8;
/// A typedef's name must not matter.
const MISLEADING_NAMES: [&str; 4] = ["size_t", "ptrdiff_t", "__half", "uint8_t"];
/// Its instances share a line and often a size, and the compiler's reports spell them differently.
const TEMPLATE: &str = "template <class X, long N = 1> struct Row { X items[N]; };\n";

#[derive(Clone, Default)]
struct Type {
    cpp: String,
    rust: String,
    leaves: Vec<Leaf>,
    /// It may be a base class.
    is_plain_struct: bool,
    /// docs/bindings.md says that Rust cannot pack these.
    is_aligned: bool,
    /// `__attribute__((packed))` does not pack these, by the compiler's version.
    has_base: bool,
}

/// A number in a value: the way to it in each language, and its Rust type.
#[derive(Clone)]
struct Leaf {
    cpp: String,
    rust: String,
    scalar: &'static str,
}

impl Type {
    fn leaves_under(&self, path: &str) -> impl Iterator<Item = Leaf> {
        self.leaves.iter().map(move |leaf| Leaf {
            cpp: format!("{path}{}", leaf.cpp),
            rust: format!("{path}{}", leaf.rust),
            ..*leaf
        })
    }
}

struct Case {
    rng: Rng,
    name: String,
    declarations: String,
    types: Vec<Type>,
    /// Each number of a layout, in C++ and in Rust.
    numbers: Vec<(String, String)>,
}

impl Case {
    fn scalar(&mut self, choices: usize) -> Type {
        let (cpp, scalar) = SCALARS[self.rng.usize(..choices)];
        let leaf = Leaf {
            cpp: String::new(),
            rust: String::new(),
            scalar,
        };
        Type {
            cpp: cpp.into(),
            rust: scalar.into(),
            leaves: vec![leaf],
            ..Type::default()
        }
    }

    fn any_type(&mut self) -> Type {
        match self.rng.usize(..self.types.len() + 2) {
            index if index < self.types.len() => self.types[index].clone(),
            _ => self.scalar(SCALARS.len()),
        }
    }

    /// Declares a type in a namespace of its own, so that all can have the same name.
    fn declare(&mut self) {
        let space = format!("n{}", self.types.len());
        let (hidden, end) = [
            ("", ""),
            ("namespace {", "}"),
            ("inline namespace v {", "}"),
        ][self.rng.usize(..3)];
        let mut new = Type {
            cpp: format!("{space}::T"),
            rust: format!("k::{}::{space}::T", self.name),
            ..Type::default()
        };
        let code = match self.rng.usize(..8) {
            0 => {
                new = self.any_type();
                // It would be the same base class under another name.
                new.is_plain_struct = false;
                let mut name = MISLEADING_NAMES[self.rng.usize(..MISLEADING_NAMES.len())];
                if new.rust == "u64" || new.rust == "i64" {
                    name = "uint8_t";
                }
                let meaning = std::mem::replace(&mut new.cpp, format!("{space}::{name}"));
                format!(
                    "using Meaning = {meaning}; }} namespace {space} {{ {hidden} \
                     typedef Meaning {name};"
                )
            }
            1 => {
                let integer = self.scalar(INTEGERS);
                new.leaves = integer.leaves.clone();
                new.leaves[0].rust = ".0".into();
                self.compare_size(&new);
                format!("{hidden} enum class T : {} {{ A, B = 100 }};", integer.cpp)
            }
            kind => format!("{hidden}\n{}", self.record(kind == 2, &mut new)),
        };
        _ = writeln!(self.declarations, "namespace {space} {{ {code}\n{end} }}");
        self.types.push(new);
    }

    fn record(&mut self, is_union: bool, new: &mut Type) -> String {
        let packing = [1, 2, 4].get(self.rng.usize(..9)).copied();
        let fits = |it: &Type| packing.is_none() || !it.is_aligned;
        let mut bases = Vec::new();
        for base in self
            .types
            .iter()
            .filter(|it| it.is_plain_struct && fits(it))
        {
            if !is_union && !base.has_base && self.rng.usize(..3) == 0 {
                bases.push(base.cpp.clone());
                new.leaves.extend(base.leaves.iter().cloned());
                (new.has_base, new.is_aligned) = (true, new.is_aligned | base.is_aligned);
            }
        }
        let mut body = String::new();
        for index in 0..self.rng.usize(..5) {
            let mut field = self.any_type();
            while self.rng.usize(..4) == 0 {
                field = self.row_of(field);
            }
            if fits(&field) && new.leaves.len() + field.leaves.len() <= MOST_LEAVES {
                let name = format!("f{}_{index}", self.types.len());
                // Only one member of a union can hold a value.
                let count = if is_union { new.leaves.len() } else { 0 };
                body += &self.field(&name, &field, packing.is_none(), new);
                if count > 0 {
                    new.leaves.truncate(count);
                }
            }
        }
        self.compare_size(new);
        new.is_plain_struct = !is_union && packing.is_none();
        let keyword = if is_union { "union" } else { "struct" };
        let bases = match bases.join(", ") {
            bases if bases.is_empty() => bases,
            bases => format!(": {bases}"),
        };
        let attribute = match packing {
            Some(1) if !new.has_base && self.rng.bool() => "__attribute__((packed))".to_owned(),
            Some(bytes) => {
                let code = format!("{keyword} T {bases} {{ {body} }};");
                return format!("#pragma pack(push, {bytes})\n{code}\n#pragma pack(pop)");
            }
            None => self.alignment(new),
        };
        match bases.is_empty() && self.rng.usize(..4) == 0 {
            true => format!("typedef {keyword} {attribute} {{ {body} }} T;"),
            false => format!("{keyword} {attribute} T {bases} {{ {body} }};"),
        }
    }

    /// An instance of [`TEMPLATE`]. It is only ever a field's type, so its Rust name is not needed.
    fn row_of(&mut self, item: Type) -> Type {
        let (length, last) = [("", 0), (", 1", 0), (", 2", 1), (", 8", 7)][self.rng.usize(..4)];
        Type {
            cpp: format!("Row<{}{length}>", item.cpp),
            leaves: item.leaves_under(&format!(".items[{last}]")).collect(),
            ..item
        }
    }

    fn field(&mut self, name: &str, field: &Type, may_align: bool, new: &mut Type) -> String {
        let lengths = [&[][..], &[], &[], &[1], &[3], &[2, 2]][self.rng.usize(..6)];
        let (mut bounds, mut first, mut last) = (String::new(), String::new(), String::new());
        for length in lengths {
            bounds += &format!("[{length}]");
            first += "[0]";
            last += &format!("[{}]", length - 1);
        }
        new.leaves
            .extend(field.leaves_under(&format!(".{name}{last}")));
        if first != last {
            new.leaves
                .extend(field.leaves_under(&format!(".{name}{first}")).take(1));
        }
        new.is_aligned |= field.is_aligned;
        new.has_base |= field.has_base;
        self.numbers.push((
            format!("__builtin_offsetof({}, {name})", new.cpp),
            format!("offset_of!({}, {name})", new.rust),
        ));
        let alignment = if may_align {
            self.alignment(new)
        } else {
            String::new()
        };
        format!("{} {name}{bounds} {alignment}; ", field.cpp)
    }

    fn alignment(&mut self, new: &mut Type) -> String {
        let Some(bytes) = [2, 8, 16, 32].get(self.rng.usize(..16)) else {
            return String::new();
        };
        new.is_aligned = true;
        format!("__attribute__((aligned({bytes})))")
    }

    fn compare_size(&mut self, Type { cpp, rust, .. }: &Type) {
        for word in ["size", "align"] {
            let pair = (format!("{word}of({cpp})"), format!("{word}_of::<{rust}>()"));
            self.numbers.push(pair);
        }
    }

    /// Returns the C++, and a Rust block that launches the kernel and compares what it wrote.
    fn of_seed(seed: u64) -> (String, String) {
        let mut case = Self {
            rng: Rng::with_seed(seed),
            name: format!("case{seed}"),
            declarations: TEMPLATE.into(),
            types: Vec::new(),
            numbers: Vec::new(),
        };
        (0..case.rng.usize(1..7)).for_each(|_| case.declare());
        let mut parameters: Vec<Type> = (0..case.rng.usize(..4)).map(|_| case.any_type()).collect();
        parameters.extend(case.types.last().cloned());
        case.rng.shuffle(&mut parameters);

        let (mut declared, mut passed, mut rust) = (String::new(), String::new(), String::new());
        let mut expected = case.numbers;
        for (index, parameter) in parameters.iter().enumerate() {
            declared += &format!(", {} p{index}", parameter.cpp);
            passed += &format!(", p{index}");
            _ = writeln!(rust, "let mut p{index}: {} = zeroed();", parameter.rust);
            for leaf in parameter.leaves_under(&format!("p{index}")) {
                let (value, read, number) = distinct_value(&leaf, expected.len());
                _ = writeln!(rust, "{} = {value};", leaf.rust);
                expected.push((read, number));
            }
        }
        let (name, declarations) = (case.name, case.declarations);
        // Each type must be generated, even if no value of it is passed.
        let all: Vec<&str> = case.types.iter().map(|it| it.cpp.as_str()).collect();
        let (reads, numbers): (Vec<_>, Vec<_>) = expected.into_iter().unzip();
        let cpp = format!(
            "namespace {name} {{\n{declarations}__global__ void uses({}) {{}}\n\
             __global__ void run(volatile long *out{declared}) {{\n{}}}\n\
             void *used[] = {{ (void *)uses, (void *)run }};\n}}\n",
            all.join(", "),
            String::from_iter(
                reads
                    .iter()
                    .map(|it| format!("    *out++ = (long)({it});\n"))
            )
        );
        let rust = format!(
            "{{\n{rust}let expected: &[i64] = &[{}];\n\
             let out = gpu::Buffer::new(&vec![-1; expected.len()]).unwrap();\n\
             k::{name}::run(k::Launch::new(1, 1), out.address(){passed}).unwrap();\n\
             assert_eq!(out.to_vec().unwrap(), expected, \"{name}\");\n}}\n",
            String::from_iter(numbers.iter().map(|it| format!("{it} as i64, ")))
        );
        (cpp, rust)
    }
}

/// A value for the leaf in Rust, how the kernel reads it, and the number that it must then write.
/// Each byte of a value differs from its others, and from the same byte of the leaves before it.
fn distinct_value(leaf: &Leaf, index: usize) -> (String, String, String) {
    let bits = 0xC1B1_A191_3121_1181_u64 + 0x0101_0101_0101_0101 * (index as u64 % 60);
    let (place, scalar) = (&leaf.cpp, leaf.scalar);
    let as_bits = |width: u8, cpp: &str| {
        let number = format!("{bits}u64 as u{width}");
        let read = format!("__builtin_bit_cast({cpp}, +{place})");
        (format!("{scalar}::from_bits({number})"), read, number)
    };
    let plainly = |value: String| (value.clone(), place.clone(), value);
    match scalar {
        "bool" => plainly("true".into()),
        "f32" => as_bits(32, "unsigned"),
        "f64" => as_bits(64, "long"),
        "i128" => {
            let value = format!("({bits}i128 << 32)");
            (value, format!("{place} >> 32"), format!("{bits}u64"))
        }
        // As a template's argument, it is `unsigned long`.
        "usize" => (
            format!("{bits}u64 as _"),
            place.clone(),
            format!("{bits}u64"),
        ),
        _ => plainly(format!("{bits}u64 as {scalar}")),
    }
}

on!(each_value_arrives_and_each_layout_is_clangs: hip5, hip7);
fn each_value_arrives_and_each_layout_is_clangs(hip: Hip) {
    let count = std::env::var("HIP_TEST_CASES").map_or(CASES_IN_CI, |it| it.parse().unwrap());
    let mut p = Project::new(hip);
    // The stand-in GPU does not know the instructions that work on parts of a register.
    let flags = "flags = ['-Wno-invalid-offsetof', '-mllvm', '-amdgpu-sdwa-peephole=0']";
    p.app.settings(&format!("bindings = true\n{flags}"));
    let gpu = include_str!("../../templates/common/src/gpu.rs");
    for first in (0..count).step_by(CASES_IN_A_BUILD as usize) {
        let seeds = first..count.min(first + CASES_IN_A_BUILD);
        let (cpp, rust): (String, String) = seeds.map(Case::of_seed).unzip();
        let main = format!(
            "#![allow(unused)]\nuse std::mem::*;\nmod gpu;\n\
             mod k {{ include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); }}\n\
             fn main() {{ unsafe {{\n{rust}}}\nprintln!(\"1\"); }}"
        );
        p.app.source("cases", &cpp);
        p.app.write("src/main.rs", &main).write("src/gpu.rs", gpu);
        let built = p.cargo("build");
        let is_refusal = |line: &&str| line.contains("has no Rust binding");
        assert_eq!(built.stderr.lines().find(is_refusal), None);
        built.ok();
        assert_eq!(p.printed_on("gfx90a"), [1]);
    }
}
