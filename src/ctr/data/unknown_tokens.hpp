// Warns of columns whose tokens the model does not know.
#pragma once

#include "ctr/data/batch_reader.hpp"

namespace rondo::ctr {

/// Notices columns whose tokens are unknown far more often than in training, as when a file spells
/// them in another way.
class UnknownTokens {
 public:
  /// `transform` must outlive it.
  explicit UnknownTokens(const table::Transform& transform)
      : transform_(transform), counts_(2 * transform.rare_shares().size()) {}

  void add(const Batch& batch);
  /// Collective.
  void warn(const ClickLog& log) &&;

 private:
  const table::Transform& transform_;
  std::vector<std::uint64_t> counts_;  // For each field: its tokens, then the unknown ones.
};

}  // namespace rondo::ctr
