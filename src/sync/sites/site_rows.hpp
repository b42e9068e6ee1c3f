// Local steps cannot learn how sites differ. If one site's click rate is higher, its dense weights
// absorb that within a few steps, and the mean over the sites then cancels it. The embedding rows
// that tell the sites apart, such as a country's, thus never get a gradient for it.
//
// So after a merge, each site fits just those rows to the merged model, while all else is held
// fixed. They are the rows that its batches always use, and that some other site's batches seldom
// do.
#pragma once

#include <map>

#include "store/sharded_table.hpp"
#include "sync/link/sparse_update.hpp"

namespace rondo::sync {

/// Finds and trains such rows in one rank's shard of one table. Call the functions in this order.
class SiteRows {
 public:
  /// This many batches show which rows are frequent, and this many more train them.
  static constexpr std::size_t kCountedBatches = 4;
  static constexpr std::size_t kTrainedBatches = 48;

  SiteRows(store::ShardedTable& table, std::size_t part) : table_(table), part_(part) {}

  /// Counts the rows of one batch.
  void count(const store::OwnRows& gradients);
  /// Returns a 1 for each row that is not rare here. The result is one value wide.
  SparseUpdate votes() const;
  /// Takes the sum of all sites' votes, keeps the rows that are this site's own, and returns them.
  std::vector<std::uint32_t> choose(const SparseUpdate& sum, float of_all_sites);
  /// Makes a step of Adam on the chosen rows. `batch` counts from 0.
  void train(const store::OwnRows& gradients, std::size_t batch, float learning_rate);
  /// Puts the rows back as they were, and returns what training had changed.
  SparseUpdate take_changes();

 private:
  struct Row {
    std::vector<float> start, first_moment, second_moment;
  };

  store::ShardedTable& table_;
  std::size_t part_;
  std::map<std::uint32_t, std::size_t> uses_;  // It has the number of batches that use each slot.
  std::map<std::uint32_t, Row> chosen_;
};

}  // namespace rondo::sync
