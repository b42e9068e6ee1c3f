#include "gnn/sample/node_order.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::gnn {

NodeOrder::NodeOrder(const comm::Cluster& cluster, const Graph& graph, const Workload& workload)
    : cluster_(cluster), graph_(graph), workload_(workload) {
  for (std::uint32_t type = 0; type < graph.schema.types.size(); ++type) {
    for (const NodeId id : graph.nodes_in(Split::train, type)) nodes_.push_back({type, id});
  }
  if (!graph.selection.periods.empty())
    std::ranges::stable_sort(nodes_, {}, [&](Node node) { return period_of(node); });
  const std::size_t size = workload.batch_size;
  for (Range period; period.end < nodes_.size(); periods_.push_back(period)) {
    period.begin = period.end;
    while (period.end < nodes_.size() &&
           period_of(nodes_[period.end]) == period_of(nodes_[period.begin]))
      ++period.end;
    for (std::size_t begin = period.begin; begin < period.end; begin += size) {
      const Range batch{begin, std::min(period.end, begin + size)};
      if (batch.size() == size || !workload.batches.drops_last) batches_.push_back(batch);
    }
  }
  if (batches_.empty()) {
    throw bad_input("--drop-last leaves nothing of {} in batches of {}",
                    count_of(nodes_.size(), "training node"), size);
  }
  order_.resize(nodes_.size());
  std::iota(order_.begin(), order_.end(), 0);
  batch_order_.resize(batches_.size());
  std::iota(batch_order_.begin(), batch_order_.end(), 0);
}

std::vector<NodeOrder::Node> NodeOrder::nodes_of(std::size_t step, Sample& sample) {
  const std::size_t pass = step / steps_per_pass();
  if (!workload_.batches.keeps_order && std::exchange(ordered_pass_, pass) != pass) {
    const Random random = workload_.random.fork("order").fork(pass);
    for (const Range period : periods_) {
      (period.begin == 0 ? random : random.fork(period.begin))
          .fill_permutation(period.of(std::span(order_)));
      for (std::uint32_t& index : period.of(std::span(order_)))
        index += static_cast<std::uint32_t>(period.begin);
    }
    if (periods_.size() > 1) random.fork("batches").fill_permutation(batch_order_);
  }
  std::vector<Node> nodes;
  for (const std::uint32_t index :
       batches_[batch_order_[step % steps_per_pass()]].of(std::span(order_)))
    nodes.push_back(nodes_[index]);
  sample.facts = {nodes.size(), period_of(nodes.front())};
  return nodes;
}

void NodeOrder::set_nodes(std::span<const Node> nodes, Sample& sample) const {
  sample.nodes.resize(graph_.schema.types.size());
  for (std::vector<NodeId>& of_type : sample.nodes) of_type.clear();
  for (const Node node : nodes) sample.nodes[node.type].push_back(node.id);
}

void NodeOrder::pick_own_share(std::size_t step, Sample& sample) {
  const Placement& placement = graph_.placement;
  const std::vector<Node> batch = nodes_of(step, sample);
  const std::span<const Node> of_site =
      workload_.portion.of({0, batch.size()}).of(std::span(batch));
  std::vector<Node> nodes(of_site.begin(), of_site.end());
  std::erase_if(nodes, [&](Node node) { return !placement.is_own(node.type, node.id); });
  if (placement.is_partitioned()) {
    // Nodes of one part share many neighbours, which a rank that gets them together computes once.
    std::ranges::stable_sort(nodes, {},
                             [&](Node node) { return placement.parts[node.type][node.id]; });
  }
  const comm::Communicator& sharers = placement.is_spread ? cluster_.host : cluster_.world;
  set_nodes(Range{0, nodes.size()}.share(sharers.rank(), sharers.size()).of(std::span(nodes)),
            sample);
}

void NodeOrder::pick_whole(std::size_t step, Sample& sample) {
  set_nodes(nodes_of(step, sample), sample);
}

}  // namespace rondo::gnn
