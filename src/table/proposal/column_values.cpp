#include "table/proposal/column_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "table/cells/amounts.hpp"
#include "table/cells/tokens.hpp"

namespace rondo::table {

ColumnValues::ColumnValues(io::Cells cells, io::DecimalMark mark,
                           std::span<const std::string> missing_values) {
  const auto add_value = [&](std::string_view text) {
    const auto is_marker = [&](std::string_view marker) {
      return without_zero_decimals(marker) == text;
    };
    if (text.empty() || std::ranges::any_of(missing_values, is_marker)) return kEmpty;
    if (io::looks_missing(text)) {
      marks.push_back(text);
      return kEmpty;
    }
    io::Number number = io::parse_number(text, mark);
    if (!number.problem.empty()) number = parse_amount(text, mark).value_or(number);
    values.push_back(
        {text, number.problem.empty() ? number.value : std::numeric_limits<double>::quiet_NaN()});
    return static_cast<std::uint32_t>(values.size() - 1);
  };
  std::unordered_map<std::string_view, std::uint32_t> indices;
  rows.reserve(cells.size());
  for (const std::string_view cell : cells) {
    const auto [entry, is_new] = indices.try_emplace(without_zero_decimals(cell));
    if (is_new) entry->second = add_value(entry->first);
    rows.push_back(entry->second);
    if (entry->second == kEmpty) continue;
    ++values[entry->second].rows;
    ++filled;
  }
  sort_values();
}

void ColumnValues::sort_values() {
  std::vector<std::uint32_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t index) {
    const double number = values[index].number;
    return std::isnan(number) ? std::numeric_limits<double>::infinity() : number;
  });
  std::vector<Value> sorted;
  sorted.reserve(values.size());
  std::vector<std::uint32_t> places(values.size());
  for (const std::uint32_t index : order) {
    places[index] = static_cast<std::uint32_t>(sorted.size());
    sorted.push_back(values[index]);
  }
  values = std::move(sorted);
  for (std::uint32_t& index : rows) index = index == kEmpty ? kEmpty : places[index];
}

bool ColumnValues::is_hexadecimal(std::size_t digits) const {
  return filled > 0 && std::ranges::all_of(values, [&](const Value& value) {
           return value.text.size() == digits &&
                  value.text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
         });
}

bool ColumnValues::follows_rows() const {
  // Comparing rows that are some way apart overlooks events that were logged a little late.
  const std::size_t distance = 1 + rows.size() / 64;
  std::size_t rises = 0;
  std::size_t falls = 0;
  for (std::size_t row = distance; row < rows.size(); ++row) {
    const std::uint32_t earlier = rows[row - distance];
    if (earlier == kEmpty || rows[row] == kEmpty) continue;
    rises += rows[row] > earlier ? 1 : 0;
    falls += rows[row] < earlier ? 1 : 0;
  }
  return rises + falls + 1 >= kEnoughRows && 20 * std::min(rises, falls) <= rises + falls;
}

}  // namespace rondo::table
