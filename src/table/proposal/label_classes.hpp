// Sorts a sample's rows into classes by one label, for the tests of whether another column tells
// anything about that label, or gives it away.
#pragma once

#include "table/proposal/column_values.hpp"
#include "table/schema.hpp"

namespace rondo::table {

struct LabelClasses {
  LabelClasses(const Label& label, io::Cells cells);

  // These have an entry for each row. They differ only for a quantity, which the first cuts in two
  // at its median, and the second into eighths. Many an honest feature rules out half of its range.
  std::vector<std::int32_t> coarse;
  std::vector<std::int32_t> fine;
  std::string description;  ///< For the user, such as "25% positive".
};

}  // namespace rondo::table
