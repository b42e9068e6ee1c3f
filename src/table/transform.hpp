// Encodes a parsed row as a network's input: scaled numbers, and a row of the embedding table for
// each token, by hashing or from a vocabulary. One transform serves training, testing and
// inference, and is stored with every model (docs/formats.md).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/id_set.hpp"
#include "core/input_shape.hpp"
#include "io/arrays.hpp"
#include "table/drift.hpp"
#include "table/fields.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxTableRows = 4'000'000'000;

class Transform {
 public:
  /// Returns a transform in which all fields hash their tokens into one table.
  static Transform hashing(Schema schema, std::vector<NumberEncoding> numbers,
                           std::size_t table_rows);
  /// Returns a transform in which each field has one row for all tokens outside its vocabulary,
  /// then one for each inside. A vocabulary is a sorted list of keys.
  static Transform with_vocabularies(Schema schema, Encodings encodings,
                                     std::vector<std::vector<TokenKey>> vocabularies);

  static Transform load(io::ArraySource& source);
  void save(io::ArraySink& sink) const;

  /// Adds markers of missing values, which are stored with the transform.
  void add_missing_values(std::span<const std::string> markers) {
    schema_.add_missing_values(markers);
  }

  /// Makes each bag keep only the values that a padded row has room for.
  void cut_bags_to_width() {
    for (Bag& bag : schema_.bags) bag.max_values = bag.width;
  }

  /// Returns a transform with this one's encodings, with the tokens, counts and missing values of
  /// both, room for the longer bags, and the newer statistics. Throws if their columns differ in
  /// more than order, ids and ignored ones.
  Transform extended_by(const Transform& newer) const;
  /// Returns, for each row of this table, the older one's row for the same token, or else its row
  /// for the field's rare tokens. Throws unless both have the same fields.
  std::vector<RowId> rows_in(const Transform& older) const;

  const Schema& schema() const { return schema_; }
  const InputShape& shape() const { return shape_; }
  const std::vector<Field>& fields() const { return fields_; }
  // These two list the names in the order of `shape()`.
  std::vector<std::string> field_names() const;
  std::vector<std::string> number_names() const;
  std::size_t table_rows() const { return table_rows_; }
  /// Returns text for the log, such as "log1p numbers, hashed tokens"
  std::string describe() const;
  /// Returns a hash that is equal for transforms that encode alike.
  std::string digest() const;

  // What the transform records of its training rows is no part of the digest.

  /// For each row of the table, how often its token occurred, or all of a field's rare ones did.
  /// Those of quantile buckets are estimates. It is empty if the transform was stored without them.
  const std::vector<std::uint32_t>& token_counts() const { return token_counts_; }
  /// The summaries of the feature columns, against which drift is measured.
  const StatisticsByColumn& statistics() const { return statistics_; }
  void set_training_record(std::vector<std::uint32_t> token_counts, StatisticsByColumn statistics) {
    token_counts_ = std::move(token_counts);
    statistics_ = std::move(statistics);
  }

  /// Returns the row of the table that a token has.
  RowId row_of(std::size_t field, TokenKey key) const;
  /// Returns the row that a field's unknown tokens share. The transform must have vocabularies.
  RowId rare_row(std::size_t field) const { return first_rows_[field]; }

  /// Writes a row's `shape().numbers` dense features, and the ids of its `shape().singles`
  /// single-valued fields.
  void encode_singles(const Row& row, std::span<float> numbers, std::span<RowId> ids) const;
  /// Appends the ids of the values in one of a row's bags: at least one, and at most `max_values`.
  void encode_bag(const Row& row, std::size_t bag, std::vector<RowId>& ids) const;

 private:
  struct Slot {
    TokenKey key = 0;
    RowId row = 0;  // Row 0 is never a token's own, so it marks a free slot.
  };

  Transform(Schema schema, Encodings encodings);

  io::Json to_json() const;
  /// Returns, for each row of this table, the sum of the two transforms' counts.
  std::vector<std::uint32_t> counts_from(const Transform& older, const Transform& newer) const;
  /// Returns the other transform's field with the same name and encoding, if it has one.
  std::optional<std::size_t> counterpart(std::size_t field, const Transform& other) const;

  Schema schema_;
  Encodings encodings_;
  std::vector<Field> fields_;
  InputShape shape_;
  std::size_t table_rows_ = 0;

  // These are empty if tokens are hashed.
  std::vector<std::vector<TokenKey>> vocabularies_;
  std::vector<RowId> first_rows_;
  std::vector<std::uint32_t> token_counts_;
  StatisticsByColumn statistics_;
  std::vector<Slot> slots_;  // A hash table with open addressing, over the keys of all fields.
};

}  // namespace rondo::table
