// A table spread over hosts. A host holds its own rows, and copies of some others, in memory that
// its ranks share. The rest are fetched from their owners, each once for all the host's ranks:
// those pool their misses, and each fetches a share of them into a shared annex of the table.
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
  /// The rank that serves a row. Its host holds it.
  using Owner = std::function<int(RowId)>;

  /// Collective. `local` has the `held` rows, which are numbered, by ascending id. The caller fills
  /// the host's own, and calls `copy_in` for the others.
  SpreadRows(const comm::Cluster& cluster, RankedSet held, Owner owner,
             std::unique_ptr<LocalRows> local, const RowsShape& shape);
  /// Waits for a prefetch that was never used, since the other ranks' halves of it are under way.
  ~SpreadRows() override;

  /// Collective. All ranks of a host pass the same ids.
  void copy_in(std::span<const RowId> ids);

  IndexedRows gather(std::span<const RowId> ids) override;
  /// If the local rows are on disk, this does not leave the last result valid.
  void prefetch(std::span<const RowId> ids) override { start(fetches_[1 - current_], ids); }
  IndexedRows gather_prefetched(std::span<const RowId> ids) override;
  std::uint64_t prefetched_bytes() const override { return prefetched_bytes_; }

  bool open_window(const Window& window) override;
  void foresee(std::span<const RowId> ids) override;
  void release() override { local_->release(); }

 private:
  struct Fetch {
    Tensor table{};
    Buffer<std::uint32_t> index{};
    comm::HostMemory annex{};
    Buffer<std::byte> served{};
    std::size_t bytes = 0;      // That this rank receives.
    comm::Transfers transfers;  // Last, so that it ends before its buffers.
  };

  /// Sends each of the host's distinct misses to its owner, and lists in `wanted_` the places of
  /// the local rows: first those among `ids`, and then those that other ranks ask for.
  void route(Fetch& fetch, std::span<const RowId> ids);
  void ask_owners(Fetch& fetch, std::span<const RowId> ids);
  /// Gathers `wanted_`, and starts to send the rows that were asked for. Those that this rank asked
  /// for go to `target`.
  IndexedRows serve(Fetch& fetch, std::byte* target);
  void start(Fetch& fetch, std::span<const RowId> ids);
  IndexedRows finish(Fetch& fetch);
  /// Returns the first of so many rows of the annex that are this rank's to fill.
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

  // Only for their storage.
  std::vector<RowId> misses_, wanted_;
  Buffer<std::uint32_t> miss_places_, pooled_places_, answers_, annex_rows_;
  IdSet distinct_, pooled_distinct_;
  comm::Dispatch<RowId> to_fetchers_, to_owners_;
};

}  // namespace rondo::store
