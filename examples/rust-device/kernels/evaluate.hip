#include <hip/hip_runtime.h>

// Generated from the crate in math/.
#include <my_math.h>

/// Replaces each of the `n` values with the polynomial's value there.
__global__ void evaluate(Cubic cubic, float *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = cubic_at(&cubic, values[i]);
}
