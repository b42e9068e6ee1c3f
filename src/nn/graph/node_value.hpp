// The values that flow between the operations of a graph network. Their gradients are computed on
// demand, by summing the consumers' gradients along reversed edges.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/sparse_features.hpp"
#include "nn/graph/edges.hpp"

namespace rondo::nn {

/// Holds input features that are nearly all zeros. A layer applies their dropout as it reads them.
/// Only the CPU has kernels for these.
struct SparseFeatures {
  kernels::NonZeros table;
  float dropout = 0;
  std::string name{};  ///< Names the random stream of the dropout.
};

/// A [nodes × columns] matrix, which may feed several operations. It either owns its rows or
/// borrows them, for example from a feature store.
///
/// Its gradient is never stored. A consumer has far fewer rows, since each sums many neighbours. So
/// the consumer registers the gradient of its own sums here, and the producer pulls from those a
/// tile at a time. That saves a step its largest buffer, and two trips to memory.
class NodeValue {
 public:
  NodeValue(std::size_t columns, Precision precision, bool wants_gradient, kernels::Device& device)
      : device_(&device),
        columns_(columns),
        precision_(precision),
        wants_gradient_(wants_gradient),
        storage_(device) {}

  std::size_t columns() const { return columns_; }
  Precision precision() const { return precision_; }
  bool wants_gradient() const { return wants_gradient_; }
  const IndexedRows& rows() const { return rows_; }

  /// Returns a sparse copy of the table that this value borrows, or null. Set it before adding the
  /// operations that read this value, which must all be convolution terms with weights.
  const SparseFeatures* sparse() const { return sparse_.get(); }
  void set_sparse(std::unique_ptr<SparseFeatures> sparse) { sparse_ = std::move(sparse); }

  /// Returns `rows` uninitialised rows of its own, and resets the gradient to zero. The storage
  /// extends to a multiple of `padding` rows, so that a padded product may write beyond the last.
  Tensor allocate(std::size_t rows, std::size_t padding = 1);
  /// Refers to rows that the caller keeps alive, and resets the gradient to zero.
  void borrow(const IndexedRows& rows);

  /// Makes each later `allocate` leave room for `rows` more, such as a halo from other ranks.
  void reserve_spare(std::size_t rows) { spare_rows_ = rows; }
  /// Appends the reserved rows to the allocated ones, and returns them for the caller to fill.
  Tensor append_spare();

  /// Records that a consumer summed this value's rows along `edges`, and that those sums have
  /// `gradient`, which is [edges.rows() × columns] and must live until the backward pass ends.
  void add_gradient(const Edges& edges, const Tensor& gradient);
  /// Sets gradient[rows.size() × columns] to the gradient of those rows of `rows().table`. On the
  /// CPU, several threads may call it at once.
  void read_gradient(Range rows, MatrixView<float> gradient) const;

 private:
  /// Holds one consumer's contribution to the gradient.
  struct Part {
    Edges reversed;
    Tensor gradient;
  };

  kernels::Device* device_;
  std::size_t columns_;
  Precision precision_;
  bool wants_gradient_;
  Buffer<std::byte> storage_;
  std::size_t spare_rows_ = 0;
  IndexedRows rows_;
  std::unique_ptr<SparseFeatures> sparse_;
  std::vector<Part> parts_;  // These outlive a step, so that their storage is reused.
  std::size_t part_count_ = 0;
};

}  // namespace rondo::nn
