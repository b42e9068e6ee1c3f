// The examples that one rank trains on or scores in a step.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/id_set.hpp"
#include "core/matrix_view.hpp"

namespace rondo::ctr {

/// It owns its arrays, so it stays valid while later batches are read.
struct Batch {
  std::size_t size() const { return bad_rows.size(); }
  MatrixView<const float> float_rows() const { return {floats.data(), size(), floats_per_row}; }
  /// Returns the ids in one of an example's bags.
  std::span<const RowId> bag(std::size_t example, std::size_t index) const {
    const std::size_t* const offset = &bag_offsets[example * bags_per_row + index];
    return ids.span().subspan(offset[0], offset[1] - offset[0]);
  }
  /// Whether an example only holds the place of a row that could not be read. Its values are zeros,
  /// and its bags and its carried cells are empty.
  bool is_bad(std::size_t example) const { return bad_rows[example] != 0; }

  Buffer<float> labels;  ///< [examples × targets], with NaN for a missing one.
  std::size_t labels_per_row = 1;
  Buffer<float> weights;  ///< It is empty if the log has no weights.
  // `InputShape` describes these three.
  Buffer<float> floats;
  Buffer<RowId> ids;
  std::vector<std::size_t> bag_offsets;
  std::size_t floats_per_row = 0;
  std::size_t bags_per_row = 0;
  /// [examples × carried columns]: the text of the columns that identify or group the examples.
  std::vector<std::string> carried;
  std::vector<std::uint8_t> bad_rows;
  std::vector<std::uint32_t> positions;  ///< Each example's place among all those of the step.
  std::size_t examples_in_step = 0;      ///< This counts over all ranks.
};

}  // namespace rondo::ctr
