#include "gnn/graph/partition/partition.hpp"

#include <bit>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/partition/folder.hpp"
#include "gnn/graph/partition/methods.hpp"

namespace rondo::gnn {
namespace {

/// Above this size, METIS takes many times the time and memory of streaming, for about the same
/// cut.
constexpr std::size_t kMostEdgesForMetis = 10'000'000;

/// The names are in the order of `Partitioner`.
constexpr std::array kMethodNames{"metis", "stream", "hash"};

/// What one part reads from the others.
struct Boundary {
  std::size_t cut = 0;   ///< The number of edges that come from other parts.
  std::size_t halo = 0;  ///< The number of distinct nodes that those edges come from.
};

/// Counts the boundaries of the 64 parts from `first` on, in one pass over the edges. Each node has
/// a word with a bit for each of those parts, which is set if the node is in that part's halo.
void count_cut(GraphFile& file, const Graph& graph, const Placement& placement, std::size_t first,
               std::vector<Boundary>& boundaries) {
  const Range counted{first, first + 64};
  std::vector<std::vector<std::uint64_t>> in_halo;
  for (const NodeType& type : graph.schema.types) in_halo.emplace_back(type.nodes);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const Relation& relation = graph.schema.relations[r];
    file.read_lists(r, [&](NodeId target, std::span<const NodeId> sources) {
      const PartId part = placement.parts[relation.target][target];
      if (!counted.contains(part)) return;
      for (const NodeId source : sources) {
        if (placement.parts[relation.source][source] == part) continue;
        ++boundaries[part].cut;
        in_halo[relation.source][source] |= std::uint64_t{1} << (part - first);
      }
    });
  }
  for (const std::vector<std::uint64_t>& words : in_halo) {
    for (std::uint64_t bits : words) {
      for (; bits != 0; bits &= bits - 1) ++boundaries[first + std::countr_zero(bits)].halo;
    }
  }
}

double ratio(std::size_t a, std::size_t b) { return b == 0 ? 0 : double(a) / double(b); }

/// Returns a table of each part's loads, cut and halo, followed by the totals and the balance.
std::string describe_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                               const std::vector<Load>& loads) {
  std::vector<Boundary> boundaries(loads.size());
  for (std::size_t first = 0; first < loads.size(); first += 64)
    count_cut(file, graph, placement, first, boundaries);

  constexpr std::string_view row = "{:>6} {:>12} {:>14} {:>12} {:>14} {:>12}\n";
  std::string text = fmt::format(row, "part", "nodes", "edges", "training", "cut edges", "halo");
  Boundary sum;
  Load total{};
  for (std::size_t part = 0; part < loads.size(); ++part) {
    const auto [cut, halo] = boundaries[part];
    text += fmt::format(row, part, loads[part][0], loads[part][1], loads[part][2], cut, halo);
    total += loads[part];
    sum = {sum.cut + cut, sum.halo + halo};
  }
  const auto balance = [&](std::size_t kind) {
    const Load largest = std::ranges::max(loads, {}, [&](const Load& load) { return load[kind]; });
    return ratio(largest[kind] * loads.size(), total[kind]);
  };
  return text +
         fmt::format(
             "cut: {} of {} ({:.2f}%)\nhalo: {}, {:.2f} for each own one\n"
             "balance (largest part / mean): nodes {:.3f}, edges {:.3f}, training nodes {:.3f}\n",
             fmt::group_digits(sum.cut), count_of(total[1], "edge"), 100 * ratio(sum.cut, total[1]),
             count_of(sum.halo, "node"), ratio(sum.halo, total[0]), balance(0), balance(1),
             balance(2));
}

}  // namespace

std::vector<io::Output> outputs_of(const PartitionOptions& options) {
  std::vector<io::Output> outputs{
      {index_path(options.output), io::FileKind::partition, !options.overwrite}};
  // The parts of an earlier, finer partition are removed.
  for (std::size_t part = 0; part < kMaxParts; ++part) {
    const io::Path path = part_path(options.output, part);
    if (exists(path)) outputs.push_back({path, io::FileKind::partition, !options.overwrite});
  }
  return outputs;
}

std::string partition_graph(const comm::Cluster& alone, const PartitionOptions& options) {
  if (is_directory(options.graph_path)) {
    throw bad_input("{}: is a folder; partition the graph file that `rondo gnn import` makes",
                    options.graph_path.string());
  }
  GraphFile file(alone, options.graph_path);
  const std::vector<std::size_t> firsts = file.schema().first_nodes();
  if (options.parts > firsts.back()) {
    throw bad_input("{}: has {}, too few for {} parts", file.name(),
                    count_of(firsts.back(), "node"), options.parts);
  }
  const Graph graph = Graph::load_without_lists(file);
  const bool is_small = graph.schema.total_edges() <= kMostEdgesForMetis;
  const Partitioner method =
      options.method.value_or(is_small ? Partitioner::metis : Partitioner::stream);
  const std::string name = kMethodNames.at(static_cast<std::size_t>(method));
  log::info("splitting {} into {} by {}", file.name(), count_of(options.parts, "part"), name);
  io::create_folder(options.output);

  const Assignment assignment = assign_parts(FlatGraph(file, graph, options.output), method,
                                             options.parts, Random(options.seed));
  Placement placement{.ranks = std::vector<int>(options.parts)};
  placement.parts = graph.schema.per_type([&](std::size_t type) {
    return Range{firsts[type], firsts[type + 1]}.of(std::span(assignment.parts));
  });
  write_partition(file, graph, placement, name, options.output);
  return describe_partition(file, graph, placement, assignment.loads);
}

}  // namespace rondo::gnn
