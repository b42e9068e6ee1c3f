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
#include "table/schema_file.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxTableRows = 4'000'000'000;

/// What a transform records of the rows that it has been fitted to, over all the runs that led to
/// it. It is no part of the digest. A member is empty if the transform was stored without it.
struct TrainingRecord {
  /// The most rare tokens that a record keeps.
  static constexpr std::size_t kMostRareTokens = 1U << 19U;

  /// A token that is still too rare for a row of its own.
  struct RareToken {
    /// Returns a number below 2¹⁶, by which a record chooses the tokens to keep. The more frequent
    /// have the higher, and the key breaks ties.
    std::uint32_t priority() const {
      return std::min(count, 255U) << 8U | static_cast<std::uint32_t>(key >> 24U & 255U);
    }

    TokenKey key = 0;
    std::uint32_t count = 0;
    std::uint16_t field = 0;
    std::uint16_t idle_runs = 0;
  };

  /// For each row of the table, how often its token occurred, or all of a field's rare ones did.
  /// Those of quantile buckets are estimates.
  std::vector<std::uint32_t> token_counts{};
  /// The summaries of the feature columns, against which drift is measured.
  StatisticsByColumn statistics{};
  std::vector<std::size_t> min_counts{};  ///< For each field, the count that earns a row.
  std::vector<RareToken> rare_tokens{};   ///< They are sorted by key.
  /// For each row of the table, how many of the latest warm starts have lacked its token.
  std::vector<std::uint16_t> idle_runs{};
};

/// Says where each row of a table comes from in an older one.
struct RowOrigins {
  /// The older row of the same token, or else that of the field's rare tokens.
  std::vector<RowId> rows;
  std::vector<bool> is_new;  ///< Whether the latter is the case.
};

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

  // These three are for warm starts, and transform_update.cpp has them.

  /// Returns the rules by which to count a later log's tokens as this transform's were counted.
  SchemaFile plan() const;
  /// Returns a transform with this one's encodings, with the tokens, counts and missing values of
  /// both, room for the longer bags, and the newer statistics. A token gets a row once its counts
  /// add up to its min-count, and loses it once it has been absent from `forget_after` newer
  /// transforms in a row. Throws if the columns differ in more than order, ids and ignored ones.
  Transform extended_by(const Transform& newer, std::size_t forget_after) const;
  /// Throws unless both have the same fields.
  RowOrigins rows_in(const Transform& older) const;

  const Schema& schema() const { return schema_; }
  const InputShape& shape() const { return shape_; }
  const std::vector<Field>& fields() const { return fields_; }
  // These two list the names in the order of `shape()`.
  std::vector<std::string> field_names() const;
  std::vector<std::string> number_names() const;
  /// Returns the dense features that a column gives, which may be none.
  Range numbers_of(const Column& column) const;
  std::size_t table_rows() const { return table_rows_; }
  /// Returns text for the log, such as "log1p numbers, hashed tokens"
  std::string describe() const;
  /// Returns a hash that is equal for transforms that encode alike.
  std::string digest() const;

  const TrainingRecord& record() const { return record_; }
  void set_record(TrainingRecord record) { record_ = std::move(record); }
  const std::vector<LabelEncoding>& label_encodings() const { return encodings_.labels; }

  bool is_hashing() const { return vocabularies_.empty(); }
  /// Returns the field whose vocabulary a field uses, which differs only for a history.
  std::size_t owner_of(std::size_t field) const { return owners_[field]; }
  /// Returns the row of the table that a token has.
  RowId row_of(std::size_t field, TokenKey key) const;
  /// Returns the row that a field's unknown tokens share. A history has its own for an empty cell.
  /// The transform must have vocabularies.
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
  struct Token;
  /// Returns a field's tokens, with and without rows, with `offset` added to their keys.
  std::vector<Token> tokens_of(std::size_t field, TokenKey offset = 0) const;
  /// Returns a field's tokens after a newer transform's, which its field `theirs` has, are added.
  std::vector<Token> updated_tokens(std::size_t field, const Transform& newer, std::size_t theirs,
                                    std::size_t forget_after) const;
  std::size_t min_count_of(std::size_t field) const;
  /// Returns the other transform's field with the same name and encoding, if it has one.
  std::optional<std::size_t> counterpart(std::size_t field, const Transform& other) const;

  Schema schema_;
  Encodings encodings_;
  std::vector<Field> fields_;
  std::vector<std::size_t> owners_;
  InputShape shape_;
  std::size_t table_rows_ = 0;

  // These are empty if tokens are hashed.
  std::vector<std::vector<TokenKey>> vocabularies_;
  std::vector<RowId> first_rows_;
  TrainingRecord record_;
  std::vector<Slot> slots_;  // A hash table with open addressing, over the keys of all fields.
};

}  // namespace rondo::table
