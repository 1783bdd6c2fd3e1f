//! The tools that are compared. Each links a program from the same sources, with the same flags and
//! number of jobs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use hip_tests::{CodeObject, Hip, Runs, ggml, repository, toolchains_dir};

use crate::workload::{Sources, Workload};

/// It notes its own time and memory, which cannot be told from the compilers' from outside.
const OUR_SCRIPT: &str = r#"fn main() {
    let clock = std::time::Instant::now();
    hip_build::build();
    let (seconds, status) = (clock.elapsed().as_secs_f64(), std::fs::read_to_string("/proc/self/status").unwrap());
    let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    std::fs::write("script.txt", format!("{seconds} {kilobytes}")).unwrap();
    @MORE
}"#;

const CC_SCRIPT: &str = r#"fn main() {
    let (flags, out): (&[&str], _) = (&@FLAGS, std::env::var("OUT_DIR").unwrap());
    let mut build = cc::Build::new();
    build.cpp(true).no_default_flags(true).warnings(false).flags(flags).flags(["-x", "hip"]);
    build.files(std::fs::read_dir("kernels").unwrap().map(|it| it.unwrap().path()).filter(|it| it.extension().unwrap() == "hip"));
    if flags.contains(&"-fgpu-rdc") {
        let mut link = std::process::Command::new(@CLANG);
        link.args(flags).args(["--hip-link", "--emit-static-lib", "-o", &format!("{out}/libkernels.a")]);
        assert!(link.args(build.compile_intermediates()).status().unwrap().success());
        println!("cargo:rustc-link-search={out}\ncargo:rustc-link-lib=static=kernels\ncargo:rustc-link-lib=stdc++");
    } else {
        // Otherwise the linker takes only the one object that main names.
        build.link_lib_modifier("+whole-archive").compile("kernels");
    }
    println!("cargo:rerun-if-changed=kernels\ncargo:rustc-link-search={}\ncargo:rustc-link-lib=amdhip64", @LIB);
}"#;

const MAIN: &str =
    "extern \"C\" { fn launch_0(); } fn main() { std::hint::black_box(launch_0 as *const ()); }";

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES CXX HIP)
add_executable(app main.cpp)
";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Ours,
    OursWithBindings,
    /// Not told which of ggml's headers to precompile.
    OursWithNoSetting,
    CMake,
    Cc,
    CcWithCcache,
}

pub struct Build {
    pub tool: Tool,
    pub dir: PathBuf,
    pub hip: Hip,
    pub workload: Workload,
    /// Each one gives cargo a new `OUT_DIR`.
    feature: usize,
    edits: usize,
}

/// What one run of our build script took, without the compilers' memory.
pub struct ScriptFigures {
    pub seconds: f64,
    pub megabytes: f64,
}

