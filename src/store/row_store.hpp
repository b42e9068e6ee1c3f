// Rows by id, wherever they live.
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
  /// So many such rows.
  Tensor at(void* data, std::size_t count) const { return {data, precision, count, columns}; }
};

/// Some gathers that a store is told of beforehand, so that it can plan its reads.
struct Window {
  static constexpr std::size_t kMaxGathers = 64;

  std::size_t slots = 0;       ///< The rows that it may hold in memory.
  std::size_t pack_bytes = 0;  ///< The room on disk for copies of rows.
  /// Windows with the same key have the same gathers, so the store may keep what it has prepared.
  std::optional<std::size_t> key{};
};

class RowStore {
 public:
  virtual ~RowStore() = default;

  /// Collective. Ids may repeat, and a rank may ask for none. The result is valid until the next
  /// call, and may point into `ids`.
  virtual IndexedRows gather(std::span<const RowId> ids) = 0;

  /// Collective. A gather in two halves, for a store that can use the time between them. The first
  /// leaves the last result valid, and plain gathers may come before the second.
  virtual void prefetch(std::span<const RowId> /*ids*/) {}
  virtual IndexedRows gather_prefetched(std::span<const RowId> ids) { return gather(ids); }
  /// What this rank has received from other hosts for the second halves so far.
  virtual std::uint64_t prefetched_bytes() const { return 0; }

  /// Collective. Returns whether the store wants to `foresee` the window's gathers, in their order
  /// and before the first. The last result is no longer valid.
  virtual bool open_window(const Window& /*window*/) { return false; }
  /// Collective.
  virtual void foresee(std::span<const RowId> /*ids*/) {}
  /// Frees the memory that windows have taken.
  virtual void release() {}
};

/// A table that a host has for itself. Any of its ranks may write any rows, and gathers are not
/// collective.
class LocalRows : public RowStore {
 public:
  virtual bool is_on_disk() const = 0;
  // These convert between precisions.
  virtual void write(std::size_t first, const Tensor& rows) = 0;
  virtual void read(std::size_t first, const Tensor& rows) = 0;
  /// Collective on the host. What its ranks have written can be gathered afterwards.
  virtual void publish() = 0;

  /// Writes row i of `rows` to the place `place_of(i)`.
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
