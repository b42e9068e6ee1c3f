// A table spread over hosts. A host holds its own rows, and copies of some others, in memory that
// its ranks share. The rest are fetched from their owners, each once for all the host's ranks:
// those pool their misses, and each fetches a share of them into a shared annex of the table.
#pragma once

#include <array>
#include <functional>

#include "rondo/comm/dispatch.hpp"
#include "rondo/core/ranked_set.hpp"
#include "rondo/store/host_rows.hpp"

namespace rondo::store {

class SpreadRows final : public RowStore {
 public:
  /// The rank that serves a row. Its host holds it.
  using Owner = std::function<int(RowId)>;

  /// Collective. The caller fills the host's own rows among those `held`, and calls `copy_in` for
  /// the others.
  SpreadRows(const comm::Cluster& cluster, RankedSet held, Owner owner, std::size_t columns,
             Precision precision, std::string_view purpose);
  /// Waits for a prefetch that was never used, since the other ranks' halves of it are under way.
  ~SpreadRows() override;

  /// The held rows, by ascending id.
  const Tensor& table() const { return rows_.table(); }
  Tensor row_of(RowId id) const;

  /// Collective. All ranks of a host pass the same ids.
  void copy_in(std::span<const RowId> ids);

  IndexedRows gather(std::span<const RowId> ids) override;
  void prefetch(std::span<const RowId> ids) override { start(fetches_[1 - current_], ids); }
  IndexedRows gather_prefetched(std::span<const RowId> ids) override;
  std::uint64_t prefetched_bytes() const override { return prefetched_bytes_; }

 private:
  struct Fetch {
    Buffer<std::uint32_t> index{};
    comm::HostMemory annex{};
    Buffer<std::byte> served{};
    std::size_t bytes = 0;      // That this rank receives.
    comm::Transfers transfers;  // Last, so that it ends before its buffers.
  };

  std::size_t row_bytes() const { return table().columns * size_of(table().precision); }
  void start(Fetch& fetch, std::span<const RowId> ids);
  IndexedRows finish(Fetch& fetch);
  /// Returns the annex's row for each of this rank's distinct misses.
  std::span<const std::uint32_t> start_pooled(Fetch& fetch, std::span<const RowId> misses);
  /// Returns the first of so many rows that are this rank's to fill.
  std::size_t reserve(Fetch& fetch, std::size_t rows);
  void ask_owners(Fetch& fetch, std::span<const RowId> ids, std::byte* target);

  const comm::Cluster& cluster_;
  RankedSet held_;
  Owner owner_;
  HostRows rows_;
  comm::Transfers within_host_;
  std::array<Fetch, 2> fetches_;
  std::size_t current_ = 0;
  std::uint64_t prefetched_bytes_ = 0;

  // Only for their storage.
  std::vector<RowId> misses_;
  Buffer<std::uint32_t> miss_places_, pooled_places_, answers_, annex_rows_;
  IdSet distinct_, pooled_distinct_;
  comm::Dispatch<RowId> to_fetchers_, to_owners_;
};

}  // namespace rondo::store
