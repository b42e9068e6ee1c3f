#include "table/row_writer.hpp"

#include <cmath>
#include <iterator>

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "table/cells/lists.hpp"

namespace rondo::table {
namespace {

template <class T>
void append_number(std::string& text, T number) {
  if (!std::isnan(number)) fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), number);
}

}  // namespace

RowWriter::RowWriter(Schema schema, bool with_label)
    : schema_(std::move(schema)),
      columns_(schema_.written_columns(with_label)),
      with_label_(with_label),
      has_escapes_(schema_.dialect.separator == '\t' && schema_.dialect.has_escapes) {}

inline void RowWriter::append_text(std::string& text, std::string_view cell) const {
  if (has_escapes_ && cell.find_first_of("\\\"") != std::string_view::npos) {
    const std::string doubled = replace_all(std::string(cell), "\\", R"(\\)");
    text += '"' + replace_all(doubled, "\"", R"(\")") + '"';
  } else if (io::needs_quotes(cell, '\t')) {
    text += io::as_cell(cell, '\t');
  } else {
    text += cell;
  }
}

std::string RowWriter::header() const {
  std::string text;
  if (schema_.is_criteo()) return text;
  for (const Column& column : columns_) {
    append_text(text, column.name);
    text += '\t';
  }
  text.back() = '\n';
  return text;
}

inline void RowWriter::append_cell(std::string& text, const Column& column, const Row& row) const {
  if (column.kind == Kind::token) {
    append_text(text, row.tokens[column.slot]);
  } else if (column.kind == Kind::number) {
    append_number(text, row.numbers[column.slot]);
  } else if (column.kind == Kind::label) {
    const float label = row.labels[column.slot];
    if (!std::isnan(label)) append_text(text, schema_.labels[column.slot].spell(label));
  } else if (column.kind == Kind::bag) {
    const Bag& bag = schema_.bags[column.slot];
    const std::vector<std::string_view>& values = row.bags[column.slot];
    // The stop keeps a lone word such as "none" from being read as a marker of a missing value.
    append_text(text, bag.holds_words ? fmt::format("{}.", fmt::join(values, " "))
                                      : join_list(values, bag.separator));
  } else if (column.kind == Kind::time) {
    if (!std::isnan(row.times[column.slot])) text += format_time(row.times[column.slot]);
  } else if (column.kind == Kind::vector) {
    const std::vector<float>& values = row.vectors[column.slot];
    if (!values.empty()) fmt::format_to(std::back_inserter(text), "[{}]", fmt::join(values, ","));
  } else if (column.kind == Kind::weight) {
    append_number(text, row.weight);
  } else {
    append_text(text, row.id);
  }
}

void RowWriter::append(std::string& text, const Row& row) const {
  if (with_label_ && !row.standard_text.empty()) {
    text.append(row.standard_text).push_back('\n');
    return;
  }
  for (const Column& column : columns_) {
    append_cell(text, column, row);
    text += '\t';
  }
  text.back() = '\n';
}

}  // namespace rondo::table
