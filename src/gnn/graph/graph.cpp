#include "gnn/graph/graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gnn/graph/disk_lists.hpp"

namespace rondo::gnn {
namespace {

/// Collective. Does what `GraphFile::read_edges` does, without the edges that are hidden.
void read_selected(GraphFile& file, const EdgeSelection& selection, std::size_t relation,
                   const EdgeVisitor& visit) {
  if (!selection.hides) return file.read_edges(relation, visit);
  std::vector<NodeId> sources;
  std::vector<float> weights;
  std::vector<Time> times;
  file.read_edges(relation, [&](NodeId target, const NeighbourList& list) {
    sources.clear();
    weights.clear();
    times.clear();
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (selection.hides(relation, list.sources[i], target)) continue;
      sources.push_back(list.sources[i]);
      if (list.weights != nullptr) weights.push_back(list.weights[i]);
      if (list.times != nullptr) times.push_back(list.times[i]);
    }
    visit(target, {sources, list.weights != nullptr ? weights.data() : nullptr,
                   list.times != nullptr ? times.data() : nullptr});
  });
}

/// Collective. Returns a copy in shared memory of what the hosts' first ranks have counted, each
/// for its own lists.
template <class T, class Count>
std::span<T> share_counts(GraphFile& file, std::vector<Count> counts, std::size_t size) {
  const std::span<T> shared = file.allocate<T>(size);
  if (file.placement().is_spread && file.cluster().host.is_root())
    file.cluster().lane.sum(std::span(counts));
  comm::on_each_host(file.cluster(), [&] {
    std::ranges::transform(counts, shared.begin(),
                           [](Count count) { return static_cast<T>(count); });
  });
  return shared;
}

/// Collective. Counts the degrees without the hidden edges.
void count_degrees(GraphFile& file, const EdgeSelection& selection, std::size_t relation,
                   InEdges& edges) {
  const Schema& schema = file.schema();
  const std::size_t sources = schema.types[schema.relations[relation].source].nodes;
  const std::size_t targets = schema.types[schema.relations[relation].target].nodes;
  const bool reads = file.cluster().host.is_root();
  std::vector<std::uint64_t> out(reads ? sources : 0);
  std::vector<std::uint64_t> in(reads ? targets + 1 : 0);
  read_selected(file, selection, relation, [&](NodeId target, const NeighbourList& list) {
    in[target + 1] = list.size();
    for (const NodeId source : list.sources) ++out[source];
  });
  std::inclusive_scan(in.begin(), in.end(), in.begin());
  edges.offsets = Offsets::from_low(share_counts<std::uint32_t>(file, std::move(in), targets + 1));
  edges.out_degrees = share_counts<std::uint32_t>(file, std::move(out), sources);
}

/// Collective. Returns `InEdges::out_weights`.
MatrixView<const float> sum_out_weights(GraphFile& file, const EdgeSelection& selection,
                                        std::size_t relation, const InEdges& edges) {
  const std::size_t sources = edges.out_degrees.size();
  const std::size_t views = edges.layout.has_times ? selection.periods.size() + 1 : 1;
  std::vector<double> sums(file.cluster().host.is_root() ? views * sources : 0);
  read_selected(file, selection, relation, [&](NodeId, const NeighbourList& list) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      const std::size_t first_view = views > 1 ? selection.periods.of(list.times[i]) + 1 : 0;
      sums[first_view * sources + list.sources[i]] += double{list.weight(i)};
    }
  });
  for (std::size_t i = sources; i < sums.size(); ++i) sums[i] += sums[i - sources];
  return {share_counts<float>(file, std::move(sums), views * sources).data(), views, sources};
}

}  // namespace

