#include "kernels/aggregate.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/thread_buckets.hpp"
#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/switches.hpp"

namespace rondo::kernels {
namespace {

/// Up to this many source rows are added in one sweep, which loads and stores the result only once.
constexpr std::size_t kGroupRows = 6;
/// The rows that are prefetched lie this many edges ahead of those that are added.
constexpr std::size_t kEdgesAhead = 32;

template <class T>
using Rows = std::array<const T*, kGroupRows>;

/// Sets result[columns] to the weighted sum of `Count` rows, or adds that if `Adds`. Because the
/// count is a template argument, a group costs one unpredictable branch, however wide its rows are.
///
/// Meanwhile it prefetches the same columns of the rows `ahead`. Prefetches of whole rows would
/// fill the processor's queue of misses, so that it would add and wait by turns.
template <std::size_t Count, bool Adds, class T>
[[gnu::always_inline]] inline void sum_group(const Rows<T> rows, const Rows<T> ahead,
                                             const float* weights, std::size_t columns,
                                             float* __restrict result) {
  std::array<float, Count> w;
  std::copy_n(weights, Count, w.begin());
  const auto sum_column = [&](std::size_t j) __attribute__((always_inline)) {
    float sum = Adds ? result[j] + w[0] * float(rows[0][j]) : w[0] * float(rows[0][j]);
#pragma GCC unroll 8
    for (std::size_t k = 1; k < Count; ++k) sum += w[k] * float(rows[k][j]);
    result[j] = sum;
  };
  const auto prefetch = [&](std::size_t j) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Count; ++k) __builtin_prefetch(ahead[k] + j, 0, 2);
  };
  constexpr std::size_t line = 64 / sizeof(T);
  std::size_t j = 0;
  while (j + line <= columns) {
    prefetch(j);
    for_lanes<line>(j, sum_column);
  }
  // A row need not start a cache line, so its rest may lie in two.
  if (j < columns) prefetch(j);
  prefetch(columns - 1);
  while (j + 4 <= columns) for_lanes<4>(j, sum_column);
  while (j < columns) sum_column(j++);
}

/// Calls the `sum_group` whose `Count` is `count`.
template <bool Adds, class T, std::size_t... Less>
[[gnu::always_inline]] inline void sum_any_group(std::index_sequence<Less...>, std::size_t count,
                                                 const Rows<T>& rows, const Rows<T>& ahead,
                                                 const float* weights, std::size_t columns,
                                                 float* result) {
  ((count == Less + 1 ? sum_group<Less + 1, Adds>(rows, ahead, weights, columns, result) : void()),
   ...);
}

template <class T>
RONDO_VECTORIZED void aggregate_rows(const Adjacency adjacency, Range rows, const IndexedRows input,
                                     MatrixView<T> /*table*/, MatrixView<float> result, Store store,
                                     std::size_t group_rows) {
  const auto source = [&](std::size_t edge) { return input.row<T>(adjacency.sources[edge]); };
  constexpr auto counts = std::make_index_sequence<kGroupRows>();
  const std::size_t columns = result.columns;
  Rows<T> group{};
  Rows<T> ahead{};
  for (std::size_t row = rows.begin; row < rows.end; ++row) {
    float* sums = result.row(row - rows.begin);
    const Range edges = adjacency.edges_of(row);
    if (edges.empty() && store == Store::overwrite) std::fill_n(sums, columns, 0.0F);
    for (std::size_t edge = edges.begin; edge < edges.end; edge += group_rows) {
      const std::size_t count = std::min(group_rows, edges.end - edge);
      for (std::size_t k = 0; k < count; ++k) {
        group[k] = source(edge + k);
        ahead[k] = source(std::min(edge + k + kEdgesAhead, adjacency.edges - 1));
      }
      if (store == Store::add || edge > edges.begin) {
        sum_any_group<true>(counts, count, group, ahead, adjacency.weights + edge, columns, sums);
      } else {
        sum_any_group<false>(counts, count, group, ahead, adjacency.weights + edge, columns, sums);
      }
    }
  }
}

