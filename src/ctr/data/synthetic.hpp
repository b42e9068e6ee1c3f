// Generates a log in Criteo's form, for trials and benchmarks. Its fields have as many tokens as
// those of the Criteo Kaggle set, with Zipf frequencies, and its labels follow a planted model.
#pragma once

#include <cstdint>
#include <string>

#include "core/range.hpp"

namespace rondo::ctr {

struct SyntheticLog {
  /// Chooses the rows. The planted model is the same for every seed.
  std::uint64_t seed = 0;
  /// Caps a field's distinct tokens, unless 0. A model needs fewer rows to learn fewer tokens.
  std::size_t max_tokens = 0;
  bool omits_labels = false;

  /// Returns the lines with these numbers. Each is a function of the seed and its number alone.
  std::string text(Range rows) const;
};

}  // namespace rondo::ctr
