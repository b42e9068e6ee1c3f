#include "gnn/sample/batch_sampler.hpp"

namespace rondo::gnn {

BatchSampler::BatchSampler(const comm::Cluster& cluster, const Graph& graph,
                           const Workload& workload, bool merges_inputs)
    : graph_(graph),
      reuses_samples_(workload.batches.reuses_samples),
      random_(workload.random),
      hops_(plan_hops(graph.schema, workload.batches)),
      order_(workload.links != nullptr ? decltype(order_)(LinkOrder(cluster, graph, workload))
                                       : NodeOrder(cluster, graph, workload)) {
  if (!hops_.empty()) hops_.back().merges_sources = merges_inputs;
}

std::size_t BatchSampler::steps_per_pass() const {
  return std::visit([](const auto& order) { return order.steps_per_pass(); }, order_);
}

void BatchSampler::sample_own_share(std::size_t step, Sample& sample) {
  std::visit([&](auto& order) { order.pick_own_share(source_of(step), sample); }, order_);
  sample_blocks(step, sample);
}

void BatchSampler::sample_whole(std::size_t step, Sample& sample) {
  std::get<NodeOrder>(order_).pick_whole(source_of(step), sample);
  sample_blocks(step, sample);
}

void BatchSampler::sample_blocks(std::size_t step, Sample& sample) {
  const LinkOrder* const links = std::get_if<LinkOrder>(&order_);
  sample.blocks.resize(hops_.size());
  for (std::size_t hop = 0; hop < hops_.size(); ++hop) {
    hops_[hop].period = sample.facts.period;
    hops_[hop].hidden = links != nullptr ? links->hidden() : nullptr;
    const Random random = random_.fork("neighbours").fork(source_of(step)).fork(hops_.size() - hop);
    sample.blocks[hop].sample(graph_, sample.targets_of(hop), hops_[hop], random);
  }
}

}  // namespace rondo::gnn
