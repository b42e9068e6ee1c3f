// An embedding table spread over the ranks: row r lives on rank r mod N, with its optimiser state.
// A step de-duplicates its ids, fetches each row from its owner once, and returns one gradient a
// row, so traffic follows the rows touched and not the table's size.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
  double decay = 0;  ///< A weight decay that is added to the optimiser's own.
  /// Whether rows that a step did not use are updated too, with a zero gradient.
  bool covers_all_rows = false;
};

/// Values for some distinct rows that this rank owns. A slot is a row's index on its owner.
struct OwnRows {
  std::span<const std::uint32_t> slots;
  MatrixView<const float> values;
};

class ShardedTable final : public RowStore {
 public:
  /// Collective. Allocates this rank's shard, which holds only weights if there is no optimiser.
  /// Call `initialize` or `load` next.
  ShardedTable(const comm::Communicator& comm, TableShape shape,
               std::optional<kernels::Optimizer> optimizer, TableUpdates updates = {});

  /// Collective. Returns a table of zeros with the same shape, which is saved under the name
  /// `array`.
  std::unique_ptr<ShardedTable> companion(std::string array) const;

  const TableShape& shape() const { return shape_; }
  bool owns(RowId id) const { return id % ranks_ == rank_; }
  std::uint32_t slot_of(RowId id) const { return id / ranks_; }
  RowId id_in(std::uint32_t slot) const { return slot * ranks_ + rank_; }
  /// Returns the weights of this rank's rows, [slots × width].
  MatrixView<float> own_weights() const { return slot_part(0); }

  /// Draws each row from N(0, deviation²), as a function of its id.
  void initialize(const Random& random, float deviation);

  IndexedRows gather(std::span<const RowId> ids) override;
  /// Collective. Sends `gradients`, which are shaped like the table that the last `gather`
  /// returned, to the rows' owners, and returns the sums for this rank's rows. While it waits, it
  /// keeps calling `meanwhile`, if that is set. The result is valid until the next gather.
  OwnRows sum_gradients(MatrixView<const float> gradients, const std::function<void()>& meanwhile);
  /// Runs the optimiser on this rank's rows.
  void apply(const OwnRows& gradients, kernels::Update update);

  /// Collective. Saves or loads the weights and the optimiser's state. Rows are stored in id order,
  /// and pass through each rank a chunk at a time.
  void save(io::ArraySink& sink);
  void load(io::ArraySource& source);
  /// Collective. Loads only the weights, from a stored table of the same width. Row r gets the
  /// stored row `origins[r]`, or row r if `origins` is empty.
  void adopt_weights(io::ArraySource& source, std::span<const RowId> origins);

 private:
  MatrixView<float> slots() const;
  /// Returns one part of every slot: part 0 is the weights, and the optimiser's state follows.
  MatrixView<float> slot_part(std::size_t part) const;
  /// Returns the slots of `rank` that hold rows with ids in this range.
  Range slots_of(Range ids, std::size_t rank) const;
  void load_part(io::ArraySource& source, std::size_t part);
  void save_chunk(io::ArraySink& sink, std::size_t part, Range ids);

  comm::Transfers transfers_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  TableShape shape_;
  TableUpdates updates_;
  std::vector<std::string> array_names_;  // The stored name of each part of a slot.
  std::size_t slot_stride_;
  Buffer<float> slots_;

  comm::Dispatch<std::uint32_t> requests_;  // The slots that the last gather asked for.

  // These hold what this rank asked for in the last gather, grouped by owner.
  IdSet distinct_;
  Buffer<std::uint32_t> wanted_slots_;
  Buffer<std::uint32_t> index_;
  Buffer<float> fetched_;

  // These hold what other ranks asked of this one, grouped by the asking rank.
  Buffer<float> served_;
  Buffer<std::uint32_t> served_position_;
  Buffer<float> summed_;

  // Each slot's row among the gradients, if updates cover all rows.
  std::vector<std::uint32_t> gradient_places_;
};

}  // namespace rondo::store
