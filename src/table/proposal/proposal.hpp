// Proposes a schema for a log that has none, from its column names and a sample of its rows
// (docs/schema.md).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "table/proposal/label_finder.hpp"
#include "table/schema_file.hpp"
#include "table/source.hpp"

namespace rondo::table {

struct ProposalOptions {
  // Columns are given by name, or by position from 1.
  std::vector<std::string> label_columns;
  std::vector<std::string> ignored_columns;

  std::vector<std::string> missing_values;
  std::size_t min_count = FitRules().min_count;
  /// If none is given, Criteo's numbers take log1p, and others the default of `FitRules`.
  std::optional<NumberEncoding::Rule> encoding;
  /// The columns that are features even if they seem to leak the label or to be of no use.
  std::vector<std::string> kept_columns{};
  std::vector<std::string> objectives{};  ///< None, one for all labels, or one for each.
  std::vector<std::string> histories{};   ///< Each is HISTORY=COLUMN.
  /// Whether the table has more rows than these. A column that is constant here is then kept.
  bool has_rows_elsewhere = false;
  LabelCells labels_elsewhere{};  ///< The labels of those rows may have further classes.
};

/// Returns the text of a schema file, which depends on nothing but the arguments. Logs what it took
/// each column for. Throws if it cannot tell the label.
std::string propose_schema(std::span<const InputFile> files, const ProposalOptions& options);

}  // namespace rondo::table
