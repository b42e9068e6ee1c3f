// Saves and loads a transform. Its columns are a list in the file's metadata, and each vocabulary
// is an array.
#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "io/text_form.hpp"
#include "table/transform.hpp"

namespace rondo::table {
namespace {

using io::Json;
using Rule = NumberEncoding::Rule;

/// Returns the array's name. It escapes slashes and a lone dot, which have a meaning in HDF5's
/// paths.
std::string vocabulary_array(const std::string& column) {
  if (column == ".") return "transform/%2E";
  return "transform/" + replace_all(replace_all(column, "%", "%25"), "/", "%2F");
}

Json label_json(const LabelValues& values) {
  if (!values.are_listed()) return {{"encoding", "binary"}};
  return {{"encoding", "listed"}, {"positive", values.positive}, {"negative", values.negative}};
}

Json number_json(const NumberEncoding& encoding) {
  Json entry{{"encoding", NumberEncoding::name_of(encoding.rule)}};
  if (encoding.rule == Rule::minmax) entry.update({{"min", encoding.min}, {"max", encoding.max}});
  if (encoding.rule == Rule::quantiles) entry["edges"] = encoding.edges;
  return entry;
}

/// Returns the value's only character, or 0 if it has not exactly one.
char character_of(const Json& value) {
  const auto text = value.get<std::string>();
  return text.size() == 1 ? text.front() : '\0';
}

struct StoredColumns {
  /// Returns false if the column's kind or its encoding is unknown.
  bool add(const Json& entry) {
    const std::optional<Kind> kind = kind_named(entry.at("kind").get<std::string>());
    const std::string encoding = entry.at("encoding");
    if (!kind) return false;
    schema.add(*kind, entry.at("name"));
    if (kind == Kind::label) {
      if (encoding != "listed") return encoding == "binary";
      entry.at("positive").get_to(schema.label_values.positive);
      entry.at("negative").get_to(schema.label_values.negative);
      return !schema.label_values.positive.empty() && !schema.label_values.negative.empty();
    }
    if (kind == Kind::number) return add_number(encoding, entry);
    if (kind == Kind::token && entry.value("codes", false)) {
      schema.codes.push_back(schema.tokens.size() - 1);
    }
    if (kind == Kind::bag) {
      schema.bags.back().separator = character_of(entry.at("separator"));
      schema.bags.back().max_values = entry.at("max_values");
    }
    if (kind != Kind::token && kind != Kind::bag) return encoding == "none";
    token_encodings.insert(encoding);
    return encoding == "hash" || encoding == "vocabulary";
  }

  bool add_number(const std::string& rule, const Json& entry) {
    if (!NumberEncoding::rules().contains(rule)) return false;
    NumberEncoding& number = numbers.emplace_back();
    number.rule = NumberEncoding::rules().at(rule);
    if (number.rule == Rule::minmax) number = {Rule::minmax, entry.at("min"), entry.at("max")};
    if (number.rule == Rule::quantiles) entry.at("edges").get_to(number.edges);
    if (number.has_buckets()) token_encodings.insert(entry.at("tokens").get<std::string>());
    return true;
  }

  bool are_consistent() const {
    const auto count = [&](Kind kind) { return std::ranges::count(schema.order, kind); };
    const auto is_sound = [](const Bag& bag) {
      return bag.separator != '\0' && bag.max_values > 0 && bag.max_values <= kMaxBagValues;
    };
    return count(Kind::label) == 1 && count(Kind::weight) == (schema.weight.empty() ? 0 : 1) &&
           count(Kind::id) == (schema.id.empty() ? 0 : 1) && token_encodings.size() == 1 &&
           std::ranges::all_of(schema.bags, is_sound) &&
           std::ranges::count(io::kSeparators, schema.separator) > 0;
  }

