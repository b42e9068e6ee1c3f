#include "table/arrow/values.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::table {
namespace {

using ArrowKind = ArrowType::Kind;

std::int64_t number_in_format(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// Returns the type that a format string stands for, without its name and its children.
std::optional<ArrowType> type_of_format(std::string_view format) {
  using enum ArrowType::Kind;
  using enum ArrowType::Extent;
  constexpr std::int64_t thousand = 1000;
  static const std::map<std::string_view, ArrowType> plain{
      {"n", {null}},
      {"b", {boolean}},
      {"c", {integer, 1}},
      {"s", {integer, 2}},
      {"i", {integer, 4}},
      {"l", {integer, 8}},
      {"C", {natural, 1}},
      {"S", {natural, 2}},
      {"I", {natural, 4}},
      {"L", {natural, 8}},
      {"e", {real, 2}},
      {"f", {real, 4}},
      {"g", {real, 8}},
      {"u", {string, 4}},
      {"U", {string, 8}},
      {"vu", {string, 16, views}},
      {"z", {binary, 4}},
      {"Z", {binary, 8}},
      {"vz", {binary, 16, views}},
      {"tdD", {date, 4, fixed, 1}},
      {"tdm", {date, 8, fixed, 86'400 * thousand}},
      {"+l", {list, 4}},
      {"+L", {list, 8}},
      {"+m", {map, 4}},
      {"+s", {record}}};
  if (const auto found = plain.find(format); found != plain.end()) return found->second;

  const std::string_view arguments = format.substr(format.find(':') + 1);
  const auto length = static_cast<std::size_t>(number_in_format(arguments));
  if (format.starts_with("w:")) return ArrowType{binary, length, fixed};
  if (format.starts_with("+w:")) return ArrowType{list, length, fixed};
  if (const auto numbers = split_at(arguments, ",");
      format.starts_with("d:") && numbers.size() > 1) {
    const std::size_t bits = numbers.size() > 2 ? number_in_format(numbers[2]) : 128;
    const std::int64_t scale = number_in_format(numbers[1]);
    if (std::abs(scale) > 100) return std::nullopt;
    return ArrowType{decimal, bits / 8, fixed, scale};
  }
  constexpr std::array<std::int64_t, 4> ticks{1, thousand, 1'000'000, 1'000'000'000};
  const std::size_t unit =
      format.size() < 3 ? ticks.size() : std::string_view("smun").find(format[2]);
  if (unit >= ticks.size()) return std::nullopt;
  // A timestamp with a zone counts from the epoch in UTC already.
  if (format.starts_with("ts")) return ArrowType{timestamp, 8, fixed, ticks[unit]};
  if (format.starts_with("tt")) return ArrowType{time, unit < 2 ? 4U : 8U, fixed, ticks[unit]};
  // A duration is read in seconds, so that its unit does not matter.
  if (format.starts_with("tD")) return ArrowType{decimal, 8, fixed, 3 * std::int64_t(unit)};
  return std::nullopt;
}

ArrowType parse_type(const ArrowSchema& schema, const std::string& place, std::size_t depth) {
  constexpr std::size_t most_levels = 64;
  const std::string name = schema.name != nullptr ? schema.name : "";
  const std::string column = depth == 1 ? fmt::format("{}: column {}", place, quote(name)) : place;
  if (depth > most_levels) throw bad_input("{} is nested more than {} deep", column, most_levels);
  std::optional<ArrowType> type = type_of_format(schema.format);
  if (!type) {
    throw bad_input("{} has the Arrow type {}, which cannot be read", column, quote(schema.format));
  }
  type->name = name;
  if (schema.dictionary != nullptr) {
    type->children = {parse_type(*schema.dictionary, column, depth + 1), *type};
    type->kind = ArrowKind::dictionary;
  }
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children))
    type->children.push_back(parse_type(*child, column, depth + 1));
  return *type;
}

}  // namespace

ArrowType ArrowType::parse(const ArrowSchema& schema, const std::string& source) {
  return parse_type(schema, source, 0);
}

void ArrowValues::append_text(std::size_t index, std::string& text) const {
  if (is_null(index)) return;
  NumberDigits digits;
  switch (type.kind) {
    case ArrowKind::null:
      return;
    case ArrowKind::boolean:
      text += bit(1, index) ? "true" : "false";
      return;
    case ArrowKind::integer:
      text += spell_number(integer(index), digits);
      return;
    case ArrowKind::natural:
      text += spell_number(static_cast<std::uint64_t>(integer(index)), digits);
      return;
    case ArrowKind::real:
      text += spell_number(real(index), digits);
      return;
    case ArrowKind::decimal:
      return append_decimal({slot(index), type.width}, type.scale, text);
    case ArrowKind::string:
      text += bytes(index);
      return;
    case ArrowKind::binary:
      return append_binary(bytes(index), type.extent == ArrowType::Extent::fixed, text);
    case ArrowKind::date:
      return append_date(integer(index), type.scale, text);
    case ArrowKind::timestamp:
      return append_timestamp(integer(index), type.scale, text);
    case ArrowKind::time:
      return append_time_of_day(integer(index), type.scale, text);
    case ArrowKind::list:
    case ArrowKind::map:
      return append_list(index, text);
    case ArrowKind::record:
      return append_record(index, text);
    case ArrowKind::dictionary:
      return dictionary().append_text(code(index), text);
  }
}

void ArrowValues::append_json(std::size_t index, std::string& text) const {
  if (type.kind == ArrowKind::dictionary && !is_null(index))
    return dictionary().append_json(code(index), text);
  const std::size_t start = text.size();
  append_text(index, text);
  if (text.size() == start) {
    text += type.kind == ArrowKind::string && !is_null(index) ? "\"\"" : "null";
  } else if (type.kind >= ArrowKind::string && type.kind <= ArrowKind::time) {
    quote_as_json(text, start);
  }
}

/// A map is a list of records with a key and a value, and is written as an object.
void ArrowValues::append_list(std::size_t index, std::string& text) const {
  const bool is_fixed = type.extent == ArrowType::Extent::fixed;
  const std::size_t begin = is_fixed ? (index + array.offset) * type.width : integer(index);
  const std::size_t end = is_fixed ? begin + type.width : integer(index + 1);
  const ArrowValues items{type.children[0], *array.children[0]};
  const bool is_map = type.kind == ArrowKind::map;
  text += is_map ? '{' : '[';
  for (std::size_t item = begin; item < end; ++item) {
    if (item > begin) text += ',';
    if (!is_map) {
      items.append_json(item, text);
      continue;
    }
    const std::size_t entry = item + items.array.offset;
    const std::size_t key_start = text.size();
    ArrowValues{items.type.children[0], *items.array.children[0]}.append_text(entry, text);
    quote_as_json(text, key_start);
    text += ':';
    ArrowValues{items.type.children[1], *items.array.children[1]}.append_json(entry, text);
  }
  text += is_map ? '}' : ']';
}

void ArrowValues::append_record(std::size_t index, std::string& text) const {
  text += '{';
  for (std::size_t field = 0; field < type.children.size(); ++field) {
    if (field > 0) text += ',';
    const std::size_t name_start = text.size();
    text += type.children[field].name;
    quote_as_json(text, name_start);
    text += ':';
    ArrowValues{type.children[field], *array.children[field]}.append_json(index + array.offset,
                                                                          text);
  }
  text += '}';
}

}  // namespace rondo::table
