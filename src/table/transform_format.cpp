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

// No column's name gives these two, since its % would be escaped.
constexpr const char* kCountsArray = "transform/%counts";
constexpr const char* kIdleArray = "transform/%idle_runs";
/// A row has a token's key, and then its count, field and idle runs in 32, 16 and 16 bits. Only
/// training needs it, so a frozen model lacks it.
constexpr const char* kRareArray = "training/rare_tokens";

/// Returns the array's name. It escapes slashes and a lone dot, which have a meaning in HDF5's
/// paths.
std::string vocabulary_array(const Field& field) {
  const std::string& column = field.column.name;
  const std::string escaped =
      column == "." ? "%2E" : replace_all(replace_all(column, "%", "%25"), "/", "%2F");
  return fmt::format("transform/{}{}{}", escaped, field.suffix().empty() ? "" : "%",
                     field.suffix());
}

Json label_json(const Schema& schema, std::size_t target, const LabelEncoding& fitted) {
  const Label& label = schema.labels[target];
  const LabelValues& values = label.values;
  Json entry{{"encoding", label.objective()}};
  if (values.are_listed())
    entry = {{"encoding", "listed"}, {"positive", values.positive}, {"negative", values.negative}};
  if (label.kind == Label::Kind::multiclass) {
    entry.update({{"classes", label.classes.all()}, {"class_sizes", fitted.class_sizes}});
  } else if (!schema.has_clicks()) {
    entry.update({{"mean", fitted.mean}, {"deviation", fitted.deviation}});
  }
  if (fitted.present < 1) entry["present"] = fitted.present;
  if (!schema.has_targets_in_order()) entry["target"] = target + 1;
  return entry;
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
    entry.update(label_json(schema, column.slot, encodings.labels[column.slot]));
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
    if (bag.is_history())
      entry.update({{"history_of", bag.history_of}, {"newest_first", bag.has_newest_first}});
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
    Label& label = schema.labels.back();
    target_numbers.push_back(entry.value("target", std::size_t{0}));
    const LabelEncoding& fitted = encodings.labels.emplace_back(LabelEncoding{
        entry.value("mean", 0.0), entry.value("deviation", 1.0),
        entry.value("class_sizes", std::vector<std::size_t>()), entry.value("present", 1.0)});
    if (encoding == "listed") {
      entry.at("positive").get_to(label.values.positive);
      entry.at("negative").get_to(label.values.negative);
      return !label.values.positive.empty() && !label.values.negative.empty();
    }
    if (!Label::kinds().contains(encoding)) return false;
    label.kind = Label::kinds().at(encoding);
    if (label.kind != Label::Kind::multiclass) return fitted.deviation > 0;
    for (const Json& name : entry.at("classes")) label.classes.add(name);
    const std::size_t classes = label.classes.all().size();
    return classes >= 2 && classes <= kMaxClasses && classes == fitted.class_sizes.size();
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
    bag.history_of = entry.value("history_of", "");
    bag.has_newest_first = entry.value("newest_first", false);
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

  /// Puts the labels, which have been added in the order of the columns, in that of the targets.
  void order_targets() {
    schema.order_targets(target_numbers);
    const std::vector<LabelEncoding> by_place = std::exchange(encodings.labels, {});
    for (const Label& label : schema.labels) encodings.labels.push_back(by_place[label.place]);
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
    const auto is_sound_bag = [&](const Bag& bag) {
      return bag.separator != '\0' && bag.width > 0 && bag.width <= bag.max_values &&
             bag.max_values <= kMaxBagValues &&
             (!bag.is_history() || std::ranges::count(schema.tokens, bag.history_of) > 0);
    };
    const auto is_sound_vector = [](const VectorEncoding& vector) {
      return !vector.means.empty() && vector.means.size() == vector.deviations.size();
    };
    const auto has_rising_edges = [](const NumberEncoding& number) {
      return std::ranges::adjacent_find(number.edges, std::greater_equal()) == number.edges.end();
    };
    return std::ranges::all_of(encodings.numbers, has_rising_edges) && !schema.labels.empty() &&
           schema.labels.size() <= kMaxLabels &&
           count(Kind::weight) == (schema.weight.empty() ? 0 : 1) &&
           count(Kind::id) == (schema.id.empty() ? 0 : 1) && token_encodings.size() <= 1 &&
           schema.features() > 0 && std::ranges::all_of(schema.bags, is_sound_bag) &&
           std::ranges::all_of(encodings.vectors, is_sound_vector);
  }

  Schema schema;
  Encodings encodings;
  std::set<std::string> token_encodings;
  std::vector<std::size_t> target_numbers;  // One for each label, in the order of the columns.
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

TrainingRecord read_record(io::ArraySource& source, const Json& stored,
                           const Transform& transform) {
  const std::size_t fields = transform.fields().size();
  TrainingRecord record{.statistics = read_statistics(stored, transform.fields()),
                        .min_counts = stored.value("min_counts", std::vector<std::size_t>())};
  const auto read_by_row = [&](const char* array, auto& values) {
    if (!source.arrays().contains(array)) return;
    values.resize(transform.table_rows());
    source.read(array, std::span(values), {values.size()});
  };
  read_by_row(kCountsArray, record.token_counts);
  read_by_row(kIdleArray, record.idle_runs);
  const std::size_t rare =
      source.arrays().contains(kRareArray) ? source.shape_of(kRareArray).rows() : 0;
  if (rare > TrainingRecord::kMostRareTokens ||
      (!record.min_counts.empty() && record.min_counts.size() != fields))
    throw bad_input("{}: its transform is inconsistent", source.origin());
  std::vector<std::uint64_t> words(2 * rare);
  if (rare > 0) source.read(kRareArray, std::span(words), {rare, 2});
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::uint64_t rest = words[i + 1];
    record.rare_tokens.push_back({words[i], static_cast<std::uint32_t>(rest),
                                  static_cast<std::uint16_t>(rest >> 32U),
                                  static_cast<std::uint16_t>(rest >> 48U)});
  }
  return record;
}

void write_record(io::ArraySink& sink, const TrainingRecord& record) {
  Json& stored = sink.metadata()["transform"];
  for (const auto& [column, statistics] : record.statistics)
    stored["statistics"][column] = statistics.to_json();
  if (!record.min_counts.empty()) stored["min_counts"] = record.min_counts;
  if (!record.token_counts.empty()) sink.write(kCountsArray, record.token_counts);
  if (!record.idle_runs.empty()) sink.write(kIdleArray, record.idle_runs);
  std::vector<std::uint64_t> words;
  for (const TrainingRecord::RareToken& token : record.rare_tokens) {
    words.insert(words.end(), {token.key, token.count | std::uint64_t{token.field} << 32U |
                                              std::uint64_t{token.idle_runs} << 48U});
  }
  if (!words.empty()) sink.write(kRareArray, std::span(words), {words.size() / 2, 2});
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
  sink.metadata()["transform"] = to_json();
  for (std::size_t field = 0; field < vocabularies_.size(); ++field) {
    sink.write(vocabulary_array(fields_[field]), vocabularies_[field]);
  }
  write_record(sink, record_);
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
    columns.order_targets();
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
    transform.record_ = read_record(source, stored, transform);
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
