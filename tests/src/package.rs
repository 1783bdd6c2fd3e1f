//! One package of a test's project. Each change is written at once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::repository;

#[derive(Clone)]
pub struct Package {
    pub dir: PathBuf,
    pub name: String,
    archs: Vec<&'static str>,
    package_keys: String,
    settings: String,
    dependencies: String,
    tables: String,
    hip_build: PathBuf,
}

impl Package {
    pub(crate) fn new(dir: PathBuf, name: &str, archs: &[&'static str]) -> Self {
        let package = Self {
            dir,
            name: name.into(),
            archs: archs.into(),
            package_keys: String::new(),
            settings: String::new(),
            dependencies: String::new(),
            tables: String::new(),
            hip_build: repository().join("hip-build"),
        };
        package
            .write("build.rs", "fn main() { hip_build::build(); }\n")
            .write_manifest();
        package.write("kernels/probe.h", include_str!("../fixtures/probe.h"));
        package
    }

    fn write_manifest(&self) {
        let Self {
            name,
            package_keys,
            settings,
            dependencies,
            tables,
            hip_build,
            ..
        } = self;
        let mut manifest = format!("[package]\nname = \"{name}\"\nedition = \"2021\"\n");
        if !package_keys.starts_with("version") {
            manifest += "version = \"0.1.0\"\n";
        }
        manifest += &format!("{package_keys}\n[package.metadata.hip]\n");
        if !settings.starts_with("archs") {
            manifest += &format!("archs = {:?}\n", self.archs);
        }
        manifest += &format!(
            "{settings}\n\n[dependencies]\n{dependencies}\n\
             [build-dependencies]\nhip-build = {{ path = {hip_build:?} }}\n{tables}\n"
        );
        self.write("Cargo.toml", &manifest);
    }

    fn change(&mut self, change: impl FnOnce(&mut Self)) -> &mut Self {
        change(self);
        self.write_manifest();
        self
    }

    /// The body of `[package.metadata.hip]`. Unless it starts with `archs`, it gets the project's.
    pub fn settings(&mut self, text: &str) -> &mut Self {
        self.change(|package| package.settings = text.into())
    }

    pub fn package_keys(&mut self, text: &str) -> &mut Self {
        self.change(|package| package.package_keys = text.into())
    }

    /// Tables for the end of the manifest.
    pub fn tables(&mut self, text: &str) -> &mut Self {
        self.change(|package| package.tables = text.into())
    }

    /// Depends on the hip-build in this folder, in place of the repository's.
    pub fn hip_build(&mut self, dir: &Path) -> &mut Self {
        self.change(|package| package.hip_build = dir.to_owned())
    }

    pub fn links(&mut self) -> &mut Self {
        self.package_keys(&format!("links = \"{}\"", self.name))
    }

    pub fn dependency(&mut self, line: &str) -> &mut Self {
        self.change(|package| package.dependencies += &format!("{line}\n"))
    }

    /// Adds dependencies on sibling packages.
    pub fn depends_on(&mut self, names: &[&str]) -> &mut Self {
        names.iter().fold(self, |package, name| {
            package.dependency(&format!("{name} = {{ path = \"../{name}\" }}"))
        })
    }

    /// Makes it a package with no HIP of its own.
    pub fn plain_rust(&mut self) -> &mut Self {
        fs::remove_file(self.dir.join("build.rs")).unwrap();
        self
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// Writes the file with an old modification time, as `cp -p` does.
    pub fn write_with_old_time(&self, path: &str, text: &str) -> &Self {
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        File::open(self.write(path, text).dir.join(path))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap()
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.dir.join(path)).unwrap();
        self
    }

    /// Writes `kernels/NAME.hip`, which can use what fixtures/probe.h defines.
    pub fn source(&self, name: &str, code: &str) -> &Self {
        self.write(
            &format!("kernels/{name}.hip"),
            &format!("#include \"probe.h\"\n{code}\n"),
        )
    }

    /// Writes a source whose C function `name` computes `value` on the GPU.
    pub fn probe(&self, name: &str, value: &str) -> &Self {
        self.source(name, &format!("PROBE({name}, {value})"))
    }

    /// The body of `main` in build.rs.
    pub fn script(&self, body: &str) -> &Self {
        self.write(
            "build.rs",
            &format!("#![allow(unused_imports)]\nuse hip_build::*;\nfn main() {{\n{body}\n}}\n"),
        )
    }

    /// Writes a program that names these crates, and prints what each C function returns.
    pub fn prints(&self, crates: &[&str], functions: &[&str]) -> &Self {
        let uses: String = crates
            .iter()
            .map(|name| format!("use {name} as _;\n"))
            .collect();
        let call = |name: &&str| {
            format!(
                "{{ extern \"C\" {{ fn {name}() -> i32; }} println!(\"{{}}\", unsafe {{ \
                 {name}() }}); }}\n"
            )
        };
        self.write(
            "src/main.rs",
            &format!(
                "{uses}fn main() {{\n{}}}\n",
                functions.iter().map(call).collect::<String>()
            ),
        )
    }
}
