// What flows between the operations of a graph network.
#pragma once

#include <vector>

#include "rondo/nn/edges.hpp"

namespace rondo::nn {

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

  // Each of these gives it new rows, whose gradient is zero.
  Tensor allocate(std::size_t rows);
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
  std::vector<Part> parts_;  // Kept from step to step, for their storage.
  std::size_t part_count_ = 0;
};

}  // namespace rondo::nn
