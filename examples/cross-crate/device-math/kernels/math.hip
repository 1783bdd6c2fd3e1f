#include <hip/hip_runtime.h>

#include "device_math.h"

/// There is one of these in the program, whichever crate's kernel reads it.
__device__ int bias = 0;

__device__ int biased_square(int x) { return x * x + bias; }