Labels Labels::load(GraphFile& file, std::size_t index) {
  const NodeType& type = file.schema().types[index];
  const std::size_t classes = type.classes.size();
  const std::string array = node_array(index, "labels");
  Labels labels{file.share<std::uint8_t>(node_array(index, "split"), {type.nodes}), {}, {}};
  if (type.has_times) labels.times = file.share<Time>(node_array(index, "times"), {type.nodes});
  if (type.quantity) {
    labels.values = file.share<float>(array, {type.nodes});
  } else if (type.has_labels() && type.multi_label) {
    labels.flags = file.share<std::uint8_t>(array, {type.nodes, classes});
  } else if (type.has_labels()) {
    labels.classes = file.share<std::uint32_t>(array, {type.nodes});
  }
  const auto is_labelled = [&](std::size_t node) {
    if (type.quantity) return std::isfinite(labels.values[node]);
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

Graph Graph::load(GraphFile& file, EdgeSelection selection) {
  Graph graph = load_without_lists(file, std::move(selection));
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const ListLayout layout = graph.edges[r].layout;
    const std::span words = file.allocate<std::uint32_t>(layout.width() * graph.count_own_edges(r));
    graph.read_own_lists(file, r, [&, next = words.data()](const NeighbourList& list) mutable {
      next = layout.pack(list, next);
    });
    graph.edges[r].words = words;
  }
  return graph;
}

Graph Graph::load_without_lists(GraphFile& file, EdgeSelection selection) {
  const Schema& schema = file.schema();
  Graph graph{.schema = schema, .placement = file.placement()};
  for (std::size_t r = 0; r < schema.relations.size(); ++r) {
    Relation& relation = graph.schema.relations[r];
    InEdges& edges = graph.edges.emplace_back();
    edges.layout = {relation.has_weights, relation.has_times && !selection.periods.empty()};
    if (selection.hides) {
      count_degrees(file, selection, r, edges);
      relation.edges = edges.offsets.total();
    } else {
      edges.offsets = file.offsets(r);
      edges.out_degrees = file.share<std::uint32_t>(edge_array(r, "out_degrees"),
                                                    {schema.types[relation.source].nodes});
    }
    if (selection.needs_out_weights && !edges.layout.is_plain() && relation.role == Role::edges)
      edges.out_weights = sum_out_weights(file, selection, r, edges);
  }
  graph.labels = schema.per_type([&](std::size_t type) { return Labels::load(file, type); });
  graph.selection = std::move(selection);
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
                           const std::function<void(const NeighbourList&)>& store) {
  InEdges& lists = edges[relation];
  if (placement.is_partitioned())
    lists.firsts = file.allocate<std::uint64_t>(lists.offsets.nodes());
  for (NodeId node = 0; file.cluster().host.is_root() && node < lists.firsts.size(); ++node)
    lists.firsts[node] = lists.degree(node) == 0 ? 0 : InEdges::kElsewhere;
  std::size_t filled = 0;
  read_selected(file, selection, relation, [&](NodeId node, const NeighbourList& list) {
    if (placement.is_partitioned())
      lists.firsts[node] = std::exchange(filled, filled + list.size());
    store(list);
  });
}

void Graph::for_each_own_list(std::size_t relation, const EdgeVisitor& visit) const {
  constexpr std::size_t most_waiting = 1U << 16U;
  const InEdges& lists = edges[relation];
  std::vector<NodeId> on_disk;
  const auto read_from_disk = [&] {
    if (on_disk.empty()) return;
    disk_lists->visit(*this, relation, on_disk,
                      [&](std::size_t i, const NeighbourList& list) { visit(on_disk[i], list); });
    on_disk.clear();
  };
  for (NodeId node = 0; node < lists.offsets.nodes(); ++node) {
    if (lists.degree(node) == 0 || !placement.is_own(schema.relations[relation].target, node))
      continue;
    if (lists.has(node)) {
      visit(node, lists.list_of(node));
    } else {
      on_disk.push_back(node);
      if (on_disk.size() == most_waiting) read_from_disk();
    }
  }
  read_from_disk();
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

std::vector<RankedSet> Graph::with_sources(const NodeLists& targets,
                                           const std::function<bool(std::size_t)>& follows) const {
  std::vector<RankedSet> sets;
  for (std::size_t type = 0; type < targets.size(); ++type)
    sets.emplace_back(schema.types[type].nodes).insert(targets[type]);
  for (std::size_t r = 0; r < edges.size(); ++r) {
    if (follows && !follows(r)) continue;
    const Relation& relation = schema.relations[r];
    for (const NodeId target : targets[relation.target]) {
      if (placement.is_own(relation.target, target) && edges[r].has(target))
        sets[relation.source].insert(edges[r].of(target));
    }
    if (!disk_lists) continue;
    disk_lists->visit(*this, r, targets[relation.target],
                      [&](std::size_t, const NeighbourList& list) {
                        sets[relation.source].insert(list.sources);
                      });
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

std::optional<NameIndex> NodeNames::index() const {
  if (offsets_.empty()) return std::nullopt;
  NameIndex ids;
  for (NodeId node = 0; node + 1 < offsets_.size(); ++node) ids.add((*this)[node]);
  return ids;
}

std::string NodeNames::operator[](NodeId node) const {
  if (offsets_.empty()) return std::to_string(node);
  return {text_.data() + offsets_[node], text_.data() + offsets_[node + 1]};
}

}  // namespace rondo::gnn
