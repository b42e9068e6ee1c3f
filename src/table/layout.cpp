#include "table/layout.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"
#include "table/head.hpp"
#include "table/header.hpp"
#include "table/headerless.hpp"
#include "table/row_writer.hpp"

namespace rondo::table {
namespace {

void prepare_for_scoring(Layout& layout) {
  layout.keeps_empty_rows = true;
  for (Column& column : layout.columns) {
    if (column.kind == Kind::weight) column.kind = Kind::extra;
  }
}

/// Works out the layout of one file.
class Detector {
 public:
  Detector(Head head, const Schema& schema, const LayoutOptions& options)
      : head_(std::move(head)), schema_(schema), options_(options), layout_{schema} {}

  /// Takes the header, and any title above it, off the lines.
  bool find_header() {
    const std::size_t width = schema_.columns().size();
    const std::size_t widest_title = std::max<std::size_t>(schema_.features() / 4, 3);
    for (std::size_t i = 0; i < std::min(head_.lines.size(), kMaxTitleLines + 1); ++i) {
      bool is_full_width = false;
      for (const Separator& separator : kSeparators) {
        io::CellSplitter splitter(separator.mark);
        if (!splitter.split(head_.lines[i].text).empty()) continue;
        const std::vector<std::string_view> names = without_ignored(splitter.cells());
        const std::string place = fmt::format("{}:{}", head_.file, head_.lines[i].number);
        if (const auto columns = match_header(names, schema_, place)) {
          layout_.separator = separator.mark;
          take_header(i, *columns, splitter.cells());
          return true;
        }
        const std::size_t filled = names.size() - std::ranges::count(names, std::string_view());
        is_full_width |= filled > widest_title || filled == width;
      }
      if (is_full_width) break;  // A row, which must not be passed over as a title.
    }
    return false;
  }

  /// After `find_header`.
  Layout finish() && {
    if (!layout_.has_header) layout_ = infer_layout(head_, schema_, options_);
    refuse_unused_options();
    allow_lost_tabs(layout_, head_);
    settle_label();
    refuse_absent_columns();
    if (!options_.carried_column.empty()) layout_.carried = find_carried();
    if (!options_.needs_label) prepare_for_scoring(layout_);
    layout_.is_standard = layout_.separator == '\t' && schema_.missing_values.empty() &&
                          schema_.missing_numbers.empty() && layout_.columns == schema_.columns();
    return std::move(layout_);
  }

 private:
  /// The cells that the user did not ask to ignore.
  std::vector<std::string_view> without_ignored(Cells names) const {
    std::vector<std::string_view> kept;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!is_listed(options_.ignored_columns, i, names[i])) kept.push_back(names[i]);
    }
    return kept;
  }

  void take_header(std::size_t index, const Columns& columns, Cells names) {
    layout_.columns = with_ignored(columns, names, options_.ignored_columns);
    layout_.has_header = true;
    layout_.leading_bytes = head_.lines[index].end;
    layout_.leading_lines = head_.lines[index].number;
    const std::string line(head_.lines[index].text);
    if (line + '\n' == RowWriter(schema_).header()) layout_.standard_header = line;
    header_.assign(names.begin(), names.end());
    head_.lines.erase(head_.lines.begin(),
                      head_.lines.begin() + static_cast<std::ptrdiff_t>(index) + 1);
  }

