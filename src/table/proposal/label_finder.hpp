// Finds the label among the columns of a sample, and works out which of its values means a
// click. A wrong label ruins a model, so it is found only by its name, or by its place if the
// columns have no names.
#pragma once

#include <string>

#include "table/proposal/sample.hpp"
#include "table/schema.hpp"

namespace rondo::table {

struct FoundLabel {
  std::size_t column;
  /// If the column has more or fewer than two values, all are listed as negative, for the user to
  /// sort.
  LabelValues values;
  std::string reason;
};

/// `wanted` is a name, a position from 1, or empty. Throws if it cannot tell.
FoundLabel find_label(const Sample& sample, const std::string& wanted);

}  // namespace rondo::table
