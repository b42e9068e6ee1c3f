#include "table/schema_file.hpp"

#include <algorithm>
#include <optional>

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/toml.hpp"
#include "table/cells/lists.hpp"

namespace rondo::table {
namespace {

constexpr std::string_view kExplanation =
    R"(# What each column of the log is. Edit this file, and pass it back with --schema.
#
#   kind          may also have
#   label         positive = ["yes"], negative = ["no"]; without them, it is 1 or 0. Or objective =
#                 "regression", "tweedie", "soft", or "multiclass" with classes = ["a", "b", "c"]
#   numeric       encoding = "piecewise", "quantiles", "log-square", "log1p" or "minmax"
#   categorical   codes = true (whole numbers) or boolean = true (True is 1); min-count
#   multi-valued  separator = "|", or words = true for free text; max-values; min-count;
#                 history-of = "item", whose last value is the newest unless newest-first = true
#   time          parts = ["hour", "weekday", "order"]; format = "day-first" or "month-first"
#   vector        length (required)
#   weight        (of the row, in the loss)
#   id            (of the row, for `infer` to print)
#   ignored       (copied nowhere; a file need not have it)
)";

/// A table of the file. Each key is taken once, so that those left over can be refused.
class Keys {
 public:
  Keys(const toml::table& table, const std::string& origin) : table_(table), origin_(origin) {
    for (const auto& [key, node] : table) {
      if (!unread_.emplace(replace_all(to_lower(key.str()), "_", "-"), &node).second) {
        throw error_at(node, fmt::format("{} is set twice", quote(key.str())));
      }
    }
  }

  /// Makes later messages name this column.
  void belong_to(const std::string& column) {
    subject_ = fmt::format("column {}: ", quote(column));
  }
  Error error(const std::string& what) const { return error_at(table_, what); }
  Error error_at(const toml::node& node, const std::string& what) const {
    return bad_input("{}:{}: {}{}", origin_, node.source().begin.line, subject_, what);
  }

  /// Returns the key's value and marks it as read, or returns null if the key is absent.
  const toml::node* take(const std::string& key) {
    const auto entry = unread_.extract(key);
    return entry ? entry.mapped() : nullptr;
  }

  std::string text(const std::string& key) {
    const toml::node* const node = take(key);
    if (node == nullptr) throw error(key + " is missing");
    return text_of(*node, key);
  }

  std::vector<std::string> texts(const std::string& key) {
    const toml::node* const node = take(key);
    if (node == nullptr) return {};
    if (!node->is_array()) return {text_of(*node, key)};
    std::vector<std::string> values;
    for (const toml::node& element : *node->as_array()) values.push_back(text_of(element, key));
    return values;
  }

  bool is_true(const std::string& key) {
    const toml::node* const node = take(key);
    if (node != nullptr && !node->is_boolean()) throw error_at(*node, key + " is true or false");
    return node != nullptr && node->value_or(false);
  }

  // These leave the variable as it is if the key is absent.

  /// Returns whether the key is there.
  bool read_count(const std::string& key, std::size_t most, std::size_t& count) {
    const toml::node* const node = take(key);
    if (node == nullptr) return false;
    count = node->is_boolean() ? 0 : node->value_or<std::size_t>(0);
    if (count >= 1 && count <= most) return true;
    throw error_at(*node, fmt::format("{} must be a whole number from 1 to {}", key, most));
  }

  template <class T>
  void read_choice(const std::string& key, const std::map<std::string, T>& meanings, T& choice) {
    const toml::node* const node = take(key);
    if (node == nullptr) return;
    const auto found = meanings.find(node->value_or<std::string>(""));
    if (found == meanings.end()) {
      std::vector<std::string> names;
      names.reserve(meanings.size());
      for (const auto& meaning : meanings) names.push_back(meaning.first);
      throw error_at(*node, fmt::format("{} must be one of {}", key, names));
    }
    choice = found->second;
  }

  void refuse_others(std::string_view verdict) const {
    if (unread_.empty()) return;
    const auto& [key, node] = *unread_.begin();
    throw error_at(*node, fmt::format("{} {}", quote(key), verdict));
  }

 private:
  /// Returns a value without the spaces around it, which a cell would not have either.
  std::string text_of(const toml::node& node, const std::string& key) const {
    if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
    const std::string written = node.value_or<std::string>("");
    const std::string_view text = io::trim(written);
    if (!text.empty() && text.find_first_of({"\n\r\0", 3}) == std::string::npos) {
      return std::string(text);
    }
    throw error_at(node, key + " takes text in quotes, on one line and not empty");
  }

