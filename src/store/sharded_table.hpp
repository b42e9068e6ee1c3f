// An embedding table spread over the ranks: row r lives on rank r mod N, with its optimiser state.
// A step de-duplicates its ids, fetches each row from its owner once, and returns one gradient a
// row, so traffic follows the rows touched and not the table's size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "comm/collectives.hpp"
#include "comm/dispatch.hpp"
#include "core/buffer.hpp"
#include "core/random.hpp"
#include "io/arrays.hpp"
#include "kernels/optimizer.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

struct TableShape {
  std::string name;
  std::size_t rows = 0;
  std::size_t width = 0;
};

/// How a table's updates differ from those of dense weights.
struct TableUpdates {
  double decay = 0;  ///< Beside the update's own.
  /// Whether rows that a step did not use are updated too, with a zero gradient.
  bool covers_all_rows = false;
};

/// Distinct rows that a rank owns, by their slots.
struct OwnRows {
  std::span<const std::uint32_t> slots;
  MatrixView<const float> values;
};

class ShardedTable final : public RowStore {
 public:
  /// Collective. Without an optimiser it holds weights alone. Call `initialize` or `load` next.
  ShardedTable(const comm::Communicator& comm, TableShape shape,
               std::optional<kernels::Optimizer> optimizer, TableUpdates updates = {});

  /// Collective. Zeros of the same shape, which are stored as this array.
  std::unique_ptr<ShardedTable> companion(std::string array) const;

  const TableShape& shape() const { return shape_; }
  bool owns(RowId id) const { return id % ranks_ == rank_; }
  std::uint32_t slot_of(RowId id) const { return id / ranks_; }
  RowId id_in(std::uint32_t slot) const { return slot * ranks_ + rank_; }
  /// By slot.
  MatrixView<float> own_weights() const { return slot_part(0); }

  /// Draws each row from N(0, deviation²), as a function of its id.
  void initialize(const Random& random, float deviation);

  IndexedRows gather(std::span<const RowId> ids) override;
  /// Collective. Sums all ranks' `gradients`, which are shaped like the table of the last `gather`.
  /// While it waits, it keeps calling `meanwhile`, if any. The result is valid until the next
  /// gather.
  OwnRows sum_gradients(MatrixView<const float> gradients, const std::function<void()>& meanwhile);
  void apply(const OwnRows& gradients, kernels::Update update);

  // Collective. Rows are stored in id order, and pass through each rank a chunk at a time.
  void save(io::ArraySink& sink);
  void load(io::ArraySource& source);
  /// The weights alone, from a table of this width. Row r takes its row `origins[r]`, or r if there
  /// are no origins.
  void adopt_weights(io::ArraySource& source, std::span<const RowId> origins);

 private:
  MatrixView<float> slots() const;
  /// Vector `part` of each slot: 0 is the weights, and the optimiser's state follows.
  MatrixView<float> slot_part(std::size_t part) const;
  /// Which of `rank`'s slots hold the rows with these ids.
  Range slots_of(Range ids, std::size_t rank) const;
  MatrixView<float> sized(Buffer<float>& storage, std::size_t rows) const;
  /// Collective. Tells the owners which of their slots are wanted, and sets `index_`.
  void request_rows(std::span<const RowId> ids);
  void load_part(io::ArraySource& source, std::size_t part);
  void save_chunk(io::ArraySink& sink, std::size_t part, Range ids);

  comm::Transfers transfers_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  TableShape shape_;
  TableUpdates updates_;
  std::vector<std::string> array_names_;  // One for each part of a slot.
  std::size_t slot_stride_;
  Buffer<float> slots_;

  comm::Dispatch<std::uint32_t> requests_;  // For slots, in the last gather.

  // That gather, as a client: what this rank asked for, grouped by owner.
  IdSet distinct_;
  Buffer<std::uint32_t> wanted_slots_;
  Buffer<std::uint32_t> index_;
  Buffer<float> fetched_;

  // And as an owner: what was asked of this rank, grouped by client.
  Buffer<float> served_;
  Buffer<std::uint32_t> served_position_;
  Buffer<float> summed_;

  std::vector<std::uint32_t> gradient_places_;  // By slot, if updates cover all rows.
};

}  // namespace rondo::store
