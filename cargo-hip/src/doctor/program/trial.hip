#include <hip/hip_runtime.h>

#include <string>

// It needs the device libraries.
extern "C" __global__ void trial(float *x) { *x = 2 * expf(*x); }

// It needs the C++ library that belongs to the headers.
extern "C" size_t trial_text(const char *text) { return std::string(text).replace(0, 1, text).size(); }
