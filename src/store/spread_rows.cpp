#include "store/spread_rows.hpp"

#include <cstring>

#include "core/parallel.hpp"

namespace rondo::store {
namespace {

const std::byte* bytes_of_row(const IndexedRows& rows, std::size_t i, std::size_t row_bytes) {
  return static_cast<const std::byte*>(rows.table.data) + rows.place_of(i) * row_bytes;
}

}  // namespace

SpreadRows::SpreadRows(const comm::Cluster& cluster, RankedSet held, Owner owner,
                       std::unique_ptr<LocalRows> local, const RowsShape& shape)
    : cluster_(cluster),
      held_(std::move(held)),
      owner_(std::move(owner)),
      local_(std::move(local)),
      shape_(shape),
      within_host_(cluster.host),
      fetches_{Fetch{.transfers = comm::Transfers(cluster.world)},
               Fetch{.transfers = comm::Transfers(cluster.world)}} {}

SpreadRows::~SpreadRows() {
  for (Fetch& fetch : fetches_) fetch.transfers.drain();
}

void SpreadRows::copy_in(std::span<const RowId> ids) {
  constexpr std::size_t chunk_bytes = 4U << 20U;
  const auto mine = Range{0, ids.size()}.share(cluster_.host.rank(), cluster_.host.size()).of(ids);
  const std::size_t chunks =
      comm::max(cluster_.world, ceil_div(mine.size() * shape_.row_bytes(), chunk_bytes));
  Fetch& fetch = fetches_[current_];
  Buffer<std::byte> storage;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    comm::check_for_stop(cluster_.world);
    const std::span<const RowId> some = Range{0, mine.size()}.share(chunk, chunks).of(mine);
    const Tensor rows = tensor_in(storage, shape_.precision, some.size(), shape_.columns);
    wanted_.clear();
    ask_owners(fetch, some);
    serve(fetch, storage.data());
    fetch.transfers.wait();
    local_->scatter(rows, [&](std::size_t i) { return held_.place_of(to_owners_.sent()[i]); });
  }
  local_->release();
  local_->publish();
}

IndexedRows SpreadRows::gather(std::span<const RowId> ids) {
  start(fetches_[current_], ids);
  return finish(fetches_[current_]);
}

IndexedRows SpreadRows::gather_prefetched(std::span<const RowId> /*ids*/) {
  current_ = 1 - current_;
  prefetched_bytes_ += fetches_[current_].bytes;
  return finish(fetches_[current_]);
}

bool SpreadRows::open_window(const Window& window) {
  return comm::max(cluster_.world, local_->open_window(window) ? 1 : 0) > 0;
}

void SpreadRows::announce(std::span<const RowId> ids) {
  route(fetches_[current_], ids);
  local_->announce(wanted_);
}

void SpreadRows::route(Fetch& fetch, std::span<const RowId> ids) {
  misses_.clear();
  wanted_.clear();
  for (const RowId id : ids)
    held_.contains(id) ? wanted_.push_back(held_.place_of(id)) : misses_.push_back(id);
  miss_places_.reset(misses_.size());
  distinct_.assign(misses_, miss_places_.span());

  // This exchange also acts as a barrier: once a rank is past it, no rank of its host still reads
  // the overflow of this `fetch`.
  const std::span<const RowId> misses = distinct_.distinct();
  to_fetchers_.send(within_host_, misses,
                    [&](std::size_t i) { return misses[i] % cluster_.host.size(); });
  pooled_places_.reset(to_fetchers_.received().size());
  pooled_distinct_.assign(to_fetchers_.received(), pooled_places_.span());
  ask_owners(fetch, pooled_distinct_.distinct());
}

void SpreadRows::ask_owners(Fetch& fetch, std::span<const RowId> ids) {
  to_owners_.send(fetch.transfers, ids, [&](std::size_t i) { return owner_(ids[i]); });
  for (const RowId id : to_owners_.received()) wanted_.push_back(held_.place_of(id));
}

IndexedRows SpreadRows::serve(Fetch& fetch, std::byte* target) {
  const IndexedRows rows = local_->gather(wanted_);
  const std::size_t row_bytes = shape_.row_bytes();
  const std::size_t asked = to_owners_.received().size();
  const std::size_t first = wanted_.size() - asked;
  fetch.served.reset(asked * row_bytes);
  parallel_for(asked, 1024, [&](Range range) {
    constexpr std::size_t look_ahead = 8;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + look_ahead < range.end)
        __builtin_prefetch(bytes_of_row(rows, first + i + look_ahead, row_bytes));
      std::memcpy(&fetch.served[i * row_bytes], bytes_of_row(rows, first + i, row_bytes),
                  row_bytes);
    }
  });
  fetch.bytes = to_owners_.sent().size() * row_bytes;
  comm::start_exchange(fetch.transfers, fetch.served.data(), to_owners_.routes().incoming, target,
                       to_owners_.routes().outgoing, row_bytes);
  return rows;
}

void SpreadRows::start(Fetch& fetch, std::span<const RowId> ids) {
  route(fetch, ids);
  const std::size_t first = reserve(fetch, to_owners_.sent().size());
  const IndexedRows local = serve(fetch, fetch.overflow.as().data() + first * shape_.row_bytes());

  // Each of the host's ranks learns where in the overflow its misses will be.
  answers_.reset(pooled_places_.size());
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    answers_[i] = static_cast<std::uint32_t>(first + to_owners_.place_of(pooled_places_[i]));
  }
  annex_rows_.reset(distinct_.distinct().size());
  comm::exchange(within_host_, answers_.data(), to_fetchers_.routes().incoming, annex_rows_.data(),
                 to_fetchers_.routes().outgoing);

  fetch.table = local.table;
  fetch.index.reset(ids.size());
  for (std::size_t i = 0, miss = 0; i < ids.size(); ++i) {
    fetch.index[i] = static_cast<std::uint32_t>(
        held_.contains(ids[i])
            ? local.place_of(i - miss)
            : local.table.rows + annex_rows_[to_fetchers_.place_of(miss_places_[miss++])]);
  }
  fetch.transfers.continue_in_background();
}

std::size_t SpreadRows::reserve(Fetch& fetch, std::size_t rows) {
  const comm::Pieces shares(comm::all_gather<std::uint64_t>(cluster_.host, rows));
  const std::size_t needed = shares.total() * shape_.row_bytes();
  const std::size_t present = fetch.overflow.as().size();
  if (comm::max(cluster_.world, needed > present ? 1 : 0) > 0) {
    fetch.overflow = {};
    // Growing by half again is free, since pages that are never touched take no memory.
    fetch.overflow = {cluster_, std::max(present, needed + needed / 2), "fetched rows"};
  }
  return shares[cluster_.host.rank()].begin;
}

IndexedRows SpreadRows::finish(Fetch& fetch) {
  fetch.transfers.wait();
  cluster_.host.barrier();
  return {fetch.table, fetch.index.data(), fetch.index.size(), fetch.overflow.as().data()};
}

}  // namespace rondo::store