  void refuse_unused_options() const {
    for (const std::string& wanted : options_.ignored_columns) {
      bool is_found = false;
      for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
        const Column& column = layout_.columns[i];
        is_found |= column.kind == Kind::extra && is_listed({&wanted, 1}, i, column.name);
      }
      if (!is_found) throw bad_input("{}: has no column {} to ignore", head_.file, quote(wanted));
    }
  }

  void refuse_absent_columns() const {
    for (const Column& column : schema_.columns()) {
      const bool is_needed =
          options_.needs_all_columns || (options_.needs_label && column.kind == Kind::weight);
      if (!is_needed || std::ranges::count(layout_.columns, column) > 0) continue;
      throw bad_input("{}: the header has no column {}, which the schema lists as {}", head_.file,
                      shown(column.name), name_of(column.kind));
    }
  }

  /// By the header's names, or else by the schema's.
  std::size_t find_carried() const {
    std::vector<std::string_view> names(header_.begin(), header_.end());
    if (const auto found = find_column(options_.carried_column, names)) return *found;
    names.clear();
    for (const Column& column : layout_.columns) names.push_back(column.name);
    if (const auto found = find_column(options_.carried_column, names)) return *found;
    throw bad_input("{}: has no column {}", head_.file, quote(options_.carried_column));
  }

  /// Only its values show that an extra column is the label, and not, say, an id at the other end.
  /// False if the column is empty, as a placeholder for labels is.
  bool holds_labels(std::size_t position) const {
    io::CellSplitter splitter(layout_.separator);
    std::size_t labels = 0;
    std::size_t gaps = 0;
    for (const Head::Line& line : head_.lines) {
      if (!splitter.split(line.text).empty() || splitter.cells().size() <= position) continue;
      const std::string_view cell = splitter.cells()[position];
      labels += schema_.label_values.parse(cell, layout_.separator) ? 1 : 0;
      gaps += cell.empty() || std::ranges::count(schema_.missing_values, cell) > 0 ? 1 : 0;
    }
    if (gaps == head_.lines.size()) return false;
    if (2 * labels >= head_.lines.size()) return true;
    throw bad_input(
        "{}: rows have {}, but column {} holds no labels; name the extra column with "
        "--ignore-columns",
        head_.place(), count_of(layout_.columns.size(), "column"), position + 1);
  }

  void settle_label() {
    const auto label = std::ranges::find(layout_.columns, Kind::label, &Column::kind);
    if (label != layout_.columns.end()) {
      // Even where nobody needs them, labels are checked: they tell a row from a title or a total.
      layout_.label_may_be_empty =
          !options_.needs_label &&
          (layout_.has_header || !holds_labels(label - layout_.columns.begin()));
    } else if (options_.needs_label) {
      throw bad_input(
          "{}: the label is missing: {}; only `rondo ctr infer` reads rows without one", head_.file,
          layout_.has_header
              ? fmt::format("the header has no column {}", quote(schema_.label))
              : fmt::format("rows have {}{}", count_of(schema_.columns(false).size(), "column"),
                            options_.ignored_columns.empty()
                                ? ""
                                : " after --ignore-columns, which applies to every file"));
    }
  }

  Head head_;
  const Schema& schema_;
  const LayoutOptions& options_;
  std::vector<std::string> header_;  // As the file spells it.
  Layout layout_;
};

}  // namespace

std::string Layout::describe() const {
  std::vector<std::string> ignored;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].kind != Kind::extra) continue;
    const std::string& name = columns[i].name;
    ignored.push_back(name.empty() ? fmt::format("column {}", i + 1) : quote(name));
  }
  return fmt::format("{}-separated{}{}{}",
                     std::ranges::find(kSeparators, separator, &Separator::mark)->name,
                     has_header ? ", with a header" : "", ignored.empty() ? "" : ", ignoring ",
                     fmt::join(ignored, ", "));
}

Layout detect_layout(const std::string& file, std::string_view head, bool is_whole_file,
                     const Schema& schema, const LayoutOptions& options) {
  Detector detector({file, head, is_whole_file}, schema, options);
  detector.find_header();
  return std::move(detector).finish();
}

Layout layout_of_rows(const Schema& schema, bool with_label) {
  Layout layout{schema, schema.separator, schema.columns(with_label)};
  layout.fewest_cells = layout.columns.size();
  layout.label_may_be_empty = true;
  prepare_for_scoring(layout);
  return layout;
}

Layout layout_of_header(const Schema& schema, std::string_view header) {
  const LayoutOptions options{.needs_label = false};
  Detector detector({"header", header, /*is_whole_file=*/true}, schema, options);
  if (!detector.find_header()) {
    throw bad_input("the header {} does not name the model's columns, such as {}", quote(header),
                    shown(schema.columns(/*with_label=*/false).back().name));
  }
  return std::move(detector).finish();
}

}  // namespace rondo::table
