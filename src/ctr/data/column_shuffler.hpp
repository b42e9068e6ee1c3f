// Gives each row of a log the value that another row has in one column. A model that depends on the
// column then does worse, by what is known as its permutation importance (Breiman, 2001).
//
// The other rows come from a second reader, which shuffles the whole log as training does. So they
// are unrelated even in a sorted log, and do not depend on the ranks.
#pragma once

#include "ctr/data/batch_reader.hpp"

namespace rondo::ctr {

class ColumnShuffler {
 public:
  /// Collective. The log and the transform must outlive the object.
  ColumnShuffler(const ClickLog& log, const table::Transform& transform, table::Column column,
                 std::size_t batch_size);

  /// Collective. Replaces the column's ids and dense features in a step's batch.
  void apply(std::size_t step, Batch& batch);

 private:
  void replace_bag(std::size_t bag, Batch& batch) const;

  const table::Transform& transform_;
  table::Column column_;
  BatchReader reader_;
  Batch others_;
};

}  // namespace rondo::ctr
