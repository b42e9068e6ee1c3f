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

std::span<const std::string_view> Bag::kept(std::span<const std::string_view> values) const {
  const std::size_t count = std::min(values.size(), max_values);
  return is_history() && !has_newest_first ? values.last(count) : values.first(count);
}

Schema Schema::criteo() { return {{Label{"label"}}, numbered('I', 13), numbered('C', 26)}; }

void Schema::add(Kind kind, std::string name) {
  order.push_back(kind);
  if (kind == Kind::label) {
    labels.push_back({.name = std::move(name), .place = labels.size()});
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

void Schema::order_targets(std::span<const std::size_t> ranks) {
  std::ranges::stable_sort(labels, {}, [&](const Label& label) { return ranks[label.place]; });
}

bool Schema::has_targets_in_order() const {
  return std::ranges::is_sorted(labels, {}, &Label::place);
}

Columns Schema::written_columns(bool with_label) const {
  Columns written = columns(with_label);
  std::erase_if(written, [](const Column& column) { return column.kind == Kind::ignored; });
  return written;
}

Columns Schema::columns(bool with_label) const {
  std::map<Kind, std::vector<std::string>> names{
      {Kind::number, numbers}, {Kind::token, tokens}, {Kind::ignored, ignored}};
  for (const Label& label : labels) names[Kind::label].push_back(label.name);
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
    std::size_t slot = counts[kind]++;
    if (kind == Kind::label) slot = std::ranges::find(labels, slot, &Label::place) - labels.begin();
    columns.push_back({kind, slot, names[kind].at(slot)});
  }
  return columns;
}

}  // namespace rondo::table
