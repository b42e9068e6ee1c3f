// The GPU's kernels for kernels/aggregate.hpp.
#include <array>

#include "kernels/cuda/sort.cuh"

namespace rondo::cuda {
namespace {

/// A thread sums this many columns of a row, which share the look-up of each edge's source.
constexpr std::size_t kColumnsPerThread = 4;

template <class T>
void aggregate_rows(const Adjacency& edges, Range rows, const IndexedRows& input,
                    MatrixView<float> result, bool adds) {
  const std::size_t lanes = ceil_div(result.columns, kColumnsPerThread);
  for_each_element(rows.size(), lanes, [=] RONDO_DEVICE(std::size_t i, std::size_t lane) {
    std::array<float, kColumnsPerThread> sums{};
    const Range own = edges.edges_of(rows.begin + i);
    for (std::size_t edge = own.begin; edge < own.end; ++edge) {
      const T* const source = input.row<T>(edges.sources[edge]);
      const float weight = edges.weights[edge];
      for (std::size_t k = 0, j = lane; k < kColumnsPerThread; ++k, j += lanes) {
        if (j < result.columns) sums[k] += weight * float(source[j]);
      }
    }
    for (std::size_t k = 0, j = lane; k < kColumnsPerThread; ++k, j += lanes) {
      if (j < result.columns) result(i, j) = adds ? result(i, j) + sums[k] : sums[k];
    }
  });
}

}  // namespace

void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, kernels::Store store) {
  input.table.visit([&]<class T>(MatrixView<T>) {
    aggregate_rows<T>(adjacency, rows, input, result, store == kernels::Store::add);
  });
}

void fill_identity(const AdjacencyArrays& edges) {
  launch(edges.starts.size(), [=] RONDO_DEVICE(std::size_t row) {
    edges.starts[row] = row;
    if (row == edges.sources.size()) return;
    edges.sources[row] = static_cast<std::uint32_t>(row);
    edges.weights[row] = 1;
  });
}

void reverse_edges(const Adjacency& edges, std::size_t rows, const IndexedRows& input,
                   const AdjacencyArrays& reversed, std::span<std::size_t> edge_ids) {
  Scratch scratch;
  const auto keys = scratch.take<std::uint32_t>(edges.edges);
  launch(edges.edges, [=] RONDO_DEVICE(std::size_t edge) {
    keys[edge] = static_cast<std::uint32_t>(input.place_of(edges.sources[edge]));
  });
  const Sorted sorted = sort_with_places(scratch, keys, input.table.rows);
  launch(reversed.starts.size(), [=] RONDO_DEVICE(std::size_t row) {
    reversed.starts[row] = count_below(sorted.keys, row);
  });
  const std::span<const std::size_t> ends(edges.starts + 1, rows);
  launch(edges.edges, [=] RONDO_DEVICE(std::size_t entry) {
    const std::size_t edge = sorted.places[entry];
    reversed.sources[entry] = static_cast<std::uint32_t>(count_below(ends, edge + 1));
    reversed.weights[entry] = edges.weights[edge];
    if (!edge_ids.empty()) edge_ids[entry] = edge;
  });
}

}  // namespace rondo::cuda
