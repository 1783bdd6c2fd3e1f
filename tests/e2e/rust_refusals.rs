//! What device crates need and cannot do is an error that names the cure.

use hip_tests::*;

fn project(hip: Hip) -> Project {
    let mut p = Project::new(hip).with_rust();
    p.math("", "export fn one() -> i32 { 1 }");
    p.prints_from_math("", &["1"]);
    p
}

/// The status and the text of doctor's line with this name.
fn doctor(p: &Project, name: &str) -> Option<(String, String)> {
    let report = p.cargo("hip doctor --json").stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == name)?;
    Some((check["status"].as_str()?.to_owned(), check.to_string()))
}

#[track_caller]
fn assert_needs(p: &Project, name: &str, phrases: &[&str]) {
    p.run_script().fails_with(phrases);
    let (status, text) = doctor(p, name).unwrap();
    assert_eq!(status, "error");
    assert!(phrases.iter().all(|it| text.contains(it)), "{text}");
}

on!(each_need_is_an_error_and_a_line_of_doctor: hip7_itself);
fn each_need_is_an_error_and_a_line_of_doctor(hip: Hip) {
    let mut p = project(hip);
    assert_eq!(doctor(&p, "rust-src").unwrap().0, "ok");

    // With this value, a nightly too refuses unstable options.
    p.set("RUSTC_BOOTSTRAP", "-1");
    assert_needs(&p, "Rust nightly", &["is no nightly", "RUSTC_BOOTSTRAP=1"]);

    p.set("RUSTC_BOOTSTRAP", "1");
    p.set("ROCM_PATH", Hip::named("hip6").root());
    assert_needs(
        &p,
        "Rust's LLVM",
        &["(lld 19.", "cannot read", "or Rust 1.86"],
    );

    let real = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let script = format!("case $1 in --print=sysroot) echo /bare;; *) exec {real:?} \"$@\";; esac");
    let rustc = p.executable("bare-rustc", &script);
    p.set("RUSTC", rustc).unset("RUST_SRC_PATH");
    assert_needs(
        &p,
        "rust-src",
        &["/bare/lib", "rustup component add rust-src"],
    );
    p.unset("RUSTC_BOOTSTRAP")
        .run_script()
        .fails_with(&["rust-src", "lld 19", "Cargo.toml:"]);

    // Others need none of it.
    p.app.settings("").probe("a", "1");
    p.run_script().ok();
    assert_eq!(doctor(&p, "rust-src"), None);
}

on!(a_tool_that_cannot_serve_is_named: hip7_itself);
fn a_tool_that_cannot_serve_is_named(hip: Hip) {
    let mut p = project(hip);
    let real = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let script = format!("{real:?} \"$@\" | sed 's/^release:.*/release: 1.85.0/'");
    p.set("RUSTC", p.executable("old-rustc", &script))
        .run_script()
        .fails_with(&["Rust 1.85.0 has no target for AMD GPUs", "1.86 or later"]);
    p.set("RUSTC", p.root.join("no-rustc"))
        .run_script()
        .fails_with(&["cannot run", "check RUSTC"]);

    p.executable("tools/lld", "exit 1");
    let flag = format!("-B{}/tools", p.root.display());
    p.unset("RUSTC")
        .set("HIPFLAGS", flag)
        .run_script()
        .fails_with(&["cannot run the device linker", "install the lld"]);
}

on!(only_scalars_and_pointers_pass: hip7);
fn only_scalars_and_pointers_pass(hip: Hip) {
    let p = project(hip);
    let pointer = "pass a pointer to it";
    for (function, phrases) in [
        (
            "export fn f(b: Big) {}",
            ["takes `b` by value of type `my_math::Big`", pointer],
        ),
        (
            "export fn f(_: Two) {}",
            ["takes parameter 1 by value", pointer],
        ),
        (
            "export fn f() -> Two { Two(0., 1.) }",
            ["`f` returns a value", pointer],
        ),
        ("export fn f(a: [u8; 4]) {}", ["`[u8; 4]`", pointer]),
        ("export fn f(a: Option<u32>) {}", ["Option<u32>", pointer]),
        ("export fn f(a: &[f32]) {}", ["`&[f32]`", "and the length"]),
        (
            "export fn f(a: extern \"C\" fn(Two)) {}",
            ["math/src/lib.rs:5", "extern \"C\" fn"],
        ),
        (
            "#[no_mangle] fn f(a: i8) -> i8 { a / 2 }",
            ["not return as C does", "extern \"C\""],
        ),
        (
            "export fn delete() {}",
            ["`delete` cannot name a function", "rename it"],
        ),
        (
            "export fn f(_: &Long) {}",
            ["another layout on the GPU", "align(16)"],
        ),
        (
            "export fn f(_: &(u32, Option<u128>)) {}",
            ["another layout on the GPU", "c_void"],
        ),
        (
            "export fn f(_: extern \"C\" fn(i32, ...)) {}",
            ["by value", "scalars and pointers"],
        ),
    ] {
        p.math_code(&format!(
            "#[repr(C)] pub struct Big([u64; 5]); #[repr(C)] pub struct Two(f32, f32);
            #[repr(C)] pub struct Long(u64, u128);\n{function}"
        ));
        p.run_script().fails_with(&phrases);
    }
    p.math_code("#![feature(c_variadic)]\nexport fn f(_: i32, _: ...) {}");
    p.run_script()
        .fails_with(&["`f` is variadic", "their number"]);
}

