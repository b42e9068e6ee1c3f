// Products in which one factor is mostly zeros, as a ReLU's output and its gradient are.
//
// A dense fp32 product runs near the processor's peak, so the only way to be faster is to
// multiply less. The sparse factor is compressed to its non-zeros, and each of them scales one row
// of a panel of the other factor. Nothing is approximated.
//
// Each multiplication takes a load, so this pays only below about 65% non-zeros.
#pragma once

#include <vector>

#include "kernels/cpu/sparse_rows.hpp"
#include "kernels/matmul.hpp"

namespace rondo::kernels {

/// Needs AVX2 and FMA.
class SparseMultiplier {
 public:
  /// With `is_wide` it uses AVX-512.
  explicit SparseMultiplier(bool is_wide) : size_(is_wide ? kAvx512Panels : kAvx2Panels) {}

  /// Runs an fp32 product on the calling thread's team, if that is likely to beat the dense one.
  /// The choice depends on the operands alone, so results repeat.
  bool try_run(const Product& product);

  struct Workspace {
    SparseRows rows;
    Buffer<float> panel;
    Buffer<float> sums;
  };

 private:
  PanelSize size_;
  std::vector<Workspace> workspaces_;  // One a thread.
};

}  // namespace rondo::kernels
