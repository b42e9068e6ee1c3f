#include "table/layout.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "table/column_matching.hpp"
#include "table/column_names.hpp"

namespace rondo::table {
namespace {

void prepare_for_scoring(Layout& layout) {
  layout.keeps_empty_rows = true;
  for (Column& column : layout.columns) {
    if (column.kind == Kind::weight) column.kind = Kind::extra;
  }
}

void refuse_unused_options(const Layout& layout, const LayoutOptions& options,
                           const std::string& file) {
  for (const std::string& wanted : options.ignored_columns) {
    bool is_found = false;
    for (std::size_t i = 0; i < layout.columns.size(); ++i) {
      const Column& column = layout.columns[i];
      is_found |= column.kind == Kind::extra && is_listed({&wanted, 1}, i, column.name);
    }
    if (!is_found) throw bad_input("{}: has no column {} to ignore", file, quote(wanted));
  }
}

void refuse_absent_columns(const Layout& layout, const LayoutOptions& options,
                           const Source::Info& info) {
  const Schema& schema = layout.schema;
  if (options.needs_label && std::ranges::count(layout.columns, Kind::label, &Column::kind) == 0) {
    throw bad_input(
        "{}: the label is missing: {}; only `rondo ctr infer` reads rows without one", info.name,
        info.has_names()
            ? fmt::format("the header has no column {}", quote(schema.labels.front().name))
            : fmt::format(
                  "rows have {}{}",
                  count_of(layout.columns.size() - options.ignored_columns.size(), "column"),
                  options.ignored_columns.empty()
                      ? ""
                      : " after --ignore-columns, which applies to every file"));
  }
  for (const Column& column : schema.columns()) {
    const bool is_needed =
        (options.needs_all_columns && column.kind != Kind::ignored) ||
        (options.needs_label && (column.kind == Kind::weight || column.kind == Kind::label));
    if (!is_needed || std::ranges::count(layout.columns, column) > 0) continue;
    throw bad_input("{}: the header has no column {}, which the schema lists as {}", info.name,
                    shown(column.name), name_of(column.kind));
  }
}

/// Checks that an unnamed column in the label's position holds labels. Only its values can show
/// that the one extra column is the label, and not an id at the other end. Returns false if the
/// column is empty, as a placeholder for labels is.
bool holds_labels(const Source& source, const Layout& layout, std::size_t position) {
  const Label& label = layout.schema.labels[layout.columns[position].slot];
  std::size_t rows = 0;
  std::size_t labels = 0;
  std::size_t gaps = 0;
  for_first_rows(source, [&](Cursor& row) {
    ++rows;
    if (row.width() <= position) return;
    const std::string_view cell = row.text(position);
    labels += label.parse(cell, row.decimal_mark(position)) ? 1 : 0;
    gaps += cell.empty() || std::ranges::count(layout.schema.missing_values, cell) > 0 ? 1 : 0;
  });
  if (gaps == rows) return false;
  if (2 * labels >= rows - (layout.schema.labels.size() > 1 ? gaps : 0)) return true;
  throw bad_input(
      "{}: rows have {}, but column {} holds no labels; name the extra column with "
      "--ignore-columns",
      source.place(0), count_of(layout.columns.size(), "column"), position + 1);
}

std::vector<std::string> names_of(const Columns& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return names;
}

}  // namespace

std::string Layout::describe_ignored() const {
  std::vector<std::string> ignored;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].kind != Kind::extra) continue;
    const std::string& name = columns[i].name;
    ignored.push_back(name.empty() ? fmt::format("column {}", i + 1) : quote(name));
  }
  return ignored.empty() ? "" : fmt::format(", ignoring {}", fmt::join(ignored, ", "));
}

OpenOptions expecting(const Schema& schema, const LayoutOptions& options) {
  const auto is_header = [&](io::Cells cells) {
    return is_header_of(schema, cells, options.ignored_columns);
  };
  return {.hints = {.usual = schema.dialect,
                    .width = schema.written_columns(/*with_label=*/false).size(),
                    .is_header = is_header,
                    .knows_all_names = true}};
}

Layout detect_layout(const Source& source, const Schema& schema, const LayoutOptions& options) {
  const Source::Info& info = source.info();
  // A file with neither rows nor a header is an empty part of a log, and has no layout of its own.
  if (info.width() == 0) return {schema, schema.columns()};
  Layout layout = match_columns(source, schema, options.ignored_columns);
  refuse_unused_options(layout, options, info.name);
  refuse_absent_columns(layout, options, info);
  if (!options.needs_label) {
    // Labels are checked even where nobody needs them, since they tell a row from a title or a
    // total.
    const auto label = std::ranges::find(layout.columns, Kind::label, &Column::kind);
    layout.label_may_be_empty = label == layout.columns.end() || info.has_names() ||
                                !holds_labels(source, layout, label - layout.columns.begin());
    prepare_for_scoring(layout);
  }
  for (const std::string& wanted : options.carried_columns) {
    std::optional<std::size_t> column = find_column(wanted, info.column_names);
    if (!column) column = find_column(wanted, names_of(layout.columns));
    if (!column) throw bad_input("{}: has no column {}", info.name, quote(wanted));
    layout.carried_columns.push_back(*column);
  }
  layout.is_standard = schema.missing_values.empty() && schema.missing_numbers.empty() &&
                       !schema.dialect.has_escapes && layout.columns == schema.written_columns();
  return layout;
}

Layout layout_of_rows(const Schema& schema, bool with_label) {
  Layout layout{
      .schema = schema, .columns = schema.columns(with_label), .label_may_be_empty = true};
  prepare_for_scoring(layout);
  return layout;
}

}  // namespace rondo::table
