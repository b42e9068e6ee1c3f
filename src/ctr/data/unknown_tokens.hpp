// Warns of columns whose tokens the model does not know.
#pragma once

#include "ctr/data/batch_reader.hpp"

namespace rondo::ctr {

/// Detects columns whose tokens are out of the vocabulary far more often than in training, as when
/// a file spells them in another way.
class UnknownTokens {
 public:
  /// `transform` must outlive it.
  explicit UnknownTokens(const table::Transform& transform)
      : transform_(transform), counts_(2 * transform.rare_shares().size()) {}

  void add(const Batch& batch);
  /// Collective. Sums the counts over the ranks, and logs a warning for each such column.
  void warn(const ClickLog& log) &&;

 private:
  const table::Transform& transform_;
  // For each field, it counts all tokens and then the unknown ones.
  std::vector<std::uint64_t> counts_;
};

}  // namespace rondo::ctr
