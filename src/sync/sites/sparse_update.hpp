// Values for some of a model's weights, and their form on the link. A message is a row of updates.
#pragma once

#include "comm/link.hpp"
#include "store/sharded_table.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

/// For the dense weights, which count as a table that is one value wide, or for a table.
struct SparseUpdate {
  static constexpr std::size_t kDense = 0;

  std::size_t part = kDense;  ///< Tables count from 1.
  std::size_t width = 1;
  std::vector<RowId> ids{};  ///< Ascending. None if there are values for all.
  std::vector<float> values{};

  std::size_t rows() const { return values.size() / width; }
  RowId id(std::size_t row) const { return ids.empty() ? static_cast<RowId>(row) : ids[row]; }

  /// Keeps this share of the rows: those with the largest norms.
  void keep_largest(double share);
  void append_to(comm::Message& message, const Codec& codec) const;
};

/// Adds a update to a message, less what the codec leaves out.
void pack(SparseUpdate update, const Codec& codec, double top_share, comm::Message& message);

/// A rank's part of some messages' weighted sum: all dense weights, and its own rows.
struct Blend {
  struct Rows {
    std::vector<std::uint32_t> slots;
    std::vector<float> values;
    std::size_t width = 0;

    store::OwnRows view() const { return {slots, {values.data(), slots.size(), width}}; }
    void add_to(store::ShardedTable& table, float factor) const;
  };

  std::vector<float> dense;
  std::vector<Rows> tables;
};

/// The shapes that updates must fit.
struct Layout {
  std::size_t dense = 0;
  std::vector<store::ShardedTable*> tables;

  std::size_t index_of(const store::ShardedTable& table) const {
    return std::ranges::find(tables, &table) - tables.begin();
  }

  /// Without `weights`, the plain sum. With them, a row is the weighted mean of the messages that
  /// have it. Throws if a message is malformed.
  Blend blend(std::span<const comm::Message> messages, const Codec& codec,
              std::span<const double> weights = {}) const;
};

}  // namespace rondo::sync
