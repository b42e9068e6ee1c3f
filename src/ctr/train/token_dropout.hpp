// Trains each field's row for unknown tokens, by letting it stand in for known tokens at random.
//
// A token that the training rows hold n times is replaced with probability s / (s + n), as in the
// word dropout of Kiperwasser and Goldberg (2016). The row thus learns from about s examples of
// every token, and so predicts what a token of which nothing is known yet does on average. Without
// this, it would learn only from the few examples whose tokens are below their min-count.
#pragma once

#include "core/random.hpp"
#include "ctr/data/batch.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

struct TokenDropout {
  /// Replaces ids in a step's batch. The draws depend on the step and on each example's position in
  /// it, and so not on the ranks. Unless `strength` is 0, the transform must have counts.
  void apply(Batch& batch, const table::Transform& transform, std::size_t step) const;

  double strength = 0;  ///< This is s.
  Random noise{0};
};

}  // namespace rondo::ctr
