#include "table/header.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::table {
namespace {

constexpr std::array<std::string_view, 5> kLabelNames{"label", "click", "clicked", "target", "y"};
constexpr std::array<std::string_view, 4> kIndexNames{"", "id", "index", "unnamed0"};

std::string normalized(std::string_view name) {
  std::string result = to_lower(name);
  std::erase_if(result,
                [](char c) { return std::string_view(" _-.:#").find(c) != std::string::npos; });
  return result;
}

bool counts_up(Cells names) {
  const std::string_view first = names.front();
  const std::string_view stem = first.substr(0, first.find_last_not_of("0123456789") + 1);
  std::size_t number = 0;
  if (std::from_chars(first.data() + stem.size(), first.data() + first.size(), number).ec !=
      std::errc()) {
    return false;
  }
  return std::ranges::all_of(
      names, [&](std::string_view name) { return name == fmt::format("{}{}", stem, number++); });
}

Column extra(std::string_view name) { return {Kind::extra, 0, std::string(name)}; }

bool is_feature(Kind kind) {
  return kind == Kind::number || kind == Kind::token || kind == Kind::bag;
}

/// As TorchRec numbers Criteo's columns: label, int_0, ..., cat_0, ...
bool is_numbered_by_kind(Cells cells, const Schema& schema) {
  return schema.is_criteo() && (cells.size() == schema.features() || is_label_name(cells[0])) &&
         counts_up(cells.last(schema.features()).first(schema.numbers.size())) &&
         counts_up(cells.last(schema.tokens.size()));
}

/// Headers that number the columns, as Spark's (_1, _2, ...) and pandas' (0, 1, ...) do.
std::optional<Columns> match_by_position(Cells cells, const Schema& schema) {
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

/// The schema's column for each cell. Two of its names may differ in punctuation alone, so an equal
/// name comes before a similar one.
Columns look_up_names(Cells cells, const Columns& standard) {
  std::map<std::string_view, const Column*> equal;
  std::map<std::string, const Column*> similar;
  for (const Column& column : standard) {
    equal[column.name] = &column;
    const auto [entry, is_new] = similar.emplace(normalized(column.name), &column);
    if (!is_new || entry->first.empty()) entry->second = nullptr;
  }
  Columns columns;
  for (const std::string_view cell : cells) {
    const std::string name = cell.empty() ? positional_name(columns.size()) : std::string(cell);
    const Column* found = equal.contains(name) ? equal[name] : similar[normalized(cell)];
    if (cell.empty() && found != nullptr && found->kind != Kind::ignored) found = nullptr;
    columns.push_back(found != nullptr ? *found : extra(cell));
  }
  return columns;
}

std::optional<Columns> match_by_name(Cells cells, const Schema& schema, const std::string& place) {
  if (!names_the_columns(cells, schema)) return {};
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

}  // namespace

bool same_name(std::string_view a, std::string_view b) { return normalized(a) == normalized(b); }

bool is_among(std::string_view name, Cells plain) {
  return std::ranges::count(plain, normalized(name)) > 0;
}

bool is_label_name(std::string_view name) { return is_among(name, kLabelNames); }

std::string positional_name(std::size_t position) { return fmt::format("column_{}", position + 1); }

bool numbers_the_columns(Cells names) {  // Bare numbers from any other start would be a row.
  const bool starts_right =
      !names.empty() && (names[0] == "0" || names[0] == "1" ||
                         names[0].find_first_not_of("0123456789") != std::string_view::npos);
  return starts_right && names.size() >= 4 && counts_up(names);
}

std::optional<std::size_t> find_column(std::string_view wanted, Cells names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (wanted == std::to_string(i + 1)) return i;
  }
  auto found = std::ranges::find(names, wanted);
  if (found == names.end() && !normalized(wanted).empty()) {
    found = std::ranges::find(names, normalized(wanted), normalized);
  }
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

bool is_listed(std::span<const std::string> wanted, std::size_t position, std::string_view name) {
  return std::ranges::any_of(wanted, [&](const std::string& one) {
    return one == std::to_string(position + 1) || (!name.empty() && same_name(one, name));
  });
}

Columns with_ignored(Columns columns, Cells names, std::span<const std::string> ignored) {
  for (std::size_t i = 0; i < names.size() && i <= columns.size(); ++i) {
    if (!is_listed(ignored, i, names[i])) continue;
    columns.insert(columns.begin() + static_cast<std::ptrdiff_t>(i), extra(names[i]));
  }
  return columns;
}

bool names_the_columns(Cells cells, const Schema& schema) {
  const std::size_t needed = schema.features() + 1;
  if (2 * cells.size() < needed) return false;
  const Columns standard = schema.columns();
  const Columns columns = look_up_names(cells, standard);
  const std::size_t named = std::ranges::count_if(
      standard, [&](const Column& wanted) { return std::ranges::count(columns, wanted) > 0; });
  return 2 * named >= needed;
}

std::optional<Columns> match_header(Cells cells, const Schema& schema, const std::string& place) {
  // Criteo's columns also go by I0 to I12, so there a position counts for more than a name.
  if (!schema.is_criteo() && names_the_columns(cells, schema)) {
    return match_by_name(cells, schema, place);
  }
  if (auto columns = match_by_position(cells, schema)) return columns;
  return match_by_name(cells, schema, place);
}

std::string shown(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::all_of(name, is_plain) ? name : quote(name);
}

}  // namespace rondo::table
