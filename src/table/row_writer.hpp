// Writes rows as text in the standard form: the schema's columns in its order, without the ignored
// ones, separated by tabs. `preprocess` and `generate` write their files with it.
#pragma once

#include <string>

#include "table/schema.hpp"

namespace rondo::table {

class RowWriter {
 public:
  explicit RowWriter(Schema schema, bool with_label = true);

  /// Returns the header line. Criteo's files have none, so for its columns this is empty.
  std::string header() const;
  /// Appends the row and a line feed to `text`.
  void append(std::string& text, const Row& row) const;

 private:
  void append_text(std::string& text, std::string_view cell) const;
  void append_cell(std::string& text, const Column& column, const Row& row) const;

  Schema schema_;
  Columns columns_;
  bool with_label_;
  bool has_escapes_;  // Whether the schema makes a reader of these rows expect backslash escapes.
};

}  // namespace rondo::table
