// Marks the small functions that both the CPU's kernels and a GPU's call.
#pragma once

#ifdef __CUDACC__
#define RONDO_HOST_DEVICE __host__ __device__
#else
#define RONDO_HOST_DEVICE
#endif
