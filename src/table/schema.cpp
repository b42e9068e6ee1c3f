#include "table/schema.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/format.h>

#include "core/text.hpp"

namespace rondo::table {
namespace {

constexpr std::array<std::string_view, 7> kKindNames{
    "label", "numeric", "categorical", "multi-valued", "weight", "id", "ignored"};

std::vector<std::string> numbered(char prefix, int count) {
  std::vector<std::string> names;
  for (int i = 1; i <= count; ++i) names.push_back(fmt::format("{}{}", prefix, i));
  return names;
}

std::optional<bool> parse_binary(std::string_view cell, io::DecimalMark mark) {
  const io::Number number = io::parse_number(cell, mark);
  if (number.problem.empty() && (number.value == 0 || number.value == 1)) return number.value == 1;
  const std::string word = to_lower(cell);
  if (word == "true" || word == "false") return word == "true";
  return std::nullopt;
}

void unite(std::vector<std::string>& sorted, std::span<const std::string> more) {
  std::set<std::string> all(sorted.begin(), sorted.end());
  all.insert(more.begin(), more.end());
  sorted.assign(all.begin(), all.end());
}

}  // namespace

std::string_view name_of(Kind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

std::optional<Kind> kind_named(std::string_view name) {
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<Kind>(found - kKindNames.begin());
}

std::string LabelValues::normalized(std::string_view cell, io::DecimalMark mark) {
  if (cell.size() > 1 && cell.ends_with('.')) cell.remove_suffix(1);
  const io::Number number = io::parse_number(cell, mark);
  return !cell.empty() && number.problem.empty() ? fmt::to_string(number.value) : to_lower(cell);
}

std::optional<bool> LabelValues::parse(std::string_view cell, io::DecimalMark mark) const {
  if (cell.empty()) return std::nullopt;
  if (!are_listed()) return parse_binary(cell, mark);
  const auto find = [&](const auto& matches) -> std::optional<bool> {
    if (std::ranges::any_of(positive, matches)) return true;
    if (std::ranges::any_of(negative, matches)) return false;
    return std::nullopt;
  };
  if (const auto exact = find([&](std::string_view value) { return value == cell; })) return exact;
  const std::string plain = normalized(cell, mark);
  return find([&](std::string_view value) { return normalized(value) == plain; });
}

Schema Schema::criteo() { return {"label", numbered('I', 13), numbered('C', 26)}; }

void Schema::add(Kind kind, std::string name) {
  order.push_back(kind);
  if (kind == Kind::label) {
    label = std::move(name);
  } else if (kind == Kind::number) {
    numbers.push_back(std::move(name));
  } else if (kind == Kind::token) {
    tokens.push_back(std::move(name));
  } else if (kind == Kind::bag) {
    bags.push_back({std::move(name)});
  } else if (kind == Kind::weight) {
    weight = std::move(name);
  } else if (kind == Kind::id) {
    id = std::move(name);
  } else {
    ignored.push_back(std::move(name));
  }
}

void Schema::add_missing_values(std::span<const std::string> markers) {
  unite(missing_values, markers);
}

void Schema::add_missing_numbers(std::span<const std::string> markers) {
  unite(missing_numbers, markers);
}

bool Schema::holds_codes(const Column& column) const {
  return column.kind == Kind::token && std::ranges::count(codes, column.slot) > 0;
}

Columns Schema::columns(bool with_label) const {
  std::map<Kind, std::vector<std::string>> names{{Kind::label, {label}},
                                                 {Kind::number, numbers},
                                                 {Kind::token, tokens},
                                                 {Kind::ignored, ignored}};
  for (const Bag& bag : bags) names[Kind::bag].push_back(bag.name);
  if (!weight.empty()) names[Kind::weight] = {weight};
  if (!id.empty()) names[Kind::id] = {id};

  std::vector<Kind> kinds = order;
  if (kinds.empty()) {
    for (const auto& [kind, of_kind] : names) kinds.insert(kinds.end(), of_kind.size(), kind);
  }
  Columns columns;
  std::map<Kind, std::size_t> counts;
  for (const Kind kind : kinds) {
    if (!with_label && (kind == Kind::label || kind == Kind::weight)) continue;
    const std::size_t slot = counts[kind]++;
    columns.push_back({kind, slot, names[kind].at(slot)});
  }
  return columns;
}

}  // namespace rondo::table
