#include "gnn/storage/gpu_plan.hpp"

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/storage/batch_probe.hpp"
#include "gnn/storage/inference_chunks.hpp"
#include "store/device_memory.hpp"

namespace rondo::gnn {
namespace {

/// A GPU takes a whole batch through each step, and so holds fp32 temporaries as large as its
/// widest layer. They take up to this many times the activations' own size.
constexpr double kTemporaries = 3;
/// Inference takes chunks that need at most this share of the GPU's memory.
constexpr double kInferenceShare = 1.0 / 8;
/// An edge is held for two batches, with its source's index, and is sorted for the backward pass.
constexpr double kGpuEdgeBytes = 48;
/// A cache for a smaller share of the features does not repay looking rows up in it.
constexpr double kLeastCachedShare = 0.01;

/// Its constructor and `plan` are collective.
class GpuPlanner {
 public:
  GpuPlanner(const Storage& storage, const Graph& graph, const Footprint& footprint,
             const MemoryDemands& demands)
      : storage_(storage), graph_(graph), footprint_(footprint), demands_(demands) {
    for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
      if (footprint.feature_row(type) == 0) continue;
      types_.push_back(type);
      feature_bytes_ += footprint.feature_row(type) * nodes_of(type);
    }
    available_bytes_ = double(store::available_bytes(world_, *storage.device().gpu()));
    model_bytes_ = footprint.model_bytes(world_.size(), demands.training != nullptr) +
                   (demands.averages_weights ? footprint.average_bytes(world_.size()) : 0);
    const Needs training = demands.training != nullptr ? training_needs() : Needs{};
    const Needs inference = demands.infers ? choose_chunks() : Needs{};
    is_inference_larger_ = inference.work + inference.gathered > training.work + training.gathered;
    // The two use the same buffers in turn.
    work_bytes_ = comm::max(world_, model_bytes_ + std::max(training.work, inference.work));
    gathered_bytes_ = comm::max(world_, std::max(training.gathered, inference.gathered));
  }

  GpuPlan plan() const {
    const double room = available_bytes_ - work_bytes_ - gathered_bytes_;
    const FeatureMode mode = choose_mode(room);
    require_room(mode);
    GpuPlan plan{{},
                 static_cast<std::size_t>(work_bytes_ - model_bytes_ + gathered_bytes_),
                 chunk_nodes_,
                 chunk_rows_};
    for (const std::size_t type : types_) {
      plan.features[type] = {.caches_all = mode == FeatureMode::device,
                             .pins = mode != FeatureMode::device && is_in_memory(type)};
    }
    if (mode == FeatureMode::cached) choose_cached_rows(room, plan);
    log_plan(mode, plan);
    return plan;
  }

 private:
  struct Needs {
    double work = 0;      // The activations, the edges and the embeddings in use.
    double gathered = 0;  // The features in use, which take room unless all are on the GPU.
  };

  double nodes_of(std::size_t type) const { return double(graph_.schema.types[type].nodes); }
  bool is_in_memory(std::size_t type) const {
    return !graph_.placement.is_spread && !storage_.plan().slots.contains(type);
  }
  bool can_pin_all() const {
    return std::ranges::all_of(types_, [&](std::size_t type) { return is_in_memory(type); });
  }

  /// Adds the room for this many gathered rows of an input.
  static void add_input(const Activation& input, double rows, Needs& needs) {
    const double bytes = rows * double(shape_of_rows(input, 1).bytes());
    if (input.stage) {
      needs.work += bytes;
    } else if (input.value.wants_gradient()) {
      needs.work += 8 * bytes;  // Embeddings and their gradients are fp32, and are exchanged.
    } else {
      needs.gathered += 2 * bytes;  // A store has buffers for two gathers.
    }
  }

  Needs training_needs() const {
    const BatchProbe probe = probe_batches(storage_.file().cluster(), graph_, *demands_.training,
                                           footprint_, kGpuEdgeBytes);
    Needs needs{kBatchMargin * (probe.network_bytes + kTemporaries * probe.row_bytes)};
    for (const Stage& stage : footprint_.stages()) {
      for (const Activation* input : stage.inputs) {
        if (!input->stage)
          add_input(*input, kBatchMargin * probe.distinct_inputs[input->type], needs);
      }
    }
    return needs;
  }

  /// Collective. Halves the chunks of inference until they fit, and returns what they then need.
  Needs choose_chunks() {
    const std::size_t threads = comm::max(world_, thread_count());
    const auto hub = double(graph_.largest_degree());  // A node's edges are never divided.
    for (chunk_nodes_ = kChunkNodes * threads, chunk_rows_ = kChunkEdges * threads;;
         chunk_nodes_ /= 2, chunk_rows_ /= 2) {
      const Needs needs = chunk_needs(
          std::min(double(chunk_nodes_), double(graph_.schema.total_nodes())),
          std::min(std::max(double(chunk_rows_), hub), double(graph_.schema.total_edges())));
      if (needs.work + needs.gathered <= kInferenceShare * available_bytes_ || chunk_nodes_ == 1)
        return needs;
    }
  }

