#include "table/headerless.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"
#include "table/header.hpp"
#include "table/row_parser.hpp"

namespace rondo::table {
namespace {

/// The one with which most lines are wide enough; among equals, the schema's own.
char choose_separator(const Head& head, const Schema& schema) {
  const std::size_t enough = std::max<std::size_t>(schema.columns(false).size() - 1, 1);
  const auto fit_of = [&](const Separator& separator) {
    std::size_t cells = 0;
    for (const Head::Line& line : head.lines) {
      cells += std::min<std::size_t>(std::ranges::count(line.text, separator.mark), enough);
    }
    return std::pair(cells, separator.mark == schema.separator);
  };
  return std::ranges::max(kSeparators, {}, fit_of).mark;
}

struct Widths {
  std::map<std::size_t, std::size_t> lines;  // How many have each.
  std::size_t usual = 0;
  std::size_t widest_filled = 0;
};

Widths measure_widths(const Head& head, char separator) {
  Widths widths;
  io::CellSplitter splitter(separator);
  for (const Head::Line& line : head.lines) {
    if (!splitter.split(line.text).empty()) continue;
    Cells cells = splitter.cells();
    ++widths.lines[cells.size()];
    while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
    widths.widest_filled = std::max(widths.widest_filled, cells.size());
  }
  if (widths.lines.empty()) {
    throw bad_input("{}: {}", head.place(), splitter.split(head.lines.front().text));
  }
  const auto lines_of = [](const auto& entry) { return entry.second; };
  widths.usual = std::ranges::max_element(widths.lines, {}, lines_of)->first;
  return widths;
}

/// Whether the lines are labelled rows that have lost the column before their last, the label.
/// Zeros and ones may be a feature's, so only a label of text shows that.
bool ends_in_labels(const Layout& labelled, const Head& head) {
  const LabelValues& values = labelled.schema.label_values;
  if (labelled.columns.back().kind != Kind::label || !values.are_listed()) return false;
  io::CellSplitter splitter(labelled.separator);
  return std::ranges::all_of(head.lines, [&](const Head::Line& line) {
    return splitter.split(line.text).empty() &&
           values.parse(splitter.cells().back(), labelled.separator).has_value();
  });
}

/// Labelled rows that lack a column are as wide as unlabelled ones.
void refuse_possible_label(Layout labelled, const Head& head, std::size_t width) {
  labelled.fewest_cells = 0;
  const bool lacks_last = rows_read(labelled, head) == head.lines.size();
  if (!lacks_last && !ends_in_labels(labelled, head)) return;
  throw bad_input(
      "{}: rows have {}, so either the label is missing or {} is, and the values fit both; add a "
      "header that names the columns",
      head.place(), count_of(width, "column"), lacks_last ? "the last column" : "another column");
}

/// `is_row` says whether the first line can be read as a row, as any line of words may be.
void refuse_unknown_header(const Head& head, const Schema& schema, char separator, bool is_row) {
  io::CellSplitter splitter(separator);
  splitter.split(head.lines.front().text);
  const Cells cells = splitter.cells();
  const auto is_word = [&](std::string_view cell) {
    return !cell.empty() && !io::parse_number(cell, separator).problem.empty();
  };
  if (!std::ranges::all_of(cells, is_word)) return;
  if (schema.is_criteo()) {
    if (cells.size() < schema.features()) return;
    throw bad_input(
        "{}: the header's names are unknown; remove it, or call the columns label, I1 to I13 and "
        "C1 to C26. For other columns, `rondo ctr preprocess` makes a transform",
        head.place());
  }
  const Columns columns = schema.columns(/*with_label=*/false);
  const auto is_named = [&](const Column& column) {
    return find_column(column.name, cells).has_value();
  };
  const auto absent = std::ranges::find_if_not(columns, is_named);
  const bool has_known_name = std::ranges::any_of(columns, is_named);
  const bool fits_no_row = !is_row && cells.size() >= columns.size() && !schema.numbers.empty();
  if (absent == columns.end() || !(has_known_name || fits_no_row)) return;
  throw bad_input("{}: the header has no column {}", head.place(), shown(absent->name));
}

Error wrong_width(const Head& head, std::size_t width, const Layout& labelled) {
  const Schema& schema = labelled.schema;
  const Columns own = schema.columns();
  const std::size_t wanted = labelled.columns.size();
  std::string columns = fmt::format("{} to {}", shown(own.front().name), shown(own.back().name));
  std::string advice = "columns are separated by tabs, commas, semicolons or bars";
  if (width > wanted) {
    advice = "drop the others with --ignore-columns (--ignore-columns 1 for an index in front)";
  } else if (width > 1 && !schema.is_criteo()) {
    advice = "add a header, to learn which are missing";
  }
  if (schema.is_criteo()) {
    columns = "a label, 13 numbers and 26 tokens";
    const bool is_another_log = width > 1 && (width + 3 < wanted || width > wanted + 3);
    if (is_another_log) advice += ". For other columns, `rondo ctr preprocess` makes a transform";
  }
  return bad_input("{}: rows have {}, not {} ({}) or {} without the label{}; {}", head.place(),
                   count_of(width, "column"), wanted, columns,
                   wanted - (schema.weight.empty() ? 1 : 2),
                   schema.weight.empty() ? "" : " and the weight", advice);
}

}  // namespace

Layout infer_layout(const Head& head, const Schema& schema, const LayoutOptions& options) {
  head.refuse_encoded_formats();
  const char separator = choose_separator(head, schema);
  const Widths widths = measure_widths(head, separator);
  const std::size_t usual = widths.usual;

  const std::vector<std::string_view> unnamed(widths.lines.rbegin()->first);
  const auto candidate = [&](bool with_label) {
    Layout layout{schema, separator,
                  with_ignored(schema.columns(with_label), unnamed, options.ignored_columns)};
    layout.leading_bytes = head.start;
    allow_lost_tabs(layout, head);
    return layout;
  };
  const auto has_its_width = [&](const Layout& layout) {
    const std::size_t width = layout.columns.size();
    return usual == width ||
           (usual < width && usual >= layout.fewest_cells && widths.lines.contains(width) &&
            2 * rows_read(layout, head) > head.lines.size());
  };
  Layout labelled = candidate(true);
  const Layout unlabelled = candidate(false);
  if (usual > labelled.columns.size() && widths.widest_filled <= labelled.columns.size()) {
    labelled.columns.resize(usual, {Kind::empty, 0, ""});
  }
  const bool has_label = has_its_width(labelled);
  const Layout& layout = has_label ? labelled : unlabelled;
  const bool is_row = RowParser(layout).parse(head.lines.front().text) != RowParser::Outcome::bad;
  refuse_unknown_header(head, schema, separator, is_row);
  if (!has_label) {
    if (!has_its_width(unlabelled)) throw wrong_width(head, usual, labelled);
    refuse_possible_label(labelled, head, unlabelled.columns.size());
  }
  return layout;
}

void allow_lost_tabs(Layout& layout, const Head& head) {
  layout.fewest_cells = layout.columns.size();
  const auto ends_in_tab = [](const Head::Line& line) {
    return line.text.ends_with('\t') || line.text.ends_with("\t\r");
  };
  if (layout.separator != '\t' || std::ranges::any_of(head.lines, ends_in_tab)) return;
  std::vector<std::ptrdiff_t> losses;
  for (const Head::Line& line : head.lines) {
    const auto lost = std::ssize(layout.columns) - 1 - std::ranges::count(line.text, '\t');
    if (lost > 0) losses.push_back(lost);
  }
  constexpr std::ptrdiff_t plausible_loss = 4;  // For a line that is the only short one.
  if (losses.empty() || (losses.size() == 1 && losses.front() > plausible_loss)) return;
  const auto is_token = [&](std::size_t i) { return layout.columns[i].kind == Kind::token; };
  std::size_t& fewest = layout.fewest_cells;
  while (fewest >= 2 && is_token(fewest - 1) && is_token(fewest - 2)) --fewest;
}

std::size_t rows_read(const Layout& layout, const Head& head) {
  RowParser parser(layout);
  return std::ranges::count_if(head.lines, [&](const Head::Line& line) {
    return parser.parse(line.text) != RowParser::Outcome::bad;
  });
}

}  // namespace rondo::table
