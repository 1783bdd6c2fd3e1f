//! All that a build depends on, as a value. Each setting is spelled for hip-build and for clang.

use std::path::{Path, PathBuf};

use hip_tests::Hip;

use super::tree::{Entry, Tree};

/// From the package: the driver's copy of what the build script puts in `OUT_DIR`.
pub const DRIVERS_OUT_DIR: &str = "../drivers-out-dir";

pub struct Source {
    pub path: &'static str,
    /// What it has before, and after, the code that all sources have.
    pub first_lines: &'static str,
    pub code: String,
}

impl Source {
    pub fn new(path: &'static str, code: String) -> Self {
        Self {
            path,
            first_lines: "",
            code,
        }
    }
}

#[derive(Default)]
pub struct Unit {
    pub sources: Vec<Source>,
    pub is_module: bool,
    /// The program does without it if it cannot be built.
    pub is_optional: bool,
}

pub struct World {
    pub hip: Hip,
    pub machine_dir: PathBuf,
    pub machine_files: Tree,
    /// By their paths from the package.
    pub files: Tree,
    pub variables: Vec<(&'static str, String)>,
    pub archs: Vec<&'static str>,
    pub include: Vec<String>,
    pub flags: Vec<String>,
    pub linker_options: Vec<String>,
    /// Further lines of the manifest.
    pub keys: Vec<String>,
    /// What those, and the variables, mean to clang.
    pub driver_flags: Vec<String>,
    /// The lines for fixtures/model/build.rs.
    pub script: Vec<String>,
    pub units: Vec<Unit>,
    /// The lines that every source starts with, and those that follow them.
    pub first_lines: String,
    pub code: String,
    /// The body of the program's `main`.
    pub main: String,
    /// The program names a module that no unit makes.
    pub lacks_module: bool,
    pub has_hip_headers: bool,
    pub uses_ccache: bool,
}

impl World {
    pub fn new(machine_dir: &Path) -> Self {
        Self {
            hip: Hip::named("hip7"),
            machine_dir: machine_dir.to_owned(),
            machine_files: Tree::new(),
            files: Tree::new(),
            variables: Vec::new(),
            archs: vec!["gfx90a"],
            include: vec!["include".into()],
            flags: Vec::new(),
            linker_options: Vec::new(),
            keys: Vec::new(),
            driver_flags: Vec::new(),
            script: Vec::new(),
            units: Vec::new(),
            first_lines: String::new(),
            code: String::new(),
            main: String::new(),
            lacks_module: false,
            has_hip_headers: false,
            uses_ccache: false,
        }
    }

    /// A path from the package, or one that [`Self::on_machine`] gave.
    pub fn put(&mut self, path: &str, entry: Entry) {
        match Path::new(path).strip_prefix(&self.machine_dir) {
            Ok(rest) => (self.machine_files).insert(rest.to_str().unwrap().into(), entry),
            Err(_) => self.files.insert(path.into(), entry),
        };
    }

    pub fn write(&mut self, path: &str, text: impl Into<String>) {
        self.put(path, Entry::Text(text.into()));
    }

    pub fn on_machine(&self, path: &str) -> String {
        format!("{}/{path}", self.machine_dir.display())
    }

    /// Has every source show an expression's value, on the device and on the host.
    pub fn show(&mut self, name: &str, expression: &str) {
        self.code += &format!("SHOW({name}, {expression})\n");
    }

    pub fn add_flags(&mut self, flags: &[&str]) {
        self.flags.extend(flags.iter().map(|flag| flag.to_string()));
    }

    pub fn add_linker_options(&mut self, options: &[&str]) {
        let options = options.iter().map(|option| option.to_string());
        self.linker_options.extend(options);
    }

    pub fn add_key(&mut self, line: &str, driver_flags: &[&str]) {
        self.keys.push(line.into());
        let flags = driver_flags.iter().map(|flag| flag.to_string());
        self.driver_flags.extend(flags);
    }

    /// Adds the files that depend on every ingredient.
    pub fn write_sources(&mut self) {
        if !self.has_hip_headers {
            self.add_flags(&["-nogpuinc"]);
        }
        let mut sources = Vec::new();
        for source in self.units.iter().flat_map(|unit| &unit.sources) {
            let stem = Path::new(source.path).file_stem().unwrap();
            let stem = stem.to_str().unwrap();
            let text = format!(
                "{}{}#include <prelude.h>\n#define SOURCE {stem}\n{}{}\n",
                source.first_lines, self.first_lines, self.code, source.code
            );
            sources.push((source.path, text));
        }
        for (path, text) in sources {
            self.write(path, text);
        }
        let prelude = include_str!("../../fixtures/model/prelude.h");
        self.write("include/prelude.h", prelude);
        let main = format!("fn main() {{ {} }}\n", self.main);
        self.put("src/main.rs", Entry::CargosText(main));
        self.put("script.txt", Entry::CargosText(self.script.join("\n")));
        let toolchain = Entry::Link(self.hip.root().display().to_string());
        self.put(&self.on_machine("rocm"), toolchain);
    }

    pub fn manifest_table(&self) -> String {
        format!(
            "archs = {:?}\ninclude = {:?}\nflags = {:?}\noffload-linker = {:?}\n{}",
            self.archs,
            self.include,
            self.flags,
            self.linker_options,
            self.keys.join("\n")
        )
    }
}
