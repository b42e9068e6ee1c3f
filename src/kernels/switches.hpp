// Switches that turn special kernels off, so that benchmarks/kernels.py can measure what each one
// gains. A special kernel is a faster way to a result that a general method also gives. They are
// for measurement only: RONDO_DISABLE_KERNELS holds the names to turn off, separated by commas.
#pragma once

namespace rondo::kernels {

enum class Special {
  fixed_point,      ///< Multiplies bf16 as 16-bit integers (cpu/fixed), instead of in fp32.
  pruned_product,   ///< Leaves all-zero columns out of bf16 products (cpu/pruned_product.cpp).
  thin_product,     ///< Multiplies a few fp32 rows without oneDNN (cpu/thin_product.cpp).
  sparse_product,   ///< Skips the zeros of an fp32 factor (cpu/sparse_product.cpp).
  sparse_columns,   ///< Also leaves all-zero columns out of those products.
  sparse_features,  ///< Skips the zeros of node features (sparse_features.hpp).
  grouped_sums,     ///< Adds several neighbours in one sweep (cpu/aggregate.cpp).
  cached_sums,      ///< Aggregates a full batch's features only once (nn/graph/convolution.cpp).
};

/// Returns whether a kernel may run. The first call reads the variable, and throws if it holds an
/// unknown name.
bool is_enabled(Special kernel);

}  // namespace rondo::kernels
