#include <hip/hip_runtime.h>

#include "scale.h"

/// Added to every result.
__device__ int offset = 0;

__device__ int scale(int x) { return 3 * x; }
