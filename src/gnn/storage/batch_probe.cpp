#include "gnn/storage/batch_probe.hpp"

#include "comm/collectives.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kProbedSteps = 6;

StageSizes sizes_of(const Sample& sample, std::size_t relations) {
  const std::size_t hops = sample.blocks.size();
  StageSizes sizes(hops + 1);
  for (std::size_t hop = 0; hop <= hops; ++hop) {
    auto& [rows, edges] = sizes[hops - hop];
    for (const auto nodes : sample.targets_of(hop)) rows.push_back(double(nodes.size()));
    for (std::size_t r = 0; hop < hops && r < relations; ++r)
      edges.push_back(double(sample.blocks[hop].edges(r).sources.size()));
  }
  return sizes;
}

}  // namespace

BatchProbe probe_batches(const comm::Cluster& cluster, const Graph& graph, const Workload& workload,
                         const Footprint& footprint, double edge_bytes) {
  BatchSampler sampler(cluster, graph, workload, !footprint.stages().front().ops.empty());
  BatchProbe probe{0, 0, std::vector<double>(graph.schema.types.size())};
  Sample sample;
  const std::size_t steps = sampler.steps_per_pass();
  for (std::size_t step = 0; step < steps; step += ceil_div(steps, kProbedSteps)) {
    comm::check_for_stop(cluster.world);
    sampler.sample_own_share(step, sample);
    StageSizes sizes = sizes_of(sample, graph.edges.size());
    probe.network_bytes = std::max(probe.network_bytes, footprint.network_bytes(sizes, edge_bytes));
    for (StageSize& size : sizes) size.edges.clear();
    probe.row_bytes = std::max(probe.row_bytes, footprint.network_bytes(sizes, 0));
    for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
      RankedSet nodes(graph.schema.types[type].nodes);
      nodes.insert(sample.inputs()[type]);
      probe.distinct_inputs[type] = std::max(probe.distinct_inputs[type], double(nodes.number()));
    }
  }
  cluster.world.max(probe.distinct_inputs);
  return probe;
}

}  // namespace rondo::gnn
