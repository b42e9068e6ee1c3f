#include "table/column_matching.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/text.hpp"
#include "table/column_names.hpp"
#include "table/row_parser.hpp"
#include "table/sources/text.hpp"

namespace rondo::table {
namespace {

using io::Cells;

constexpr std::array<std::string_view, 4> kIndexNames{"", "id", "index", "unnamed0"};

Column extra(std::string_view name) { return {Kind::extra, 0, std::string(name)}; }

/// Returns the names of the columns that the user did not ask to ignore.
std::vector<std::string_view> without_ignored(Cells names, std::span<const std::string> ignored) {
  std::vector<std::string_view> kept;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!is_listed(ignored, i, names[i])) kept.push_back(names[i]);
  }
  return kept;
}

/// Puts the columns that the user asked to ignore back among the others.
Columns with_ignored(Columns columns, Cells names, std::span<const std::string> ignored) {
  for (std::size_t i = 0; i < names.size() && i <= columns.size(); ++i) {
    if (!is_listed(ignored, i, names[i])) continue;
    columns.insert(columns.begin() + static_cast<std::ptrdiff_t>(i), extra(names[i]));
  }
  return columns;
}

/// Whether the names number Criteo's columns as TorchRec does: label, int_0, ..., cat_0, ...
bool is_numbered_by_kind(Cells cells, const Schema& schema) {
  return schema.is_criteo() && (cells.size() == schema.features() || is_label_name(cells[0])) &&
         counts_up(cells.last(schema.features()).first(schema.numbers.size())) &&
         counts_up(cells.last(schema.tokens.size()));
}

/// Matches a header that numbers the columns, as Spark's (_1, _2, ...) and pandas' (0, 1, ...) do.
/// Returns nothing for any other.
std::optional<Columns> match_numbered(Cells cells, const Schema& schema) {
  Columns columns;
  while (!cells.empty() && is_among(cells.front(), kIndexNames)) {
    columns.push_back(extra(cells.front()));
    cells = cells.subspan(1);
  }
  for (const bool with_label : {true, false}) {
    const Columns standard = schema.columns(with_label);
    if (cells.size() != standard.size()) continue;
    if (!numbers_the_columns(cells) && !is_numbered_by_kind(cells, schema)) return {};
    columns.insert(columns.end(), standard.begin(), standard.end());
    return columns;
  }
  return {};
}

/// Returns the schema's column for each name. Two of its names may differ in punctuation alone, so
/// an equal name comes before a similar one.
Columns look_up_names(Cells cells, const Columns& standard) {
  std::map<std::string_view, const Column*> equal;
  std::map<std::string, const Column*> similar;
  for (const Column& column : standard) {
    equal[column.name] = &column;
    const auto [entry, is_new] = similar.emplace(normalized_name(column.name), &column);
    if (!is_new || entry->first.empty()) entry->second = nullptr;
  }
  Columns columns;
  for (const std::string_view cell : cells) {
    const std::string name = cell.empty() ? positional_name(columns.size()) : std::string(cell);
    const Column* found = equal.contains(name) ? equal[name] : similar[normalized_name(cell)];
    if (cell.empty() && found != nullptr && found->kind != Kind::ignored) found = nullptr;
    columns.push_back(found != nullptr ? *found : extra(cell));
  }
  return columns;
}

/// Whether the cells hold half of the names that a model of this schema needs.
bool names_the_columns(Cells cells, const Schema& schema) {
  const std::size_t needed = schema.features() + 1;
  if (2 * cells.size() < needed) return false;
  const Columns standard = schema.columns();
  const Columns columns = look_up_names(cells, standard);
  const std::size_t named = std::ranges::count_if(
      standard, [&](const Column& wanted) { return std::ranges::count(columns, wanted) > 0; });
  return 2 * named >= needed;
}

Columns match_header(Cells cells, const Schema& schema, const std::string& place) {
  // Criteo's columns also go by I0 to I12, so there a position counts for more than a name.
  if (schema.is_criteo() || !names_the_columns(cells, schema)) {
    if (std::optional<Columns> columns = match_numbered(cells, schema)) return *columns;
  }
  const Columns standard = schema.columns();
  Columns columns = look_up_names(cells, standard);
  if (schema.is_criteo() && std::ranges::count(columns, Kind::label, &Column::kind) == 0) {
    std::ranges::replace_if(columns, is_label_name, standard.front(), &Column::name);
  }
  for (const Column& wanted : standard) {
    const auto count = std::ranges::count(columns, wanted);
    if (count > 1) throw bad_input("{}: the header has column {} twice", place, shown(wanted.name));
    if (count == 0 && is_feature(wanted.kind)) {
      throw bad_input("{}: the header has no column {}", place, shown(wanted.name));
    }
  }
  return columns;
}

/// The widths of a source's first rows.
struct Widths {
  explicit Widths(const Source& source) {
    for_first_rows(source, [&](Cursor& row) {
      if (!row.decode()) return;
      std::size_t filled = row.width();
      ++rows[filled];
      while (filled > 0 && row.text(filled - 1).empty()) --filled;
      widest_filled = std::max(widest_filled, filled);
    });
  }

