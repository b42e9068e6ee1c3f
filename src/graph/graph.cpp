#include "rondo/graph/graph.hpp"

#include <algorithm>

namespace rondo::graph {
namespace {

std::span<const std::uint64_t> load_offsets(GraphFile& file, const std::string& array,
                                            std::size_t rows) {
  const auto offsets = file.share<std::uint64_t>(array, {rows + 1});
  file.require(array, [&] { return offsets.front() == 0 && std::ranges::is_sorted(offsets); });
  return offsets;
}

InEdges load_edges(GraphFile& file, std::size_t index) {
  const Relation& relation = file.schema().relations[index];
  const std::size_t sources = file.schema().types[relation.source].nodes;
  const std::size_t targets = file.schema().types[relation.target].nodes;
  InEdges edges;
  edges.offsets = load_offsets(file, edge_array(index, "offsets"), targets);
  edges.sources = file.share<NodeId>(edge_array(index, "sources"), {edges.offsets.back()});
  edges.out_degrees = file.share<std::uint32_t>(edge_array(index, "out_degrees"), {sources});
  file.require(edge_array(index, "sources"), [&] {
    return std::ranges::all_of(edges.sources, [&](NodeId node) { return node < sources; });
  });
  return edges;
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
  Graph graph{file.schema(), {}, {}};
  for (std::size_t relation = 0; relation < graph.schema.relations.size(); ++relation) {
    graph.edges.push_back(load_edges(file, relation));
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
