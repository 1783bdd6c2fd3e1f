//! The header of a device crate declares what rustc emitted.

use hip_tests::*;

const TYPES: &str = r#"
use core::{ffi::c_void, marker::PhantomData, ptr::NonNull, sync::atomic::*};
#[repr(u8)] #[derive(Clone, Copy)] pub enum Mode { Off = 1, On = 200 }
#[repr(i64)] pub enum Far { Least = i64::MIN }
#[repr(C)] pub struct Pair<T>(T, u8);
#[repr(C, packed)] pub struct Packed { tag: u8, value: u32 }
#[repr(C)] pub union Either { whole: u32, bytes: [u8; 4] }
#[repr(C, align(16))] pub struct Wide(u128);
#[repr(C)] pub struct State(u128, [u128; 2]);
#[repr(C, packed)] pub struct Odd(u8, u128);
pub enum Class { NAN, EOF }
export fn flip(c: Class) -> Class { if let Class::NAN = c { Class::EOF } else { Class::NAN } }
export fn unusual(_: &State, _: &Odd, _: Class, _: &[core::cell::Cell<u8>; 2]) {}
pub struct Reordered { a: u8, b: u32, c: u8 }
pub mod other { #[repr(C)] pub struct Packed(pub i32); }
#[repr(C, align(32))] pub struct Node {
    flag: bool, marker: [u64; 0], class: i16, grid: [[i32; 2]; 3], next: Option<&'static Node>,
    mode: Mode, pair: Pair<i64>, maybe: Option<f32>, count: AtomicU32, hidden: Reordered,
    none: PhantomData<u8>, far: Far, wide: Wide, last: i32,
}
export fn small(a: i8, b: u8, c: i16, d: bool, e: char) -> i8 {
    a.wrapping_add((b as i8).wrapping_add(c as i8)).wrapping_add(d as i8).wrapping_add(e as i8)
}
export fn mode(m: Mode) -> u32 { m as u32 }
export fn node(n: &Node) -> i32 {
    n.class as i32 + n.grid[2][1] + n.pair.0 as i32 + n.last + n.next.map_or(0, |it| it.last)
}
export fn packed(p: *const Packed, q: &other::Packed) -> u32 { (*p).value + q.0 as u32 }
export fn either(e: NonNull<Either>, _: *mut c_void, new: Option<&mut i32>) -> i32 {
    e.as_ref().bytes[1] as i32 + new.is_none() as i32
}
export fn apply(f: extern "C" fn(i32) -> i32, x: i32) -> i32 { f(x) }
export fn opaque(_: &Reordered, _: &Option<u8>) {}
export fn same_1(x: u32) -> u32 { x + 1 }
export fn same_2(x: i32) -> i32 { x + 1 }
#[export_name = "renamed"] extern "C" fn original() -> i32 { 9 }
"#;

on!(each_type_passes_and_has_rusts_layout: hip7);
fn each_type_passes_and_has_rusts_layout(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math("", TYPES).prints_from_math(
        "__device__ int8_t minus = -100;
        __device__ int nodes() {
            Node a{}, b{};
            a.class_ = 1, a.grid[2][1] = 20, a.pair._0 = 300, a.last = 4000, a.next = &b;
            b.last = 50000;
            return node(&a);
        }
        __device__ Packed odd = {1, 70000};
        __device__ my_math_other_Packed five = {5};
        __device__ Either two = {0x200};
        __device__ int32_t triple(int32_t x) { return 3 * x; }",
        &[
            "small(minus, 1, 2, true, 3)",
            "mode(Mode::On)",
            "nodes()",
            "packed(&odd, &five)",
            "either(&two, nullptr, nullptr)",
            "apply(triple, 5)",
            "same_1(1) + same_2(-5)",
            "renamed()",
            "(int)flip(Class::NAN_)",
        ],
    );
    p.cargo("build").quietly();
    assert_eq!(p.results(), [-93, 200, 54321, 70005, 3, 15, -2, 9, 1]);

    // Its assertions hold for the host's own compiler too, and fail if the layout is another.
    p.app
        .settings("device-crates = ['math']\nhost-sources = ['host.cpp']")
        .write("host.cpp", "#include <my_math.h>\nNode on_host;");
    p.run_script().ok();
    p.app
        .write("host.cpp", "#pragma pack(1)\n#include <my_math.h>");
    p.run_script().fails_with(&["Rust has another layout"]);
    p.app
        .write("host.cpp", "#include <my_math.h>\nReordered on_host;");
    p.run_script().fails_with(&["Reordered"]);
    let header = std::fs::read_to_string(&p.find("my_math.h")[0]).unwrap();
    assert!(header.contains("struct Reordered; // Opaque: mark it #[repr(C)]"));
    assert!(header.contains("Class, uint8_t (*)[2])"), "{header}");
}

