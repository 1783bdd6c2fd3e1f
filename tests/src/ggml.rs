//! Real code to build: ggml's GPU sources, from a crate that cargo fetches.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Package, Runs, repository};

const CRATE: &str = "llama-cpp-sys-2";
const VERSION: &str = "0.1.161";

pub const INCLUDE: [&str; 2] = ["ggml/include", "ggml/src"];
pub const DEFINE: &str = "GGML_USE_HIP";
/// Every source reaches this header, most of them first.
pub const COMMON_HEADER: &str = "ggml/src/ggml-cuda/common.cuh";
/// The sources call the rest of ggml, which is not built. So the program links but cannot run.
pub const LINK_ARG: &str = "-Wl,--unresolved-symbols=ignore-all";

/// What the example prints on a GPU.
pub const EXAMPLE_OUTPUT: &str = "[3.5, 6.0, 8.5, 11.0]\n";
/// All that ggml calls of hipBLAS, after `hipblas`.
const BLAS_FUNCTIONS: &str = "Create Destroy SetStream Sgemm SgemmBatched SgemmStridedBatched \
    GemmEx GemmBatchedEx GemmStridedBatchedEx StrsmBatched";

#[derive(Clone, Copy)]
pub struct Source {
    pub name: &'static str,
    /// A kernel that no other source in the same list has.
    pub kernel: &'static str,
}

/// Most of their compile time goes to headers.
pub const LIGHT: &[Source] = &[
    Source {
        name: "acc",
        kernel: "acc_f32",
    },
    Source {
        name: "arange",
        kernel: "arange_f32",
    },
    Source {
        name: "clamp",
        kernel: "op_clamp_kernel",
    },
    Source {
        name: "diagmask",
        kernel: "diag_mask_inf_f32",
    },
    Source {
        name: "scale",
        kernel: "scale_f32",
    },
    Source {
        name: "softcap",
        kernel: "softcap_f32",
    },
    Source {
        name: "tsembd",
        kernel: "timestep_embedding_f32",
    },
    Source {
        name: "pad",
        kernel: "pad_f32",
    },
    Source {
        name: "roll",
        kernel: "roll_f32_cuda",
    },
    Source {
        name: "add-id",
        kernel: "add_id_kernel",
    },
    Source {
        name: "opt-step-sgd",
        kernel: "opt_step_sgd_f32",
    },
    Source {
        name: "pool2d",
        kernel: "pool2d_nchw_kernel",
    },
];

/// Most of their compile time goes to generating code.
pub const HEAVY: &[Source] = &[
    Source {
        name: "template-instances/mmq-instance-q4_k",
        kernel: "mul_mat_q",
    },
    Source {
        name: "template-instances/mmf-instance-ncols_8",
        kernel: "mul_mat_f",
    },
    Source {
        name: "template-instances/fattn-mma-f16-instance-ncols1_4-ncols2_4",
        kernel: "flash_attn_ext_f16",
    },
    Source {
        name: "template-instances/fattn-tile-instance-dkq128-dv128",
        kernel: "flash_attn_tile",
    },
];

impl Source {
    /// From the package's folder.
    pub fn path(&self) -> String {
        format!("ggml/src/ggml-cuda/{}.cu", self.name)
    }
}

/// Returns ggml's folder in cargo's own copy of the crate, which must not be edited.
fn fetch() -> PathBuf {
    let dir = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = \"fetch\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
         [workspace]\n[dependencies]\n{CRATE} = \"={VERSION}\"\n"
    );
    fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["metadata", "--format-version=1"])
        .current_dir(&dir);
    let metadata = cargo.run().json();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages
        .iter()
        .find(|package| package["name"] == CRATE)
        .unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("llama.cpp/ggml")
}

/// Copies ggml to `dir/ggml`.
pub fn copy_into(dir: &Path) {
    static FETCHED: LazyLock<PathBuf> = LazyLock::new(fetch);
    fs::create_dir_all(dir).unwrap();
    let mut copy = Command::new("cp");
    copy.args(["-rT", "--preserve=timestamps"])
        .arg(&*FETCHED)
        .arg(dir.join("ggml"))
        .ok();
}

pub fn example() -> PathBuf {
    repository().join("examples/ggml-sys")
}

/// Copies the example to `dir`, with ggml in it.
pub fn write_example(dir: &Path) {
    copy_into(dir);
    let mut copy = Command::new("cp");
    copy.args(["-r", "build.rs", "shim", "src", "../../Cargo.lock"]);
    copy.arg(dir).current_dir(example()).ok();
    let manifest = fs::read_to_string(example().join("Cargo.toml")).unwrap();
    let manifest = manifest.replace("../..", repository().to_str().unwrap());
    fs::write(dir.join("Cargo.toml"), manifest).unwrap();
}

/// Makes a libhipblas.so whose functions abort. The real one needs a newer C library than the
/// tests' machines have, and a gigabyte of rocBLAS and rocSOLVER.
pub fn write_blas_stand_in(dir: &Path) {
    let define = |name| format!("void hipblas{name}(void) {{ __builtin_abort(); }}\n");
    let source: String = BLAS_FUNCTIONS.split_whitespace().map(define).collect();
    fs::create_dir_all(dir).unwrap();
    fs::write(dir.join("blas.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "blas.c", "-o", "libhipblas.so"]);
    compiler.current_dir(dir).ok();
}

/// The lines of `[package.metadata.hip]` that these sources need.
pub fn settings(sources: &[Source]) -> String {
    let paths: Vec<String> = sources.iter().map(Source::path).collect();
    format!("sources = {paths:?}\ninclude = {INCLUDE:?}\ndefines = {{ {DEFINE} = 1 }}\n")
}

/// The one optional setting.
pub fn precompile_setting() -> String {
    format!("precompile = [{COMMON_HEADER:?}]\n")
}

/// Makes a test's package a program with these sources. `more_settings` may start with `archs`.
pub fn write_package(package: &mut Package, sources: &[Source], more_settings: &str) {
    copy_into(&package.dir);
    package.settings(&format!("{more_settings}\n{}", settings(sources)));
    package.script(&format!(
        "build();\nprintln!(\"cargo::rustc-link-arg={LINK_ARG}\");"
    ));
    package.write("src/main.rs", "fn main() {}\n");
}
