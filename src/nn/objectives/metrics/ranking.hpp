// Provides what the exact AUCs share: it packs an example into a key that sorts by score, and
// counts the correctly ordered pairs of a positive and a negative example.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>

namespace rondo::nn {

/// Clamps a probability to [0, 1]. NaN becomes 0, since the caller learns of it from the loss.
inline float clamped(float probability) {
  return probability > 0 ? std::min(probability, 1.0F) : 0.0F;
}

/// Returns 2 · (the probability's bits) + label. Floats in [0, 1] sort as their bits do, and their
/// top two bits are clear, so the key fits in 31 bits.
inline std::uint32_t ranking_key(float probability, float label) {
  return 2 * std::bit_cast<std::uint32_t>(clamped(probability)) + (label > 0 ? 1 : 0);
}

/// Counts the pairs in which the positive example has the higher score, with a tie as half a pair.
/// Groups of tied examples must be added in ascending order.
struct PairCount {
  void add_tie(double tied_negatives, double tied_positives) {
    append({tied_negatives, tied_positives, tied_negatives * tied_positives / 2});
  }

  /// Adds the counts of examples that all score higher than those so far.
  void append(const PairCount& higher) {
    concordant_pairs += higher.concordant_pairs + higher.positives * negatives;
    negatives += higher.negatives;
    positives += higher.positives;
  }

  bool has_pairs() const { return negatives > 0 && positives > 0; }
  double auc() const {
    return has_pairs() ? concordant_pairs / (negatives * positives)
                       : std::numeric_limits<double>::quiet_NaN();
  }

  double negatives = 0;
  double positives = 0;
  double concordant_pairs = 0;
};

/// Calls `visit(negatives, positives)` with the weights of each run of tied examples. An example
/// has a `key` and a `weight`. The examples are sorted by key, in either direction.
template <class Iterator, class Visit>
void for_each_tie(Iterator next, Iterator end, const Visit& visit) {
  while (next != end) {
    std::array<double, 2> tied{};
    const std::uint32_t score = next->key / 2;
    for (; next != end && next->key / 2 == score; ++next) tied[next->key % 2] += next->weight;
    visit(tied[0], tied[1]);
  }
}

template <class Example>
PairCount count_pairs(std::span<const Example> sorted) {
  PairCount pairs;
  for_each_tie(sorted.begin(), sorted.end(),
               [&](double negatives, double positives) { pairs.add_tie(negatives, positives); });
  return pairs;
}

}  // namespace rondo::nn