  std::map<std::size_t, std::size_t> rows;  // How many have each width.
  std::size_t widest_filled = 0;            // The greatest width without empty cells at the end.
};

/// Returns the layout of these columns. Where the source may lack its rows' last cells, and has
/// short rows that show it, rows may lack their last tokens. Anywhere else a short row is an error.
Layout layout_of(const Source& source, const Widths& widths, const Schema& schema,
                 Columns columns) {
  Layout layout{schema, std::move(columns)};
  std::size_t& fewest = layout.fewest_cells;
  std::size_t short_rows = 0;
  for (const auto& [width, count] : widths.rows) short_rows += width < fewest ? count : 0;
  if (!source.info().may_lack_last_cells || short_rows == 0) return layout;
  // If only one row is short, it may lack at most this many cells.
  constexpr std::size_t plausible_loss = 4;
  if (short_rows == 1 && widths.rows.begin()->first + plausible_loss < fewest) return layout;
  const auto is_token = [&](std::size_t i) { return layout.columns[i].kind == Kind::token; };
  while (fewest >= 2 && is_token(fewest - 1) && is_token(fewest - 2)) --fewest;
  return layout;
}

/// Throws if rows that are as wide as unlabelled ones could also be labelled rows that lack a
/// column.
void refuse_possible_label(const Source& source, Layout labelled, std::size_t width) {
  labelled.fewest_cells = 0;
  const bool lacks_last = valid_share(source, labelled) == 1;
  // Zeros and ones may be a feature's, so only a label of text can be recognised at the end.
  const Column& end = labelled.columns.back();
  const Label& label = labelled.schema.labels[end.kind == Kind::label ? end.slot : 0];
  bool ends_in_labels = end.kind == Kind::label && label.values.are_listed();
  for_first_rows(source, [&](Cursor& row) {
    const std::size_t last = row.width() - 1;
    ends_in_labels &= label.parse(row.text(last), row.decimal_mark(last)).has_value();
  });
  if (!lacks_last && !ends_in_labels) return;
  throw bad_input(
      "{}: rows have {}, so either the label is missing or {} is, and the values fit both; add a "
      "header that names the columns",
      source.place(0), count_of(width, "column"),
      lacks_last ? "the last column" : "another column");
}

/// Throws if the first row consists of words that seem to be a header with other names than the
/// schema's.
void refuse_unknown_header(const Source& source, const Layout& layout) {
  const Schema& schema = layout.schema;
  std::vector<std::string> cells;
  bool is_row = false;
  for_first_rows(source, [&](Cursor& row) {
    if (!cells.empty()) return;
    for (std::size_t i = 0; i < std::max<std::size_t>(row.width(), 1); ++i)
      cells.emplace_back(row.text(i));
    is_row = RowParser(layout).parse(row) != RowParser::Outcome::bad;
  });
  const auto is_word = [&](std::string_view cell) {
    return !cell.empty() && !io::is_number(cell, source.info().dialect.usual_mark());
  };
  if (!std::ranges::all_of(cells, is_word)) return;
  if (schema.is_criteo()) {
    if (cells.size() < schema.features()) return;
    throw bad_input(
        "{}: the header's names are unknown. For your own columns, pass the --transform that "
        "`rondo ctr preprocess` makes. For Criteo's, remove the header, or call them label, I1 to "
        "I13 and C1 to C26",
        source.place(0));
  }
  const Columns columns = schema.columns(/*with_label=*/false);
  const auto is_named = [&](const Column& column) {
    return find_column(column.name, cells).has_value();
  };
  const auto absent = std::ranges::find_if_not(columns, is_named);
  const bool has_known_name = std::ranges::any_of(columns, is_named);
  const bool fits_no_row = !is_row && cells.size() >= columns.size() && !schema.numbers.empty();
  if (absent == columns.end() || !(has_known_name || fits_no_row)) return;
  throw bad_input("{}: the header has no column {}", source.place(0), shown(absent->name));
}

Error wrong_width(const Source& source, std::size_t width, const Layout& labelled) {
  const Schema& schema = labelled.schema;
  const Columns own = schema.columns();
  const std::size_t wanted = labelled.columns.size();
  std::string columns = fmt::format("{} to {}", shown(own.front().name), shown(own.back().name));
  std::string advice(kSeparatorAdvice);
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
  return bad_input("{}: rows have {}, not {} ({}) or {} without the label{}; {}", source.place(0),
                   count_of(width, "column"), wanted, columns,
                   wanted - schema.labels.size() - (schema.weight.empty() ? 0 : 1),
                   schema.weight.empty() ? "" : " and the weight", advice);
}

/// Whether two layouts of one width take the same features from each position.
bool have_same_features(const Layout& a, const Layout& b) {
  return std::ranges::equal(a.columns, b.columns, [](const Column& x, const Column& y) {
    return x == y || (!is_feature(x.kind) && !is_feature(y.kind));
  });
}

