// Which column of a sample is the label, and how it spells its two classes.
#pragma once

#include <string>

#include "table/sample.hpp"
#include "table/schema.hpp"

namespace rondo::table {

struct FoundLabel {
  std::size_t column;
  /// If the column has not just two values, all are listed as negative, for the user to sort.
  LabelValues values;
  std::string reason;
};

/// `wanted` is a name, a position from 1, or empty. Throws, naming `file`, if it cannot tell.
FoundLabel find_label(const Sample& sample, const std::string& wanted, const std::string& file);

}  // namespace rondo::table
