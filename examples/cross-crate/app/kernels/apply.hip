#include <hip/hip_runtime.h>

#include <device_math.h>

/// Replaces one value for each thread.
__global__ void apply(int *values) { values[threadIdx.x] = biased_square(values[threadIdx.x]); }