/// Returns the layout of rows of this width that lack all of the schema's ignored columns, if there
/// is one in which the rows are valid.
std::optional<Layout> match_without_ignored(const Source& source, std::size_t width,
                                            const Schema& schema,
                                            std::span<const std::string> ignored) {
  if (schema.ignored.empty()) return std::nullopt;
  const std::vector<std::string_view> unnamed(width);
  for (const bool with_label : {true, false}) {
    Layout layout{schema, with_ignored(schema.written_columns(with_label), unnamed, ignored)};
    if (layout.columns.size() != width || valid_share(source, layout) <= 0.9) continue;
    refuse_unknown_header(source, layout);
    return layout;
  }
  return std::nullopt;
}

/// Matches columns that have no names.
Layout match_by_position(const Source& source, const Widths& widths, const Schema& schema,
                         std::span<const std::string> ignored) {
  if (widths.rows.empty()) {
    for_first_rows(source, [&](Cursor& row) {
      throw bad_input("{}: {}", source.place(row.record()), row.note().problem);
    });
    throw bad_input("{}: holds no row", source.info().name);
  }
  const auto rows_of = [](const auto& entry) { return entry.second; };
  const std::size_t usual = std::ranges::max_element(widths.rows, {}, rows_of)->first;
  const std::vector<std::string_view> unnamed(widths.rows.rbegin()->first);
  const auto candidate = [&](bool with_label) {
    return layout_of(source, widths, schema,
                     with_ignored(schema.columns(with_label), unnamed, ignored));
  };
  const auto has_its_width = [&](const Layout& layout) {
    const std::size_t width = layout.columns.size();
    return usual == width || (usual < width && usual >= layout.fewest_cells &&
                              widths.rows.contains(width) && valid_share(source, layout) > 0.5);
  };
  Layout labelled = candidate(true);
  if (usual > labelled.columns.size() && widths.widest_filled <= labelled.columns.size()) {
    labelled.columns.resize(usual, {Kind::empty, 0, ""});
    labelled.fewest_cells = usual;
  }
  if (has_its_width(labelled)) {
    refuse_unknown_header(source, labelled);
    return labelled;
  }
  Layout unlabelled = candidate(false);
  refuse_unknown_header(source, unlabelled);
  if (std::optional<Layout> lean = match_without_ignored(source, usual, schema, ignored)) {
    const bool fits_both = has_its_width(unlabelled) && valid_share(source, unlabelled) > 0.9;
    if (!fits_both || have_same_features(*lean, unlabelled)) return *lean;
    throw bad_input(
        "{}: rows have {}, so either the label is missing or the ignored columns are, and the "
        "values fit both; add a header that names the columns",
        source.place(0), count_of(usual, "column"));
  }
  if (!has_its_width(unlabelled)) throw wrong_width(source, usual, labelled);
  refuse_possible_label(source, labelled, unlabelled.columns.size());
  return unlabelled;
}

}  // namespace

bool is_header_of(const Schema& schema, Cells cells, std::span<const std::string> ignored) {
  const std::vector<std::string_view> names = without_ignored(cells, ignored);
  return names_the_columns(names, schema) || match_numbered(names, schema);
}

Layout match_columns(const Source& source, const Schema& schema,
                     std::span<const std::string> ignored) {
  const Source::Info& info = source.info();
  const Widths widths(source);
  if (!info.has_names()) {
    // Criteo's form has no place for the keys of folders, so those are ignored by their positions.
    std::vector<std::string> with_keys(ignored.begin(), ignored.end());
    const std::size_t keys = schema.is_criteo() ? info.key_columns : 0;
    for (std::size_t i = info.width() - keys; i < info.width(); ++i)
      with_keys.push_back(std::to_string(i + 1));
    return match_by_position(source, widths, schema, with_keys);
  }
  const std::vector<std::string_view> names(info.column_names.begin(), info.column_names.end());
  const Columns columns = match_header(without_ignored(names, ignored), schema, source.place(0));
  return layout_of(source, widths, schema, with_ignored(columns, names, ignored));
}

void for_first_rows(const Source& source, const std::function<void(Cursor&)>& visit) {
  constexpr std::size_t most_chunks = 8;  // 256 KiB of text.
  constexpr std::size_t most_rows = 1U << 17U;
  if (source.info().chunks == 0) return;
  Cursor row(source, {0, std::min(source.info().chunks, most_chunks)});
  while (row.record() < most_rows && row.next()) {
    if (row.note().content != RowNote::Content::values) continue;
    row.decode();
    visit(row);
  }
}

double valid_share(const Source& source, const Layout& layout) {
  RowParser parser(layout);
  double rows = 0;
  double valid = 0;
  for_first_rows(source, [&](Cursor& row) {
    // A truncated last row is reported later, and must not count against the layout.
    rows += 1;
    valid += parser.parse(row, /*allows_truncation=*/true) != RowParser::Outcome::bad ? 1 : 0;
  });
  return valid / std::max(rows, 1.0);
}

}  // namespace rondo::table
