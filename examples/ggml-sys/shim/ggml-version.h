/* ggml's CMake build generates this file. */
#pragma once

#define GGML_VERSION "0.26.0"
#define GGML_COMMIT "unknown"
