#pragma once

// With `rdc = true`, device code can use these from any file.
extern __device__ int offset;
__device__ int scale(int x);
