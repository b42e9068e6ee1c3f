// Implements full-batch training, in which every step uses the same batch. Each rank computes the
// rows of its own nodes, and a halo exchange before each hop brings it the rows of other ranks.
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/train/batches.hpp"
#include "gnn/train/full_batch/vertex_cut.hpp"

namespace rondo::gnn {
namespace {

constexpr const char* kLayoutArray = "training/halo/layout";

std::string halo_array(std::size_t number) { return fmt::format("training/halo/{}", number); }

class FullBatch final : public Batches {
 public:
  FullBatch(GraphModel& model, const Graph& graph, const FullBatchOptions& options)
      : model_(model), graph_(graph), world_(model.cluster().world), options_(options) {
    const std::size_t layers = model.stages().size() - 1;
    const RowOrder order(model.cluster(), graph, layers);
    for (std::size_t type = 0; type < graph.schema.types.size(); ++type)
      nodes_.push_back(order.nodes(type));
    for (std::size_t index = 0; index <= layers; ++index) {
      comm::check_for_stop(world_);
      NodeLists targets;
      for (std::size_t type = 0; type < nodes_.size(); ++type)
        targets.emplace_back(nodes_[type].data(), order.count(index, type));
      model.stages()[index].set_targets(targets, batch_.stages[index]);
      if (index > 0) set_edges(order, index);
    }
    for (const std::vector<NodeId>& nodes : nodes_) layout_.add(std::as_bytes(std::span(nodes)));
    batch_.examples_in_step = graph.schema.size_of(Split::train);
    log_cut();
  }

  std::size_t steps_per_pass() const override { return 1; }

  const TrainingBatch& load(std::size_t step, PhaseTimer& timer) override {
    timer.enter("gather_rows");
    model_.gather({nodes_.begin(), nodes_.end()}, batch_);
    batch_.step = step;
    return batch_;
  }

  std::uint64_t remote_bytes() const override {
    std::uint64_t bytes = 0;
    for (const Halo* halo : halos_) bytes += halo->remote_bytes();
    return bytes;
  }

  void save(io::ArraySink& sink) override {
    if (!is_delayed() || !holds_ghosts()) return;
    sink.write(kLayoutArray, layouts());
    for (std::size_t i = 0; i < halos_.size(); ++i) halos_[i]->save(sink, halo_array(i));
  }

  void restore(io::ArraySource& source) override {
    if (!is_delayed() || !source.arrays().contains(kLayoutArray)) return;
    if (source.read_vector<std::uint64_t>(kLayoutArray) != layouts()) {
      return log::info(
          "the nodes are now divided differently among the ranks, so the delayed exchange starts "
          "afresh");
    }
    for (std::size_t i = 0; i < halos_.size(); ++i) halos_[i]->restore(source, halo_array(i));
  }

 private:
  bool is_delayed() const { return options_.exchange == Exchange::delayed && !halos_.empty(); }
  bool holds_ghosts() const { return std::ranges::any_of(halos_, &Halo::holds_ghosts); }
  /// Collective. Returns a hash of each rank's nodes and their order, to which saved ghost rows
  /// belong.
  std::vector<std::uint64_t> layouts() const {
    return comm::all_gather(world_, hash_text(layout_.hex()));
  }

  void set_edges(const RowOrder& order, std::size_t index) {
    const Stage& stage = model_.stages()[index];
    nn::StageBatch& part = batch_.stages[index];
    Block block;
    block.sample(graph_, part.targets,
                 {std::vector(graph_.edges.size(), kAllNeighbours), {}, /*merges_sources=*/false},
                 Random(0));
    stage.set_edges(graph_, block, part);
    if (stage.halos.empty()) {
      keep_own_edges(world_.rank(), graph_.schema, order, block, stage, part);
    } else {
      for (auto& [type, plan] :
           cut_vertices(world_, graph_.schema, order, index, block, stage, part)) {
        plan.delay = options_.exchange == Exchange::delayed ? options_.delay : 0;
        edges_ += plan.ghosts.sources.size();
        const auto shared = std::make_shared<const HaloPlan>(std::move(plan));
        for (const auto& entry : stage.halos.at(type)) {
          ghosts_ += shared->received.total();
          halos_.emplace_back(entry.second)->connect(model_.cluster(), shared);
        }
      }
    }
    for (const auto& entry : part.neighbours) edges_ += entry.second.sources.size();
  }

  /// Collective. Logs the balance of the edges over the ranks, and the number of ghost rows.
  void log_cut() const {
    const auto edges = comm::sum<std::uint64_t>(world_, edges_);
    const double most = comm::max(world_, static_cast<double>(edges_));
    log::info(
        "full batch over all layers: {}, {:.2f} times the mean on the busiest rank; {} between "
        "ranks",
        count_of(edges, "edge"), edges == 0 ? 1 : most * world_.size() / static_cast<double>(edges),
        count_of(comm::sum<std::uint64_t>(world_, ghosts_), "row"));
  }

  GraphModel& model_;
  const Graph& graph_;
  const comm::Communicator& world_;
  FullBatchOptions options_;
  // It lists each type's nodes in the order of their rows.
  std::vector<std::vector<NodeId>> nodes_;
  TrainingBatch batch_{model_.stages().size(), kernels::cpu()};
  std::vector<Halo*> halos_;
  Digest layout_;
  std::size_t edges_ = 0;
  std::size_t ghosts_ = 0;
};

}  // namespace

std::unique_ptr<Batches> full_batch(GraphModel& model, const Graph& graph,
                                    const FullBatchOptions& options) {
  return std::make_unique<FullBatch>(model, graph, options);
}

}  // namespace rondo::gnn
