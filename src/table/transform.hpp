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
#include "table/number_encoding.hpp"
#include "table/schema.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxTableRows = 4'000'000'000;

/// Returns the fields, which are the columns that have embeddings: the tokens, the numbers with
/// buckets, and then the bags.
Columns fields_of(const Schema& schema, std::span<const NumberEncoding> numbers);

/// A token's identity: its hash, offset by the position of its column among the fields.
using TokenKey = std::uint64_t;
TokenKey key_of(std::size_t field, std::string_view token);
/// A bucket's token is its number in decimal digits, and empty if there is none.
TokenKey key_of_bucket(std::size_t field, std::optional<std::int64_t> bucket);

class Transform {
 public:
  /// Returns a transform in which all fields hash their tokens into one table.
  static Transform hashing(Schema schema, std::vector<NumberEncoding> numbers,
                           std::size_t table_rows);
  /// Returns a transform in which each field has one row for all tokens outside its vocabulary,
  /// then one for each inside. A vocabulary is a sorted list of keys.
  static Transform with_vocabularies(Schema schema, std::vector<NumberEncoding> numbers,
                                     std::vector<std::vector<TokenKey>> vocabularies);

  static Transform load(io::ArraySource& source);
  void save(io::ArraySink& sink) const;

  /// Adds markers of missing values, which are stored with the transform.
  void add_missing_values(std::span<const std::string> markers) {
    schema_.add_missing_values(markers);
  }

  /// Returns a transform with this one's encodings, with the tokens and missing values of both, and
  /// room for the longer bags. Throws if their columns differ in more than order, ids and ignored
  /// ones.
  Transform extended_by(const Transform& newer) const;
  /// Returns, for each row of this table, the older one's row for the same token, or else its row
  /// for the field's rare tokens. Throws unless both have the same fields.
  std::vector<RowId> rows_in(const Transform& older) const;

  const Schema& schema() const { return schema_; }
  const InputShape& shape() const { return shape_; }
  // These two list the names in the order of `shape()`.
  std::vector<std::string> field_names() const;
  std::vector<std::string> number_names() const;
  std::size_t table_rows() const { return table_rows_; }
  /// Returns text for the log, such as "log1p numbers, hashed tokens"
  std::string describe() const;
  /// Returns a hash that is equal for transforms that encode alike.
  std::string digest() const;

  /// For each field, the share of its training tokens that went to the rare row. Empty if that is
  /// not known. It is no part of the digest.
  const std::vector<double>& rare_shares() const { return rare_shares_; }
  void set_rare_shares(std::vector<double> shares) {
    if (shares.size() == vocabularies_.size()) rare_shares_ = std::move(shares);
  }
  /// Returns the row that a field's unknown tokens share. The transform must have vocabularies.
  RowId rare_row(std::size_t field) const { return first_rows_[field]; }

  /// Writes a row's `shape().numbers` dense features, and the ids of its `shape().singles`
  /// single-valued fields.
  void encode_singles(const Row& row, std::span<float> numbers, std::span<RowId> ids) const;
  /// Appends the ids of the values in one of a row's bags: at least one, and at most `max_values`.
  void encode_bag(const Row& row, std::size_t bag, std::vector<RowId>& ids) const;
  /// Fills in an example of `shape()`.
  void encode(const Row& row, std::span<float> floats, std::span<RowId> ids) const;

 private:
  struct Slot {
    TokenKey key = 0;
    RowId row = 0;  // Row 0 is never a token's own, so it marks a free slot.
  };

  Transform(Schema schema, std::vector<NumberEncoding> numbers);

  io::Json to_json() const;
  RowId row_of(std::size_t field, TokenKey key) const;
  /// Returns the other transform's field with the same name and encoding, if it has one.
  std::optional<std::size_t> counterpart(std::size_t field, const Transform& other) const;

  Schema schema_;
  std::vector<NumberEncoding> numbers_;
  Columns fields_;
  InputShape shape_;
  std::size_t table_rows_ = 0;

  // These are empty if tokens are hashed.
  std::vector<std::vector<TokenKey>> vocabularies_;
  std::vector<RowId> first_rows_;
  std::vector<double> rare_shares_;
  std::vector<Slot> slots_;  // A hash table with open addressing, over the keys of all fields.
};

}  // namespace rondo::table
