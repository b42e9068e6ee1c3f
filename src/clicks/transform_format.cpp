// A transform as it is stored: a list of columns in the metadata, and an array for each vocabulary.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "rondo/clicks/transform.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/hash.hpp"
#include "rondo/core/text.hpp"

namespace rondo::clicks {
namespace {

using io::Json;
using Rule = NumberEncoding::Rule;

std::string vocabulary_array(const std::string& column) { return "transform/" + column; }

Json column(const std::string& name, std::string_view kind, std::string_view encoding) {
  return {{"name", name}, {"kind", kind}, {"encoding", encoding}};
}

}  // namespace

Json Transform::to_json() const {
  Json columns = Json::array({column(schema_.label, "label", "binary")});
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    const bool is_minmax = numbers_[i].rule == Rule::minmax;
    Json& entry =
        columns.emplace_back(column(schema_.numbers[i], "numeric", is_minmax ? "minmax" : "log1p"));
    if (is_minmax) entry.update({{"min", numbers_[i].min}, {"max", numbers_[i].max}});
  }
  for (const std::string& name : schema_.tokens) {
    columns.push_back(column(name, "categorical", vocabularies_.empty() ? "hash" : "vocabulary"));
  }
  return {{"table_rows", table_rows_},
          {"columns", columns},
          {"missing_values", schema_.missing_values}};
}

void Transform::save(io::ArraySink& sink) const {
  sink.metadata()["transform"] = to_json();
  for (std::size_t field = 0; field < vocabularies_.size(); ++field) {
    sink.write(vocabulary_array(schema_.tokens[field]), vocabularies_[field]);
  }
}

Transform Transform::load(io::ArraySource& source) {
  return source.interpret("transform", [&](const Json& stored) {
    Schema schema;
    stored.at("missing_values").get_to(schema.missing_values);
    std::vector<NumberEncoding> numbers;
    std::vector<std::vector<TokenKey>> vocabularies;
    for (const Json& entry : stored.at("columns")) {
      const std::string name = entry.at("name");
      const std::string rule = fmt::format("{} {}", entry.at("kind").get<std::string>(),
                                           entry.at("encoding").get<std::string>());
      if (rule == "label binary") {
        schema.label = name;
      } else if (rule == "numeric log1p") {
        schema.numbers.push_back(name);
        numbers.emplace_back();
      } else if (rule == "numeric minmax") {
        schema.numbers.push_back(name);
        numbers.push_back({Rule::minmax, entry.at("min"), entry.at("max")});
      } else if (rule == "categorical hash") {
        schema.tokens.push_back(name);
      } else if (rule == "categorical vocabulary") {
        schema.tokens.push_back(name);
        vocabularies.push_back(source.read_vector<TokenKey>(vocabulary_array(name)));
      } else {
        throw bad_input("{}: column {} is {}, which this Rondo does not know", source.origin(),
                        quote(name), quote(rule));
      }
    }
    const std::size_t table_rows = stored.at("table_rows");
    if (schema.numbers.empty() || schema.tokens.empty() || table_rows == 0 ||
        table_rows > kMaxTableRows ||
        (!vocabularies.empty() && vocabularies.size() != schema.tokens.size())) {
      throw bad_input("{}: its transform is inconsistent", source.origin());
    }
    return vocabularies.empty() ? hashing(schema, numbers, table_rows)
                                : with_vocabularies(schema, numbers, std::move(vocabularies));
  });
}

std::string Transform::describe() const {
  const auto logarithms = std::ranges::count(numbers_, Rule::log1p, &NumberEncoding::rule);
  std::string text = fmt::format("{} numbers, {}", logarithms > 0 ? "log1p" : "min-max",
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

}  // namespace rondo::clicks
