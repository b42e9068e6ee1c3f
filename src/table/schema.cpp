#include "table/schema.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace rondo::table {
namespace {

constexpr std::array<std::pair<std::string_view, Kind>, 9> kKindNames{{{"label", Kind::label},
                                                                       {"numeric", Kind::number},
                                                                       {"categorical", Kind::token},
                                                                       {"multi-valued", Kind::bag},
                                                                       {"time", Kind::time},
                                                                       {"vector", Kind::vector},
                                                                       {"weight", Kind::weight},
                                                                       {"id", Kind::id},
                                                                       {"ignored", Kind::ignored}}};

constexpr std::array<std::pair<std::string_view, bool TimeParts::*>, 4> kTimeParts{
    {{"hour", &TimeParts::hour},
     {"weekday", &TimeParts::weekday},
     {"order", &TimeParts::order},
     {"value", &TimeParts::value}}};

std::vector<std::string> numbered(char prefix, int count) {
  std::vector<std::string> names;
  for (int i = 1; i <= count; ++i) names.push_back(fmt::format("{}{}", prefix, i));
  return names;
}

std::optional<bool> parse_binary(std::string_view cell, io::DecimalMark mark) {
  const io::Number number = io::parse_number(cell, mark);
  if (number.problem.empty() && (number.value == 0 || number.value == 1)) return number.value == 1;
  const std::string word = to_lower(cell);
  if (word == "true" || word == "t") return true;
  if (word == "false" || word == "f") return false;
  return std::nullopt;
}

void unite(std::vector<std::string>& sorted, std::span<const std::string> more) {
  std::set<std::string> all(sorted.begin(), sorted.end());
  all.insert(more.begin(), more.end());
  sorted.assign(all.begin(), all.end());
}

}  // namespace

bool is_feature(Kind kind) {
  return kind == Kind::number || kind == Kind::token || kind == Kind::bag || kind == Kind::time ||
         kind == Kind::vector;
}

std::string_view name_of(Kind kind) {
  for (const auto& [name, named] : kKindNames) {
    if (named == kind) return name;
  }
  return "absent";
}

std::optional<Kind> kind_named(std::string_view name) {
  for (const auto& [known, kind] : kKindNames) {
    if (known == name) return kind;
  }
  return std::nullopt;
}

std::optional<TimeParts> TimeParts::named(std::span<const std::string> names) {
  TimeParts parts;
  for (const auto& [name, member] : kTimeParts) parts.*member = std::ranges::count(names, name) > 0;
  if (names.empty() || parts.names().size() != names.size()) return std::nullopt;
  return parts;
}

std::vector<std::string> TimeParts::names() const {
  std::vector<std::string> names;
  for (const auto& [name, member] : kTimeParts) {
    if (this->*member) names.emplace_back(name);
  }
  return names;
}

std::string TimeParts::describe() const {
  std::string text = fmt::to_string(fmt::join(names(), ", "));
  const std::size_t last = text.rfind(',');
  return last == std::string::npos ? text : text.replace(last, 1, " and");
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

const std::map<std::string, char>& separators() {
  static const auto all = [] {
    std::map<std::string, char> by_spelling;
    for (const char c : io::kSeparators) by_spelling[io::spelling_of(c)] = c;
    return by_spelling;
  }();
  return all;
}

const std::map<std::string, std::optional<io::DecimalMark>>& decimal_marks() {
  static const std::map<std::string, std::optional<io::DecimalMark>> all{
      {".", io::DecimalMark::point}, {",", io::DecimalMark::comma}};
  return all;
}

std::string spelling_of(io::DecimalMark mark) { return mark == io::DecimalMark::comma ? "," : "."; }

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
  } else if (kind == Kind::time) {
    times.push_back({std::move(name)});
  } else if (kind == Kind::vector) {
    vectors.push_back({std::move(name)});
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

bool Schema::holds_booleans(const Column& column) const {
  return column.kind == Kind::token && std::ranges::count(booleans, column.slot) > 0;
}

Columns Schema::written_columns(bool with_label) const {
  Columns written = columns(with_label);
  std::erase_if(written, [](const Column& column) { return column.kind == Kind::ignored; });
  return written;
}

Columns Schema::columns(bool with_label) const {
  std::map<Kind, std::vector<std::string>> names{{Kind::label, {label}},
                                                 {Kind::number, numbers},
                                                 {Kind::token, tokens},
                                                 {Kind::ignored, ignored}};
  for (const Bag& bag : bags) names[Kind::bag].push_back(bag.name);
  for (const Time& time : times) names[Kind::time].push_back(time.name);
  for (const Vector& vector : vectors) names[Kind::vector].push_back(vector.name);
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
