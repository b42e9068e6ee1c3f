// Turns each step's neighbour sample into a batch, by gathering its input rows and weighting its
// edges.
#include <array>

#include "core/double_buffer.hpp"
#include "gnn/train/batches.hpp"
#include "gnn/train/sample_windows.hpp"

namespace rondo::gnn {
namespace {

class SampledBatches final : public Batches {
 public:
  SampledBatches(GraphModel& model, const Graph& graph, const Workload& workload)
      : model_(model),
        graph_(graph),
        options_(workload.batches),
        // If nothing is computed for an input node, its row is summed straight from the store.
        sampler_(model.cluster(), graph, workload,
                 /*merges_inputs=*/!model.stages().front().ops.empty()) {
    const MemoryPlan& plan = model.storage().plan();
    if (!plan.slots.empty() || plan.list_share < 1)
      windows_.emplace(model, graph, sampler_, workload);
    if (!options_.uses_block_degrees) return;
    for (const InEdges& edges : graph.edges) degrees_.emplace_back(edges.out_degrees.size());
  }

  std::size_t steps_per_pass() const override { return sampler_.steps_per_pass(); }

  const TrainingBatch& load(std::size_t step, PhaseTimer& timer) override {
    const bool is_prefetched = std::exchange(prefetched_step_, std::nullopt) == step;
    TrainingBatch& batch = is_prefetched ? batches_.advance() : batches_.current();
    if (started_step_ != step) start_step(step, timer);
    const Sample& sample = *started_;
    timer.enter("gather_rows");
    model_.gather_prefetched(sample.inputs(), batch);
    // With a GPU, it is the loop that looks ahead.
    if (graph_.placement.is_spread && !windows_ && device_.is_cpu()) start_step(step + 1, timer);
    if (!is_prefetched) fill_stages(sample, step, batch, timer);
    return batch;
  }

  void prefetch(std::size_t step, PhaseTimer& timer) override {
    start_step(step, timer);
    fill_stages(*started_, step, batches_.next(), timer);
    prefetched_step_ = step;
  }

  std::uint64_t remote_bytes() const override { return model_.prefetched_bytes(); }

 private:
  const Sample& draw(std::size_t step, PhaseTimer& timer) {
    Sample& sample = samples_[graph_.placement.is_spread ? step % 2 : 0];
    timer.enter("sample");
    sampler_.sample_own_share(step, sample);
    return sample;
  }

  /// Collective. Samples a step, and starts to fetch its input rows.
  void start_step(std::size_t step, PhaseTimer& timer) {
    started_ = windows_ ? &windows_->sample_of(step, timer) : &draw(step, timer);
    started_step_ = step;
    timer.enter("gather_rows");
    model_.prefetch(started_->inputs());
  }

  void fill_stages(const Sample& sample, std::size_t step, TrainingBatch& batch,
                   PhaseTimer& timer) {
    timer.enter("sample");
    batch.step = step;
    batch.examples_in_step = sample.facts.examples;
    batch.links = sample.links;
    if (options_.uses_block_degrees) sampler_.sample_whole(step, whole_);
    const std::size_t hops = sample.blocks.size();
    for (std::size_t hop = 0; hop < hops; ++hop) {
      const Stage& stage = model_.stages()[hops - hop];
      nn::StageBatch& part = batch.stages[hops - hop];
      stage.set_targets(sample.targets_of(hop), part);
      if (options_.uses_block_degrees) {
        count_out_degrees(stage, hop, /*clears=*/false);
        stage.set_edges(graph_, sample.blocks[hop], part, sample.facts.period, &degrees_);
        count_out_degrees(stage, hop, /*clears=*/true);
      } else {
        stage.set_edges(graph_, sample.blocks[hop], part, sample.facts.period);
      }
    }
    model_.stages().front().set_targets(sample.inputs(), batch.stages.front());
  }

  /// Counts the out-degrees in the whole batch's block for a hop. With `clears`, it resets the same
  /// entries, which is cheaper than clearing those of all nodes.
  void count_out_degrees(const Stage& stage, std::size_t hop, bool clears) {
    const Block& block = whole_.blocks[hop];
    for (std::size_t r = 0; r < degrees_.size(); ++r) {
      const std::size_t type = graph_.schema.relations[r].source;
      const auto count = [&](NodeId node) {
        degrees_[r][node] = clears ? 0 : degrees_[r][node] + 1;
      };
      for (const std::uint32_t source : block.edges(r).sources)
        count(block.sources()[type][source]);
      if (stage.weighting.adds_loops) std::ranges::for_each(whole_.targets_of(hop)[type], count);
    }
  }

  GraphModel& model_;
  const Graph& graph_;
  BatchOptions options_;
  BatchSampler sampler_;
  std::array<Sample, 2> samples_;
  std::optional<SampleWindows> windows_;
  const Sample* started_ = nullptr;
  std::optional<std::size_t> started_step_;
  // This is the sample of all ranks, since block degrees must not depend on the rank count.
  Sample whole_;
  BlockDegrees degrees_;
  kernels::Device& device_ = model_.network().device();
  DoubleBuffer<TrainingBatch> batches_{model_.stages().size(), device_};
  std::optional<std::size_t> prefetched_step_;
};

}  // namespace

std::unique_ptr<Batches> sampled_batches(GraphModel& model, const Graph& graph,
                                         const Workload& workload) {
  return std::make_unique<SampledBatches>(model, graph, workload);
}

}  // namespace rondo::gnn
