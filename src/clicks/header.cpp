#include "header.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"

namespace rondo::clicks {
namespace {

using Cells = std::span<const std::string_view>;
using Use = Layout::Use;

constexpr std::array<std::string_view, 5> kLabelNames{"label", "click", "clicked", "target", "y"};
constexpr std::array<std::string_view, 4> kIndexNames{"", "id", "index", "unnamed0"};

std::string normalized(std::string_view name) {
  std::string result = to_lower(name);
  std::erase_if(result,
                [](char c) { return std::string_view(" _-.:#").find(c) != std::string::npos; });
  return result;
}

bool is_among(std::string_view name, Cells names) {
  return std::ranges::count(names, normalized(name)) > 0;
}

/// Whether the names are one stem with rising numbers, such as int_0, int_1, int_2.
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

Layout::Column ignored(std::string_view name) {
  return {Use::ignored, 0, name.empty() ? "an unnamed column" : quote(name)};
}

/// Headers that number the columns, as Spark's (_1, _2, ...), pandas' (0, 1, ...) and TorchRec's
/// (label, int_0, ..., cat_0, ...) do.
std::optional<Columns> match_by_position(Cells cells, const Schema& schema) {
  Columns columns;
  while (!cells.empty() && is_among(cells.front(), kIndexNames)) {
    columns.push_back(ignored(cells.front()));
    cells = cells.subspan(1);
  }
  if (cells.size() != schema.features() && cells.size() != schema.features() + 1) return {};
  const bool with_label = cells.size() > schema.features();
  const bool label_fits = !with_label || is_among(cells.front(), kLabelNames);
  const bool is_numbered_by_kind =
      label_fits && !schema.numbers.empty() && !schema.tokens.empty() &&
      counts_up(cells.last(schema.features()).first(schema.numbers.size())) &&
      counts_up(cells.last(schema.tokens.size()));
  if (!is_numbered_by_kind && !counts_up(cells)) return {};
  const Columns standard = standard_columns(schema, with_label);
  columns.insert(columns.end(), standard.begin(), standard.end());
  return columns;
}

std::optional<Columns> match_by_name(Cells cells, const Schema& schema, const std::string& place) {
  const Columns standard = standard_columns(schema, /*with_label=*/true);
  const auto has = [&](const Layout::Column& column) {
    return std::ranges::count_if(cells, [&](auto cell) { return same_name(cell, column.name); });
  };
  if (2 * static_cast<std::size_t>(std::ranges::count_if(standard, has)) < standard.size()) {
    return {};
  }

  const bool has_own_label = has(standard.front()) > 0;
  Columns columns;
  for (const std::string_view cell : cells) {
    auto found = std::ranges::find_if(standard, [&](auto& c) { return same_name(cell, c.name); });
    if (!has_own_label && is_among(cell, kLabelNames)) found = standard.begin();
    columns.push_back(found != standard.end() ? *found : ignored(cell));
  }
  for (const Layout::Column& wanted : standard) {
    const auto count = std::ranges::count(columns, wanted.name, &Layout::Column::name);
    if (count > 1) throw bad_input("{}: the header has column {} twice", place, wanted.name);
    if (count == 0 && wanted.use != Use::label) {
      throw bad_input("{}: the header has no column {}", place, wanted.name);
    }
  }
  return columns;
}

}  // namespace

Columns standard_columns(const Schema& schema, bool with_label) {
  Columns columns;
  if (with_label) columns.push_back({Use::label, 0, schema.label});
  for (std::size_t i = 0; i < schema.numbers.size(); ++i) {
    columns.push_back({Use::number, i, schema.numbers[i]});
  }
  for (std::size_t i = 0; i < schema.tokens.size(); ++i) {
    columns.push_back({Use::token, i, schema.tokens[i]});
  }
  return columns;
}

bool same_name(std::string_view a, std::string_view b) { return normalized(a) == normalized(b); }

std::optional<Columns> match_header(Cells cells, const Schema& schema, const std::string& place) {
  if (cells.size() < schema.features() / 2) return {};
  if (auto columns = match_by_position(cells, schema)) return columns;
  return match_by_name(cells, schema, place);
}

}  // namespace rondo::clicks
