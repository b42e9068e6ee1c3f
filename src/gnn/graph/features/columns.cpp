#include "gnn/graph/features/columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// In the order of `FeatureKind`.
constexpr std::array<std::string_view, 6> kKindNames{"none",     "numbers", "time",
                                                     "category", "list",    "words"};

/// Keys whose value is false or empty are left out, since a table may have thousands of columns.
io::Json column_to_json(const FeatureColumn& column) {
  const Encoding& encoding = column.encoding;
  io::Json json{{"name", column.name},
                {"width", column.width},
                {"kind", kKindNames.at(static_cast<std::size_t>(encoding.kind))}};
  for (const auto& [key, is_set] : {std::pair{"gaps", column.has_gaps},
                                    {"text", column.has_text},
                                    {"dropped", column.is_dropped},
                                    {"marks_gaps", encoding.marks_gaps},
                                    {"flag", encoding.is_flag},
                                    {"hour", encoding.has_hour},
                                    {"weekday", encoding.has_weekday}}) {
    if (is_set) json[key] = true;
  }
  if (column.statistics) json["statistics"] = column.statistics->to_json();
  if (encoding.kind == FeatureKind::numbers) json["size"] = encoding.size;
  if (encoding.kind == FeatureKind::time) json["format"] = table::name_of(encoding.time_format);
  if (encoding.kind == FeatureKind::list) json["separator"] = std::string(1, encoding.separator);
  if (!encoding.fills.empty()) json["fills"] = encoding.fills;
  if (!encoding.gap_words.empty()) json["gap_words"] = encoding.gap_words;
  for (const Scale& scale : encoding.scales)
    json["scales"].push_back({{"from", scale.from}, {"to", scale.to}});
  if (encoding.has_tokens())
    json.update(
        {{"tokens", encoding.tokens}, {"own", encoding.own_tokens}, {"base", encoding.base}});
  return json;
}

bool fit_in_floats(const std::vector<double>& values) {
  return std::ranges::all_of(
      values, [](double x) { return std::abs(x) <= double{std::numeric_limits<float>::max()}; });
}

bool is_possible(const Encoding& encoding) {
  const auto is_scale = [](const Scale& scale) {
    return scale.from.size() == scale.to.size() && fit_in_floats(scale.to) &&
           std::ranges::adjacent_find(scale.from, std::greater_equal()) == scale.from.end();
  };
  const bool is_time = encoding.kind == FeatureKind::time;
  const bool takes_scales = encoding.kind < FeatureKind::list && !encoding.fills.empty();
  return encoding.size > 0 &&
         encoding.size <= (encoding.kind == FeatureKind::numbers ? kMaxFeatures : 1) &&
         (is_time || !(encoding.has_hour || encoding.has_weekday)) &&
         (encoding.scales.empty() || (takes_scales && encoding.scales.size() == encoding.size)) &&
         (encoding.fills.empty() || encoding.fills.size() == encoding.size) &&
         std::ranges::all_of(encoding.scales, is_scale) && fit_in_floats(encoding.fills) &&
         encoding.own_tokens <= encoding.tokens.size() && encoding.base <= kMaxFeatures &&
         encoding.tokens.size() <= encoding.own_tokens + encoding.base * encoding.base;
}

/// Returns nothing if a value is impossible.
std::optional<FeatureColumn> column_from_json(const io::Json& json) {
  const auto* kind = std::ranges::find(kKindNames, json.at("kind").get<std::string>());
  const auto format = table::time_formats().find(
      json.value("format", table::name_of(table::TimeFormat::automatic)));
  const std::string separator = json.value("separator", ",");
  if (kind == kKindNames.end() || format == table::time_formats().end() || separator.size() != 1)
    return std::nullopt;
  FeatureColumn column{json.at("name"), json.at("width"), json.value("gaps", false),
                       json.value("text", false), json.value("dropped", false)};
  column.encoding = {.kind = static_cast<FeatureKind>(kind - kKindNames.begin()),
                     .size = json.value("size", std::size_t{1}),
                     .fills = json.value("fills", std::vector<double>()),
                     .marks_gaps = json.value("marks_gaps", false),
                     .is_flag = json.value("flag", false),
                     .gap_words = json.value("gap_words", std::vector<std::string>()),
                     .has_hour = json.value("hour", false),
                     .has_weekday = json.value("weekday", false),
                     .time_format = format->second,
                     .tokens = json.value("tokens", std::vector<std::string>()),
                     .own_tokens = json.value("own", std::size_t{0}),
                     .base = json.value("base", std::size_t{0}),
                     .separator = separator.front()};
  if (json.contains("scales")) {
    for (const io::Json& scale : json.at("scales")) {
      column.encoding.scales.push_back(
          {scale.at("from").get<std::vector<double>>(), scale.at("to").get<std::vector<double>>()});
    }
  }
  if (json.contains("statistics"))
    column.statistics = table::ColumnStatistics::from_json(json.at("statistics"));
  if (column.width > kMaxFeatures || !is_possible(column.encoding)) return std::nullopt;
  return column;
}

}  // namespace

std::size_t Encoding::width() const {
  if (kind == FeatureKind::none) return 0;
  if (has_tokens()) return own_tokens + 2 * base + scales.size();
  return size + (marks_gaps ? 1 : 0) + (has_hour ? 2 : 0) + (has_weekday ? 2 : 0);
}

std::string FeatureColumn::describe(std::size_t index) const {
  if (!name.empty()) return "column " + quote(name);
  return width > 1 && index == 0 ? "the feature vector"
                                 : fmt::format("feature column {}", index + 1);
}

FeatureColumns FeatureColumns::load(io::ArraySource& source, const std::string& array,
                                    std::size_t features) {
  FeatureColumns columns;
  if (!source.arrays().contains(array)) {
    if (features == 0) return columns;
    columns.all.push_back({.name = "",
                           .width = features,
                           .encoding = {.kind = FeatureKind::numbers, .size = features}});
    return columns;
  }
  try {
    for (const io::Json& json : io::Json::parse(source.read_vector<std::uint8_t>(array))) {
      std::optional<FeatureColumn> column = column_from_json(json);
      if (!column) throw impossible_value(source, array);
      columns.all.push_back(std::move(*column));
    }
  } catch (const io::Json::exception& error) {
    throw bad_input("{}: cannot read its array {}: {}", source.origin(), array, error.what());
  }
  if (columns.features() != features || columns.layout().numbers > kMaxFeatures)
    throw impossible_value(source, array);
  return columns;
}

void FeatureColumns::save(io::ArraySink& sink, const std::string& array) const {
  if (all.empty()) return;
  std::string text;
  for (const FeatureColumn& column : all)
    text += (text.empty() ? "[" : ",\n") + column_to_json(column).dump();
  text += ']';
  sink.begin(array, {io::ElementType::uint8, {text.size()}});
  sink.append(std::as_bytes(std::span(text)));
}

std::size_t FeatureColumns::features() const {
  std::size_t count = 0;
  for (const FeatureColumn& column : all) count += column.encoding.width();
  return count;
}

RowLayout FeatureColumns::layout() const {
  RowLayout row;
  for (const FeatureColumn& column : all) row.add(column.width, column.has_text);
  return row;
}

std::vector<ColumnPlace> FeatureColumns::places() const {
  RowLayout row;
  std::vector<ColumnPlace> result(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) result[i] = row.add(all[i].width, all[i].has_text);
  return result;
}

}  // namespace rondo::gnn
