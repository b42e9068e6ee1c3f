// An embedding table spread over the ranks: row r lives on rank r mod N, with its optimiser state.
// A step de-duplicates its ids, fetches each row from its owner once, and returns one gradient a
// row, so traffic follows the rows touched and not the table's size. Among many ranks, requests
// take two hops (comm/routing_hop.hpp), and the rank between merges those for one row, and sums
// their gradients. A rank's shard, and all that a step reads or writes of it, lie on the rank's
// device.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "comm/dispatch.hpp"
#include "core/buffer.hpp"
#include "core/random.hpp"
#include "io/arrays.hpp"
#include "kernels/host_access.hpp"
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
               std::optional<kernels::Optimizer> optimizer, TableUpdates updates = {},
               kernels::Device& device = kernels::cpu());

  /// Collective. Returns a table of zeros with the same shape, which is saved under the name
  /// `array`.
  std::unique_ptr<ShardedTable> companion(std::string array) const;

  const TableShape& shape() const { return shape_; }
  bool owns(RowId id) const { return id % ranks_ == rank_; }
  std::uint32_t slot_of(RowId id) const { return id / ranks_; }
  RowId id_in(std::uint32_t slot) const { return slot * ranks_ + rank_; }
  /// Returns the weights of this rank's rows, [slots × width] on the device.
  MatrixView<float> own_weights() const { return part_of(slots_.span(), 0); }
  /// Calls `edit` with those weights, or with a copy of them in the host's memory.
  void edit_weights(const std::function<void(MatrixView<float>)>& edit) { edit_part(0, edit); }

  /// Draws each row from N(0, deviation²), as a function of its id.
  void initialize(const Random& random, float deviation);

  IndexedRows gather(std::span<const RowId> ids) override;
  /// Only routes the ids. Their rows are read later, after the update that may change them.
  void prefetch(std::span<const RowId> ids) override { prefetch_all({&ids, 1}); }
  /// Collective. Routes the ids of several gathers at once, each on a thread, in place of any that
  /// were prefetched before. `gather_prefetched` completes them in this order. A GPU takes one.
  void prefetch_all(std::span<const std::span<const RowId>> lists);
  IndexedRows gather_prefetched(std::span<const RowId> ids) override;
  /// Collective. Sends `gradients`, which are shaped like the table that the last `gather`
  /// returned, to the rows' owners, and returns the sums for this rank's rows. While it waits, it
  /// keeps calling `meanwhile`, if that is set. The result is valid until the next gather.
  OwnRows sum_gradients(MatrixView<const float> gradients, const std::function<void()>& meanwhile);
  /// Runs the optimiser on this rank's rows.
  void apply(const OwnRows& gradients, kernels::Update update);
  /// Makes `apply` use the gradients that this function returns for the same rows.
  void adjust_gradients_with(std::function<MatrixView<const float>(const OwnRows&)> adjust) {
    adjust_ = std::move(adjust);
  }

  /// Collective. Saves or loads the weights and the optimiser's state. Rows are stored in id order,
  /// and pass through each rank a chunk at a time.
  void save(io::ArraySink& sink);
  void load(io::ArraySource& source);
  /// Collective. Loads the weights alone.
  void load_weights(io::ArraySource& source) { load_part(source, 0); }
  /// Collective. Starts from a stored table of the same width: row r gets the weights of the stored
  /// row `origins[r]`. It also gets that row's optimiser state if `inherits_state` is not empty and
  /// is set for r. Otherwise its state is zero.
  void adopt(io::ArraySource& source, std::span<const RowId> origins,
             const std::vector<bool>& inherits_state);

 private:
  /// The requests of one gather on one hop towards the rows' owners. Its spans lie on the device.
  struct Leg {
    explicit Leg(kernels::Device& device)
        : asked(device),
          places(device),
          received(device),
          served_places(device),
          merged(device.make_deduplicator()) {}

    // A request is a row's id, or on the last hop its slot.
    kernels::Mirror asked;
    comm::Dispatch<std::uint32_t> requests;
    kernels::Mirror places;

    // These hold what is asked of this rank, grouped by the asking rank.
    kernels::Mirror received;
    std::span<const std::uint32_t> served;
    Buffer<std::uint32_t> served_places;  // It has each request's place among the distinct ones.
    std::unique_ptr<kernels::Deduplicator> merged;
  };

  /// Says which rows one gather reads, and between which ranks they travel. It depends on the ids
  /// alone.
  struct Route {
    Route(kernels::Device& device, std::size_t hops)
        : ids(device), index(device), wanted(device.make_deduplicator()) {
      while (legs.size() < hops) legs.emplace_back(device);
    }

    kernels::Mirror ids;
    Buffer<std::uint32_t> index;  // It has each id's row among those that are fetched.
    std::unique_ptr<kernels::Deduplicator> wanted;
    std::deque<Leg> legs;
    /// These are the distinct requests so far. In the end they are the slots that this rank serves.
    std::span<const std::uint32_t> distinct;
    bool is_merged = false;       // It is set if `distinct` covers the last leg's requests.
    Buffer<std::uint32_t> slots;  // It holds the last leg's requests before they are grouped.
  };

  std::unique_ptr<Route> take_idle_route();
  /// Collective. Tells the owners which slots this rank wants, for each list of ids. The threads
  /// share the lists.
  void plan_routes(std::span<Route* const> routes, std::span<const std::span<const RowId>> lists,
                   bool merges_last_leg);
  /// Groups the distinct requests that have reached this rank by their next stop.
  void group_requests(Route& route, std::size_t hop);
  /// Finds the distinct requests among those that have come on a hop.
  static void merge_requests(Route& route, std::size_t hop);
  /// Collective. Fetches the rows of the current route.
  IndexedRows fetch();
  /// Collective. Exchanges rows on the device, as `comm::exchange` does those on the host.
  void exchange(MatrixView<const float> source, const comm::Pieces& source_pieces,
                MatrixView<float> target, const comm::Pieces& target_pieces,
                const std::function<void()>& meanwhile = {});

  MatrixView<float> slots() const;
  std::span<float> floats_of(Range slots) const {
    return slots_.span().subspan(slots.begin * slot_stride_, slots.size() * slot_stride_);
  }
  /// Returns one part of each of the slots in `floats`: part 0 is the weights, and the optimiser's
  /// state follows.
  template <class T>
  MatrixView<T> part_of(std::span<T> floats, std::size_t part) const {
    const MatrixView<T> all{floats.data(), floats.size() / slot_stride_, slot_stride_};
    return all.slice_columns({part * shape_.width, (part + 1) * shape_.width});
  }
  /// Returns the slots of `rank` that hold rows with ids in this range.
  Range slots_of(Range ids, std::size_t rank) const;
  /// Calls `edit(slots, values)` on the host with one part of consecutive chunks of the slots. The
  /// stride of `values` covers all parts.
  void edit_slots(std::size_t part, const std::function<void(Range, MatrixView<float>)>& edit);
  /// Calls `edit` with one part of all slots, or with a copy of it in the host's memory.
  void edit_part(std::size_t part, const std::function<void(MatrixView<float>)>& edit);
  void load_part(io::ArraySource& source, std::size_t part);
  void save_chunk(io::ArraySink& sink, std::size_t part, Range ids);

  kernels::Device& device_;
  comm::Transfers transfers_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  TableShape shape_;
  TableUpdates updates_;
  std::function<MatrixView<const float>(const OwnRows&)> adjust_;
  std::vector<std::string> array_names_;  // The stored name of each part of a slot.
  std::size_t slot_stride_;
  Buffer<float> slots_{device_};

  std::vector<comm::RoutingHop> hops_ = comm::RoutingHop::all_of(transfers_.comm());
  std::unique_ptr<Route> route_ =
      std::make_unique<Route>(device_, hops_.size());  // It is that of the last gather.
  std::deque<std::unique_ptr<Route>> planned_routes_;
  std::vector<std::unique_ptr<Route>> idle_routes_;

  // These are temporaries of a step, which are members only to reuse their storage.
  Buffer<float> served_{device_}, fetched_{device_}, summed_{device_};
  Buffer<std::uint32_t> gradient_places_{device_};
  kernels::Mirror outgoing_{device_};
};

}  // namespace rondo::store
