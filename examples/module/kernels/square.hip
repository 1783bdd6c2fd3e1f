#include <hip/hip_runtime.h>

/// Squares each of the `n` values.
extern "C" __global__ void square(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] *= values[i];
}
