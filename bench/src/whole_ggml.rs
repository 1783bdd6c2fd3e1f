//! All of ggml for one arch, by examples/ggml-sys and by ggml's own CMake build, each timed once.

use std::fs;
use std::path::Path;

use hip_tests::{CodeObject, Hip, Machine, Runs, built, ggml, toolchains_dir};

use crate::table::{self, Times};
use crate::timing::seconds;
use crate::tool::{Tool, cmake_options, command_in, jobs};

pub const NAME: &str = "whole ggml";
const ARCH: &str = "gfx90a";
const EDITED: &str = "ggml/src/ggml-cuda/scale.cu";
/// A light source, the back end's own, an instance of each heavy family, and both host languages.
const VERIFIED: &str = "scale.cu norm.cu ggml-cuda.cu mmq-instance-q4_k.cu \
    mmf-instance-ncols_8.cu fattn-vec-instance-q8_0-q8_0.cu ggml.c ggml.cpp";

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.21)
project(app C CXX)
add_subdirectory(ggml)
add_executable(app main.c)
target_link_libraries(app ggml)
";
const MAIN: &str =
    "#include <ggml-backend.h>\nint main(void) { return !ggml_backend_reg_count(); }";
/// The parts of ggml that the example has.
const CMAKE_OPTIONS: &str = "-DCMAKE_BUILD_TYPE=Release -DGGML_HIP=ON -DGGML_CPU=OFF \
    -DGGML_OPENMP=OFF -DGGML_CCACHE=OFF -DBUILD_SHARED_LIBS=OFF";

/// Prints its rows, and returns a note.
pub fn measure() -> String {
    let hip = Hip::named("hip7");
    // It is kept, since these builds take long to repeat.
    let folder = built().join("whole-ggml");
    let _ = fs::remove_dir_all(&folder);
    let [ours, theirs, blas] = ["ours", "cmake", "blas"].map(|name| folder.join(name));
    ggml::write_blas_stand_in(&blas);
    ggml::write_example(&ours);
    configure(hip, &theirs, &blas);

    let command = |program: &Path, dir: &Path| {
        let mut command = command_in(program, dir, hip);
        command.env("HIP_OFFLOAD_ARCH", ARCH);
        command.envs([("LIBRARY_PATH", &blas), ("LD_LIBRARY_PATH", &blas)]);
        command
    };
    let parallel = format!("-j{}", jobs());
    let mut cargo = command(env!("CARGO").as_ref(), &ours);
    cargo.args(["build", "--release", &parallel]);
    let mut ninja = command("ninja".as_ref(), &theirs);
    ninja.args(["-Cbuild", &parallel]);
    let mut print_row = |title: &str| {
        let [we, they] = [&mut cargo, &mut ninja].map(|build| seconds(|| _ = build.ok()));
        let times = Times::from([(Tool::Ours, we), (Tool::CMake, they)]);
        table::print_row(title, Tool::Ours, &times);
    };
    print_row("all of ggml for gfx90a, cold, with hip-build's own compile");

    let program = ours.join("target/release/ggml-sys");
    let kernels = count_kernels(&program, hip);
    let their_library = theirs.join("build/ggml/src/ggml-hip/libggml-hip.a");
    assert_eq!(kernels, count_kernels(&their_library, hip));
    let machine = Machine::new(&folder.join("machine"), &[ARCH]);
    let run = || machine.host(&mut command(&program, &ours)).ok();
    assert_eq!(run(), ggml::EXAMPLE_OUTPUT);

    for dir in [&ours, &theirs] {
        let text = fs::read_to_string(dir.join(EDITED)).unwrap();
        fs::write(dir.join(EDITED), text.replace("+ bias", "+ 2 * bias")).unwrap();
    }
    print_row("a kernel in scale.cu edited");
    assert_eq!(run(), "[4.5, 7.0, 9.5, 12.0]\n");

    let mut verify = command(&built().join("cargo-hip"), &ours);
    verify.args(["verify", "--release"]);
    verify.args(
        VERIFIED
            .split_whitespace()
            .map(|it| format!("--source={it}")),
    );
    format!(
        "Both builds of all of ggml have {kernels} kernels. Ours computes the right numbers on \
         the stand-in GPU. hipBLAS is a stand-in whose functions abort. Of a sample: {}",
        verify.ok()
    )
}

fn configure(hip: Hip, dir: &Path, blas: &Path) {
    ggml::copy_into(dir);
    fs::write(dir.join("CMakeLists.txt"), CMAKE_PROJECT).unwrap();
    fs::write(dir.join("main.c"), MAIN).unwrap();
    let mut cmake = command_in(toolchains_dir().join("conda-tools/bin/cmake"), dir, hip);
    // The test toolchain has no CMake packages for these.
    let runtime = hip.root().join("lib/libamdhip64.so");
    let blas = blas.join("libhipblas.so");
    for (package, target, library) in [
        ("hip", "hip::host", &runtime),
        ("hipblas", "roc::hipblas", &blas),
        ("rocblas", "roc::rocblas", &blas),
    ] {
        let config = format!(
            "set(hip_VERSION 7.2)\nadd_library({target} INTERFACE IMPORTED GLOBAL)\n\
             target_link_libraries({target} INTERFACE {library:?})\n"
        );
        fs::write(dir.join(format!("{package}-config.cmake")), config).unwrap();
        cmake.arg(format!("-D{package}_DIR={}", dir.display()));
    }
    let flags = format!("--rocm-path={0} -isystem{0}/include", hip.root().display());
    cmake.args(cmake_options(hip, &[ARCH], &flags));
    cmake.args(CMAKE_OPTIONS.split_whitespace()).ok();
}

/// A tool that built less would look faster.
fn count_kernels(program: &Path, hip: Hip) -> usize {
    let count = |code: &CodeObject| {
        let symbols = code.through(hip, "llvm-nm", &["--dynamic", "--defined-only"]);
        symbols.lines().filter(|line| line.ends_with(".kd")).count()
    };
    CodeObject::all_in(program).iter().map(count).sum()
}
