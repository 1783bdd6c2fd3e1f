//! The sources that every tool builds.

use std::fs;
use std::path::Path;

use hip_tests::ggml;

use crate::timing::ROUNDS;
use crate::tool::Tool;

const ONE_ARCH: &[&str] = &["gfx90a"];
const THREE_ARCHS: &[&str] = &["gfx90a", "gfx942", "gfx1100"];
const EIGHT_ARCHS: &[&str] = &[
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1201",
];

const COMMON: &str = "#pragma once
#include <hip/hip_runtime.h>

constexpr int BLOCK = 256;
__device__ float other_file(float x);

template <class T> __device__ T block_sum(T value) {
    __shared__ T partial[BLOCK];
    partial[threadIdx.x] = value;
    for (int step = BLOCK / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    return partial[0];
}
";

const SMALL: &str = "#include \"common.h\"

__global__ void transform_@N(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = @F(in[i]) * @EDIT + expf(-in[i]);
}

__global__ void reduce_@N(const float *in, float *sums, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = block_sum(i < n ? in[i] : 0.0f);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

extern \"C\" int launch_@N(float *in, float *out, int n) {
    transform_@N<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(in, out, n);
    reduce_@N<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(out, in, n);
    return hipGetLastError();
}
";

const ROCPRIM: &str = "#include <hip/hip_runtime.h>
#include <cstring>
#include <rocprim/rocprim.hpp>

struct Combine_@N {
    __host__ __device__ float operator()(float a, float b) const { return a * @EDIT + b; }
};

extern \"C\" int launch_@N(float *in, float *out, int n) {
    size_t bytes = 1 << 20;
    return rocprim::@CALL;
}
";

const ALGORITHMS: [&str; 4] = [
    "reduce(out + n, bytes, in, out, 0.0f, n, Combine_@N())",
    "inclusive_scan(out + n, bytes, in, out, n, Combine_@N())",
    "adjacent_difference(out + n, bytes, in, out, n, Combine_@N())",
    "transform(in, in + n, out, n, Combine_@N())",
];

/// One value that is not zero is enough to put the whole array in the code object.
const LARGE_ARRAY: &str = "#include <hip/hip_runtime.h>

__device__ int table[(200 << 20) / sizeof(int)] = {1};

__global__ void look_up_@N(int *out) { *out = table[*out]; }

extern \"C\" void launch_@N(int *out) { look_up_@N<<<1, 1>>>(out); }
";

/// Where ggml is edited: the sum in the kernel of scale.cu, and the middle of common.cuh.
const GGML_SOURCE: &str = "ggml/src/ggml-cuda/scale.cu";
const GGML_SUM: &str = "(x[i]) + bias";
const GGML_FUNCTION: &str = "static __device__ __forceinline__ float ggml_cuda_e8m0_to_fp32(";

#[derive(Clone, Copy)]
pub enum Sources {
    /// Copies of a template. `@N` is a copy's number, and `kernel` is part of a kernel's name.
    Generated {
        files: usize,
        template: &'static str,
        kernel: &'static str,
    },
    Ggml(&'static [ggml::Source]),
}

#[derive(Clone, Copy)]
pub enum Edit {
    /// Changes the code of one source's kernel.
    Kernel,
    /// Adds to the header that all of ggml includes, which shifts the lines below.
    UnusedFunction,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub sources: Sources,
    pub archs: &'static [&'static str],
    pub rdc: bool,
    pub thin_lto: bool,
    pub edit: Option<Edit>,
    /// In the order of their turns, starting with `Tool::Ours`.
    pub tools: &'static [Tool],
    /// The most cold builds for each tool.
    pub rounds: usize,
}

const fn small(files: usize) -> Sources {
    Sources::Generated {
        files,
        template: SMALL,
        kernel: "transform_@N",
    }
}

const OURS_AND_CMAKE: &[Tool] = &[Tool::Ours, Tool::CMake];

const BASE: Workload = Workload {
    name: "",
    sources: small(12),
    archs: THREE_ARCHS,
    rdc: false,
    thin_lto: false,
    edit: Some(Edit::Kernel),
    tools: &[Tool::Ours, Tool::CMake, Tool::Cc, Tool::CcWithCcache],
    rounds: ROUNDS,
};

