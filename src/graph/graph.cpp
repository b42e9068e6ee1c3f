#include "rondo/graph/graph.hpp"

#include <algorithm>

#include "rondo/graph/owners.hpp"

namespace rondo::graph {
namespace {

std::span<const std::uint64_t> load_offsets(GraphFile& file, const std::string& array,
                                            std::size_t rows) {
  const auto offsets = file.share<std::uint64_t>(array, {rows + 1});
  file.require(array, [&] { return offsets.front() == 0 && std::ranges::is_sorted(offsets); });
  return offsets;
}

InEdges load_degrees(GraphFile& file, std::size_t index) {
  const Relation& relation = file.schema().relations[index];
  InEdges edges;
  edges.offsets =
      load_offsets(file, edge_array(index, "offsets"), file.schema().types[relation.target].nodes);
  edges.out_degrees = file.share<std::uint32_t>(edge_array(index, "out_degrees"),
                                                {file.schema().types[relation.source].nodes});
  return edges;
}

void load_all_lists(GraphFile& file, std::size_t index, InEdges& edges) {
  const std::size_t bound = edges.out_degrees.size();
  edges.sources = file.share<NodeId>(edge_array(index, "sources"), {edges.offsets.back()});
  file.require(edge_array(index, "sources"), [&] {
    return std::ranges::all_of(edges.sources, [&](NodeId node) { return node < bound; });
  });
}

void load_own_lists(GraphFile& file, std::size_t index, InEdges& edges) {
  const std::size_t type = file.schema().relations[index].target;
  const std::size_t targets = edges.offsets.size() - 1;
  std::size_t total = 0;
  for (NodeId node = 0; node < targets; ++node)
    total += file.placement().is_own(type, node) ? edges.degree(node) : 0;
  const std::span<NodeId> sources = file.allocate<NodeId>(total);
  edges.sources = sources;
  edges.firsts = file.allocate<std::uint64_t>(targets);
  if (file.cluster().host.is_root()) {
    for (NodeId node = 0; node < targets; ++node)
      edges.firsts[node] = edges.degree(node) == 0 ? 0 : InEdges::kElsewhere;
  }
  std::size_t filled = 0;
  file.read_lists(index, edges.offsets, [&](NodeId node, std::span<const NodeId> list) {
    std::ranges::copy(list, sources.begin() + filled);
    edges.firsts[node] = std::exchange(filled, filled + list.size());
  });
}

Labels load_labels(GraphFile& file, std::size_t index) {
  const NodeType& type = file.schema().types[index];
  const std::size_t classes = type.classes.size();
  const std::string array = node_array(index, "labels");
  Labels labels{file.share<std::uint8_t>(node_array(index, "split"), {type.nodes}), {}, {}};
  if (type.has_labels() && type.multi_label) {
    labels.flags = file.share<std::uint8_t>(array, {type.nodes, classes});
  } else if (type.has_labels()) {
    labels.classes = file.share<std::uint32_t>(array, {type.nodes});
  }
  const auto is_labelled = [&](std::size_t node) {
    if (labels.flags.empty()) return type.has_labels() && labels.classes[node] < classes;
    return std::ranges::max(labels.flags.subspan(node * classes, classes)) <= 1;
  };
  file.require(node_array(index, "split"), [&] {
    std::array<std::size_t, 3> sizes{};
    for (std::size_t node = 0; node < type.nodes; ++node) {
      if (labels.split[node] == 0) continue;
      if (labels.split[node] > sizes.size() || !is_labelled(node)) return false;
      ++sizes[labels.split[node] - 1];
    }
    return sizes == type.split_sizes;
  });
  return labels;
}

}  // namespace

Graph Graph::load(GraphFile& file) {
  Graph graph = load_without_lists(file);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    (graph.placement.is_partitioned() ? load_own_lists : load_all_lists)(file, r, graph.edges[r]);
  }
  if (graph.placement.is_spread) graph.owners = std::make_shared<Owners>(file.cluster().world);
  return graph;
}

Graph Graph::load_without_lists(GraphFile& file) {
  Graph graph{file.schema(), {}, {}, file.placement()};
  for (std::size_t relation = 0; relation < graph.schema.relations.size(); ++relation) {
    graph.edges.push_back(load_degrees(file, relation));
  }
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    graph.labels.push_back(load_labels(file, type));
  }
  return graph;
}

std::vector<NodeId> Graph::nodes_in(Split split, std::size_t type) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < labels[type].split.size(); ++node) {
    if (Split{labels[type].split[node]} == split) nodes.push_back(node);
  }
  return nodes;
}

std::vector<RankedSet> Graph::with_sources(const NodeLists& targets) const {
  std::vector<RankedSet> sets;
  for (std::size_t type = 0; type < targets.size(); ++type)
    sets.emplace_back(schema.types[type].nodes).insert(targets[type]);
  for (std::size_t r = 0; r < edges.size(); ++r) {
    const Relation& relation = schema.relations[r];
    for (const NodeId target : targets[relation.target]) {
      if (placement.is_own(relation.target, target))
        sets[relation.source].insert(edges[r].of(target));
    }
  }
  return sets;
}

NodeNames::NodeNames(GraphFile& file, std::size_t type) {
  if (file.schema().types[type].ids_digest.empty()) return;
  offsets_ = load_offsets(file, node_array(type, "id_offsets"), file.schema().types[type].nodes);
  text_ = file.share<std::uint8_t>(node_array(type, "id_text"), {offsets_.back()});
}

std::string NodeNames::operator[](NodeId node) const {
  if (offsets_.empty()) return std::to_string(node);
  return {text_.data() + offsets_[node], text_.data() + offsets_[node + 1]};
}

}  // namespace rondo::graph
