// Decides which rows a step trains on, as a pure function of the seed and the step.
//
// Rows form blocks of 512. A pass reads the blocks in a random order, which gives each row a
// position. Consecutive positions form windows of whole steps, and each window is shuffled in
// memory. Nothing depends on the ranks or on how the files are spelled, so neither does the model,
// and the step is all that a checkpoint needs to know of the data.
//
// A window of one step is not shuffled, since that would not change the step's rows. So with a
// large batch, a rank finds its own rows without looking at those of the others.
//
// With per-rank or per-host files, each group of ranks orders its own rows like that, and gives
// each step a share in proportion to their number. So all groups finish a pass together.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/random.hpp"
#include "core/range.hpp"

namespace rondo::ctr {

struct OrderOptions {
  std::size_t batch_size = 0;
  std::size_t window_rows = 0;   ///< Rounded down to whole steps, but at least one.
  std::optional<Random> random;  ///< Without it, the rows keep the order of the files.
};

class DataOrder {
 public:
  static constexpr std::size_t kBlockRows = 512;

  /// `group_rows` has each group's number of rows. This is the order of `group`.
  DataOrder(std::vector<std::size_t> group_rows, std::size_t group, const OrderOptions& options);

  const std::vector<std::size_t>& group_rows() const { return group_rows_; }
  std::size_t group() const { return group_; }
  const OrderOptions& options() const { return options_; }

  std::size_t steps_per_pass() const { return ceil_div(total_rows_, options_.batch_size); }
  /// Returns the step's number of examples over all groups. Only the last step of a pass may fall
  /// short of the batch size.
  std::size_t examples(std::size_t step) const;
  /// Returns how many of the step's examples come from the groups before this one.
  std::size_t examples_before(std::size_t step) const;
  std::size_t steps_per_window() const {
    return std::max<std::size_t>(1, options_.window_rows / options_.batch_size);
  }
  /// Returns the steps that share a window with `step`. Steps count on across passes.
  Range window_of(std::size_t step) const;
  /// Returns the positions that consecutive steps of one pass take from this group.
  Range positions(Range steps) const;

  /// Returns the rows at these positions in the pass of `step`, as runs of row numbers.
  std::vector<Range> rows_at(std::size_t step, Range positions);
  /// Returns the rows that this step and the later ones of its pass take from this group, in any
  /// order.
  std::vector<Range> rows_from(std::size_t step);
  /// Returns the window's permutation: its i-th example is at position result[i] within the window.
  std::vector<std::uint32_t> shuffle(Range window) const;

 private:
  /// Returns which of the first `examples` of a pass come from this group, if they are sorted by
  /// group.
  Range taken(std::size_t examples) const;
  void order_blocks(std::size_t pass);

  std::vector<std::size_t> group_rows_;
  std::size_t group_;
  std::size_t total_rows_;
  OrderOptions options_;
  std::optional<Random> random_;  // This group's random stream.

  /// These are the latest arguments and results of `taken`, which goes through all groups.
  mutable std::array<std::pair<std::size_t, Range>, 2> latest_taken_{};
  std::optional<std::size_t> ordered_pass_;
  std::vector<std::uint32_t> blocks_;
  std::size_t last_block_place_ = 0;  // Where the one block that may be short stands in `blocks_`.
};

}  // namespace rondo::ctr
