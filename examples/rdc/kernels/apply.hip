#include <hip/hip_runtime.h>

#include "scale.h"

/// Scales each of the `n` values, and adds `offset`.
__global__ void apply(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = scale(values[i]) + offset;
}
