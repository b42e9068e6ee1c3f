#include "gnn/graph/import/edge_sorter.hpp"

#include <algorithm>
#include <numeric>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// Calls `visit(target, entry)` for each edge. An entry is twice the source, plus 1 if the edge is
/// an added reverse, so that sorting brings the listed and the added copies together.
template <class Visit>
void for_each_entry(const EdgeDraft& relation, Direction direction, const Visit& visit) {
  relation.edges.for_each_chunk([&](std::span<const Edge> edges) {
    for (Edge edge : edges) {
      if (direction == Direction::reverse) std::swap(edge.source, edge.target);
      visit(edge.target, 2 * edge.source);
      if (direction == Direction::both && edge.source != edge.target) {
        visit(edge.source, 2 * edge.target + 1);
      }
    }
  });
}

/// Turns a target's sorted entries into its sources. Returns how many there are.
std::size_t merge_entries(std::span<std::uint32_t> entries, NodeId target, bool is_square,
                          bool keeps_duplicates, SortedEdges& result) {
  std::size_t kept = 0;
  for (std::size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
    const NodeId source = entries[begin] / 2;
    std::size_t listed = 0;
    for (; end < entries.size() && entries[end] / 2 == source; ++end)
      listed += 1 - entries[end] % 2;
    result.duplicates += listed > 1 ? listed - 1 : 0;
    result.listed_both_ways += listed > 0 && listed < end - begin && source < target ? 1 : 0;
    const std::size_t copies = keeps_duplicates ? end - begin : 1;
    result.self_loops += is_square && source == target ? copies : 0;
    result.out_degrees[source] += static_cast<std::uint32_t>(copies);
    std::ranges::fill(entries.subspan(kept, copies), source);
    kept += copies;
  }
  if (kept > kMaxNodes) throw bad_input("a node has more than {} edges", kMaxNodes);
  return kept;
}

}  // namespace

std::size_t fit_window(const GraphBuilder& builder) {
  const std::size_t usual = SortOptions().window_edges;
  // Without a budget, the window takes at most a quarter of the memory that the process may use.
  if (!builder.budget) return std::min(usual, machine::memory_bytes() / 4 / sizeof(NodeId));
  constexpr std::size_t bytes_a_node = 21;
  constexpr std::size_t buffer_bytes = 24 * kMebibyte;
  constexpr std::size_t most_sweeps = 64;  // Each reads all edges.
  std::size_t nodes = 0;
  std::size_t entries = 0;
  for (const NodeDraft& type : builder.types) nodes = std::max(nodes, type.type.nodes);
  for (const EdgeDraft& relation : builder.relations)
    entries = std::max(entries, 2 * relation.edges.size());
  const std::size_t fixed = MemoryBudget::held() + bytes_a_node * nodes + buffer_bytes;
  const std::size_t fewest = entries / most_sweeps + 1;
  builder.budget->require(std::max(MemoryBudget::peak(), fixed + sizeof(NodeId) * fewest),
                          "this graph's nodes");
  const std::size_t window =
      std::min((builder.budget->bytes() - fixed) / sizeof(NodeId), std::max(usual, fewest));
  log::info("features and edges wait on disk, and {} are sorted at a time",
            count_of(std::min(window, entries), "edge"));
  return window;
}

SortedEdges sort_edges(const EdgeDraft& relation, const SortOptions& options,
                       const io::Path& scratch_dir) {
  std::size_t sources = relation.source->type.nodes;
  std::size_t targets = relation.target->type.nodes;
  if (options.direction == Direction::reverse) std::swap(sources, targets);
  SortedEdges result{std::vector<std::uint64_t>(targets + 1), io::Spool<NodeId>(scratch_dir),
                     std::vector<std::uint32_t>(sources)};

  // This first holds the end of each target's entries. They are filled in backwards from there,
  // which leaves their start.
  std::vector<std::uint64_t> places(targets + 1);
  for_each_entry(relation, options.direction, [&](NodeId target, auto) { ++places[target]; });
  std::inclusive_scan(places.begin(), places.end(), places.begin());

  Buffer<std::uint32_t> entries;
  for (std::size_t first = 0, base = 0; first < targets; base += entries.size()) {
    Range window{first, first + 1};
    while (window.end < targets && places[window.end] - base <= options.window_edges) ++window.end;
    entries.reset(places[window.end - 1] - base);
    for_each_entry(relation, options.direction, [&](NodeId target, std::uint32_t entry) {
      if (window.contains(target)) entries[--places[target] - base] = entry;
    });
    const auto entries_of = [&](std::size_t target) {
      const std::size_t end = target + 1 < window.end ? places[target + 1] - base : entries.size();
      return Range{places[target] - base, end}.of(entries.span());
    };
    parallel_for(window.size(), 1024, [&](Range share) {
      for (std::size_t i = share.begin; i < share.end; ++i) {
        std::ranges::sort(entries_of(window.begin + i));
      }
    });
    for (; first < window.end; ++first) {
      const std::size_t kept =
          merge_entries(entries_of(first), static_cast<NodeId>(first),
                        relation.source == relation.target, options.keeps_duplicates, result);
      result.sources.append(entries_of(first).first(kept));
      result.offsets[first + 1] = result.sources.size();
    }
  }
  return result;
}

}  // namespace rondo::gnn