on!(two_crates_share_a_type: hip7);
fn two_crates_share_a_type(hip: Hip) {
    let mut p = Project::new(hip).with_rust();
    p.math(
        "",
        "#[repr(C)] pub struct Point { pub x: i32 }
        #[repr(C)] pub struct Own { a: i32 }
        export fn first(p: &Point, own: &Own) -> i32 { p.x + own.a }",
    );
    p.app
        .settings("device-crates = ['math', 'more']")
        .dependency("more = { path = 'more', package = 'more-math' }")
        .write(
            "more/Cargo.toml",
            "[package]\nname = 'more-math'\nedition = '2021'\n[lib]\nname = 'other_name'\n\
             crate-type = ['rlib']\n[dependencies]\nmy-math.path = '../math'",
        )
        .write(
            "more/src/lib.rs",
            "#![no_std]\n#[repr(C)] pub struct Own(f32);
            #[no_mangle] extern \"C\" fn second(p: &my_math::Point, _: *const Own) -> i32 { -p.x }",
        );
    p.prints_from_math(
        "#include <more_math.h>\n__device__ Point point = {4}; __device__ Own own = {1};",
        &[
            "first(&point, &own)",
            "second(&point, (other_name_Own *)nullptr)",
        ],
    );
    assert_eq!(p.results(), [5, -4]);

    p.app.settings("device-crates = ['math']");
    p.cargo("build")
        .fails_with(&["'more_math.h' file not found"]);
}

/// A `#[repr(C)]` type named `T{index}`, whose fields may have any earlier type.
fn random_type(rng: &mut fastrand::Rng, index: usize, aligned: &mut Vec<bool>) -> String {
    let scalars = "u8|i16|u32|f32|i64|f64|bool|char|usize|()|*const u8|Option<&'static u16>|\
        Option<u16>|(u8, u32)|&'static [u8]|core::num::NonZeroU16|Option<extern \"C\" fn()>";
    let scalars: Vec<&str> = scalars.split('|').collect();
    let form = [
        "",
        "",
        ", packed",
        ", packed(2)",
        ", align(8)",
        ", align(64)",
    ][rng.usize(..6)];
    // Rust refuses an aligned type in a packed one.
    let mut is_aligned = form.contains("align");
    let mut fields = String::new();
    for field in 0..rng.usize(1..6) {
        let earlier = rng.usize(..=index);
        let mut of_type = match rng.u8(..4) {
            0 => format!("*mut T{earlier}"),
            1 if earlier < index && !(aligned[earlier] && form.contains("packed")) => {
                is_aligned |= aligned[earlier];
                format!("T{earlier}")
            }
            _ => scalars[rng.usize(..scalars.len())].to_owned(),
        };
        while rng.u8(..4) == 0 {
            of_type = format!("[{of_type}; {}]", rng.u8(..4));
        }
        fields += &format!("f{field}: {of_type}, ");
    }
    aligned.push(is_aligned);
    let keyword = if rng.u8(..5) == 0 { "union" } else { "struct" };
    format!(
        "#[repr(C{form})] #[derive(Clone, Copy)] pub {keyword} T{index} {{ {fields} last: u8 }}
        export fn f{index}(_: &T{index}) {{}}\n"
    )
}

// The header's assertions have rustc's layout, and clang checks them against its own.
on!(random_types_have_rusts_layout: hip7);
fn random_types_have_rusts_layout(hip: Hip) {
    const TYPES: usize = 300;
    let (mut rng, mut aligned) = (fastrand::Rng::with_seed(1), Vec::new());
    let types = (0..TYPES).map(|index| random_type(&mut rng, index, &mut aligned));
    let uses = (0..TYPES).map(|index| format!("static_assert(sizeof(T{index}::last) == 1);\n"));
    let mut p = Project::new(hip).with_rust();
    p.math("", &types.collect::<String>())
        .prints_from_math(&uses.collect::<String>(), &["1"]);
    p.run_script().ok();
}
