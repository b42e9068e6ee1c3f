#include "gnn/sample/batch_sampler.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::gnn {

std::vector<Hop> plan_hops(const Schema& schema, const BatchOptions& options) {
  const std::vector<Relation>& relations = schema.relations;
  std::vector<Hop> hops;
  for (const std::size_t fanout : options.fanouts)
    hops.push_back({std::vector(relations.size(), fanout), options.sampling});

  for (const RelationFanouts& wanted : options.relation_fanouts) {
    if (wanted.fanouts.size() != hops.size()) {
      throw bad_input("--relation-fanouts: {} needs one for each of the {}", quote(wanted.relation),
                      count_of(hops.size(), "layer"));
    }
    std::vector<std::string> others;
    for (std::size_t r = 0; r < relations.size(); ++r) {
      const std::string full_name = schema.full_name(relations[r]);
      if (wanted.relation != relations[r].name && wanted.relation != full_name) {
        others.push_back(full_name);
        continue;
      }
      for (std::size_t hop = 0; hop < hops.size(); ++hop)
        hops[hop].fanouts[r] = wanted.fanouts[hop];
    }
    if (others.size() < relations.size()) continue;
    throw bad_input("--relation-fanouts: the graph has no relation {}; it has {}",
                    quote(wanted.relation), fmt::join(others, ", "));
  }
  return hops;
}

std::string describe_fanouts(const Schema& schema, const BatchOptions& options) {
  const std::vector<Hop> hops = plan_hops(schema, options);
  std::vector<std::string> lists;
  for (std::size_t r = 0; r < schema.relations.size(); ++r) {
    std::vector<std::string> words;
    words.reserve(hops.size());
    for (const Hop& hop : hops)
      words.push_back(hop.fanouts[r] == kAllNeighbours ? "all" : std::to_string(hop.fanouts[r]));
    if (options.relation_fanouts.empty()) return fmt::to_string(fmt::join(words, ","));
    lists.push_back(fmt::format("{}={}", schema.relations[r].name, fmt::join(words, ",")));
  }
  return fmt::to_string(fmt::join(lists, " "));
}

BatchSampler::BatchSampler(const comm::Cluster& cluster, const Graph& graph,
                           const Workload& workload, bool merges_inputs)
    : cluster_(cluster),
      graph_(graph),
      options_(workload.batches),
      size_(workload.batch_size),
      random_(workload.random),
      portion_(workload.portion),
      hops_(plan_hops(graph.schema, workload.batches)) {
  hops_.back().merges_sources = merges_inputs;
  for (std::uint32_t type = 0; type < graph.schema.types.size(); ++type) {
    for (const NodeId id : graph.nodes_in(Split::train, type)) nodes_.push_back({type, id});
  }
  if (steps_per_pass() == 0) {
    throw bad_input("--drop-last leaves nothing of {} in batches of {}",
                    count_of(nodes_.size(), "training node"), size_);
  }
  order_.resize(nodes_.size());
  std::iota(order_.begin(), order_.end(), 0);
}

std::size_t BatchSampler::steps_per_pass() const {
  return options_.drops_last ? nodes_.size() / size_ : ceil_div(nodes_.size(), size_);
}

Range BatchSampler::positions_of(std::size_t step) const {
  const std::size_t begin = step % steps_per_pass() * size_;
  return {begin, std::min(nodes_.size(), begin + size_)};
}

std::vector<BatchSampler::Node> BatchSampler::nodes_of(std::size_t step) {
  const std::size_t pass = source_of(step) / steps_per_pass();
  if (!options_.keeps_order && std::exchange(ordered_pass_, pass) != pass) {
    random_.fork("order").fork(pass).fill_permutation(order_);
  }
  std::vector<Node> nodes;
  for (const std::uint32_t index : positions_of(step).of(std::span(order_)))
    nodes.push_back(nodes_[index]);
  return nodes;
}

void BatchSampler::sample_own_share(std::size_t step, Sample& sample) {
  const Placement& placement = graph_.placement;
  const std::vector<Node> batch = nodes_of(step);
  const std::span<const Node> of_site = portion_.of({0, batch.size()}).of(std::span(batch));
  std::vector<Node> nodes(of_site.begin(), of_site.end());
  std::erase_if(nodes, [&](Node node) { return !placement.is_own(node.type, node.id); });
  if (placement.is_partitioned()) {
    // Nodes of one part share many neighbours, which a rank that gets them together computes once.
    std::ranges::stable_sort(nodes, {},
                             [&](Node node) { return placement.parts[node.type][node.id]; });
  }
  const comm::Communicator& sharers = placement.is_spread ? cluster_.host : cluster_.world;
  sample_around(step,
                Range{0, nodes.size()}.share(sharers.rank(), sharers.size()).of(std::span(nodes)),
                sample);
}

void BatchSampler::sample_whole(std::size_t step, Sample& sample) {
  sample_around(step, nodes_of(step), sample);
}

void BatchSampler::sample_around(std::size_t step, std::span<const Node> nodes,
                                 Sample& sample) const {
  sample.nodes.resize(graph_.schema.types.size());
  for (std::vector<NodeId>& of_type : sample.nodes) of_type.clear();
  for (const Node node : nodes) sample.nodes[node.type].push_back(node.id);
  sample.blocks.resize(hops_.size());
  for (std::size_t hop = 0; hop < hops_.size(); ++hop) {
    const Random random = random_.fork("neighbours").fork(source_of(step)).fork(hops_.size() - hop);
    sample.blocks[hop].sample(graph_, sample.targets_of(hop), hops_[hop], random);
  }
}

}  // namespace rondo::gnn