pub const ALL: [Workload; 9] = [
    Workload {
        name: "12 files",
        tools: &[
            Tool::Ours,
            Tool::CMake,
            Tool::OursWithBindings,
            Tool::Cc,
            Tool::CcWithCcache,
        ],
        ..BASE
    },
    Workload {
        name: "RDC",
        rdc: true,
        ..BASE
    },
    Workload {
        name: "RDC thin",
        rdc: true,
        thin_lto: true,
        tools: OURS_AND_CMAKE,
        ..BASE
    },
    Workload {
        name: "8 archs",
        sources: small(1),
        archs: EIGHT_ARCHS,
        edit: None,
        ..BASE
    },
    Workload {
        name: "rocPRIM",
        sources: Sources::Generated {
            files: 4,
            template: ROCPRIM,
            kernel: "Combine_@N",
        },
        ..BASE
    },
    Workload {
        name: "120 files",
        sources: small(120),
        tools: OURS_AND_CMAKE,
        ..BASE
    },
    Workload {
        name: "ggml light",
        sources: Sources::Ggml(ggml::LIGHT),
        archs: ONE_ARCH,
        tools: &[Tool::Ours, Tool::CMake, Tool::OursWithNoSetting],
        ..BASE
    },
    Workload {
        name: "ggml heavy",
        sources: Sources::Ggml(ggml::HEAVY),
        archs: ONE_ARCH,
        edit: Some(Edit::UnusedFunction),
        tools: OURS_AND_CMAKE,
        rounds: 2,
        ..BASE
    },
    Workload {
        name: "memory",
        sources: Sources::Generated {
            files: 1,
            template: LARGE_ARRAY,
            kernel: "look_up_@N",
        },
        archs: ONE_ARCH,
        edit: None,
        tools: &[Tool::Ours],
        rounds: 1,
        ..BASE
    },
];

impl Workload {
    pub fn write(&self, dir: &Path) {
        let Sources::Generated {
            files, template, ..
        } = self.sources
        else {
            return ggml::copy_into(dir);
        };
        fs::create_dir_all(dir.join("kernels")).unwrap();
        fs::write(dir.join("kernels/common.h"), COMMON).unwrap();
        for index in 0..files {
            let mut text = template
                .replace("@CALL", ALGORITHMS[index % ALGORITHMS.len()])
                .replace("@N", &index.to_string())
                .replace("@EDIT", "0.5f")
                .replace("@F", if self.rdc { "other_file" } else { "sqrtf" });
            if self.rdc && index + 1 == files {
                text += "__device__ float other_file(float x) { return sqrtf(x); }\n";
            }
            fs::write(dir.join(format!("kernels/k{index}.hip")), text).unwrap();
        }
    }

    /// Makes edit number `count`, from 1. Each gives text that no cache has seen.
    pub fn edit(&self, dir: &Path, count: usize) {
        let (old, new) = (format!("{}.5f", count - 1), format!("{count}.5f"));
        match (self.edit.unwrap(), self.sources) {
            (Edit::Kernel, Sources::Generated { .. }) => {
                replace(&dir.join("kernels/k0.hip"), &old, &new)
            }
            (Edit::Kernel, Sources::Ggml(_)) => {
                replace(
                    &dir.join(GGML_SOURCE),
                    GGML_SUM,
                    &format!("{GGML_SUM} * {new}"),
                );
            }
            (Edit::UnusedFunction, _) => {
                let function =
                    format!("inline __device__ int unused_{count}(int x) {{\n    return x;\n}}");
                let header = dir.join(ggml::COMMON_HEADER);
                replace(
                    &header,
                    GGML_FUNCTION,
                    &format!("{function}\n\n{GGML_FUNCTION}"),
                );
            }
        }
    }

    /// For each source, an identifier in the name of a kernel that only it has.
    pub fn kernels(&self) -> Vec<String> {
        match self.sources {
            Sources::Generated { files, kernel, .. } => (0..files)
                .map(|index| kernel.replace("@N", &index.to_string()))
                .collect(),
            Sources::Ggml(sources) => sources.iter().map(|source| source.kernel.into()).collect(),
        }
    }
}

fn replace(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert_eq!(
        text.matches(old).count(),
        1,
        "`{old}` must be in {path:?} once"
    );
    fs::write(path, text.replace(old, new)).unwrap();
}
