#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

namespace tune {
constexpr size_t BLOCK = 64;
}

/// `tune::BLOCK` numbers that share a scale.
struct Quantized {
    __half scale;
    signed char values[tune::BLOCK];
};

/// Each block of threads expands one element of `blocks`.
__global__ __launch_bounds__(tune::BLOCK) void dequantize(const Quantized *blocks, float *out) {
    const Quantized &own = blocks[blockIdx.x];
    out[blockIdx.x * tune::BLOCK + threadIdx.x] = __half2float(own.scale) * own.values[threadIdx.x];
}
