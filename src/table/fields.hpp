// Lays out a click model's input. A column gives any number of fields, which have embeddings, and
// of dense features. This file says which, and finds each field's token in a row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/hash.hpp"
#include "table/number_encoding.hpp"
#include "table/schema.hpp"

namespace rondo::table {

/// Standardises each number of a vector by its mean and deviation in the training rows.
struct VectorEncoding {
  /// Writes one float for each of `means`. A gap, and every number of an empty cell, gives 0.
  void scale(std::span<const float> values, std::span<float> scaled) const;

  std::vector<float> means;
  std::vector<float> deviations;  ///< They are above 0.
};

/// What is fitted to the columns that hold numbers. Each has an entry for each such column.
struct Encodings {
  /// Returns encodings that have these rules for the numeric columns, and are fitted to nothing.
  static Encodings unfitted(const Schema& schema, std::vector<NumberEncoding> numbers);

  std::vector<NumberEncoding> numbers{};
  std::vector<NumberEncoding> times{};  ///< The quantiles that give each time's order.
  std::vector<VectorEncoding> vectors{};
  std::vector<LabelEncoding> labels{};
};

struct Field {
  /// What the field's token is.
  enum class Part {
    token,   ///< A categorical column's cell, or each of a bag's values.
    bucket,  ///< A number's bucket.
    hour,    ///< This and the next three are the `TimeParts`.
    weekday,
    order,
    value,
    presence,  ///< Whether a vector's cell is filled in.
    constant,  ///< The one field of a model whose columns give none. Its column is the label.
  };

  /// Returns the part's name if the field goes by that as well as by its column, or empty text.
  std::string_view suffix() const;
  /// Returns a name such as "city" or "opened:weekday".
  std::string name() const;
  /// Returns the encoding whose bucket is the token, or null if the token is no bucket.
  const NumberEncoding* buckets_in(const Encodings& encodings) const;

  bool operator==(const Field&) const = default;

  Column column;
  Part part = Part::token;
};

/// Returns the fields in the order of a model's input: those of the categorical columns, the
/// numbers, the times and the vectors, and then the bags.
std::vector<Field> fields_of(const Schema& schema, const Encodings& encodings);

/// Returns, for each of those fields, the one whose vocabulary it uses. That is the field itself,
/// except for a history.
std::vector<std::size_t> vocabulary_owners(const Schema& schema, std::span<const Field> fields);

/// A token's identity: its hash, offset by the position of its field.
using TokenKey = std::uint64_t;
inline constexpr TokenKey kFieldStride = 0x9E37'79B9'7F4A'7C15;

inline TokenKey key_of(std::size_t field, std::string_view token) {
  // The field is not the hash's seed: under small seeds, XXH3 gives "107" in one field the key of
  // "100" in the next.
  return hash_text(token) + field * kFieldStride;
}
/// A bucket's token is its number in decimal digits, and empty if there is none.
TokenKey key_of_bucket(std::size_t field, std::optional<std::int64_t> bucket);
/// Returns the key of a row's token in a field that is no bag, and is at `position`.
TokenKey key_in(const Row& row, std::size_t position, const Field& field,
                const Encodings& encodings);

}  // namespace rondo::table
