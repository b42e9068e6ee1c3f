#include "rondo/store/spread_rows.hpp"

#include "rondo/core/parallel.hpp"

namespace rondo::store {
namespace {

constexpr std::uint32_t kMissing = ~std::uint32_t{0};

}  // namespace

SpreadRows::SpreadRows(const comm::Cluster& cluster, RankedSet held, Owner owner,
                       std::size_t columns, Precision precision, std::string_view purpose)
    : cluster_(cluster),
      held_(std::move(held)),
      owner_(std::move(owner)),
      rows_(cluster, held_.number(), columns, precision, purpose),
      within_host_(cluster.host),
      fetches_{Fetch{.transfers = comm::Transfers(cluster.world)},
               Fetch{.transfers = comm::Transfers(cluster.world)}} {}

SpreadRows::~SpreadRows() {
  for (Fetch& fetch : fetches_) fetch.transfers.drain();
}

Tensor SpreadRows::row_of(RowId id) const { return rows_.row_of(held_.place_of(id)); }

void SpreadRows::copy_in(std::span<const RowId> ids) {
  constexpr std::size_t chunk_bytes = 4U << 20U;
  const auto mine = Range{0, ids.size()}.share(cluster_.host.rank(), cluster_.host.size()).of(ids);
  const std::size_t chunks =
      comm::max(cluster_.world, ceil_div(mine.size() * row_bytes(), chunk_bytes));
  Fetch& fetch = fetches_[current_];
  Buffer<std::byte> rows;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    comm::check_for_stop(cluster_.world);
    const std::span<const RowId> some = Range{0, mine.size()}.share(chunk, chunks).of(mine);
    rows.reset(some.size() * row_bytes());
    ask_owners(fetch, some, rows.data());
    fetch.transfers.wait();
    for (std::size_t i = 0; i < some.size(); ++i) {
      std::copy_n(&rows[to_owners_.place_of(i) * row_bytes()], row_bytes(),
                  row_of(some[i]).bytes().data());
    }
  }
  cluster_.host.barrier();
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

void SpreadRows::start(Fetch& fetch, std::span<const RowId> ids) {
  fetch.index.reset(ids.size());
  parallel_for(ids.size(), 8192, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      fetch.index[i] = held_.contains(ids[i]) ? held_.place_of(ids[i]) : kMissing;
    }
  });
  misses_.clear();
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (fetch.index[i] == kMissing) misses_.push_back(ids[i]);
  }
  miss_places_.reset(misses_.size());
  distinct_.assign(misses_, miss_places_.span());

  const std::span<const std::uint32_t> annex_rows = start_pooled(fetch, distinct_.distinct());
  const auto first = static_cast<std::uint32_t>(table().rows);
  std::size_t miss = 0;
  for (std::uint32_t& place : fetch.index) {
    if (place == kMissing) place = first + annex_rows[to_fetchers_.place_of(miss_places_[miss++])];
  }
  fetch.transfers.continue_in_background();
}

std::span<const std::uint32_t> SpreadRows::start_pooled(Fetch& fetch,
                                                        std::span<const RowId> misses) {
  // No rank gets past this before all of its host's have let go of the annex.
  to_fetchers_.send(within_host_, misses,
                    [&](std::size_t i) { return misses[i] % cluster_.host.size(); });
  pooled_places_.reset(to_fetchers_.received().size());
  pooled_distinct_.assign(to_fetchers_.received(), pooled_places_.span());
  const std::span<const RowId> mine = pooled_distinct_.distinct();
  const std::size_t first = reserve(fetch, mine.size());
  ask_owners(fetch, mine, fetch.annex.as().data() + first * row_bytes());

  answers_.reset(pooled_places_.size());
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    answers_[i] = static_cast<std::uint32_t>(first + to_owners_.place_of(pooled_places_[i]));
  }
  annex_rows_.reset(misses.size());
  comm::exchange(within_host_, answers_.data(), to_fetchers_.routes().incoming, annex_rows_.data(),
                 to_fetchers_.routes().outgoing);
  return annex_rows_.span();
}

std::size_t SpreadRows::reserve(Fetch& fetch, std::size_t rows) {
  const comm::Pieces shares(comm::all_gather<std::uint64_t>(cluster_.host, rows));
  const std::size_t needed = shares.total() * row_bytes();
  const std::size_t present = fetch.annex.as().size();
  if (comm::max(cluster_.world, needed > present ? 1 : 0) > 0) {
    fetch.annex = {};
    // Pages that are never touched cost nothing.
    fetch.annex = {cluster_, std::max(present, needed + needed / 2), "fetched rows"};
  }
  return shares[cluster_.host.rank()].begin;
}

void SpreadRows::ask_owners(Fetch& fetch, std::span<const RowId> ids, std::byte* target) {
  to_owners_.send(fetch.transfers, ids, [&](std::size_t i) { return owner_(ids[i]); });
  const std::span<const RowId> asked = to_owners_.received();
  fetch.served.reset(asked.size() * row_bytes());
  parallel_for(asked.size(), 1024, [&](Range range) {
    constexpr std::size_t look_ahead = 8;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + look_ahead < range.end) __builtin_prefetch(row_of(asked[i + look_ahead]).data);
      std::ranges::copy(row_of(asked[i]).bytes(), &fetch.served[i * row_bytes()]);
    }
  });
  fetch.bytes = ids.size() * row_bytes();
  comm::start_exchange(fetch.transfers, fetch.served.data(), to_owners_.routes().incoming, target,
                       to_owners_.routes().outgoing, row_bytes());
}

IndexedRows SpreadRows::finish(Fetch& fetch) {
  fetch.transfers.wait();
  cluster_.host.barrier();
  return {table(), fetch.index.data(), fetch.index.size(), fetch.annex.as().data()};
}

}  // namespace rondo::store
