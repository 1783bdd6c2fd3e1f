#include <hip/hip_runtime.h>

#include <string>

// The package's warning flags are for its own code.
#pragma clang diagnostic ignored "-Weverything"

extern "C" __global__ void trial(int *x) { *x += 1 + threadIdx.x; }

// It needs the device libraries.
__global__ void trial_math(float *x) { *x = sinf(*x); }

#ifndef NO_CXX_LIBRARY
// It needs the C++ library that belongs to the headers.
extern "C" size_t trial_text(const char *text) { return std::string(text).replace(0, 1, text).size(); }
#endif
