// Keeps a uniform sample of a log's rows, with one word for each feature column, and summarises the
// columns from it (table/drift.hpp). The sample is the rows whose numbers have the least hashes, so
// threads and ranks need not agree on anything until the end.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/random.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

class RowSampler {
 public:
  /// Says whether the token that has this row of the embedding table, in this field, is unknown.
  using IsUnknown = std::function<bool(std::size_t field, RowId row)>;

  explicit RowSampler(const table::Schema& schema);

  /// Threads may call this concurrently, each with its own number. No two rows share a `number`.
  void add(std::size_t thread, std::uint64_t number, const table::Row& row) {
    Share& share = shares_[thread];
    if (draw_of(number) <= share.limit) keep(share, number, row);
  }

  /// Collective. The transform has the schema's columns, and vocabularies.
  table::StatisticsByColumn finish(const comm::Communicator& comm,
                                   const table::Transform& transform,
                                   const IsUnknown& is_unknown) &&;

 private:
  struct alignas(64) Share {
    /// Each row's number, followed by a word for each column: a number's bits, or a token's hash.
    std::vector<std::uint64_t> records;
    std::uint64_t limit = ~std::uint64_t{0};  // No row with a higher draw can be in the sample.
  };

  static std::uint64_t draw_of(std::uint64_t number) { return Random(1).bits(number); }
  std::size_t stride() const { return 1 + columns_.size(); }
  void keep(Share& share, std::uint64_t number, const table::Row& row) const;
  /// Drops all but the `rows_` rows with the least draws.
  void shrink(Share& share) const;

  table::Columns columns_;
  std::size_t rows_;
  std::vector<Share> shares_;  // One for each thread.
};

}  // namespace rondo::ctr
