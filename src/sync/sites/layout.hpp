// The parts of a model as the messages between sites number them, and the decoding of such a
// message into one rank's share of the weights.
#pragma once

#include "store/sharded_table.hpp"
#include "sync/link/sparse_update.hpp"

namespace rondo::sync {

/// Holds a rank's part of a message: all dense weights, and of each table the rows in the rank's
/// shard.
struct LocalUpdate {
  struct Rows {
    std::vector<std::uint32_t> slots;  ///< These are places in the shard.
    std::vector<float> values;         ///< The shape is [slots, width].
    std::size_t width = 0;

    store::OwnRows view() const { return {slots, {values.data(), slots.size(), width}}; }
    /// Adds `factor` times these rows to the weights of `table`.
    void add_to(store::ShardedTable& table, float factor) const;
  };

  /// Zeroes the dense values that `outcome` has left out, which therefore stay with this site.
  void keep_dense_of(const LocalUpdate& outcome);

  std::vector<float> dense;      ///< It is zero where the message has no value.
  std::vector<RowId> dense_ids;  ///< These dense values are in the message. It is empty if all are.
  std::vector<Rows> tables;
};

struct Layout {
  std::size_t dense = 0;  ///< The model has this many dense weights.
  std::vector<store::ShardedTable*> tables;

  std::size_t index_of(const store::ShardedTable& table) const {
    return std::ranges::find(tables, &table) - tables.begin();
  }
  std::vector<PartShape> parts() const;
  /// Throws `bad_input` if the message is malformed.
  LocalUpdate decode(const Bytes& message, const Codec& codec) const;
};

}  // namespace rondo::sync
