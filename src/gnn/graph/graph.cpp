#include "gnn/graph/graph.hpp"

#include <algorithm>
#include <cstring>

#include "gnn/graph/disk_lists.hpp"

namespace rondo::gnn {
namespace {

/// Collective. Reads an array of 64-bit offsets into the compact form. Throws unless they rise from
/// 0 to `total`, with no list longer than `kMaxNodes`.
Offsets load_compact_offsets(GraphFile& file, const std::string& array, std::size_t rows,
                             std::size_t total) {
  comm::on_each_host(file.cluster(), [&] {
    file.source().expect(array, {io::ElementType::uint64, {rows + 1}});
  });
  const std::span<std::uint32_t> low = file.allocate<std::uint32_t>(rows + 1);
  file.require(array, [&] {
    bool holds = true;
    std::uint64_t before = 0;
    file.source().for_each_chunk(array, [&](std::size_t row, std::span<const std::byte> bytes) {
      for (std::uint64_t offset = 0; !bytes.empty();
           bytes = bytes.subspan(sizeof offset), before = offset) {
        std::memcpy(&offset, bytes.data(), sizeof offset);
        holds &= offset - before <= (row == 0 ? 0 : kMaxNodes);
        low[row++] = static_cast<std::uint32_t>(offset);
      }
    });
    return holds && before == total;
  });
  return Offsets::from_low(low);
}

}  // namespace

Labels Labels::load(GraphFile& file, std::size_t index) {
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

Graph Graph::load(GraphFile& file) {
  Graph graph = load_without_lists(file);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const std::span<NodeId> sources = file.allocate<NodeId>(graph.count_own_edges(r));
    graph.read_own_lists(file, r, [next = sources.data()](std::span<const NodeId> list) mutable {
      next = std::ranges::copy(list, next).out;
    });
    graph.edges[r].sources = sources;
  }
  return graph;
}

Graph Graph::load_without_lists(GraphFile& file) {
  const Schema& schema = file.schema();
  Graph graph{schema, {}, {}, file.placement()};
  for (std::size_t r = 0; r < schema.relations.size(); ++r) {
    const Relation& relation = schema.relations[r];
    InEdges& edges = graph.edges.emplace_back();
    edges.offsets = load_compact_offsets(file, edge_array(r, "offsets"),
                                         schema.types[relation.target].nodes, relation.edges);
    edges.out_degrees = file.share<std::uint32_t>(edge_array(r, "out_degrees"),
                                                  {schema.types[relation.source].nodes});
  }
  graph.labels = schema.per_type([&](std::size_t type) { return Labels::load(file, type); });
  return graph;
}

std::size_t Graph::count_own_edges(std::size_t relation) const {
  const InEdges& lists = edges[relation];
  if (!placement.is_spread) return lists.offsets.total();
  std::size_t total = 0;
  for (NodeId node = 0; node < lists.offsets.nodes(); ++node)
    total += placement.is_own(schema.relations[relation].target, node) ? lists.degree(node) : 0;
  return total;
}

void Graph::read_own_lists(GraphFile& file, std::size_t relation,
                           const std::function<void(std::span<const NodeId>)>& store) {
  InEdges& lists = edges[relation];
  if (placement.is_partitioned())
    lists.firsts = file.allocate<std::uint64_t>(lists.offsets.nodes());
  for (NodeId node = 0; file.cluster().host.is_root() && node < lists.firsts.size(); ++node)
    lists.firsts[node] = lists.degree(node) == 0 ? 0 : InEdges::kElsewhere;
  std::size_t filled = 0;
  file.read_lists(relation, lists.offsets, [&](NodeId node, std::span<const NodeId> list) {
    if (placement.is_partitioned())
      lists.firsts[node] = std::exchange(filled, filled + list.size());
    store(list);
  });
}

std::vector<const InEdges*> Graph::relations_into(std::size_t type) const {
  std::vector<const InEdges*> relations;
  for (std::size_t r = 0; r < edges.size(); ++r) {
    if (schema.relations[r].target == type) relations.push_back(&edges[r]);
  }
  return relations;
}

std::size_t Graph::largest_degree() const {
  std::size_t largest = 0;
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    const std::vector<const InEdges*> relations = relations_into(type);
    for (NodeId node = 0; node < schema.types[type].nodes; ++node) {
      std::size_t degree = 0;
      for (const InEdges* relation : relations) degree += relation->degree(node);
      largest = std::max(largest, degree);
    }
  }
  return largest;
}

std::vector<NodeId> Graph::nodes_in(Split split, std::size_t type) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < labels[type].split.size(); ++node) {
    if (Split{labels[type].split[node]} == split) nodes.push_back(node);
  }
  return nodes;
}

std::size_t Graph::count_own_nodes(std::size_t type) const {
  if (!placement.is_spread) return schema.types[type].nodes;
  return std::ranges::count_if(
      placement.parts[type], [&](PartId part) { return placement.hosts[part] == placement.host; });
}

std::vector<RankedSet> Graph::with_sources(const NodeLists& targets) const {
  std::vector<RankedSet> sets;
  for (std::size_t type = 0; type < targets.size(); ++type)
    sets.emplace_back(schema.types[type].nodes).insert(targets[type]);
  for (std::size_t r = 0; r < edges.size(); ++r) {
    const Relation& relation = schema.relations[r];
    for (const NodeId target : targets[relation.target]) {
      if (placement.is_own(relation.target, target) && edges[r].has(target))
        sets[relation.source].insert(edges[r].of(target));
    }
    if (!disk_lists) continue;
    disk_lists->visit(*this, r, targets[relation.target],
                      [&](std::size_t, auto list) { sets[relation.source].insert(list); });
  }
  return sets;
}

NodeNames::NodeNames(GraphFile& file, std::size_t type) {
  if (file.schema().types[type].ids_digest.empty()) return;
  const std::string array = node_array(type, "id_offsets");
  offsets_ = file.share<std::uint64_t>(array, {file.schema().types[type].nodes + 1});
  file.require(array, [&] { return offsets_.front() == 0 && std::ranges::is_sorted(offsets_); });
  text_ = file.share<std::uint8_t>(node_array(type, "id_text"), {offsets_.back()});
}

std::string NodeNames::operator[](NodeId node) const {
  if (offsets_.empty()) return std::to_string(node);
  return {text_.data() + offsets_[node], text_.data() + offsets_[node + 1]};
}

}  // namespace rondo::gnn