  const toml::table& table_;
  const std::string& origin_;
  std::string subject_;
  std::map<std::string, const toml::node*> unread_;
};

std::map<std::string, char> characters(std::string_view all) {
  std::map<std::string, char> meanings;
  for (const char c : all) meanings[{c}] = c;
  return meanings;
}

LabelValues read_label_values(Keys& keys) {
  LabelValues values{keys.texts("positive"), keys.texts("negative")};
  if (values.positive.empty() != values.negative.empty()) {
    throw keys.error("list the label's values under both positive and negative");
  }
  for (const std::string& value : values.negative) {
    if (LabelValues{values.positive, {}}.parse(value)) {
      throw keys.error(fmt::format("{} is both positive and negative", quote(value)));
    }
  }
  return values;
}

void read_label_keys(Keys& keys, Label& label) {
  const std::vector<std::string> classes = keys.texts("classes");
  if (!classes.empty()) label.kind = Label::Kind::multiclass;
  keys.read_choice("objective", Label::kinds(), label.kind);
  if (label.kind == Label::Kind::binary) label.values = read_label_values(keys);
  const bool needs_classes = label.kind == Label::Kind::multiclass;
  if (!needs_classes && !classes.empty())
    throw keys.error("classes go with the objective multiclass");
  if (needs_classes && (classes.size() < 2 || classes.size() > kMaxClasses))
    throw keys.error(fmt::format("classes must list from 2 to {} names", kMaxClasses));
  for (const std::string& name : classes) {
    if (!label.classes.add(name))
      throw keys.error(fmt::format("class {} is listed twice", quote(name)));
  }
}

FitRules read_rules(Keys& keys, Kind kind, FitRules rules) {
  if (kind == Kind::number) keys.read_choice("encoding", NumberEncoding::rules(), rules.encoding);
  const bool has_buckets = kind == Kind::number && NumberEncoding{rules.encoding}.has_buckets();
  if (has_buckets && rules.encoding == NumberEncoding::Rule::quantiles) {
    keys.read_count("buckets", kMaxBuckets, rules.buckets);
  }
  if (has_buckets || kind == Kind::token || kind == Kind::bag || kind == Kind::time) {
    keys.read_count("min-count", kMaxMinCount, rules.min_count);
  }
  return rules;
}

void read_token_keys(Keys& keys, Schema& schema) {
  const std::size_t slot = schema.tokens.size() - 1;
  const bool holds_codes = keys.is_true("codes");
  const bool holds_booleans = keys.is_true("boolean");
  if (holds_codes && holds_booleans) throw keys.error("holds either codes or booleans");
  if (holds_codes) schema.codes.push_back(slot);
  if (holds_booleans) schema.booleans.push_back(slot);
}

void read_bag_keys(Keys& keys, Bag& bag, FitRules& rules) {
  bag.holds_words = keys.is_true("words");
  if (bag.holds_words) {
    bag.separator = ' ';
  } else {
    keys.read_choice("separator", characters("|,;: ^/+&#~\x02"), bag.separator);
  }
  if (const auto columns = keys.texts("history-of"); !columns.empty()) {
    if (columns.size() > 1) throw keys.error("history-of names one column");
    bag.history_of = columns.front();
    bag.has_newest_first = keys.is_true("newest-first");
    bag.max_values = kUsualHistoryValues;
  }
  rules.has_max_values =
      keys.read_count("max-values", kMaxBagValues, bag.max_values) || bag.is_history();
  if (rules.has_max_values) bag.width = bag.max_values;
}

void read_time_keys(Keys& keys, Time& time) {
  keys.read_choice("format", time_formats(), time.format);
  const std::vector<std::string> names = keys.texts("parts");
  if (names.empty()) return;
  const std::optional<TimeParts> parts = TimeParts::named(names);
  if (!parts) throw keys.error("parts lists some of hour, weekday, order and value, each once");
  time.parts = *parts;
}

/// `target_numbers` gets the place of each label among the targets, which is 0 unless it is given.
void read_column(Keys keys, SchemaFile& file, std::vector<std::size_t>& target_numbers) {
  Schema& schema = file.schema;
  const std::string name = keys.text("name");
  keys.belong_to(name);
  if (file.own_rules.contains(name)) throw keys.error("is listed twice");
  const std::string kind_name = keys.text("kind");
  const std::optional<Kind> kind = kind_named(kind_name);
  if (!kind) {
    throw keys.error(
        fmt::format("{} is none of label, numeric, categorical, multi-valued, time, vector, "
                    "weight, id and ignored",
                    quote(kind_name)));
  }
  const bool is_single = kind == Kind::weight || kind == Kind::id;
  if (is_single && std::ranges::count(schema.order, *kind) > 0) {
    throw keys.error(fmt::format("an earlier column is the {} already", kind_name));
  }
  schema.add(*kind, name);
  if (kind == Kind::label) {
    read_label_keys(keys, schema.labels.back());
    keys.read_count("target", kMaxLabels, target_numbers.emplace_back());
  }
  FitRules& rules = file.own_rules[name] = read_rules(keys, *kind, file.defaults);
  if (kind == Kind::token) read_token_keys(keys, schema);
  if (kind == Kind::bag) read_bag_keys(keys, schema.bags.back(), rules);
  if (kind == Kind::time) read_time_keys(keys, schema.times.back());
  if (kind == Kind::vector &&
      !keys.read_count("length", kMaxVectorLength, schema.vectors.back().length)) {
    throw keys.error("length is missing");
  }
  keys.refuse_others(kind == Kind::number ? "does not go with the encoding " +
                                                NumberEncoding::name_of(rules.encoding)
                                          : "does not go with the kind " + kind_name);
}

void refuse_useless(const SchemaFile& file, const std::string& origin) {
  const Schema& schema = file.schema;
  if (schema.labels.empty()) throw bad_input("{}: no column is the label", origin);
  if (schema.labels.size() > kMaxLabels)
    throw bad_input("{}: has more than {}", origin, count_of(kMaxLabels, "label"));
  for (const Label& label : schema.labels) {
    for (const auto* values :
         {&label.values.positive, &label.values.negative, &label.classes.all()}) {
      const auto both = std::ranges::find_first_of(*values, schema.missing_values);
      if (both == values->end()) continue;
      throw bad_input("{}: {} is both a missing value and one of column {}", origin, quote(*both),
                      quote(label.name));
    }
  }
  for (const Bag& bag : schema.bags) {
    if (!bag.is_history() || std::ranges::count(schema.tokens, bag.history_of) > 0) continue;
    throw bad_input("{}: column {} is a history of {}, which is no categorical column", origin,
                    quote(bag.name), quote(bag.history_of));
  }
  if (schema.features() == 0) throw bad_input("{}: no column is a feature", origin);
}

std::string literal(const std::string& text) {
  if (io::is_utf8(text)) return io::toml_string(text);
  throw bad_input("{} is not UTF-8; save the log as UTF-8 text", quote(text));
}

std::string literal(const std::vector<std::string>& texts) {
  std::vector<std::string> literals;
  literals.reserve(texts.size());
  for (const std::string& text : texts) literals.push_back(literal(text));
  return fmt::format("[{}]", fmt::join(literals, ", "));
}

std::string lines_of(const io::Dialect& dialect) {
  std::string text = fmt::format("separator = {}\n", literal(io::spelling_of(dialect.separator)));
  if (dialect.decimal_mark)
    text += fmt::format("decimal-mark = \"{}\"\n", spelling_of(*dialect.decimal_mark));
  return dialect.has_escapes ? text + "backslash-escapes = true\n" : text;
}

std::string keys_of(const Label& label) {
  if (label.values.are_listed()) {
    return fmt::format(", positive = {}, negative = {}", literal(label.values.positive),
                       literal(label.values.negative));
  }
  if (label.kind == Label::Kind::binary) return {};
  const std::string objective = ", objective = " + literal(label.objective());
  return label.classes.all().empty() ? objective
                                     : objective + ", classes = " + literal(label.classes.all());
}

std::string entry_of(const Column& column, const Schema& schema, std::size_t name_width) {
  std::string text = fmt::format("{{ name = {:{}} kind = \"{}\"", literal(column.name) + ',',
                                 name_width + 3, name_of(column.kind));
  if (column.kind == Kind::label) {
    text += keys_of(schema.labels[column.slot]);
    if (!schema.has_targets_in_order()) text += fmt::format(", target = {}", column.slot + 1);
  }
  if (schema.holds_codes(column)) text += ", codes = true";
  if (schema.holds_booleans(column)) text += ", boolean = true";
  if (column.kind == Kind::bag) {
    const Bag& bag = schema.bags[column.slot];
    text += bag.holds_words ? ", words = true"
                            : ", separator = " + literal(std::string(1, bag.separator));
    if (bag.is_history()) text += ", history-of = " + literal(bag.history_of);
  }
  if (column.kind == Kind::time) {
    const Time& time = schema.times[column.slot];
    text += ", parts = " + literal(time.parts.names());
    if (time.format != TimeFormat::automatic) text += ", format = " + literal(name_of(time.format));
  }
  if (column.kind == Kind::vector)
    text += fmt::format(", length = {}", schema.vectors[column.slot].length);
  return text + " },";
}

}  // namespace

