#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "core/input_shape.hpp"
#include "core/matrix_view.hpp"

namespace rondo::nn {

/// A rank's share of a batch, as operations see it. Set it before each forward pass.
struct Examples {
  InputShape shape;
  MatrixView<const float> rows{};          ///< Table rows, among them all that the examples use.
  std::span<const std::uint32_t> index{};  ///< For each id of each example, which of those it is.
  MatrixView<const float> floats{};

  // For training alone.
  MatrixView<float> row_gradients{};      ///< Shaped like `rows`; the backward pass fills it.
  std::span<const std::uint32_t> keys{};  ///< Each example's place in the whole batch.
  /// Collective. Sums values over all who have a share of the batch.
  std::function<void(std::span<double>)> sum_over_batch = [](std::span<double>) {};

  std::size_t count() const { return floats.rows; }
  MatrixView<const float> numbers() const { return floats.slice_columns({0, shape.numbers}); }
};

}  // namespace rondo::nn
