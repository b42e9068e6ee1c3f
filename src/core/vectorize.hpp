#pragma once

/// Compiles a function of plain loops for AVX-512, AVX2 and the baseline; the loader picks one. It
/// covers what the function inlines, so put it on the leaf, below any `parallel_for`.
/// Clang cannot clone templates, and gets the baseline alone.
#if defined(__x86_64__) && !defined(__clang__)
#define RONDO_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define RONDO_VECTORIZED
#endif
