#include "gnn/graph/partition/partition.hpp"

#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/partition/folder.hpp"
#include "gnn/graph/partition/methods.hpp"
#include "gnn/graph/partition/writer.hpp"

namespace rondo::gnn {
namespace {

/// Beyond this, METIS takes many times the time and the memory of streaming, for much the same cut.
constexpr std::size_t kMostEdgesForMetis = 10'000'000;

struct Method {
  const char* name;
  std::vector<PartId> (*split)(const FlatGraph&, std::size_t, const Random&);
  bool minds_cut;
};
/// In the order of `Partitioner`.
constexpr std::array<Method, 3> kMethods{{{"metis", split_by_metis, true},
                                          {"stream", split_by_streaming, true},
                                          {"hash", split_by_hash, false}}};

const Method& choose_method(const Schema& schema, std::optional<Partitioner> wanted) {
  std::size_t edges = 0;
  for (const Relation& relation : schema.relations) edges += relation.edges;
  const Partitioner suited = edges <= kMostEdgesForMetis ? Partitioner::metis : Partitioner::stream;
  return kMethods.at(static_cast<std::size_t>(wanted.value_or(suited)));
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
  const Method& method = choose_method(graph.schema, options.method);
  log::info("splitting {} into {} by {}", file.name(), count_of(options.parts, "part"),
            method.name);
  io::create_folder(options.output);

  std::vector<PartId> assignment;
  {
    const FlatGraph flat(file, graph, options.output);
    assignment = method.split(flat, options.parts, Random(options.seed));
    refine(flat, options.parts, method.minds_cut, assignment);
  }
  Placement placement{.ranks = std::vector<int>(options.parts)};
  for (std::size_t type = 0; type + 1 < firsts.size(); ++type) {
    placement.parts.emplace_back(Range{firsts[type], firsts[type + 1]}.of(std::span(assignment)));
  }
  write_partition(file, graph, placement, method.name, options.output);
  return describe_partition(file, graph, placement);
}

}  // namespace rondo::gnn
