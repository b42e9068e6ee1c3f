#include "gnn/storage/memory_plan.hpp"

#include <numeric>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/graph/disk_lists.hpp"
#include "gnn/storage/batch_probe.hpp"
#include "gnn/storage/gpu_plan.hpp"
#include "gnn/storage/inference_chunks.hpp"

namespace rondo::gnn {
namespace {

/// The libraries' code and buffers that the first step brings in, for a rank and for each thread.
constexpr double kLibraryBytes = 24 * kMebibyte;
constexpr double kThreadBytes = 6 * kMebibyte;
/// The buffers of the disk tier: those of two readers, a pack's writer, and the spools.
constexpr double kDiskTierBytes = 56 * kMebibyte;

double real(std::size_t count) { return static_cast<double>(count); }
std::size_t rounded_down(double count) { return static_cast<std::size_t>(count); }
std::string in_mebibytes(double bytes) {
  return fmt::format("{} MiB", fmt::group_digits(ceil_div(rounded_down(bytes), kMebibyte)));
}

/// A type's features on one host.
struct Table {
  std::size_t type;
  store::RowsShape shape;
  double batch_rows = 0;  ///< The number of distinct rows in a batch.

  double bytes() const { return real(shape.bytes()); }
  /// Returns the memory that it takes if it is on disk, with a buffer for this many batches.
  double buffer_bytes(double batches) const {
    return real(store::disk_index_bytes(shape)) +
           batches * batch_rows * real(store::disk_slot_bytes(shape));
  }
};

/// The bytes that layer-wise inference needs.
struct InferenceNeeds {
  double work = 0;          ///< The lists of nodes, and a chunk's edges and results.
  double in_memory = 0;     ///< Two layers' rows, if they stay in memory.
  double index = 0;         ///< The lookup tables for a stage's inputs, if those are on disk.
  double least_buffer = 0;  ///< The smallest buffer for such inputs.

  double on_disk(double buffers) const { return work + index + buffers * least_buffer; }
};

/// Its constructor and `plan` are collective. Every figure is the maximum over the ranks, so all
/// ranks make the same plan.
class Planner {
 public:
  Planner(const Storage& storage, const Graph& graph, const Footprint& footprint,
          const MemoryDemands& demands)
      : storage_(storage),
        cluster_(storage.file().cluster()),
        graph_(graph),
        footprint_(footprint),
        demands_(demands),
        lists_(most(real(graph.disk_lists->bytes()))) {
    for (std::size_t type = 0; type < types(); ++type) {
      own_.push_back(comm::max(cluster_.world, graph.count_own_nodes(type)));
      if (footprint.feature_row(type) == 0) continue;
      const std::size_t copied = demands.copied.empty() ? 0 : demands.copied[type].size();
      const std::size_t rows = own_[type] + comm::max(cluster_.world, copied);
      tables_.push_back({type, {rows, graph.schema.types[type].features, footprint.precision()}});
    }
    const double thread_bytes =
        kThreadBytes + footprint.workspace_bytes(demands.training != nullptr, demands.infers);
    fixed_ = real(MemoryBudget::held()) + kLibraryBytes + thread_bytes * real(thread_count()) +
             real(demands.other_bytes) +
             (demands.averages_weights ? footprint.average_bytes(cluster_.world.size()) : 0) +
             footprint.model_bytes(cluster_.world.size(), demands.training != nullptr);
    // A host that has only some of the rows keeps a set of which ones.
    if (graph.placement.is_spread) fixed_ += real(graph.schema.total_nodes()) / 4;
    // Choosing the rows for a GPU's cache takes a score, and a place in a sorted list, for each
    // node.
    if (!storage.device().is_cpu()) fixed_ += 24 * real(graph.schema.total_nodes());
    if (demands.training != nullptr) fixed_ += size_step(*demands.training);
    fixed_ = most(fixed_);
    if (demands.infers) inference_ = size_inference();
  }

