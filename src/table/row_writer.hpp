#pragma once

#include <string>

#include "table/schema.hpp"

namespace rondo::table {

/// Writes rows in the standard form: the schema's columns in its order, with tabs between them.
class RowWriter {
 public:
  explicit RowWriter(Schema schema, bool with_label = true);

  /// The first line of a file. Criteo's files have none, so for its columns this is empty.
  std::string header() const;
  void append(std::string& text, const Row& row) const;

 private:
  void append_cell(std::string& text, const Column& column, const Row& row) const;

  Schema schema_;
  Columns columns_;
  bool with_label_;
};

}  // namespace rondo::table