std::string SchemaFile::read(const io::Path& path) {
  const io::File file = io::File::open(path);
  if (!file.is_regular() || file.size() > kMaxSchemaBytes) {
    throw bad_input("{}: a schema must be a plain file of at most 1 MiB", path.string());
  }
  return file.read_text(0, file.size());
}

SchemaFile SchemaFile::parse(std::string_view text, const std::string& origin) {
  io::check_toml_keys(text, origin);
  toml::table table;
  try {
    table = toml::parse(text.substr(io::start_of_text(text, origin)));
  } catch (const toml::parse_error& error) {
    throw bad_input("{}:{}: {}", origin, error.source().begin.line, error.description());
  }
  SchemaFile file;
  Keys keys(table, origin);
  io::Dialect& dialect = file.schema.dialect;
  keys.read_choice("separator", separators(), dialect.separator);
  keys.read_choice("decimal-mark", decimal_marks(), dialect.decimal_mark);
  dialect.has_escapes = keys.is_true("backslash-escapes");
  file.schema.add_missing_values(keys.texts("missing-values"));
  file.schema.add_missing_numbers(keys.texts("missing-numbers"));
  keys.read_choice("numeric-encoding", NumberEncoding::rules(), file.defaults.encoding);
  keys.read_count("buckets", kMaxBuckets, file.defaults.buckets);
  keys.read_count("min-count", kMaxMinCount, file.defaults.min_count);

  const toml::node* const columns = keys.take("columns");
  keys.refuse_others("is no key of a schema");
  if (columns == nullptr || !columns->is_array_of_tables()) {
    throw bad_input(R"({}: needs a list such as columns = [{{ name = "y", kind = "label" }}, ...])",
                    origin);
  }
  if (columns->as_array()->size() > kMaxColumns) {
    throw bad_input("{}: has more than {}", origin, count_of(kMaxColumns, "column"));
  }
  std::vector<std::size_t> target_numbers;
  for (const toml::node& column : *columns->as_array()) {
    read_column({*column.as_table(), origin}, file, target_numbers);
  }
  file.schema.order_targets(target_numbers);
  refuse_useless(file, origin);
  file.schema.unifies_spellings = !file.schema.is_criteo();
  return file;
}

