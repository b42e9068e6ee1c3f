// Decides where a graph's neighbour lists, features and layer outputs are kept, and creates their
// stores. Without a memory budget, all are in memory. With one, a `MemoryPlan` puts some on disk.
// If a GPU runs the model, a `GpuPlan` says how it gets at them.
#pragma once

#include <map>

#include "core/memory_budget.hpp"
#include "gnn/graph/graph.hpp"
#include "store/disk_rows.hpp"
#include "store/gpu_rows.hpp"

namespace rondo::gnn {

/// Where the features lie when a GPU runs the model (--features).
enum class FeatureMode { automatic, device, pinned, cached };

struct StorageOptions {
  std::size_t memory_budget = 0;  ///< Bytes for each rank; 0 means no limit.
  std::size_t disk_budget = 0;    ///< Bytes for a rank's packed rows; 0 follows the free space.
  io::Path scratch_dir;           ///< If it is empty, the graph's folder is used.
  /// Any mode but `automatic` puts the features on disk even if they would fit in memory.
  store::DiskMode mode = store::DiskMode::automatic;
  io::Engine engine = io::Engine::automatic;
  FeatureMode features = FeatureMode::automatic;
};

/// How a rank spends its budget. It is the same on all ranks.
struct MemoryPlan {
  static constexpr std::size_t kUnlimited = ~std::size_t{0};

  double list_share = 1;  ///< The fraction of the neighbour lists that is in memory.
  /// The types whose features are on disk, each with the rows that training buffers in memory.
  std::map<std::size_t, std::size_t> slots{};
  /// The memory for an inference stage's inputs and outputs, including the buffers of those on
  /// disk.
  std::size_t stage_bytes = kUnlimited;
  /// A stage's outputs go to disk if they take more bytes than this.
  std::size_t layer_bytes = kUnlimited;
};

/// How a rank spends its GPU's memory.
struct GpuPlan {
  std::map<std::size_t, store::GpuPlacement> features;  ///< The key is the node type.
  std::size_t work_bytes = 0;                           ///< This much is kept for batches.
  /// A chunk of inference has at most this many nodes, and reads at most this many rows.
  std::size_t chunk_nodes = MemoryPlan::kUnlimited;
  std::size_t chunk_rows = MemoryPlan::kUnlimited;
};

/// The constructor and all methods that are not const are collective.
class Storage {
 public:
  using Counts = std::map<std::string, std::size_t>;

  Storage(GraphFile& file, StorageOptions options, kernels::Device& device = kernels::cpu());

  /// Returns the device that reads the rows.
  kernels::Device& device() const { return device_; }
  GraphFile& file() const { return file_; }
  const StorageOptions& options() const { return options_; }
  const std::optional<MemoryBudget>& budget() const { return budget_; }
  /// Returns whether a budget or a GPU limits the memory, so that it needs a plan.
  bool is_limited() const { return budget_ || !device_.is_cpu(); }
  const MemoryPlan& plan() const { return plan_; }
  const GpuPlan& gpu_plan() const { return gpu_plan_; }
  void set_gpu_plan(GpuPlan plan) { gpu_plan_ = std::move(plan); }
  const io::Path& scratch_folder() const { return tier_->disk.folder(); }

  /// Loads the graph. Under a budget, its neighbour lists stay on disk until `apply_plan`.
  Graph load_graph(const EdgeSelection& selection = {});
  /// Stores the plan, and loads the share of the lists that it keeps in memory.
  void apply_plan(MemoryPlan plan, Graph& graph);

  /// Creates an unfilled table for the host. `purpose` names it in an error message.
  std::unique_ptr<store::LocalRows> make_rows(const store::RowsShape& shape, bool is_on_disk,
                                              std::string_view purpose);
  /// Returns a store that reads a type's features straight from the graph file, for a disk without
  /// space for a copy. Returns null unless the file has them dense, in this `shape` and with no
  /// need for encoding, and is on the same file system as the scratch folder.
  std::unique_ptr<store::LocalRows> features_in_place(std::size_t type,
                                                      const store::RowsShape& shape);
  /// Returns the disk space that each of this many tables may use for packed rows.
  std::size_t pack_bytes(std::size_t tables) const;

  /// Returns the disk counters so far, summed over the ranks, under their keys in the summary.
  Counts counts();
  /// Formats the hit rate, bytes and stalls for a log line, with a leading space. Returns empty
  /// text if nothing was read.
  std::string describe(const Counts& counts) const;
  /// Warns, once, if a rank has held more than its budget.
  void check_peak();
  /// Checks the peak memory, and logs and returns the counters. Call it at the end of inference.
  Counts finish();

 private:
  /// Creates a scratch file that all ranks of a host have open.
  io::DiskFile share_scratch();

  kernels::Device& device_;
  GraphFile& file_;
  const comm::Cluster& cluster_;
  StorageOptions options_;
  std::optional<MemoryBudget> budget_;
  std::unique_ptr<store::DiskTier> tier_;
  MemoryPlan plan_;
  GpuPlan gpu_plan_;
  bool has_warned_ = false;
};

}  // namespace rondo::gnn
