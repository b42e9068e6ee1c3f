// Finishes a pass after a resume in which the rows are divided differently among hosts or ranks.
//
// With per-host or per-rank files, the order of a pass depends on how many rows each group of ranks
// holds (data_order.hpp). A run that resumes with another division replays the order under the
// earlier ones, to learn which rows the pass has not used yet. The rest of the pass is an order
// over those rows alone, so that the pass still uses every row exactly once.
#pragma once

#include <span>
#include <vector>

#include "ctr/data/data_order.hpp"

namespace rondo::ctr {

/// How a log is divided among groups of ranks, from some step on.
struct RowDistribution {
  std::size_t first_step = 0;
  std::vector<std::size_t> group_rows;
};

/// A set of rows as ascending runs, in which a row can be found by its index.
class RowRuns {
 public:
  /// The runs may come in any order, and must not overlap.
  explicit RowRuns(std::vector<Range> runs);

  std::size_t size() const { return starts_.back(); }
  /// Returns the rows that lie in `rows`, numbered from its beginning.
  RowRuns within(Range rows) const;
  /// Returns the rows at these runs of indices.
  std::vector<Range> at(std::span<const Range> indices) const;

 private:
  std::vector<Range> runs_;
  std::vector<std::size_t> starts_{0};  // The index of each run's first row, and then the size.
};

struct RestOfPass {
  /// `history` has two or more divisions of one log. The first holds at the start of a pass, and
  /// the others begin within that pass. `group` is this rank's in the last one.
  static RestOfPass plan(std::span<const RowDistribution> history, std::size_t group,
                         const OrderOptions& options);

  Range steps;      ///< The run's steps that finish the pass.
  RowRuns rows;     ///< This group's unused rows, by their numbers in its own files.
  DataOrder order;  ///< It orders the indices of those rows. Its steps count from `steps.begin`.
};

}  // namespace rondo::ctr
