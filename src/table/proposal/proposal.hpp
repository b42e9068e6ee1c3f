// Proposes a schema for a log that has none, from its column names and a sample of its rows
// (docs/schema.md).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/schema_file.hpp"
#include "table/source.hpp"

namespace rondo::table {

struct ProposalOptions {
  // These two give columns by name, or by position from 1.
  std::string label_column;
  std::vector<std::string> ignored_columns;

  std::vector<std::string> missing_values;
  std::size_t min_count = FitRules().min_count;
  /// If none is given, Criteo's numbers take min-max, as in the reference example, and others
  /// quantiles.
  std::optional<NumberEncoding::Rule> encoding;
};

/// Returns the text of a schema file, which depends on nothing but the arguments. Logs what it took
/// each column for. Throws if it cannot tell the label.
std::string propose_schema(const InputFile& input, const ProposalOptions& options);

}  // namespace rondo::table