  Needs chunk_needs(double nodes, double edges) const {
    Needs needs{edges * kGpuEdgeBytes};
    for (const Stage& stage : footprint_.stages()) {
      needs.work += (1 + kTemporaries) * nodes * double(std::ranges::max(stage.row_bytes));
      if (stage.attends) needs.work += edges * footprint_.bytes_per_edge(stage);
      for (const Activation* input : stage.inputs)
        add_input(*input, std::min(nodes + edges, nodes_of(input->type)), needs);
    }
    return needs;
  }

  FeatureMode choose_mode(double room) const {
    const FeatureMode wanted = storage_.options().features;
    if (wanted == FeatureMode::pinned && !can_pin_all()) {
      throw bad_input(
          "--features pinned needs all features in this host's memory, but they are {}; use "
          "--features cached",
          graph_.placement.is_spread ? "spread over hosts" : "on disk");
    }
    if (wanted != FeatureMode::automatic) return wanted;
    if (feature_bytes_ <= room + gathered_bytes_) return FeatureMode::device;
    return room < kLeastCachedShare * feature_bytes_ && can_pin_all() ? FeatureMode::pinned
                                                                      : FeatureMode::cached;
  }

  void require_room(FeatureMode mode) const {
    const auto require = [&](double bytes, std::string_view purpose, std::string_view remedy) {
      store::require_memory(world_, storage_.device(), static_cast<std::size_t>(bytes), purpose,
                            remedy);
    };
    require(work_bytes_ + std::min(gathered_bytes_, feature_bytes_), "this model and its batches",
            demands_.training == nullptr ? "use --device cpu"
            : is_inference_larger_ ? "validation takes all of a node's neighbours at once, so "
                                     "lower --hidden or pass --no-eval"
                                   : "lower --batch-size, --fanouts or --hidden");
    if (mode == FeatureMode::device) {
      require(work_bytes_ + feature_bytes_, "this model, its batches and all features",
              "leave out --features");
    } else {
      require(work_bytes_ + gathered_bytes_, "this model, its batches and their features",
              "leave out --features");
    }
  }

  /// Collective. Fills `room` with the rows that are read most often. Training reads a row as often
  /// as it is sampled, and inference once for each of its out-edges.
  void choose_cached_rows(double room, GpuPlan& plan) const {
    const Ranking ranking =
        demands_.training == nullptr
            ? rank_by_degree(graph_)
            : rank_by_inclusion(graph_, std::bind_front(visit_lists, std::cref(graph_)),
                                *demands_.training);
    struct Candidate {
      float score;
      std::uint32_t type;
      NodeId node;
    };
    std::vector<Candidate> candidates;
    for (const std::size_t type : types_) {
      for (NodeId node = 0; node < ranking[type].size(); ++node) {
        if (ranking[type][node] > 0)
          candidates.push_back({ranking[type][node], static_cast<std::uint32_t>(type), node});
      }
    }
    std::ranges::sort(candidates, std::greater(), &Candidate::score);
    for (const Candidate& candidate : candidates) {
      room -= footprint_.feature_row(candidate.type);
      if (room < 0) break;
      plan.features[candidate.type].cached.push_back(candidate.node);
    }
    for (auto& [type, placement] : plan.features) std::ranges::sort(placement.cached);
  }

  void log_plan(FeatureMode mode, const GpuPlan& plan) const {
    const std::vector<NodeType>& types = graph_.schema.types;
    for (const auto& [type, placement] : plan.features) {
      std::string place = mode == FeatureMode::device ? "on the GPU (--features device)"
                                                      : "in pinned memory (--features pinned)";
      if (mode == FeatureMode::cached) {
        place = fmt::format("{} of {} on the GPU, and the rest {} (--features cached)",
                            fmt::group_digits(placement.cached.size()),
                            count_of(types[type].nodes, "row"),
                            placement.pins ? "in pinned memory" : "gathered by the host");
      }
      log::info("features{}: {}", types.size() > 1 ? " of " + quote(types[type].name) : "", place);
    }
  }

  const Storage& storage_;
  const comm::Communicator& world_ = storage_.file().cluster().world;
  const Graph& graph_;
  const Footprint& footprint_;
  const MemoryDemands& demands_;
  std::vector<std::size_t> types_;  // The model reads the features of these types.
  double feature_bytes_ = 0;
  double model_bytes_ = 0;
  double work_bytes_ = 0;  // It includes the model.
  double gathered_bytes_ = 0;
  double available_bytes_ = 0;
  bool is_inference_larger_ = false;
  std::size_t chunk_nodes_ = MemoryPlan::kUnlimited;
  std::size_t chunk_rows_ = MemoryPlan::kUnlimited;
};

}  // namespace

void plan_gpu_memory(Storage& storage, const Graph& graph, const Footprint& footprint,
                     const MemoryDemands& demands) {
  storage.set_gpu_plan(GpuPlanner(storage, graph, footprint, demands).plan());
}

}  // namespace rondo::gnn