on!(both_sides_must_agree_on_a_signature: hip7, clang23);
fn both_sides_must_agree_on_a_signature(hip: Hip) {
    let p = project(hip);
    let big = "struct Big { long a[5]; }; __device__ Big big;";
    p.math_code("export fn sum(a: &[i64; 5]) -> i32 { a[4] as i32 }");
    p.app.source(
        "a",
        &format!("{big} extern \"C\" __device__ int sum(Big); PROBE(a, sum(big))"),
    );
    p.run_script().fails_with(&[
        "`sum` is `i32 ([5 x i64])` in kernels/a.hip, but `i32 (ptr)` in Rust (for gfx90a)",
        "include the crate's header",
    ]);

    p.math_code(
        "#[repr(C)] struct Big([i64; 5]); extern \"C\" { fn sum(big: Big) -> i32; }
        export fn go() -> i32 { sum(Big([1; 5])) }",
    );
    p.prints_from_math(
        &format!("{big} extern \"C\" __device__ int sum(Big b) {{ return b.a[4]; }}"),
        &["go()"],
    );
    p.run_script().fails_with(&[
        "in Rust, but `i32 ([5 x i64])` in kernels/a.hip",
        "a pointer",
    ]);

    p.math_code("export fn widen(x: u8) -> u32 { x.into() }");
    p.app.source(
        "a",
        "extern \"C\" __device__ unsigned widen(int8_t); PROBE(a, widen(-1))",
    );
    p.run_script()
        .fails_with(&["`i32 (i8 signext)` in kernels/a.hip, but `i32 (i8 zeroext)`"]);

    p.math_code("extern \"C\" { static TILE: [u32; 4]; } export fn first() -> u32 { TILE[0] }");
    p.prints_from_math(
        "extern \"C\" { __shared__ unsigned TILE[4]; }",
        &["TILE[1] + first()"],
    );
    p.run_script().fails_with(&[
        "`global` in Rust, but `__shared__` in kernels/a.hip",
        "pointer",
    ]);
    p.prints_from_math(
        "extern \"C\" { __constant__ unsigned TILE[4]; }",
        &["TILE[1] + first()"],
    );
    p.run_script().ok();

    // A call with other types would reach HIP's overloads.
    p.math_code("export fn max(a: u16, b: u16) -> u16 { a }");
    p.prints_from_math("", &["max(1, 2)"]);
    p.run_script().fails_with(&["rename it in Rust"]);

    // HIP has a `static` function of this name and type.
    p.math_code("export fn rsqrt(x: f64) -> f64 { x }");
    p.prints_from_math("", &["rsqrt(4.0)"]);
    p.run_script()
        .fails_with(&["conflicts", "rename it in Rust"]);
}

on!(a_crate_that_cannot_be_built_is_explained: hip7);
fn a_crate_that_cannot_be_built_is_explained(hip: Hip) {
    let mut p = project(hip);
    for (code, phrases) in [
        (
            "extern crate std;",
            ["could not compile math for gfx90a", "#![no_std]"],
        ),
        (
            "extern crate alloc;",
            ["math/src/lib.rs:3", "the GPU has no `alloc`"],
        ),
        (
            "export fn f() -> u8 { 1.5 }",
            ["mismatched types", "device-crates"],
        ),
    ] {
        p.math_code(code);
        p.run_script().fails_with(&phrases);
    }
    p.prints_from_math("__device__ float x;", &["f(x)"]);
    p.math_code("export fn f(x: f32) -> u64 { (x as u128 >> 64) as u64 }");
    p.run_script()
        .fails_with(&["a cast from a float to a 128-bit integer"]);
    p.math_code("extern \"C\" { fn nope() -> u8; } export fn f(_: f32) -> u8 { nope() }");
    let error = p
        .run_script()
        .fails_with(&["nope", "`extern \"C\" __device__`"]);
    assert!(!error.contains("bug in clang"), "{error}");

    p.prints_from_math("", &["1"]);
    p.app
        .write(
            "both/Cargo.toml",
            "[package]\nname = 'both'\n[lib]\ncrate-type = ['rlib', 'cdylib']",
        )
        .write("both/src/lib.rs", "#![no_std]");
    p.math("[dependencies]\nboth.path = '../both'", "");
    p.run_script().fails_with(&["remove `crate-type`"]);

    p.math("", "pub fn forgotten() {}");
    p.run_script()
        .warns(&["`math`", "has no function for kernels", "no_mangle"]);

    p.app
        .write("tool/Cargo.toml", "[package]\nname = 'tool'")
        .write("twin/Cargo.toml", "[package]\nname = 'my_math'\n[lib]")
        .write("virtual/Cargo.toml", "[workspace]")
        .write("broken/Cargo.toml", "[package");
    for (settings, phrase) in [
        ("device-crates = ['math']\nrdc = false", "set `rdc = true`"),
        (
            "device-crates = ['maths']",
            "neither a package's folder nor a dependency",
        ),
        ("device-crates = ['.']", "its own device crate"),
        ("device-crates = ['tool']", "has no library"),
        ("device-crates = ['both']", "remove `crate-type`"),
        ("device-crates = ['virtual']", "has no package"),
        ("device-crates = ['broken']", "cannot parse"),
        ("device-crates = ['math', 'twin']", "have the same name"),
    ] {
        p.app.settings(settings);
        p.run_script()
            .fails_with(&[phrase, "--> Cargo.toml:", "help: "]);
    }
}

on!(every_arch_must_have_the_same_header: hip7);
fn every_arch_must_have_the_same_header(hip: Hip) {
    let mut p = Project::with_two_archs(hip).with_rust();
    p.math("", "#[cfg(newer)] export fn extra() {}\nexport fn one() {}");
    p.app.write(
        "math/build.rs",
        "fn main() {
            if std::env::var(\"CARGO_ENCODED_RUSTFLAGS\").unwrap().contains(\"cpu=gfx942\") {
                println!(\"cargo:rustc-cfg=newer\");
            }
        }",
    );
    p.run_script()
        .fails_with(&["other functions or types for gfx942 than for gfx90a"]);
}
