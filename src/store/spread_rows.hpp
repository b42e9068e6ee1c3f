// A table spread over hosts. A host holds its own rows, and copies of some others, in a local table
// that its ranks share. Any other row is fetched from its owner, once for the whole host: the
// host's ranks pool their misses, and each fetches a share of them into shared memory. That memory
// is the overflow, which `IndexedRows` treats as a continuation of the local table.
#pragma once

#include <array>
#include <functional>

#include "comm/dispatch.hpp"
#include "comm/host_memory.hpp"
#include "core/ranked_set.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

class SpreadRows final : public RowStore {
 public:
  /// Returns the rank that serves a row. That rank's host must hold the row.
  using Owner = std::function<int(RowId)>;

  /// Collective. `local` has one row for each id in `held`, in ascending order, and `held.number()`
  /// must have been called. The caller writes the host's own rows, and calls `copy_in` for the
  /// rest.
  SpreadRows(const comm::Cluster& cluster, RankedSet held, Owner owner,
             std::unique_ptr<LocalRows> local, const RowsShape& shape);
  /// Waits for any prefetch that was never used, since other ranks are taking part in it.
  ~SpreadRows() override;

  /// Collective. Fetches these rows from their owners into the local table. All ranks of a host
  /// pass the same ids.
  void copy_in(std::span<const RowId> ids);

  IndexedRows gather(std::span<const RowId> ids) override;
  /// If the local table is on disk, this invalidates the last result.
  void prefetch(std::span<const RowId> ids) override { start(fetches_[1 - current_], ids); }
  IndexedRows gather_prefetched(std::span<const RowId> ids) override;
  std::uint64_t prefetched_bytes() const override { return prefetched_bytes_; }

  bool open_window(const Window& window) override;
  void announce(std::span<const RowId> ids) override;
  void release() override { local_->release(); }

 private:
  /// The state of one gather. There are two, so that one can be prefetched while one is in use.
  struct Fetch {
    Tensor table{};
    Buffer<std::uint32_t> index{};
    comm::HostMemory overflow{};
    Buffer<std::byte> served{};
    std::size_t bytes = 0;      // The bytes that this rank receives.
    comm::Transfers transfers;  // It is last, so that it ends before its buffers do.
  };

  /// Sends each of the host's distinct misses to its owner. It lists in `wanted_` the local rows to
  /// read: first those among `ids`, and then those that other ranks ask for.
  void route(Fetch& fetch, std::span<const RowId> ids);
  void ask_owners(Fetch& fetch, std::span<const RowId> ids);
  /// Gathers `wanted_` from the local table, and starts to send the rows that other ranks asked
  /// for. The rows that this rank asked for will arrive at `target`.
  IndexedRows serve(Fetch& fetch, std::byte* target);
  void start(Fetch& fetch, std::span<const RowId> ids);
  IndexedRows finish(Fetch& fetch);
  /// Collective. Grows the overflow if needed, and returns the first of this rank's `rows` in it.
  std::size_t reserve(Fetch& fetch, std::size_t rows);

  const comm::Cluster& cluster_;
  RankedSet held_;
  Owner owner_;
  std::unique_ptr<LocalRows> local_;
  RowsShape shape_;
  comm::Transfers within_host_;
  std::array<Fetch, 2> fetches_;
  std::size_t current_ = 0;
  std::uint64_t prefetched_bytes_ = 0;

  // These are temporaries of a gather, which are members only to reuse their storage.
  std::vector<RowId> misses_, wanted_;
  Buffer<std::uint32_t> miss_places_, pooled_places_, answers_, annex_rows_;
  IdSet distinct_, pooled_distinct_;
  comm::Dispatch<RowId> to_fetchers_, to_owners_;
};

}  // namespace rondo::store
