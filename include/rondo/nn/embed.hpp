#pragma once

#include <cstdint>
#include <span>

#include "rondo/nn/network.hpp"

namespace rondo::nn {

/// What a batch feeds to `embed`. Set it before each forward pass.
struct EmbedInput {
  MatrixView<const float> rows;          ///< The distinct table rows that the batch uses.
  std::span<const std::uint32_t> index;  ///< [examples × fields]: which of them each field has.
  MatrixView<const float> numbers;       ///< [examples × numbers]
  MatrixView<float> row_gradients;       ///< Shaped like `rows`; the backward pass fills it.
};

/// For each example: its fields' rows, each `width` wide, then its numbers, side by side.
Value& embed(Network& network, const EmbedInput& input, std::size_t fields, std::size_t width,
             std::size_t numbers);

}  // namespace rondo::nn
