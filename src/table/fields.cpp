#include "table/fields.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace rondo::table {
namespace {

/// Returns the token of any field that is a time's, as a number.
std::int64_t part_of_time(double seconds, Field::Part part, const NumberEncoding& quantiles) {
  if (part == Field::Part::hour) return hour_of(seconds);
  if (part == Field::Part::weekday) return weekday_of(seconds);
  if (part == Field::Part::order) return quantiles.bucket_of(seconds).value();
  return static_cast<std::int64_t>(seconds);
}

}  // namespace

void VectorEncoding::scale(std::span<const float> values, std::span<float> scaled) const {
  constexpr float most_deviations = 6;
  // A long vector is scaled down to the norm of a short one, so that it does not drown the fields.
  constexpr float short_length = 16;
  const float factor = std::min(1.0F, std::sqrt(short_length / static_cast<float>(means.size())));
  if (values.empty()) std::ranges::fill(scaled, 0.0F);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float score = (values[i] - means[i]) / deviations[i];
    scaled[i] =
        std::isnan(score) ? 0 : factor * std::clamp(score, -most_deviations, most_deviations);
  }
}

Encodings Encodings::unfitted(const Schema& schema, std::vector<NumberEncoding> numbers) {
  Encodings encodings{std::move(numbers)};
  encodings.labels.resize(schema.labels.size());
  encodings.times.resize(schema.times.size(), {NumberEncoding::Rule::quantiles});
  for (const Vector& vector : schema.vectors) {
    encodings.vectors.push_back(
        {std::vector(vector.length, 0.0F), std::vector(vector.length, 1.0F)});
  }
  return encodings;
}

std::string_view Field::suffix() const {
  switch (part) {
    case Part::hour:
      return "hour";
    case Part::weekday:
      return "weekday";
    case Part::order:
      return "order";
    case Part::value:
      return "value";
    case Part::presence:
      return "presence";
    case Part::constant:
      return "constant";
    default:
      return {};
  }
}

std::string Field::name() const {
  return suffix().empty() ? column.name : fmt::format("{}:{}", column.name, suffix());
}

const NumberEncoding* Field::buckets_in(const Encodings& encodings) const {
  if (part == Part::bucket) return &encodings.numbers[column.slot];
  return part == Part::order ? &encodings.times[column.slot] : nullptr;
}

std::vector<Field> fields_of(const Schema& schema, const Encodings& encodings) {
  using enum Field::Part;
  std::vector<Field> fields;
  for (std::size_t i = 0; i < schema.tokens.size(); ++i) {
    fields.push_back({{Kind::token, i, schema.tokens[i]}, token});
  }
  for (std::size_t i = 0; i < schema.numbers.size(); ++i) {
    const Column column{Kind::number, i, schema.numbers[i]};
    if (encodings.numbers[i].has_buckets()) fields.push_back({column, bucket});
  }
  for (std::size_t i = 0; i < schema.times.size(); ++i) {
    const Column column{Kind::time, i, schema.times[i].name};
    const TimeParts& parts = schema.times[i].parts;
    if (parts.hour) fields.push_back({column, hour});
    if (parts.weekday) fields.push_back({column, weekday});
    if (parts.order) fields.push_back({column, order});
    if (parts.value) fields.push_back({column, value});
  }
  for (std::size_t i = 0; i < schema.vectors.size(); ++i) {
    fields.push_back({{Kind::vector, i, schema.vectors[i].name}, presence});
  }
  for (std::size_t i = 0; i < schema.bags.size(); ++i) {
    fields.push_back({{Kind::bag, i, schema.bags[i].name}, token});
  }
  if (fields.empty()) fields.push_back({{Kind::label, 0, schema.labels.front().name}, constant});
  return fields;
}

std::vector<std::size_t> vocabulary_owners(const Schema& schema, std::span<const Field> fields) {
  std::vector<std::size_t> owners(fields.size());
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const Column& column = fields[field].column;
    owners[field] = field;
    if (column.kind != Kind::bag || !schema.bags[column.slot].is_history()) continue;
    // The categorical columns are the first fields.
    owners[field] = std::ranges::find(schema.tokens, schema.bags[column.slot].history_of) -
                    schema.tokens.begin();
  }
  return owners;
}

TokenKey key_of_bucket(std::size_t field, std::optional<std::int64_t> bucket) {
  if (!bucket) return key_of(field, "");
  const fmt::format_int digits(*bucket);
  return key_of(field, {digits.data(), digits.size()});
}

TokenKey key_in(const Row& row, std::size_t position, const Field& field,
                const Encodings& encodings) {
  const std::size_t slot = field.column.slot;
  switch (field.column.kind) {
    case Kind::token:
      return key_of(position, row.tokens[slot]);
    case Kind::number:
      return key_of_bucket(position, encodings.numbers[slot].bucket_of(row.numbers[slot]));
    case Kind::time:
      if (std::isnan(row.times[slot])) return key_of(position, "");
      return key_of_bucket(position,
                           part_of_time(row.times[slot], field.part, encodings.times[slot]));
    case Kind::vector:
      return key_of(position, row.vectors[slot].empty() ? "" : "1");
    default:
      return key_of(position, "");
  }
}

}  // namespace rondo::table