  Schema schema;
  std::vector<NumberEncoding> numbers;
  std::set<std::string> token_encodings;
};

}  // namespace

Json Transform::to_json() const {
  const std::string_view tokens = vocabularies_.empty() ? "hash" : "vocabulary";
  Json columns = Json::array();
  for (const Column& column : schema_.columns()) {
    Json entry{{"name", column.name}, {"kind", name_of(column.kind)}, {"encoding", "none"}};
    if (column.kind == Kind::label) {
      entry.update(label_json(schema_.label_values));
    } else if (column.kind == Kind::number) {
      entry.update(number_json(numbers_[column.slot]));
      if (numbers_[column.slot].has_buckets()) entry["tokens"] = tokens;
    } else if (column.kind == Kind::token) {
      entry["encoding"] = tokens;
      if (schema_.holds_codes(column)) entry["codes"] = true;
    } else if (column.kind == Kind::bag) {
      const Bag& bag = schema_.bags[column.slot];
      entry.update({{"encoding", tokens},
                    {"separator", std::string(1, bag.separator)},
                    {"max_values", bag.max_values}});
    }
    columns.push_back(std::move(entry));
  }
  Json json{{"table_rows", table_rows_},
            {"columns", columns},
            {"missing_values", schema_.missing_values}};
  if (!schema_.missing_numbers.empty()) json["missing_numbers"] = schema_.missing_numbers;
  if (schema_.separator != '\t') json["separator"] = std::string(1, schema_.separator);
  return json;
}

void Transform::save(io::ArraySink& sink) const {
  sink.metadata()["transform"] = to_json();
  if (!rare_shares_.empty()) sink.metadata()["transform"]["rare_shares"] = rare_shares_;
  for (std::size_t field = 0; field < vocabularies_.size(); ++field) {
    sink.write(vocabulary_array(fields_[field].name), vocabularies_[field]);
  }
}

Transform Transform::load(io::ArraySource& source) {
  return source.parse_section("transform", [&](const Json& stored) {
    StoredColumns columns;
    Schema& schema = columns.schema;
    stored.at("missing_values").get_to(schema.missing_values);
    schema.add_missing_numbers(stored.value("missing_numbers", std::vector<std::string>()));
    if (stored.contains("separator")) schema.separator = character_of(stored.at("separator"));
    for (const Json& entry : stored.at("columns")) {
      if (columns.add(entry)) continue;
      const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
      throw bad_input("{}: column {} is {}, which this Rondo does not know", source.origin(),
                      quote(text("name")), quote(text("kind") + ' ' + text("encoding")));
    }
    const std::size_t table_rows = stored.at("table_rows");
    if (!columns.are_consistent() || table_rows == 0 || table_rows > kMaxTableRows) {
      throw bad_input("{}: its transform is inconsistent", source.origin());
    }
    if (columns.token_encodings.contains("hash")) {
      return hashing(schema, columns.numbers, table_rows);
    }
    std::vector<std::vector<TokenKey>> vocabularies;
    for (const Column& field : fields_of(schema, columns.numbers)) {
      vocabularies.push_back(source.read_vector<TokenKey>(vocabulary_array(field.name)));
    }
    Transform transform = with_vocabularies(schema, columns.numbers, std::move(vocabularies));
    transform.set_rare_shares(stored.value("rare_shares", std::vector<double>()));
    return transform;
  });
}

std::string Transform::describe() const {
  std::set<std::string> rules;
  for (const NumberEncoding& number : numbers_) {
    const std::string& name = NumberEncoding::name_of(number.rule);
    rules.insert(name == "minmax" ? "min-max" : name == "quantiles" ? "quantile" : name);
  }
  if (rules.empty()) rules = {"no"};
  std::string text = fmt::format("{} numbers, {}", fmt::join(rules, " and "),
                                 vocabularies_.empty() ? "hashed tokens" : "tokens by vocabulary");
  for (const std::string& marker : schema_.missing_values)
    text += fmt::format(", {} as empty", quote(marker));
  return text;
}

std::string Transform::digest() const {
  Digest digest;
  digest.add(to_json().dump());
  for (const auto& keys : vocabularies_) digest.add(std::as_bytes(std::span(keys)));
  return digest.hex();
}

}  // namespace rondo::table
