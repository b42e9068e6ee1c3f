#include "store/gpu_rows.hpp"

#include <numeric>

#include "comm/collectives.hpp"
#include "core/double_buffer.hpp"
#include "core/parallel.hpp"
#include "core/ranked_set.hpp"
#include "kernels/host_access.hpp"

namespace rondo::store {
namespace {

/// The host gathers rows for the cache, and packs rows for a copy, in chunks of this size.
constexpr std::size_t kChunkBytes = 8U << 20U;

class GpuRows final : public RowStore {
 public:
  GpuRows(const comm::Communicator& comm, kernels::Gpu& gpu, std::unique_ptr<RowStore> source,
          const RowsShape& shape, const GpuPlacement& placement)
      : gpu_(gpu),
        source_(std::move(source)),
        shape_(shape),
        is_cached_(placement.caches_all ? 0 : shape.rows) {
    const std::size_t count = placement.caches_all ? shape.rows : placement.cached.size();
    comm::together(comm, [&] {
      cache_ = tensor_in(cache_storage_, shape.precision, count, shape.columns);
      if (placement.pins && count < shape.rows)
        pinned_ = gpu.pin(source_->whole_table().value().bytes());
    });
    fill_cache(comm, placement);
    if (placement.caches_all) {
      source_.reset();
    } else {
      is_cached_.insert(placement.cached);
      is_cached_.number();
    }
  }

  IndexedRows gather(std::span<const RowId> ids) override {
    return fetch(fetches_.current(), ids, false);
  }
  void prefetch(std::span<const RowId> ids) override {
    prefetched_ = fetch(fetches_.next(), ids, true);
  }
  IndexedRows gather_prefetched(std::span<const RowId> /*ids*/) override {
    fetches_.advance();
    return prefetched_;
  }
  std::uint64_t prefetched_bytes() const override {
    return source_ ? source_->prefetched_bytes() : 0;
  }

  bool open_window(const Window& window) override {
    return source_ && source_->open_window(window);
  }
  void announce(std::span<const RowId> ids) override { source_->announce(find_misses(ids)); }
  void release() override {
    if (source_) source_->release();
  }

 private:
  /// The GPU's memory for one gather.
  struct Fetch {
    explicit Fetch(kernels::Gpu& gpu)
        : places(gpu), index(gpu), rows(gpu), deduplicator(gpu.make_deduplicator()) {}

    kernels::Mirror places;
    Buffer<std::uint32_t> index;
    Buffer<std::byte> rows;
    std::unique_ptr<kernels::Deduplicator> deduplicator;
  };

  /// Collective. Gathers the cached rows from the source, in windows so that a disk can read ahead.
  void fill_cache(const comm::Communicator& comm, const GpuPlacement& placement) {
    const auto rows_of = [&](std::size_t chunk) {
      return Range{std::min(chunk * chunk_rows_, cache_.rows),
                   std::min((chunk + 1) * chunk_rows_, cache_.rows)};
    };
    std::vector<RowId> all;
    const auto ids_of = [&](std::size_t chunk) -> std::span<const RowId> {
      const Range rows = rows_of(chunk);
      if (!placement.caches_all) return rows.of(std::span(placement.cached));
      all.resize(rows.size());
      std::iota(all.begin(), all.end(), static_cast<RowId>(rows.begin));
      return all;
    };
    const std::size_t chunks = comm::max(comm, ceil_div(cache_.rows, chunk_rows_));
    for (std::size_t first = 0; first < chunks; first += Window::kMaxGathers) {
      comm::check_for_stop(comm);
      const std::size_t end = std::min(chunks, first + Window::kMaxGathers);
      if (source_->open_window({2 * std::min(chunk_rows_, cache_.rows)})) {
        for (std::size_t chunk = first; chunk < end; ++chunk) source_->announce(ids_of(chunk));
      }
      for (std::size_t chunk = first; chunk < end; ++chunk)
        upload(source_->gather(ids_of(chunk)), cache_.slice_rows(rows_of(chunk)));
    }
    source_->release();
  }

