// From a raw row to a network's input. One transform serves training, testing and inference, and is
// stored with every model (docs/formats.md).
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rondo/clicks/schema.hpp"
#include "rondo/core/id_set.hpp"
#include "rondo/io/arrays.hpp"
#include "rondo/nn/input_shape.hpp"

namespace rondo::clicks {

inline constexpr std::size_t kMaxTableRows = 4'000'000'000;

/// A token's identity: its hash, offset by the position of its column among the tokens.
using TokenKey = std::uint64_t;
TokenKey key_of(std::size_t field, std::string_view token);

/// An empty cell becomes 0 under either rule.
struct NumberEncoding {
  enum class Rule {
    log1p,   ///< log(1 + max(x, 0))
    minmax,  ///< (x - min) / (max - min), not clipped
  };

  Rule rule = Rule::log1p;
  double min = 0;
  double max = 1;
};

class Transform {
 public:
  /// All fields hash their tokens into one table.
  static Transform hashing(Schema schema, std::vector<NumberEncoding> numbers,
                           std::size_t table_rows);
  /// Each field has one row for all tokens outside its vocabulary, then one for each inside.
  /// A vocabulary is a sorted list of keys.
  static Transform with_vocabularies(Schema schema, std::vector<NumberEncoding> numbers,
                                     std::vector<std::vector<TokenKey>> vocabularies);

  static Transform load(io::ArraySource& source);
  void save(io::ArraySink& sink) const;

  /// Makes these cells count as empty wherever the transform goes.
  void add_missing_values(std::span<const std::string> markers);

  const Schema& schema() const { return schema_; }
  nn::InputShape shape() const { return {schema_.tokens.size(), schema_.numbers.size()}; }
  std::size_t table_rows() const { return table_rows_; }
  /// "log1p numbers, hashed tokens"
  std::string describe() const;
  /// Equal for transforms that encode alike.
  std::string digest() const;

  /// Fills in an example of `shape()`.
  void encode(const Row& row, std::span<float> floats, std::span<RowId> ids) const;

 private:
  struct Slot {
    TokenKey key = 0;
    RowId row = 0;  // Row 0 is never a token's own, so it marks a free slot.
  };

  Transform(Schema schema, std::vector<NumberEncoding> numbers);

  io::Json to_json() const;
  RowId look_up(std::size_t field, TokenKey key) const;

  Schema schema_;
  std::vector<NumberEncoding> numbers_;
  std::size_t table_rows_ = 0;

  // Empty when hashing.
  std::vector<std::vector<TokenKey>> vocabularies_;
  std::vector<RowId> first_rows_;
  std::vector<Slot> slots_;  // Open addressing over the keys of all fields.
};

}  // namespace rondo::clicks