  MemoryPlan plan() && {
    const MemoryBudget& budget = storage_.budget().value();
    const bool may_hold_features = storage_.options().mode == store::DiskMode::automatic;
    const double all =
        fixed_ + lists_ + sum_of(&Table::bytes) + inference_.work + inference_.in_memory;
    if (may_hold_features) {
      const auto is_small = [](const Table& table) {
        return table.bytes() <= table.buffer_bytes(1);
      };
      for (const Table& table : tables_) fixed_ += is_small(table) ? table.bytes() : 0;
      std::erase_if(tables_, is_small);
    }
    const double least = fixed_ + kDiskTierBytes + room_for(1);
    budget.require(
        rounded_down(std::max(most(real(MemoryBudget::peak())),
                              may_hold_features ? std::min(all, least) : least)),
        demands_.training != nullptr ? "this graph, model and batch" : "this graph and model");
    if (may_hold_features && all <= real(budget.bytes())) return {};

    MemoryPlan plan;
    double room = real(budget.bytes()) - fixed_ - kDiskTierBytes;
    // Only training needs lists in memory. Inference reads them in order, which a disk does well.
    const double lists = demands_.training != nullptr ? lists_ : 0;
    if (may_hold_features && sum_of(&Table::bytes) + lists + inference_.on_disk(2) <= room) {
      room -= sum_of(&Table::bytes);
      tables_.clear();
    }
    const double held_lists = std::clamp(room - room_for(2), 0.0, lists);
    plan.list_share = lists_ > 0 ? held_lists / lists_ : 1;
    room -= held_lists;

    const double batches = (room - buffers_for(0)) / std::max(buffers_for(1) - buffers_for(0), 1.0);
    for (const Table& table : tables_)
      plan.slots[table.type] = std::min(rounded_down(batches * table.batch_rows), table.shape.rows);
    if (!demands_.infers) return plan;
    plan.stage_bytes = rounded_down(room - inference_.on_disk(0));
    plan.layer_bytes = rounded_down(room - inference_.on_disk(1)) / 2;
    return plan;
  }

 private:
  double most(double value) const { return comm::max(cluster_.world, value); }
  std::size_t types() const { return graph_.schema.types.size(); }

  template <class Measure>
  double sum_of(const Measure& measure) const {
    double sum = 0;
    for (const Table& table : tables_) sum += std::invoke(measure, table);
    return sum;
  }
  double buffers_for(double batches) const {
    return sum_of([&](const Table& table) { return table.buffer_bytes(batches); });
  }
  /// Returns the memory for this many buffers. Training and inference use it in turn.
  double room_for(double buffers) const {
    return std::max(buffers_for(buffers), inference_.on_disk(buffers));
  }

  /// Collective. Samples a few batches, sets each table's `batch_rows`, and returns the other
  /// memory that a step takes.
  double size_step(const Workload& workload) {
    const bool is_spread = graph_.placement.is_spread;
    // A window keeps a second copy of the sample, and its read plan keeps an index.
    double edge_bytes = Footprint::sampler_bytes_per_edge(is_spread) + 16;
    if (workload.batches.uses_block_degrees) edge_bytes += 20 * cluster_.world.size();
    const BatchProbe probe = probe_batches(cluster_, graph_, workload, footprint_, edge_bytes);
    const std::vector<double>& distinct = probe.distinct_inputs;
    double bytes = probe.network_bytes;
    for (Table& table : tables_)
      table.batch_rows = std::min(kBatchMargin * distinct[table.type], real(table.shape.rows));
    for (const Stage& stage : footprint_.stages()) {
      for (const Activation* input : stage.inputs) {
        if (input->stage) continue;
        // Messages hold copies of embeddings and their gradients, or of two steps' remote features.
        const double copies = input->value.wants_gradient() ? 8
                              : is_spread                   ? 2.0 * (cluster_.host.size() + 1)
                                                            : 0;
        bytes += distinct[input->type] * (32 + copies * real(shape_of_rows(*input, 1).bytes()));
      }
    }
    for (std::size_t r = 0; workload.batches.uses_block_degrees && r < graph_.edges.size(); ++r)
      bytes += real(graph_.edges[r].out_degrees.size_bytes());
    // The windows have a second sampler, with its own order of the training nodes.
    return kBatchMargin * bytes + 12 * real(graph_.schema.size_of(Split::train));
  }

