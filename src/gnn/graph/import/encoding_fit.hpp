// Fits an encoding of a known kind to a column's sampled cells: the scales and fills of numbers and
// times, and the vocabulary of tokens. Each function returns what it has done, in words for the
// log.
#pragma once

#include <string>

#include "gnn/graph/features/cell_reader.hpp"
#include "gnn/graph/import/feature_draft.hpp"

namespace rondo::gnn {

/// More 0/1 or sparse numbers than this, side by side, are taken for a bag of words.
inline constexpr std::size_t kLeastBag = 64;

/// Whether a number needs no scaling, as it is 0 or 1, or mostly 0 and otherwise of moderate size.
bool stays_as_it_is(const NumberCounts::Of& counts, bool is_in_bag);

/// What a fit knows of a column.
struct ColumnEvidence {
  const SampledColumn& sample;
  std::size_t rows;  ///< The size of the sample.
  /// The counts over all nodes for each of the cell's numbers. It is empty if some cells are text.
  std::vector<NumberCounts::Of> counts;
  bool is_in_bag;
};

// These take an encoding whose kind is set, with its size, time format or separator. They throw a
// `BadCell` whose row is one of the sample's.

std::string fit_numbers(const ColumnEvidence& evidence, Encoding& encoding);
std::string fit_time(const ColumnEvidence& evidence, Encoding& encoding);
/// Lets a category whose cells are all numbers or gaps give its value too.
std::string fit_codes(const ColumnEvidence& evidence, Encoding& encoding);
/// With `takes_rare`, a token need not recur. The vocabulary may otherwise be empty.
std::string fit_tokens(const ColumnEvidence& evidence, bool takes_rare, Encoding& encoding);

}  // namespace rondo::gnn
