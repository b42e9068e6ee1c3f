#include "nn/graph/edges.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace rondo::nn {

void Edges::reset(std::size_t rows, std::size_t edges) {
  static std::atomic<std::uint64_t> last_version = 0;
  version = ++last_version;
  reversed_version = 0;
  starts.reset(rows + 1);
  sources.reset(edges);
  weights.reset(edges);
}

void Edges::assign_identity(std::size_t rows) {
  reset(rows, rows);
  std::iota(starts.begin(), starts.end(), 0);
  std::iota(sources.begin(), sources.end(), 0);
  std::ranges::fill(weights, 1.0F);
}

void Edges::assign_reverse(const Edges& edges, const IndexedRows& input, bool wants_edge_ids) {
  if (edges.version == reversed_version && input.index == nullptr && input.table.rows == rows())
    return;
  reset(input.table.rows, edges.sources.size());
  if (input.index == nullptr) reversed_version = edges.version;
  if (wants_edge_ids) edge_ids.reset(sources.size());
  // This is a counting sort. Filling each row from its end leaves `starts` at the rows' beginnings.
  std::ranges::fill(starts, 0);
  for (const std::uint32_t source : edges.sources) ++starts[input.place_of(source)];
  std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
  for (std::size_t row = edges.rows(); row-- > 0;) {
    for (std::size_t edge = edges.starts[row + 1]; edge-- > edges.starts[row];) {
      const std::size_t entry = --starts[input.place_of(edges.sources[edge])];
      sources[entry] = static_cast<std::uint32_t>(row);
      weights[entry] = edges.weights[edge];
      if (wants_edge_ids) edge_ids[entry] = edge;
    }
  }
}

}  // namespace rondo::nn
