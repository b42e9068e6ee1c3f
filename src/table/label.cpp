#include "table/label.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"
#include "table/cells/amounts.hpp"

namespace rondo::table {
namespace {

io::Number parse_quantity(std::string_view cell, io::DecimalMark mark) {
  const io::Number plain = io::parse_number(cell, mark);
  return plain.problem.empty() ? plain : parse_amount(cell, mark).value_or(plain);
}

std::optional<bool> parse_binary(std::string_view cell, io::DecimalMark mark) {
  const io::Number number = io::parse_number(cell, mark);
  if (number.problem.empty() && (number.value == 0 || number.value == 1)) return number.value == 1;
  const std::string word = to_lower(cell);
  if (word == "true" || word == "t") return true;
  if (word == "false" || word == "f") return false;
  return std::nullopt;
}

}  // namespace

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

bool ClassNames::add(const std::string& name) {
  if (!numbers_.emplace(LabelValues::normalized(name), names_.size()).second) return false;
  numbers_.emplace(name, names_.size());
  names_.push_back(name);
  return true;
}

std::optional<std::size_t> ClassNames::find(std::string_view cell, io::DecimalMark mark) const {
  auto found = numbers_.find(cell);
  if (found == numbers_.end()) found = numbers_.find(LabelValues::normalized(cell, mark));
  if (found == numbers_.end()) return std::nullopt;
  return found->second;
}

const std::map<std::string, Label::Kind>& Label::kinds() {
  static const std::map<std::string, Kind> all{{"binary", Kind::binary},
                                               {"soft", Kind::soft},
                                               {"multiclass", Kind::multiclass},
                                               {"regression", Kind::regression},
                                               {"tweedie", Kind::tweedie}};
  return all;
}

const std::string& Label::objective() const {
  return std::ranges::find(kinds(), kind, [](const auto& entry) { return entry.second; })->first;
}

std::optional<float> Label::parse(std::string_view cell, io::DecimalMark mark) const {
  if (kind == Kind::binary) return values.parse(cell, mark);
  if (cell.empty()) return std::nullopt;
  if (kind == Kind::multiclass) return classes.find(cell, mark);
  const io::Number number = parse_quantity(cell, mark);
  if (!number.problem.empty() || (kind != Kind::regression && number.value < 0) ||
      (kind == Kind::soft && number.value > 1))
    return std::nullopt;
  return static_cast<float>(number.value);
}

std::string Label::complaint(std::string_view cell, io::DecimalMark mark) const {
  if (kind != Kind::binary && kind != Kind::multiclass) {
    if (const std::string_view problem = parse_quantity(cell, mark).problem; !problem.empty())
      return std::string(problem);
  }
  if (kind == Kind::tweedie) return "is no number of 0 or more, which the objective tweedie needs";
  if (kind == Kind::soft) return "is no number from 0 to 1, which the objective soft needs";
  if (kind == Kind::multiclass) {
    return fmt::format("is none of the label's {}, such as {}",
                       count_of(classes.all().size(), "class"), quote(classes.all().front()));
  }
  if (!values.are_listed()) return "is neither 0 nor 1";
  return fmt::format("is none of the label's values, such as {} and {}",
                     quote(values.positive.front()), quote(values.negative.front()));
}

std::string Label::spell(float value) const {
  if (kind == Kind::multiclass) return classes.all()[static_cast<std::size_t>(value)];
  if (values.are_listed()) return (value > 0 ? values.positive : values.negative).front();
  return fmt::to_string(value);
}

}  // namespace rondo::table
