//! Projects with Rust for the GPU.

use std::sync::Once;

use crate::{Hip, Project, toolchains_dir};

const MATH_MANIFEST: &str =
    "[package]\nname = \"my-math\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

impl Project {
    /// Can build device crates, and has `core` in the shared cache for the usual archs.
    pub fn with_rust(self) -> Self {
        static CORE: Once = Once::new();
        CORE.call_once(|| {
            let mut p = Project::with_two_archs(Hip::named("hip7")).with_rust_variables();
            p.math("", "");
            p.run_script().ok();
        });
        self.with_rust_variables()
    }

    fn with_rust_variables(mut self) -> Self {
        let sources = toolchains_dir().join("conda-rust-src/lib/rustlib/src/rust/library");
        self.set("RUSTC_BOOTSTRAP", "1")
            .set("RUST_SRC_PATH", sources);
        self
    }

    /// Writes `math`, the app's device crate `my-math`. `tables` end its manifest.
    pub fn math(&mut self, tables: &str, code: &str) -> &mut Self {
        self.app
            .settings("device-crates = ['math']")
            .write("math/Cargo.toml", &format!("{MATH_MANIFEST}{tables}\n"));
        self.math_code(code);
        self
    }

    /// In `code`, `export fn` declares a function for kernels.
    pub fn math_code(&self, code: &str) {
        let code = code.replace("export fn", "#[no_mangle] pub unsafe extern \"C\" fn");
        let code = format!("#![no_std]\n#![allow(warnings)]\n{code}\n");
        self.app.write("math/src/lib.rs", &code);
    }

    /// Writes a source that includes `my-math`'s header, and a program that prints `values`.
    pub fn prints_from_math(&self, prelude: &str, values: &[&str]) {
        let names: Vec<String> = (0..values.len()).map(|it| format!("value_{it}")).collect();
        let mut code = format!("#include <my_math.h>\n{prelude}\n");
        for (name, value) in names.iter().zip(values) {
            code += &format!("PROBE({name}, {value})\n");
        }
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        self.app.source("a", &code).prints(&[], &names);
    }
}
