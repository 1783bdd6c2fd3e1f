//! The sources that every tool builds.

use std::fs;
use std::path::Path;

const THREE_ARCHS: &[&str] = &["gfx90a", "gfx942", "gfx1100"];
const EIGHT_ARCHS: &[&str] = &["gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1201"];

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

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub files: usize,
    pub archs: &'static [&'static str],
    pub rdc: bool,
    template: &'static str,
}

const TWELVE: Workload = Workload { name: "12 files", files: 12, archs: THREE_ARCHS, rdc: false, template: SMALL };

pub const ALL: [Workload; 5] = [
    TWELVE,
    Workload { name: "RDC", rdc: true, ..TWELVE },
    Workload { name: "8 archs", files: 1, archs: EIGHT_ARCHS, ..TWELVE },
    Workload { name: "rocPRIM", files: 4, template: ROCPRIM, ..TWELVE },
    Workload { name: "120 files", files: 120, ..TWELVE },
];

impl Workload {
    pub fn write(&self, dir: &Path) {
        fs::create_dir_all(dir.join("kernels")).unwrap();
        fs::write(dir.join("kernels/common.h"), COMMON).unwrap();
        (0..self.files).for_each(|index| self.write_source(dir, index, 0));
    }

    /// Each `version` has another constant in a kernel.
    pub fn write_source(&self, dir: &Path, index: usize, version: usize) {
        let mut text = self.template.replace("@CALL", ALGORITHMS[index % 4]).replace("@N", &index.to_string());
        text = text
            .replace("@EDIT", &format!("{version}.5f"))
            .replace("@F", if self.rdc { "other_file" } else { "sqrtf" });
        if self.rdc && index + 1 == self.files {
            text += "__device__ float other_file(float x) { return sqrtf(x); }\n";
        }
        fs::write(dir.join(format!("kernels/k{index}.hip")), text).unwrap();
    }
}
