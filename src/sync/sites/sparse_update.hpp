// Values for some of a model's weights, and their encoding in the messages between sites.
//
// A message is a sequence of updates. Each is encoded as: its part, its number of rows, its values
// in the codec's form, its number of ids, and for each id the gap since the previous one. All but
// the values are unsigned LEB128 integers. Checkpoints store such messages, so the form is fixed.
#pragma once

#include "comm/link.hpp"
#include "store/sharded_table.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

/// Holds values for some rows of one part of a model. A part is an embedding table, or the dense
/// weights, which count as a table that is one value wide.
struct SparseUpdate {
  static constexpr std::size_t kDense = 0;

  std::size_t part = kDense;  ///< Table t of the `Layout` is part t + 1.
  std::size_t width = 1;
  std::vector<RowId> ids{};     ///< They ascend. If there are none, the rows are 0, 1, 2 and so on.
  std::vector<float> values{};  ///< The shape is [rows, width].

  std::size_t rows() const { return values.size() / width; }
  RowId id(std::size_t row) const { return ids.empty() ? static_cast<RowId>(row) : ids[row]; }
};

/// Encodes an update at the end of `message`. If the codec `keeps_largest`, it first drops all but
/// the fraction `top_share` of the rows, and keeps those with the largest norms.
void pack(SparseUpdate update, const Codec& codec, double top_share, comm::Message& message);

/// Holds a rank's part of the sum or mean of some messages: all dense weights, and of each table
/// the rows in the rank's shard.
struct CombinedUpdate {
  struct Rows {
    std::vector<std::uint32_t> slots;  ///< These are distinct places in the shard.
    std::vector<float> values;         ///< The shape is [slots, width].
    std::size_t width = 0;

    store::OwnRows view() const { return {slots, {values.data(), slots.size(), width}}; }
    /// Adds `factor` times these rows to the weights of `table`.
    void add_to(store::ShardedTable& table, float factor) const;
  };

  std::vector<float> dense;
  std::vector<Rows> tables;
};

/// Lists the parts of a model, whose shapes all updates must fit.
struct Layout {
  std::size_t dense = 0;  ///< The model has this many dense weights.
  std::vector<store::ShardedTable*> tables;

  std::size_t index_of(const store::ShardedTable& table) const {
    return std::ranges::find(tables, &table) - tables.begin();
  }

  /// Decodes the messages and returns their sum. With `weights`, one for each message and adding up
  /// to 1, it returns their weighted mean, in which a table's row is averaged only over the
  /// messages that have it. Throws `bad_input` if a message is malformed.
  CombinedUpdate combine(std::span<const comm::Message> messages, const Codec& codec,
                         std::span<const double> weights = {}) const;
};

}  // namespace rondo::sync
