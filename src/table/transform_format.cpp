// Saves and loads a transform. Its columns are a list in the file's metadata, and each vocabulary
// is an array, as are the tokens' counts.
#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "table/transform.hpp"

namespace rondo::table {
namespace {

using io::Json;
using Rule = NumberEncoding::Rule;

// No column's name gives this, since its % would be escaped.
constexpr const char* kCountsArray = "transform/%counts";

/// Returns the array's name. It escapes slashes and a lone dot, which have a meaning in HDF5's
/// paths.
std::string vocabulary_array(const Field& field) {
  const std::string& column = field.column.name;
  const std::string escaped =
      column == "." ? "%2E" : replace_all(replace_all(column, "%", "%25"), "/", "%2F");
  return fmt::format("transform/{}{}{}", escaped, field.suffix().empty() ? "" : "%",
                     field.suffix());
}

Json label_json(const LabelValues& values) {
  if (!values.are_listed()) return {{"encoding", "binary"}};
  return {{"encoding", "listed"}, {"positive", values.positive}, {"negative", values.negative}};
}

Json number_json(const NumberEncoding& encoding) {
  Json entry{{"encoding", NumberEncoding::name_of(encoding.rule)}};
  if (encoding.rule == Rule::minmax) entry.update({{"min", encoding.min}, {"max", encoding.max}});
  if (encoding.rule == Rule::quantiles) entry["edges"] = encoding.edges;
  if (encoding.rule == Rule::piecewise)
    entry.update({{"edges", encoding.edges}, {"median", encoding.median}});
  return entry;
}

/// Returns a column's entry. `tokens` says how the transform looks tokens up.
Json column_json(const Column& column, const Schema& schema, const Encodings& encodings,
                 std::string_view tokens) {
  Json entry{{"name", column.name}, {"kind", name_of(column.kind)}, {"encoding", "none"}};
  if (column.kind == Kind::label) {
    entry.update(label_json(schema.label_values));
  } else if (column.kind == Kind::number) {
    entry.update(number_json(encodings.numbers[column.slot]));
    if (encodings.numbers[column.slot].has_buckets()) entry["tokens"] = tokens;
  } else if (column.kind == Kind::token) {
    entry["encoding"] = tokens;
    if (schema.holds_codes(column)) entry["codes"] = true;
    if (schema.holds_booleans(column)) entry["boolean"] = true;
  } else if (column.kind == Kind::bag) {
    const Bag& bag = schema.bags[column.slot];
    entry.update({{"encoding", tokens},
                  {"separator", std::string(1, bag.separator)},
                  {"max_values", bag.max_values}});
    if (bag.width != bag.max_values) entry["width"] = bag.width;
    if (bag.holds_words) entry["words"] = true;
  } else if (column.kind == Kind::time) {
    const Time& time = schema.times[column.slot];
    entry.update({{"encoding", tokens},
                  {"format", name_of(time.format)},
                  {"parts", time.parts.names()},
                  {"edges", encodings.times[column.slot].edges}});
  } else if (column.kind == Kind::vector) {
    const VectorEncoding& vector = encodings.vectors[column.slot];
    entry.update({{"encoding", "standardized"},
                  {"tokens", tokens},
                  {"means", vector.means},
                  {"deviations", vector.deviations}});
  }
  return entry;
}

/// Reads the metadata of a transform. The functions return false at a value that is unknown.
struct StoredColumns {
  bool add(const Json& entry) {
    const std::optional<Kind> kind = kind_named(entry.at("kind").get<std::string>());
    const std::string encoding = entry.at("encoding");
    if (!kind) return false;
    schema.add(*kind, entry.at("name"));
    if (kind == Kind::label) return add_label(encoding, entry);
    if (!is_feature(*kind)) return encoding == "none";
    if (kind == Kind::number) return add_number(encoding, entry);
    if (kind == Kind::vector) return encoding == "standardized" && add_vector(entry);
    if (kind == Kind::time && !add_time(entry)) return false;
    if (kind == Kind::bag) add_bag(entry);
    if (kind == Kind::token) {
      if (entry.value("codes", false)) schema.codes.push_back(schema.tokens.size() - 1);
      if (entry.value("boolean", false)) schema.booleans.push_back(schema.tokens.size() - 1);
    }
    return add_token_encoding(encoding);
  }

