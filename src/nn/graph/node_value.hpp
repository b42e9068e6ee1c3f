// What flows between the operations of a graph network.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/sparse_features.hpp"
#include "nn/graph/edges.hpp"

namespace rondo::nn {

/// Features that are nearly all zeros. Terms that read them apply their dropout on the way.
struct SparseFeatures {
  kernels::NonZeros table;
  float dropout = 0;
  std::string name{};  ///< Of the dropout's draws.
};

/// A matrix with a row a node. Unlike a `Value`, it may have several consumers, and its rows may
/// lie in a store.
///
/// Its gradient is never written out. A consumer has far fewer rows, since each draws on many
/// neighbours, so it leaves the gradient of its own sums here, and the producer pulls from those a
/// tile at a time. That saves a step its largest buffer, and two trips to memory.
class NodeValue {
 public:
  NodeValue(std::size_t columns, Precision precision, bool wants_gradient)
      : columns_(columns), precision_(precision), wants_gradient_(wants_gradient) {}

  std::size_t columns() const { return columns_; }
  Precision precision() const { return precision_; }
  bool wants_gradient() const { return wants_gradient_; }
  const IndexedRows& rows() const { return rows_; }

  /// The same values as the table that it will borrow, or null. Set it before anything reads this
  /// value; only terms with weights may then do so.
  const SparseFeatures* sparse() const { return sparse_.get(); }
  void set_sparse(std::unique_ptr<SparseFeatures> sparse) { sparse_ = std::move(sparse); }

  // Each of these gives it new rows, whose gradient is zero.
  /// Its storage goes on to a multiple of `padding` rows.
  Tensor allocate(std::size_t rows, std::size_t padding = 1);
  void borrow(const IndexedRows& rows);

  /// Makes each later `allocate` leave room for so many rows that another operation supplies.
  void reserve_spare(std::size_t rows) { spare_rows_ = rows; }
  /// Appends those to the allocated rows, and returns them.
  Tensor append_spare();

  /// A consumer summed the rows along `edges`, and those sums have `gradient`, which must last
  /// until the backward pass ends.
  void add_gradient(const Edges& edges, const Tensor& gradient);
  /// The gradient of some rows of `rows().table`. Threads may call it at once.
  void read_gradient(Range rows, MatrixView<float> gradient) const;

 private:
  struct Part {
    Edges reversed;
    Tensor gradient;
  };

  std::size_t columns_;
  Precision precision_;
  bool wants_gradient_;
  Buffer<std::byte> storage_;
  std::size_t spare_rows_ = 0;
  IndexedRows rows_;
  std::unique_ptr<SparseFeatures> sparse_;
  std::vector<Part> parts_;  // Kept from step to step, for their storage.
  std::size_t part_count_ = 0;
};

}  // namespace rondo::nn
