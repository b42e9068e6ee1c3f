// The interface through which a model reads the rows of a table by id, whether they are in memory
// (`HostRows`), on disk (disk_rows.hpp), on other hosts (`SpreadRows`), behind a GPU
// (gpu_rows.hpp) or sharded over the ranks (`ShardedTable`). One read of a list of ids is called a
// gather.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/id_set.hpp"
#include "core/matrix_view.hpp"

namespace rondo::store {

struct RowsShape {
  std::size_t rows = 0;
  std::size_t columns = 0;
  Precision precision = Precision::fp32;

  std::size_t row_bytes() const { return columns * size_of(precision); }
  std::size_t bytes() const { return rows * row_bytes(); }
  /// Returns a view of `count` rows of this width and precision, starting at `data`.
  Tensor at(void* data, std::size_t count) const { return {data, precision, count, columns}; }
};

/// A window is a sequence of gathers that a store is told of in advance, so that it can plan its
/// disk reads. This struct gives the resources that the store may use for one.
struct Window {
  static constexpr std::size_t kMaxGathers = 64;

  std::size_t slots = 0;       ///< The number of rows that it may hold in memory.
  std::size_t pack_bytes = 0;  ///< The disk space for packed copies of rows.
  /// Windows with the same key have the same gathers, so the store may keep what it has prepared.
  std::optional<std::size_t> key{};
};

class RowStore {
 public:
  virtual ~RowStore() = default;

  /// Collective. Returns the rows with these ids. Ids may repeat, and a rank may ask for none. The
  /// result is valid until the next call, and may point into `ids`.
  virtual IndexedRows gather(std::span<const RowId> ids) = 0;

  /// Collective. Starts a gather that `gather_prefetched` completes, so that the rows can travel
  /// while the caller computes. The last result stays valid, and plain gathers may come between.
  virtual void prefetch(std::span<const RowId> /*ids*/) {}
  virtual IndexedRows gather_prefetched(std::span<const RowId> ids) { return gather(ids); }
  /// Returns the bytes that this rank has received from other hosts in all prefetches so far.
  virtual std::uint64_t prefetched_bytes() const { return 0; }

  /// Returns all rows, if they lie in this host's memory in the order of their ids.
  virtual std::optional<Tensor> whole_table() const { return std::nullopt; }

  /// Collective. Starts a window, and invalidates the last result. If it returns true, the caller
  /// must pass each of the window's gathers to `announce`, in order, before it makes the first.
  virtual bool open_window(const Window& /*window*/) { return false; }
  /// Collective. Announces the ids of the window's next gather.
  virtual void announce(std::span<const RowId> /*ids*/) {}
  /// Frees the memory that windows have taken.
  virtual void release() {}
};

/// A table that belongs to one host. Any of the host's ranks may write any rows, and gathers are
/// not collective.
class LocalRows : public RowStore {
 public:
  /// Stores `rows` from row `first` on, converted to the table's precision.
  virtual void write(std::size_t first, const Tensor& rows) = 0;
  /// Fills `rows` from row `first` on, converted to the precision of `rows`.
  virtual void read(std::size_t first, const Tensor& rows) = 0;
  /// Collective on the host. Makes what its ranks have written visible to gathers.
  virtual void publish() = 0;

  /// Writes row i of `rows` to row `place_of(i)`, with one `write` for each consecutive run.
  template <class PlaceOf>
  void scatter(const Tensor& rows, const PlaceOf& place_of) {
    for (Range run; run.end < rows.rows;) {
      const std::size_t first = place_of(run.begin = run.end++);
      while (run.end < rows.rows && place_of(run.end) == first + run.size()) ++run.end;
      write(first, rows.slice_rows(run));
    }
  }
};

}  // namespace rondo::store