  bool add_token_encoding(const std::string& encoding) {
    token_encodings.insert(encoding);
    return encoding == "hash" || encoding == "vocabulary";
  }

  bool add_label(const std::string& encoding, const Json& entry) {
    if (encoding != "listed") return encoding == "binary";
    entry.at("positive").get_to(schema.label_values.positive);
    entry.at("negative").get_to(schema.label_values.negative);
    return !schema.label_values.positive.empty() && !schema.label_values.negative.empty();
  }

  bool add_number(const std::string& rule, const Json& entry) {
    if (!NumberEncoding::rules().contains(rule)) return false;
    NumberEncoding& number = encodings.numbers.emplace_back();
    number.rule = NumberEncoding::rules().at(rule);
    if (number.rule == Rule::minmax) number = {Rule::minmax, entry.at("min"), entry.at("max")};
    if (number.rule == Rule::quantiles) entry.at("edges").get_to(number.edges);
    if (number.rule == Rule::piecewise) {
      entry.at("edges").get_to(number.edges);
      number.median = entry.at("median");
    }
    return !number.has_buckets() || add_token_encoding(entry.at("tokens"));
  }

  void add_bag(const Json& entry) {
    Bag& bag = schema.bags.back();
    const auto separator = entry.at("separator").get<std::string>();
    bag.separator = separator.size() == 1 ? separator.front() : '\0';
    bag.max_values = entry.at("max_values");
    bag.width = entry.value("width", bag.max_values);
    bag.holds_words = entry.value("words", false);
  }

  bool add_time(const Json& entry) {
    const auto format = time_formats().find(entry.at("format"));
    const auto parts = TimeParts::named(entry.at("parts").get<std::vector<std::string>>());
    if (format == time_formats().end() || !parts) return false;
    schema.times.back().format = format->second;
    schema.times.back().parts = *parts;
    encodings.times.push_back({.rule = Rule::quantiles});
    entry.at("edges").get_to(encodings.times.back().edges);
    return true;
  }

  bool add_vector(const Json& entry) {
    VectorEncoding& vector = encodings.vectors.emplace_back();
    entry.at("means").get_to(vector.means);
    entry.at("deviations").get_to(vector.deviations);
    schema.vectors.back().length = vector.means.size();
    return add_token_encoding(entry.at("tokens"));
  }

  bool read_dialect(const Json& stored) {
    const auto separator = separators().find(stored.value("separator", "\t"));
    const auto mark = decimal_marks().find(stored.value("decimal_mark", "."));
    if (separator == separators().end() || mark == decimal_marks().end()) return false;
    schema.dialect = {separator->second, stored.value("backslash_escapes", false),
                      stored.contains("decimal_mark") ? mark->second : std::nullopt};
    return true;
  }

  bool are_consistent() const {
    const auto count = [&](Kind kind) { return std::ranges::count(schema.order, kind); };
    const auto is_sound_bag = [](const Bag& bag) {
      return bag.separator != '\0' && bag.width > 0 && bag.width <= bag.max_values &&
             bag.max_values <= kMaxBagValues;
    };
    const auto is_sound_vector = [](const VectorEncoding& vector) {
      return !vector.means.empty() && vector.means.size() == vector.deviations.size();
    };
    const auto has_rising_edges = [](const NumberEncoding& number) {
      return std::ranges::adjacent_find(number.edges, std::greater_equal()) == number.edges.end();
    };
    return std::ranges::all_of(encodings.numbers, has_rising_edges) && count(Kind::label) == 1 &&
           count(Kind::weight) == (schema.weight.empty() ? 0 : 1) &&
           count(Kind::id) == (schema.id.empty() ? 0 : 1) && token_encodings.size() <= 1 &&
           schema.features() > 0 && std::ranges::all_of(schema.bags, is_sound_bag) &&
           std::ranges::all_of(encodings.vectors, is_sound_vector);
  }