std::string SchemaFile::to_text(const std::map<std::string, std::string>& notes) const {
  std::string text = fmt::format(
      "{}\n{}"
      "missing-values = {}  # Cells that count as empty\n"
      "missing-numbers = {}  # The same in numeric columns alone, besides NA, null and the like\n\n"
      "# For columns that do not say otherwise\n"
      "numeric-encoding = \"{}\"\n"
      "buckets = {}  # For quantiles, at most\n"
      "{}  # Rarer tokens share one embedding a column\n\n"
      "# Under a header they go by name, and without one by this order.\n"
      "columns = [\n",
      kExplanation, lines_of(schema.dialect), literal(schema.missing_values),
      literal(schema.missing_numbers), NumberEncoding::name_of(defaults.encoding), defaults.buckets,
      defaults.min_count == 0 ? "# min-count = 2"
                              : fmt::format("min-count = {}", defaults.min_count));
  const Columns columns = schema.columns();
  std::size_t width = 0;
  for (const Column& column : columns) width = std::max(width, column.name.size());
  width = std::min<std::size_t>(width, 24);
  for (const Column& column : columns) {
    const std::string entry = entry_of(column, schema, width);
    const auto note = notes.find(column.name);
    text += note == notes.end() ? fmt::format("  {}\n", entry)
                                : fmt::format("  {:{}}  # {}\n", entry, width + 36, note->second);
  }
  return text + "]\n";
}

std::size_t FitRules::min_count_for(Kind kind, std::size_t rows) const {
  // A rare number is better told by its size than by an embedding of its own.
  if (kind == Kind::number && encoding == NumberEncoding::Rule::piecewise)
    return std::max(min_count, kUsualMinCount);
  if (min_count > 0) return min_count;
  if (kind != Kind::token && kind != Kind::bag) return kUsualMinCount;
  // A small log needs all that its rare tokens can tell, and a large one a table of bounded size.
  return std::clamp<std::size_t>(rows / 100'000, 2, kUsualMinCount);
}

const FitRules& SchemaFile::rules_of(const std::string& column) const {
  const auto own = own_rules.find(column);
  return own == own_rules.end() ? defaults : own->second;
}

}  // namespace rondo::table
