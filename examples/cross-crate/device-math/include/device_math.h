#pragma once

/// `x` squared, plus `bias`.
__device__ int biased_square(int x);