constexpr std::size_t kEdgeGrain = 8192;

/// Each thread does a counting sort of the edges from a range of sources.
void reverse_on_threads(const Adjacency& edges, std::size_t rows, const IndexedRows& input,
                        const AdjacencyArrays& reversed, std::span<std::size_t> edge_ids,
                        std::size_t threads) {
  struct Edge {
    std::size_t id;
    std::uint32_t source;
    std::uint32_t row;
  };
  const std::size_t sources = reversed.starts.size() - 1;
  const auto owned = static_cast<std::uint32_t>(ceil_div(sources, threads));
  thread_local ThreadBuckets<Edge> storage;
  ThreadBuckets<Edge>& buckets = storage;
  buckets.fill(threads, rows, [&](Range share, const auto& emit) {
    for (auto row = static_cast<std::uint32_t>(share.begin); row < share.end; ++row) {
      for (std::size_t edge = edges.starts[row]; edge < edges.starts[row + 1]; ++edge) {
        const auto source = static_cast<std::uint32_t>(input.place_of(edges.sources[edge]));
        emit(source / owned, Edge{edge, source, row});
      }
    }
  });
  on_threads(threads, [&](std::size_t owner) {
    const Range own{std::min(owner * owned, sources), std::min((owner + 1) * owned, sources)};
    const std::span<std::size_t> starts = own.of(reversed.starts);
    std::ranges::fill(starts, 0);
    for (std::size_t share = 0; share < threads; ++share) {
      for (const Edge& edge : buckets.of(owner, share)) ++reversed.starts[edge.source];
    }
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin(), std::plus(),
                        buckets.count_before(owner));
    for (std::size_t share = threads; share-- > 0;) {
      const std::span<const Edge> some = buckets.of(owner, share);
      for (std::size_t i = some.size(); i-- > 0;) {
        const Edge& edge = some[i];
        const std::size_t entry = --reversed.starts[edge.source];
        reversed.sources[entry] = edge.row;
        reversed.weights[entry] = edges.weights[edge.id];
        if (!edge_ids.empty()) edge_ids[entry] = edge.id;
      }
    }
  });
  reversed.starts.back() = edges.edges;
}

}  // namespace

void fill_identity(const AdjacencyArrays& edges) {
  parallel_for(edges.sources.size(), kEdgeGrain, [&](Range rows) {
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      edges.starts[row] = edges.sources[row] = static_cast<std::uint32_t>(row);
      edges.weights[row] = 1;
    }
  });
  edges.starts.back() = edges.sources.size();
}

void reverse_edges(const Adjacency& edges, std::size_t rows, const IndexedRows& input,
                   const AdjacencyArrays& reversed, std::span<std::size_t> edge_ids) {
  if (const std::size_t threads = threads_for_buckets(edges.edges); threads > 1)
    return reverse_on_threads(edges, rows, input, reversed, edge_ids, threads);
  // This is a counting sort. Filling each row from its end leaves `starts` at the rows' beginnings.
  const std::span<std::size_t> starts = reversed.starts;
  std::ranges::fill(starts, 0);
  for (const std::uint32_t source : std::span(edges.sources, edges.edges))
    ++starts[input.place_of(source)];
  std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
  for (std::size_t row = rows; row-- > 0;) {
    for (std::size_t edge = edges.starts[row + 1]; edge-- > edges.starts[row];) {
      const std::size_t entry = --starts[input.place_of(edges.sources[edge])];
      reversed.sources[entry] = static_cast<std::uint32_t>(row);
      reversed.weights[entry] = edges.weights[edge];
      if (!edge_ids.empty()) edge_ids[entry] = edge;
    }
  }
}

void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, Store store) {
  const std::size_t group_rows = is_enabled(Special::grouped_sums) ? kGroupRows : 1;
  input.table.visit([&](auto table) {
    aggregate_rows(adjacency, rows, input, table, result, store, group_rows);
  });
}

}  // namespace rondo::kernels