  Schema schema;
  Encodings encodings;
  std::set<std::string> token_encodings;
};

StatisticsByColumn read_statistics(const Json& stored, std::span<const Field> fields) {
  StatisticsByColumn statistics;
  const Json by_column = stored.value("statistics", Json::object());
  for (const auto& entry : by_column.items()) {
    statistics[entry.key()] = ColumnStatistics::from_json(entry.value());
  }
  // Version 2 has only the share of each field's tokens that were unknown.
  const auto shares = stored.value("rare_shares", std::vector<double>());
  for (std::size_t i = 0; i < fields.size() && shares.size() == fields.size(); ++i) {
    if (fields[i].part == Field::Part::token)
      statistics[fields[i].column.name].unknown_share = shares[i];
  }
  return statistics;
}

}  // namespace

// A resumed run checks the digest of this text, so a key that a version lacks is left out wherever
// it has that version's value.
Json Transform::to_json() const {
  Json columns = Json::array();
  for (const Column& column : schema_.columns()) {
    columns.push_back(
        column_json(column, schema_, encodings_, vocabularies_.empty() ? "hash" : "vocabulary"));
  }
  Json json{{"table_rows", table_rows_},
            {"columns", columns},
            {"missing_values", schema_.missing_values}};
  if (!schema_.missing_numbers.empty()) json["missing_numbers"] = schema_.missing_numbers;
  if (schema_.unifies_spellings) json["unifies_spellings"] = true;
  const io::Dialect& dialect = schema_.dialect;
  if (dialect.separator != '\t') json["separator"] = io::spelling_of(dialect.separator);
  if (dialect.decimal_mark) json["decimal_mark"] = spelling_of(*dialect.decimal_mark);
  if (dialect.has_escapes) json["backslash_escapes"] = true;
  return json;
}

void Transform::save(io::ArraySink& sink) const {
  Json& stored = sink.metadata()["transform"] = to_json();
  for (const auto& [column, statistics] : statistics_)
    stored["statistics"][column] = statistics.to_json();
  for (std::size_t field = 0; field < vocabularies_.size(); ++field) {
    sink.write(vocabulary_array(fields_[field]), vocabularies_[field]);
  }
  if (!token_counts_.empty()) sink.write(kCountsArray, token_counts_);
}

Transform Transform::load(io::ArraySource& source) {
  return source.parse_section("transform", [&](const Json& stored) {
    StoredColumns columns;
    Schema& schema = columns.schema;
    stored.at("missing_values").get_to(schema.missing_values);
    schema.add_missing_numbers(stored.value("missing_numbers", std::vector<std::string>()));
    schema.unifies_spellings = stored.value("unifies_spellings", false);
    for (const Json& entry : stored.at("columns")) {
      if (columns.add(entry)) continue;
      const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
      throw bad_input("{}: column {} is {}, which this Rondo does not know", source.origin(),
                      quote(text("name")), quote(text("kind") + ' ' + text("encoding")));
    }
    const std::size_t table_rows = stored.at("table_rows");
    if (!columns.read_dialect(stored) || !columns.are_consistent() || table_rows == 0 ||
        table_rows > kMaxTableRows) {
      throw bad_input("{}: its transform is inconsistent", source.origin());
    }
    if (columns.token_encodings.contains("hash")) {
      Transform transform(schema, columns.encodings);
      transform.table_rows_ = table_rows;
      return transform;
    }
    std::vector<std::vector<TokenKey>> vocabularies;
    for (const Field& field : fields_of(schema, columns.encodings)) {
      vocabularies.push_back(source.read_vector<TokenKey>(vocabulary_array(field)));
    }
    Transform transform = with_vocabularies(schema, columns.encodings, std::move(vocabularies));
    transform.statistics_ = read_statistics(stored, transform.fields_);
    if (source.arrays().contains(kCountsArray)) {
      transform.token_counts_.resize(transform.table_rows_);
      source.read(kCountsArray, std::span(transform.token_counts_), {transform.table_rows_});
    }
    return transform;
  });
}

std::string Transform::describe() const {
  std::set<std::string> rules;
  for (const NumberEncoding& number : encodings_.numbers) {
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
