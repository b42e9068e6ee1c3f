// Reads the times of nodes or edges from one column of a table.
#pragma once

#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"
#include "table/cells/times.hpp"

namespace rondo::gnn {

/// Returns the seconds since 1970 in a cell of the current row. Throws if it is empty or no time.
/// Only the order of times matters, so a small number, such as a year or a step, counts as it is.
inline double read_time(Table& table, std::size_t column) {
  const std::string_view cell = table.row().text(column);
  if (cell.empty()) throw table.error("{}: the time is empty", table.describe(column));
  const io::Number time = table::parse_time(cell);
  if (time.problem.empty()) return time.value;
  if (const io::Number step = table.row().number(column);
      step.problem.empty() && step.value > 0 && step.value < kMostSteps)
    return step.value;
  throw table.error("{}: {} {}", table.describe(column), quote(cell), time.problem);
}

}  // namespace rondo::gnn