  InferenceNeeds size_inference() const {
    // A chunk shrinks to fit the memory. To stay efficient it keeps at least `fewest_rows` rows, or
    // `fewest_bytes` if the rows are wide.
    constexpr double fewest_rows = 8192;
    constexpr double fewest_bytes = 8 * kMebibyte;
    // This covers the block's lists, and the stores' plans and indices.
    constexpr double bytes_per_source = 56;
    const double nodes = real(graph_.schema.total_nodes());
    const double threads = most(real(thread_count()));
    const double hub = real(graph_.largest_degree());
    const double chunk_nodes = std::min(kChunkNodes * threads, nodes);
    const double chunk_edges =
        std::min(std::max(kChunkEdges * threads, hub), lists_ / sizeof(NodeId));
    const double own = real(std::reduce(own_.begin(), own_.end()));

    InferenceNeeds needs;
    double chunk = 0;
    double before = 0;
    for (const Stage& stage : footprint_.stages()) {
      double layer = 0;
      double index = 0;
      double buffered = 0;
      double fetched = 0;
      for (const Activation* input : stage.inputs) {
        const store::RowsShape shape = shape_of_rows(*input, own_[input->type]);
        layer += input->stage ? real(shape.bytes()) : 0;
        index += real(store::disk_index_bytes(shape));
        buffered += real(bytes_per_chunk_row(*input, /*is_on_disk=*/true, cluster_, graph_));
        fetched += real(bytes_per_chunk_row(*input, /*is_on_disk=*/false, cluster_, graph_));
      }
      needs.in_memory =
          std::max(needs.in_memory, std::exchange(before, layer) + layer +
                                        fetched * std::min(chunk_edges + chunk_nodes, nodes));
      needs.index = std::max(needs.index, index);
      // A node's edges are never divided among chunks.
      const double least_chunk =
          std::max(buffered * (hub + 1), std::min(buffered * fewest_rows, fewest_bytes));
      needs.least_buffer = std::max(needs.least_buffer, std::min(least_chunk, buffered * nodes));
      needs.work += 2 * chunk_nodes * Footprint::inference_row_bytes(stage);
      chunk = std::max(chunk, chunk_edges * (bytes_per_source + footprint_.bytes_per_edge(stage)));
    }
    // Each stage also keeps its nodes twice, as a list and as a bit set.
    needs.work += chunk + chunk_nodes * real(demands_.bytes_per_result) +
                  real(footprint_.stages().size()) * (4 * own + nodes / 2);
    return {most(needs.work), most(needs.in_memory), needs.index, most(needs.least_buffer)};
  }

  const Storage& storage_;
  const comm::Cluster& cluster_;
  const Graph& graph_;
  const Footprint& footprint_;
  const MemoryDemands& demands_;
  // The bytes of a host's neighbour lists.
  double lists_;
  std::vector<std::size_t> own_;  // The number of nodes of each type that a host owns.
  std::vector<Table> tables_;
  double fixed_ = 0;  // The bytes that every plan needs.
  InferenceNeeds inference_;
};

void log_plan(const Storage& storage, const Schema& schema, const Footprint& footprint) {
  const MemoryPlan& plan = storage.plan();
  log::info("within {} a rank:", in_mebibytes(real(storage.options().memory_budget)));
  log::info("  edges: {}",
            plan.list_share == 1 ? "in memory"
            : plan.list_share < 0.01
                ? "on disk"
                : fmt::format("on disk, and {:.0f}% in memory", std::floor(100 * plan.list_share)));
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    if (footprint.feature_row(type) == 0) continue;
    const auto slots = plan.slots.find(type);
    const bool is_on_disk = slots != plan.slots.end();
    std::string place =
        is_on_disk ? fmt::format("on disk in {}", name_of(footprint.precision())) : "in memory";
    if (is_on_disk && slots->second > 0) {
      place += fmt::format(", behind a buffer of {} ({})", count_of(slots->second, "row"),
                           in_mebibytes(real(slots->second) * footprint.feature_row(type)));
    }
    log::info("  features{}: {}",
              schema.types.size() > 1 ? " of " + quote(schema.types[type].name) : "", place);
  }
  if (plan.layer_bytes == MemoryPlan::kUnlimited) return;
  log::info("  inference: a layer goes to disk if it takes over {}",
            in_mebibytes(real(plan.layer_bytes)));
}

}  // namespace

void plan_memory(Storage& storage, Graph& graph, const Footprint& footprint,
                 const MemoryDemands& demands) {
  if (storage.budget()) {
    storage.apply_plan(Planner(storage, graph, footprint, demands).plan(), graph);
    log_plan(storage, graph.schema, footprint);
  }
  if (!storage.device().is_cpu()) plan_gpu_memory(storage, graph, footprint, demands);
}

}  // namespace rondo::gnn
