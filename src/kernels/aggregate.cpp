#include "rondo/kernels/aggregate.hpp"

#include <algorithm>
#include <array>

#include "rondo/core/vectorize.hpp"

#include "short_row.hpp"

namespace rondo::kernels {
namespace {

/// Rows that are summed in registers before the result is stored.
constexpr std::size_t kGroupRows = 8;
/// In a longer row, the processor's own prefetcher takes over.
constexpr std::size_t kPrefetchBytes = 1024;

template <class T>
struct Group {
  std::array<const T*, kGroupRows> rows;
  const float* weights;
  std::size_t size;
  bool adds;
};

/// Sums runs of `Width` columns from `column` on, while that many are left.
template <std::size_t Width, class T>
[[gnu::always_inline]] inline void sum_runs(const Group<T>& group, std::size_t& column,
                                            std::size_t columns, float* __restrict result) {
  for (; column + Width <= columns; column += Width) {
    std::array<float, Width> sums;
    const T* first = group.rows[0] + column;
    for (std::size_t j = 0; j < Width; ++j) sums[j] = group.weights[0] * float(first[j]);
    for (std::size_t k = 1; k < group.size; ++k) {
      const T* row = group.rows[k] + column;
      const float weight = group.weights[k];
#pragma omp simd
      for (std::size_t j = 0; j < Width; ++j) sums[j] += weight * float(row[j]);
    }
    if (group.adds) {
      for (std::size_t j = 0; j < Width; ++j) result[column + j] += sums[j];
    } else {
      for (std::size_t j = 0; j < Width; ++j) result[column + j] = sums[j];
    }
  }
}

template <class T>
RONDO_VECTORIZED void aggregate_rows(const Adjacency& adjacency, Range rows,
                                     const IndexedRows& input, MatrixView<T> table,
                                     MatrixView<float> result, Store store) {
  const auto source = [&](std::size_t edge) {
    return table.row(input.place_of(adjacency.sources[edge]));
  };
  const std::size_t columns = result.columns;
  const std::size_t prefetched = std::min(columns, kPrefetchBytes / sizeof(T));
  const std::size_t last_edge = adjacency.starts[rows.end];
  for (std::size_t row = rows.begin; row < rows.end; ++row) {
    float* sums = result.row(row - rows.begin);
    const Range edges = adjacency.edges_of(row);
    if (edges.empty() && store == Store::overwrite) std::fill_n(sums, columns, 0.0F);
    for (std::size_t edge = edges.begin; edge < edges.end; edge += kGroupRows) {
      Group<T> group;
      group.weights = adjacency.weights + edge;
      group.size = std::min(kGroupRows, edges.end - edge);
      group.adds = store == Store::add || edge > edges.begin;
      for (std::size_t k = 0; k < group.size; ++k) {
        group.rows[k] = source(edge + k);
        if (const std::size_t ahead = edge + k + kPrefetchDistance; ahead < last_edge) {
          prefetch_row(source(ahead), prefetched);
          __builtin_prefetch(source(ahead) + prefetched - 1);  // A row need not start a line.
        }
      }
      std::size_t column = 0;
      sum_runs<64>(group, column, columns, sums);
      sum_runs<16>(group, column, columns, sums);
      sum_runs<4>(group, column, columns, sums);
      sum_runs<1>(group, column, columns, sums);
    }
  }
}

}  // namespace

void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, Store store) {
  input.table.visit(
      [&](auto table) { aggregate_rows(adjacency, rows, input, table, result, store); });
}

}  // namespace rondo::kernels
