#include <bit>

#include "core/text.hpp"
#include "gnn/graph/partition/flat_graph.hpp"
#include "gnn/graph/partition/writer.hpp"

namespace rondo::gnn {
namespace {

struct PartFacts {
  Load load{};
  std::size_t cut = 0;   // The edges that come from other parts,
  std::size_t halo = 0;  // and the nodes that they come from.
};

/// One reading of the edges serves 64 parts, with a bit for each in each node's word.
void count_cut(GraphFile& file, const Graph& graph, const Placement& placement, std::size_t first,
               std::vector<PartFacts>& facts) {
  const Range counted{first, first + 64};
  std::vector<std::vector<std::uint64_t>> in_halo;
  for (const NodeType& type : graph.schema.types) in_halo.emplace_back(type.nodes);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const Relation& relation = graph.schema.relations[r];
    file.read_lists(r, graph.edges[r].offsets, [&](NodeId target, std::span<const NodeId> sources) {
      const PartId part = placement.parts[relation.target][target];
      if (!counted.contains(part)) return;
      facts[part].load[1] += sources.size();
      for (const NodeId source : sources) {
        if (placement.parts[relation.source][source] == part) continue;
        ++facts[part].cut;
        in_halo[relation.source][source] |= std::uint64_t{1} << (part - first);
      }
    });
  }
  for (const std::vector<std::uint64_t>& words : in_halo) {
    for (std::uint64_t bits : words) {
      for (; bits != 0; bits &= bits - 1) ++facts[first + std::countr_zero(bits)].halo;
    }
  }
}

double ratio(std::size_t a, std::size_t b) {
  return b == 0 ? 0 : static_cast<double>(a) / static_cast<double>(b);
}

}  // namespace

std::string describe_partition(GraphFile& file, const Graph& graph, const Placement& placement) {
  std::vector<PartFacts> facts(placement.ranks.size());
  for (std::size_t type = 0; type < placement.parts.size(); ++type) {
    for (const PartId part : placement.parts[type]) ++facts[part].load[0];
    for (const NodeId node : graph.nodes_in(Split::train, type))
      ++facts[placement.parts[type][node]].load[2];
  }
  for (std::size_t first = 0; first < facts.size(); first += 64)
    count_cut(file, graph, placement, first, facts);

  constexpr std::string_view row = "{:>6} {:>12} {:>14} {:>12} {:>14} {:>12}\n";
  std::string text = fmt::format(row, "part", "nodes", "edges", "training", "cut edges", "halo");
  PartFacts sum;
  Load most{};
  for (std::size_t part = 0; part < facts.size(); ++part) {
    const auto& [load, cut, halo] = facts[part];
    text += fmt::format(row, part, load[0], load[1], load[2], cut, halo);
    sum.load += load;
    sum.cut += cut;
    sum.halo += halo;
    for (std::size_t kind = 0; kind < most.size(); ++kind)
      most[kind] = std::max(most[kind], load[kind]);
  }
  const auto balance = [&](std::size_t kind) {
    return ratio(most[kind] * facts.size(), sum.load[kind]);
  };
  return text +
         fmt::format(
             "cut: {} of {} ({:.2f}%)\nhalo: {}, {:.2f} for each own one\n"
             "balance (largest part / mean): nodes {:.3f}, edges {:.3f}, training nodes {:.3f}\n",
             fmt::group_digits(sum.cut), count_of(sum.load[1], "edge"),
             100 * ratio(sum.cut, sum.load[1]), count_of(sum.halo, "node"),
             ratio(sum.halo, sum.load[0]), balance(0), balance(1), balance(2));
}

}  // namespace rondo::gnn
