// Products of bf16 matrices without their empty columns. In a trained network, many ReLU units are
// silent for a whole batch: two in five, in the later layers of the default click model. Their
// columns are zero in the activations and in the gradients alike. Nothing is approximated.
#pragma once

#include <functional>

#include "kernels/cpu/live_columns.hpp"
#include "kernels/matmul.hpp"

namespace rondo::kernels {

/// Needs AVX-512.
class Pruner {
 public:
  /// Calls `multiply` with the product, or with a smaller one that gives its result.
  void run(const Product& product, const std::function<void(const Product&)>& multiply);

 private:
  // c[rows, columns] = a[rows, depth] · b[depth, columns]
  LiveColumns rows_, depth_, columns_;
  Buffer<std::byte> a_, b_, c_;
};

}  // namespace rondo::kernels
