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
  for (const Node node : nodes_) is_own_.push_back(graph.placement.is_own(node.type, node.id));
  order_.resize(nodes_.size());
  std::iota(order_.begin(), order_.end(), 0);
  batch_order_.resize(batches_.size());
  std::iota(batch_order_.begin(), batch_order_.end(), 0);
}

std::span<const std::uint32_t> NodeOrder::batch_of(std::size_t step, Sample& sample) {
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
  const auto batch = batches_[batch_order_[step % steps_per_pass()]].of(std::span(order_));
  sample.facts = {batch.size(), period_of(nodes_[batch.front()])};
  return batch;
}

void NodeOrder::set_nodes(std::span<const std::uint32_t> indices, Sample& sample) const {
  sample.nodes.resize(graph_.schema.types.size());
  for (std::vector<NodeId>& of_type : sample.nodes) of_type.clear();
  for (const std::uint32_t index : indices)
    sample.nodes[nodes_[index].type].push_back(nodes_[index].id);
}

void NodeOrder::pick_own_share(std::size_t step, Sample& sample) {
  const Placement& placement = graph_.placement;
  std::span<const std::uint32_t> batch = batch_of(step, sample);
  batch = workload_.portion.of({0, batch.size()}).of(batch);
  std::vector<std::uint32_t> own;
  if (placement.is_partitioned()) {
    std::ranges::copy_if(batch, std::back_inserter(own),
                         [&](std::uint32_t index) { return is_own_[index]; });
    // Nodes of one part share many neighbours, which a rank that gets them together computes once.
    std::ranges::stable_sort(own, {}, [&](std::uint32_t index) {
      return placement.parts[nodes_[index].type][nodes_[index].id];
    });
    batch = own;
  }
  const comm::Communicator& sharers = placement.is_spread ? cluster_.host : cluster_.world;
  set_nodes(Range{0, batch.size()}.share(sharers.rank(), sharers.size()).of(batch), sample);
}

void NodeOrder::pick_whole(std::size_t step, Sample& sample) {
  set_nodes(batch_of(step, sample), sample);
}

}  // namespace rondo::gnn
