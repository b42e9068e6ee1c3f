// Finds the labels among the columns of a sample, and works out what kind each is. A wrong label
// ruins a model, so one is found only by its name, or by its place if the columns have no names.
#pragma once

#include <string>

#include "table/proposal/sample.hpp"
#include "table/schema.hpp"

namespace rondo::table {

struct FoundLabel {
  std::size_t column;
  /// If it is to be binary but has more or fewer than two values, all are listed as negative, for
  /// the user to sort. It has no name yet.
  Label label;
  std::string reason;
};

/// Each of `wanted` is a name, or a position from 1. Without any, one label is looked for.
/// `objectives` is empty, or has one name for all labels, or one for each. Throws if it cannot tell
/// the columns or their kinds.
std::vector<FoundLabel> find_labels(const Sample& sample, std::span<const std::string> wanted,
                                    std::span<const std::string> objectives);

}  // namespace rondo::table