  /// Packs rows of the host's memory, which must have an index, and copies them to `target` on the
  /// GPU.
  void upload(const IndexedRows& rows, const Tensor& target) {
    for (std::size_t first = 0; first < rows.count; first += chunk_rows_) {
      const Range chunk{first, std::min(rows.count, first + chunk_rows_)};
      const Tensor packed = tensor_in(packed_, shape_.precision, chunk.size(), shape_.columns);
      kernels::copy_rows({rows.table, rows.index + first, chunk.size(), rows.overflow}, packed);
      gpu_.upload(packed.bytes(), target.slice_rows(chunk).data);
    }
  }

  IndexedRows fetch(Fetch& fetch, std::span<const RowId> ids, bool is_prefetch) {
    if (!source_) return {cache_, fetch.places.to_device(ids).data(), ids.size()};
    return pinned_ ? fetch_pinned(fetch, ids) : fetch_through_host(fetch, ids, is_prefetch);
  }

  /// The pinned table continues the cache, and one kernel copies the distinct rows from both.
  IndexedRows fetch_pinned(Fetch& fetch, std::span<const RowId> ids) {
    places_.reset(ids.size());
    parallel_for(ids.size(), 8192, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) {
        places_[i] = is_cached_.contains(ids[i]) ? is_cached_.place_of(ids[i])
                                                 : static_cast<std::uint32_t>(cache_.rows + ids[i]);
      }
    });
    fetch.index.reset(ids.size());
    const std::span<const RowId> distinct =
        fetch.deduplicator->run(fetch.places.to_device(places_.span()), fetch.index.span());
    const Tensor rows = tensor_in(fetch.rows, shape_.precision, distinct.size(), shape_.columns);
    gpu_.copy_rows({cache_, distinct.data(), distinct.size(), pinned_.get()}, rows);
    return {rows, fetch.index.data(), ids.size()};
  }

  /// The host gathers the rows that are not cached, and their copy continues the cache.
  IndexedRows fetch_through_host(Fetch& fetch, std::span<const RowId> ids, bool is_prefetch) {
    const std::span<const RowId> misses = find_misses(ids);
    if (is_prefetch) source_->prefetch(misses);
    const Tensor rows = tensor_in(fetch.rows, shape_.precision, misses.size(), shape_.columns);
    upload(is_prefetch ? source_->gather_prefetched(misses) : source_->gather(misses), rows);

    places_.reset(ids.size());
    for (std::size_t i = 0, miss = 0; i < ids.size(); ++i) {
      places_[i] = is_cached_.contains(ids[i])
                       ? is_cached_.place_of(ids[i])
                       : static_cast<std::uint32_t>(cache_.rows + miss_places_[miss++]);
    }
    return {cache_, fetch.places.to_device(places_.span()).data(), ids.size(), rows.data};
  }

  /// Returns the distinct ids that are not cached, and sets each miss's place among those.
  std::span<const RowId> find_misses(std::span<const RowId> ids) {
    misses_.clear();
    std::ranges::remove_copy_if(ids, std::back_inserter(misses_),
                                [&](RowId id) { return is_cached_.contains(id); });
    miss_places_.reset(misses_.size());
    distinct_misses_.assign(misses_, miss_places_.span());
    return distinct_misses_.distinct();
  }

  kernels::Gpu& gpu_;
  std::unique_ptr<RowStore> source_;  // It is null if all rows are cached.
  std::shared_ptr<void> pinned_;      // It comes after the source, so that it ends before that.
  RowsShape shape_;
  std::size_t chunk_rows_ = ceil_div(kChunkBytes, shape_.row_bytes());
  RankedSet is_cached_;
  Buffer<std::byte> cache_storage_{gpu_};
  Tensor cache_;
  DoubleBuffer<Fetch> fetches_{gpu_};
  IndexedRows prefetched_;

  // These are temporaries of a gather on the host, which are members only to reuse their storage.
  Buffer<std::uint32_t> places_, miss_places_;
  std::vector<RowId> misses_;
  IdSet distinct_misses_;
  Buffer<std::byte> packed_;
};

}  // namespace

std::unique_ptr<RowStore> make_gpu_rows(const comm::Communicator& comm, kernels::Gpu& gpu,
                                        std::unique_ptr<RowStore> source, const RowsShape& shape,
                                        const GpuPlacement& placement) {
  return std::make_unique<GpuRows>(comm, gpu, std::move(source), shape, placement);
}

}  // namespace rondo::store
