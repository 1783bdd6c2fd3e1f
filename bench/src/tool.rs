//! The tools that are compared. Each links a program from the same sources, with the same flags and number of jobs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hip_tests::{CodeObject, Hip, Runs, repository, toolchains_dir};

use crate::workload::Workload;

/// It notes its own time and memory, which cannot be told from the compilers' from outside.
const OUR_SCRIPT: &str = r#"fn main() {
    let clock = std::time::Instant::now();
    hip_build::build();
    let (seconds, status) = (clock.elapsed().as_secs_f64(), std::fs::read_to_string("/proc/self/status").unwrap());
    let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    std::fs::write("script.txt", format!("{seconds} {kilobytes}")).unwrap();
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
        build.compile("kernels");
    }
    println!("cargo:rerun-if-changed=kernels\ncargo:rustc-link-search={}\ncargo:rustc-link-lib=amdhip64", @LIB);
}"#;

const MAIN: &str = "extern \"C\" { fn launch_0(); } fn main() { std::hint::black_box(launch_0 as *const ()); }";

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES CXX HIP)
file(GLOB sources kernels/*.hip)
add_executable(app main.cpp ${sources})
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Ours,
    OursWithBindings,
    CMake,
    Cc,
    CcWithCcache,
}

pub struct Build {
    pub tool: Tool,
    pub dir: PathBuf,
    hip: Hip,
    workload: Workload,
    /// Each one gives cargo a new `OUT_DIR`.
    feature: usize,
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
    Command::new(env!("CARGO")).arg("fetch").current_dir(dir).ok();
}

pub fn on_hip_build() -> String {
    format!("hip-build = {{ path = {:?} }}", repository().join("hip-build"))
}

pub fn jobs() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

impl Build {
    /// Writes the project, and for CMake configures it.
    pub fn new(tool: Tool, workload: Workload, hip: Hip, dir: PathBuf) -> Self {
        workload.write(&dir);
        let build = Self { tool, dir, hip, workload, feature: 0 };
        let root = hip.root();
        let mut flags = vec![format!("--rocm-path={}", root.display()), format!("-isystem{}/include", root.display())];
        flags.extend(
            ["-std=c++17", "-O3", "-fPIC"].into_iter().chain(workload.rdc.then_some("-fgpu-rdc")).map(String::from),
        );
        match tool {
            Tool::CMake => build.configure(&flags.join(" ")),
            Tool::Cc | Tool::CcWithCcache => {
                flags.extend(workload.archs.iter().map(|arch| format!("--offload-arch={arch}")));
                let script = CC_SCRIPT
                    .replace("@FLAGS", &format!("{flags:?}"))
                    .replace("@CLANG", &format!("{:?}", hip.tool("clang++")));
                let script = script.replace("@LIB", &format!("{:?}", root.join("lib")));
                write_package(&build.dir, "cc = { version = \"1\", features = [\"parallel\"] }", &script, MAIN, "");
            }
            Tool::Ours | Tool::OursWithBindings => {
                let (archs, rdc, bindings) = (workload.archs, workload.rdc, tool == Tool::OursWithBindings);
                let settings = format!("[package.metadata.hip]\narchs = {archs:?}\nrdc = {rdc}\nbindings = {bindings}");
                let include = if bindings { "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));" } else { "" };
                write_package(&build.dir, &on_hip_build(), OUR_SCRIPT, &format!("{MAIN}{include}"), &settings);
            }
        }
        build
    }

    fn configure(&self, flags: &str) {
        fs::write(self.dir.join("CMakeLists.txt"), CMAKE_LISTS).unwrap();
        fs::write(self.dir.join("main.cpp"), "int main() {}").unwrap();
        let mut cmake = self.command(toolchains_dir().join("conda-tools/bin/cmake"));
        cmake.args([
            "-GNinja",
            "-Bbuild",
            "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined",
            &format!("-DCMAKE_HIP_FLAGS={flags}"),
        ]);
        cmake.arg(format!("-DCMAKE_HIP_COMPILER={}", self.hip.tool("clang++").display()));
        cmake.arg(format!("-DCMAKE_HIP_COMPILER_ROCM_ROOT={}", toolchains_dir().join("cmake-root/usr").display()));
        cmake.arg(format!("-DCMAKE_HIP_ARCHITECTURES={}", self.workload.archs.join(";"))).ok();
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let launcher = if self.tool == Tool::CcWithCcache { "ccache " } else { "" };
        command
            .env("CXX", format!("{launcher}{}", self.hip.tool("clang++").display()))
            .env("ROCM_PATH", self.hip.root());
        command.env("CCACHE_DIR", self.dir.join("ccache")).env("CARGO_TARGET_DIR", self.dir.join("target"));
        for name in
            ["RUSTC_WRAPPER", "HIP_BUILD_CACHE", "HIP_OFFLOAD_ARCH", "HIPFLAGS", "CARGO_MAKEFLAGS", "LD_LIBRARY_PATH"]
        {
            command.env_remove(name);
        }
        command.current_dir(&self.dir);
        command
    }

    pub fn run(&self) {
        let mut command = self.command(if self.tool == Tool::CMake { "ninja" } else { env!("CARGO") });
        match self.tool {
            Tool::CMake => command.arg("-Cbuild"),
            _ => command.args(["build", "--release", "--offline", &format!("--features=f{}", self.feature)]),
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
            fs::write(self.dir.join("build.rs"), "fn main() { std::process::exit(1) }").unwrap();
            self.command(env!("CARGO")).args(["build", "--release"]).run().fails_with(&["custom build command"]);
            fs::write(self.dir.join("build.rs"), script).unwrap();
        }
        self.command(env!("CARGO")).args(["clean", "--release", "-p", "app"]).ok();
        for cache in ["target/hip-cache", "ccache"] {
            let _ = fs::remove_dir_all(self.dir.join(cache));
        }
    }

    pub fn change_out_dir(&mut self) {
        self.feature += 1;
    }

    /// A tool that built less would look faster.
    pub fn check_product(&self) {
        let program = self.dir.join(if self.tool == Tool::CMake { "build/app" } else { "target/release/app" });
        let code_objects = CodeObject::all_in(&program);
        assert!(
            self.workload.archs.iter().all(|arch| code_objects.iter().any(|code| code.arch == *arch)),
            "{program:?}"
        );
    }

    /// The seconds and megabytes of the last run of our build script.
    pub fn script_figures(&self) -> (f64, f64) {
        let text = fs::read_to_string(self.dir.join("script.txt")).unwrap();
        let (seconds, kilobytes) = text.split_once(' ').unwrap();
        (seconds.parse().unwrap(), kilobytes.parse::<f64>().unwrap() / 1024.0)
    }
}
