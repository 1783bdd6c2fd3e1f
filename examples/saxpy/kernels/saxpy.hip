#include <hip/hip_runtime.h>

/// Sets each of the `n` elements of `y` to `a * x + y`.
__global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
