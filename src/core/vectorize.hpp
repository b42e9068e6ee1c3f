// Chooses a loop's instruction set at run time, by GCC's function multiversioning.
#pragma once

/// Compiles a function for AVX-512, AVX2 and baseline x86-64, of which the loader picks one. That
/// covers only code that is inlined into the function, so put it on the innermost function, inside
/// any `parallel_for`. Clang cannot clone templates, and so compiles only the baseline.
#if defined(__x86_64__) && !defined(__clang__)
#define RONDO_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define RONDO_VECTORIZED
#endif
