// Where a graph's lists, features and layers lie: in memory, or under a budget partly on disk.
#pragma once

#include <map>

#include "core/memory_budget.hpp"
#include "gnn/graph/graph.hpp"
#include "store/disk_rows.hpp"

namespace rondo::gnn {

struct StorageOptions {
  std::size_t memory_budget = 0;  ///< For each rank. 0 is none.
  std::size_t disk_budget = 0;    ///< For a rank's packed rows. 0 follows the free space.
  io::Path scratch_dir;           ///< None means the graph's folder.
  /// Any but the automatic one puts the features on disk even if they would fit.
  store::DiskMode mode = store::DiskMode::automatic;
  io::Engine engine = io::Engine::automatic;
};

/// How a rank spends its budget. It is the same on all ranks.
struct MemoryPlan {
  static constexpr std::size_t kUnlimited = ~std::size_t{0};

  double list_share = 1;  ///< In memory.
  /// By type, for the features that are on disk: the rows that training holds in memory.
  std::map<std::size_t, std::size_t> slots{};
  /// For an inference stage's inputs and outputs: those in memory, and the buffers of the others.
  std::size_t stage_bytes = kUnlimited;
  std::size_t layer_bytes = kUnlimited;  ///< A stage's outputs go to disk if they take more.
};

/// The constructor and the functions that are not const are collective.
class Storage {
 public:
  using Counts = std::map<std::string, std::size_t>;

  Storage(GraphFile& file, StorageOptions options);

  GraphFile& file() const { return file_; }
  const StorageOptions& options() const { return options_; }
  const std::optional<MemoryBudget>& budget() const { return budget_; }
  const MemoryPlan& plan() const { return plan_; }
  const io::Path& scratch_folder() const { return tier_->disk.folder(); }

  /// Under a budget, its lists stay on disk until a plan is adopted.
  Graph load_graph();
  void adopt(MemoryPlan plan, Graph& graph);

  std::unique_ptr<store::LocalRows> make_rows(const store::RowsShape& shape, bool is_on_disk,
                                              std::string_view purpose);
  /// A type's features where they lie in the graph file, for a disk without room for a copy. It
  /// returns null unless the file has them in this `shape`, and is on the scratch folder's disk.
  std::unique_ptr<store::LocalRows> features_in_place(std::size_t type,
                                                      const store::RowsShape& shape);
  /// The room to pack in, for each of so many tables.
  std::size_t pack_bytes(std::size_t tables) const;

  /// What all ranks have done on disk so far, by the keys of the summary.
  Counts counts();
  /// For a line of the log: empty, or a space and the hit rate, bytes and stalls in these `counts`.
  std::string describe(const Counts& counts) const;
  /// Warns, once, if a rank has held more than its budget.
  void check_peak();
  /// At the end of inference: checks the peak, and logs and returns the counts.
  Counts finish();

 private:
  /// A file that the ranks of a host share.
  io::DiskFile share_scratch();

  GraphFile& file_;
  const comm::Cluster& cluster_;
  StorageOptions options_;
  std::optional<MemoryBudget> budget_;
  std::unique_ptr<store::DiskTier> tier_;
  MemoryPlan plan_;
  bool has_warned_ = false;
};

}  // namespace rondo::gnn