/// A package with a build script that has these dependencies.
pub fn write_package(dir: &Path, dependency: &str, script: &str, main: &str, more_manifest: &str) {
    let features: String = (0..10).map(|index| format!("f{index} = []\n")).collect();
    let manifest = format!(
        "[package]\nname = \"app\"\nedition = \"2021\"\n{more_manifest}\n[features]\n{features}[build-dependencies]\n{dependency}\n"
    );
    fs::create_dir_all(dir.join("src")).unwrap();
    fs::write(dir.join("Cargo.toml"), manifest).unwrap();
    fs::write(dir.join("build.rs"), script).unwrap();
    fs::write(dir.join("src/main.rs"), main).unwrap();
    fs::copy(repository().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
    Command::new(env!("CARGO"))
        .arg("fetch")
        .current_dir(dir)
        .ok();
}

pub fn on_hip_build() -> String {
    format!(
        "hip-build = {{ path = {:?} }}",
        repository().join("hip-build")
    )
}

pub fn jobs() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

/// A command that none of the user's own settings reach.
pub fn command_in(program: impl AsRef<OsStr>, dir: &Path, hip: Hip) -> Command {
    let mut command = Command::new(program);
    command.env("ROCM_PATH", hip.root());
    command.env("CARGO_TARGET_DIR", dir.join("target"));
    for name in [
        "RUSTC_WRAPPER",
        "HIP_BUILD_CACHE",
        "HIP_OFFLOAD_ARCH",
        "HIPFLAGS",
        "CARGO_MAKEFLAGS",
        "LD_LIBRARY_PATH",
    ] {
        command.env_remove(name);
    }
    command.current_dir(dir);
    command
}

/// What has CMake configure `build` for Ninja and the test toolchain.
pub fn cmake_options(hip: Hip, archs: &[&str], flags: &str) -> Vec<String> {
    // The test toolchain's runtime lacks its own dependencies. CMake identifies the compiler by a
    // link that gets only the compile flags, so they say so too.
    let lenient = "-Wl,--allow-shlib-undefined";
    let quietly_lenient =
        format!("--start-no-unused-arguments {lenient} --end-no-unused-arguments");
    let root = toolchains_dir().join("cmake-root/usr");
    vec![
        "-GNinja".into(),
        "-Bbuild".into(),
        format!("-DCMAKE_EXE_LINKER_FLAGS={lenient}"),
        format!("-DCMAKE_HIP_FLAGS={flags} {quietly_lenient}"),
        format!("-DCMAKE_HIP_COMPILER={}", hip.tool("clang++").display()),
        format!("-DCMAKE_HIP_COMPILER_ROCM_ROOT={}", root.display()),
        format!("-DCMAKE_HIP_ARCHITECTURES={}", archs.join(";")),
    ]
}

impl Build {
    /// Writes the project, and for CMake configures it.
    pub fn new(tool: Tool, workload: Workload, hip: Hip, dir: PathBuf) -> Self {
        workload.write(&dir);
        let build = Self {
            tool,
            dir,
            hip,
            workload,
            feature: 0,
            edits: 0,
        };
        let root = hip.root();
        let mut flags = vec![
            format!("--rocm-path={}", root.display()),
            format!("-isystem{}/include", root.display()),
        ];
        flags.extend(["-std=c++17", "-O3", "-fPIC"].map(String::from));
        if workload.rdc {
            flags.push("-fgpu-rdc".into());
        }
        if workload.thin_lto {
            flags.push("-foffload-lto=thin".into());
        }
        match tool {
            Tool::CMake => build.configure(&flags.join(" ")),
            Tool::Cc | Tool::CcWithCcache => {
                flags.extend(
                    workload
                        .archs
                        .iter()
                        .map(|arch| format!("--offload-arch={arch}")),
                );
                let script = CC_SCRIPT
                    .replace("@FLAGS", &format!("{flags:?}"))
                    .replace("@CLANG", &format!("{:?}", hip.tool("clang++")));
                let script = script.replace("@LIB", &format!("{:?}", root.join("lib")));
                write_package(
                    &build.dir,
                    "cc = { version = \"1\", features = [\"parallel\"] }",
                    &script,
                    MAIN,
                    "",
                );
            }
            Tool::Ours | Tool::OursWithBindings | Tool::OursWithNoSetting => build.write_ours(),
        }
        build
    }

    fn write_ours(&self) {
        let Workload { archs, rdc, .. } = self.workload;
        let mut settings = format!("[package.metadata.hip]\narchs = {archs:?}\nrdc = {rdc}\n");
        let (mut main, mut more_script) = (MAIN.to_string(), String::new());
        if self.workload.thin_lto {
            settings += "lto = \"thin\"\n";
        }
        if self.tool == Tool::OursWithBindings {
            settings += "bindings = true\n";
            main += "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));";
        } else {
            settings += "bindings = false\n";
        }
        if let Sources::Ggml(sources) = self.workload.sources {
            settings += &ggml::settings(sources);
            if self.tool != Tool::OursWithNoSetting {
                settings += &ggml::precompile_setting();
            }
            main = "fn main() {}".into();
            more_script = format!("println!(\"cargo::rustc-link-arg={}\");", ggml::LINK_ARG);
        }
        let script = OUR_SCRIPT.replace("@MORE", &more_script);
        write_package(&self.dir, &on_hip_build(), &script, &main, &settings);
    }

    fn cmake_lists(&self) -> String {
        let mut lines = Vec::new();
        if let Sources::Ggml(sources) = self.workload.sources {
            let paths: Vec<String> = sources.iter().map(ggml::Source::path).collect();
            lines.extend([
                format!("set(sources {})", paths.join(" ")),
                "set_source_files_properties(${sources} PROPERTIES LANGUAGE HIP)".into(),
                format!(
                    "target_include_directories(app PRIVATE {})",
                    ggml::INCLUDE.join(" ")
                ),
                format!("target_compile_definitions(app PRIVATE {})", ggml::DEFINE),
                format!("target_link_options(app PRIVATE {})", ggml::LINK_ARG),
            ]);
        } else {
            lines.push("file(GLOB sources kernels/*.hip)".into());
        }
        format!(
            "{CMAKE_PROJECT}{}\ntarget_sources(app PRIVATE ${{sources}})\n",
            lines.join("\n")
        )
    }

    fn configure(&self, flags: &str) {
        fs::write(self.dir.join("CMakeLists.txt"), self.cmake_lists()).unwrap();
        fs::write(self.dir.join("main.cpp"), "int main() {}").unwrap();
        let mut cmake = self.command(toolchains_dir().join("conda-tools/bin/cmake"));
        cmake.args(cmake_options(self.hip, self.workload.archs, flags));
        // Otherwise it adds -std=gnu++17 after the flags.
        cmake
            .args(["-DCMAKE_HIP_STANDARD=17", "-DCMAKE_HIP_EXTENSIONS=OFF"])
            .ok();
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command_in(program, &self.dir, self.hip);
        let launcher = if self.tool == Tool::CcWithCcache {
            "ccache "
        } else {
            ""
        };
        let compiler = self.hip.tool("clang++");
        command.env("CXX", format!("{launcher}{}", compiler.display()));
        command.env("CCACHE_DIR", self.dir.join("ccache"));
        command
    }

    pub fn run(&self) {
        let mut command = self.command(if self.tool == Tool::CMake {
            "ninja"
        } else {
            env!("CARGO")
        });
        match self.tool {
            Tool::CMake => command.arg("-Cbuild"),
            _ => command.args([
                "build",
                "--release",
                "--offline",
                &format!("--features=f{}", self.feature),
            ]),
        };
        command.arg(format!("-j{}", jobs())).ok();
    }

    /// Leaves the build script's dependencies compiled, and nothing else.
    pub fn make_cold(&self) {
        if self.tool == Tool::CMake {
            self.command("ninja").args(["-Cbuild", "clean"]).ok();
            return;
        }
        if !self.dir.join("target").exists() {
            let script = fs::read(self.dir.join("build.rs")).unwrap();
            fs::write(
                self.dir.join("build.rs"),
                "fn main() { std::process::exit(1) }",
            )
            .unwrap();
            self.command(env!("CARGO"))
                .args(["build", "--release"])
                .run()
                .fails_with(&["custom build command"]);
            fs::write(self.dir.join("build.rs"), script).unwrap();
        }
        self.command(env!("CARGO"))
            .args(["clean", "--release", "-p", "app"])
            .ok();
        for cache in ["target/hip-cache", "ccache"] {
            let _ = fs::remove_dir_all(self.dir.join(cache));
        }
    }

    pub fn change_out_dir(&mut self) {
        self.feature += 1;
    }

    pub fn edit(&mut self) {
        self.edits += 1;
        self.workload.edit(&self.dir, self.edits);
    }

    pub fn code_objects(&self) -> Vec<CodeObject> {
        let program = if self.tool == Tool::CMake {
            "build/app"
        } else {
            "target/release/app"
        };
        CodeObject::all_in(&self.dir.join(program))
    }

    /// Checks that the program has a kernel of each source for each arch.
    /// A tool that built less would look faster.
    pub fn check_product(&self) {
        let code_objects = self.code_objects();
        for arch in self.workload.archs {
            let mut symbols = String::new();
            for code in code_objects.iter().filter(|code| code.arch == *arch) {
                symbols += &code.through(self.hip, "llvm-nm", &["--dynamic", "--defined-only"]);
            }
            let descriptors: Vec<&str> = symbols
                .lines()
                .filter(|line| line.ends_with(".kd"))
                .collect();
            for kernel in self.workload.kernels() {
                // The length tells `transform_1` from `transform_10`.
                let mangled = format!("{}{kernel}", kernel.len());
                let is_there = descriptors.iter().any(|symbol| symbol.contains(&mangled));
                assert!(is_there, "{:?} built no `{kernel}` for {arch}", self.tool);
            }
        }
    }

    /// Has cargo run our script with nothing to do.
    pub fn rerun_script(&self) -> ScriptFigures {
        // Old figures must not pass for new ones.
        fs::remove_file(self.dir.join("script.txt")).unwrap();
        let manifest = fs::File::open(self.dir.join("Cargo.toml")).unwrap();
        manifest.set_modified(SystemTime::now()).unwrap();
        self.run();
        self.script_figures()
    }

    /// Those of the last run.
    pub fn script_figures(&self) -> ScriptFigures {
        let text = fs::read_to_string(self.dir.join("script.txt")).unwrap();
        let (seconds, kilobytes) = text.split_once(' ').unwrap();
        let megabytes = kilobytes.parse::<f64>().unwrap() / 1024.0;
        ScriptFigures {
            seconds: seconds.parse().unwrap(),
            megabytes,
        }
    }
}
