// Finds the labels among the columns of a sample, and works out what kind each is. A wrong label
// ruins a model, so one is found only by its name, or by its place if the columns have no names.
#pragma once

#include <map>
#include <string>

#include "table/proposal/sample.hpp"
#include "table/schema.hpp"

namespace rondo::table {

/// Counts the cells of label columns, by the column's name or position and then by their text.
using LabelCells = std::map<std::string, std::map<std::string, std::size_t>>;

struct FoundLabel {
  std::size_t column;
  /// If it is to be binary but has more or fewer than two values, all are listed as negative, for
  /// the user to sort. It has no name yet.
  Label label;
  std::string reason;
};

/// Each of `wanted` is a name, or a position from 1. Without any, one label is looked for.
/// `objectives` is empty, or has one name for all labels, or one for each. Throws if it cannot tell
/// the columns or their kinds. `elsewhere` has the labels of rows that the sample does not cover.
std::vector<FoundLabel> find_labels(const Sample& sample, std::span<const std::string> wanted,
                                    std::span<const std::string> objectives,
                                    const LabelCells& elsewhere = {});

/// Returns the cells of the label columns that have few enough values to be classes.
LabelCells count_label_cells(const Sample& sample, std::span<const std::string> wanted);

}  // namespace rondo::table
