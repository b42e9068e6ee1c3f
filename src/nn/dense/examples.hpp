// Defines the batch that a dense network reads.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// A rank's share of a batch, with its embeddings fetched. `InputShape` describes its floats, ids
/// and offsets. All members are views of the device's memory, which the maker of the batch keeps
/// alive.
struct Examples : Batch {
  std::size_t count() const { return floats.rows; }

  MatrixView<const float> floats{};  ///< [examples × numbers]
  MatrixView<const float> rows{};    ///< These rows of the table include all that the batch uses.
  std::span<const std::uint32_t> index{};  ///< The row in `rows` of each id.
  /// [examples × bags + 1]: where each bag begins in `index`. It may be empty without bags.
  std::span<const std::size_t> bag_offsets{};

  // Only training needs the last two.

  /// The backward pass writes the gradient of `rows` here.
  MatrixView<float> row_gradients{};
  /// Each example's position in the whole batch. Dropout draws by it, so that a mask does not
  /// depend on which rank has the example.
  std::span<const std::uint32_t> positions{};
};

}  // namespace rondo::nn
