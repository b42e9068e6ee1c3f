// Reads batches in the order of data_order.hpp, several steps at a time. Each rank reads the rows
// that it holds, and sends each to the rank that will train on it. Both ranks know the order,
// so the rows travel without their numbers.
//
// In a shuffled window, every rank works out the whole shuffle, and so knows where its rows must
// go. That costs each rank time for all rows of the window, which --shuffle-window bounds. A larger
// batch is not shuffled. Each rank then finds only its own runs of rows, and asks their holders for
// them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "comm/dispatch.hpp"
#include "core/buffer.hpp"
#include "ctr/data/batch.hpp"
#include "ctr/data/click_log.hpp"
#include "ctr/data/rest_of_pass.hpp"

namespace rondo::ctr {

class BatchReader {
 public:
  /// Collective. `log` must outlive the reader. With `sites`, a step has examples at all of them,
  /// and this reads those of one.
  /// `purpose` tells a run's readers apart when the sites agree on how the rows are divided.
  BatchReader(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites = nullptr,
              std::string_view purpose = "the training rows");

  std::size_t steps_per_pass() const { return order_.steps_per_pass(); }

  /// Collective. Fills `batch`, and reuses its storage. Any step may be asked for, but the one
  /// after the last is cheapest.
  void read(std::size_t step, Batch& batch) {
    load(step, 1);
    decode(step, batch);
  }
  /// Collective. Brings the records of up to `most` steps from `step` on to this rank, and returns
  /// those steps. They lie in one pass.
  Range load(std::size_t step, std::size_t most);
  /// Fills `batch` with one of those steps. Several threads may call this at once.
  void decode(std::size_t step, Batch& batch) const;

  /// How the log has been divided among groups of ranks, as far as later steps depend on it.
  const std::vector<RowDistribution>& history() const { return history_; }
  /// Prepares to read from `step` on, where an earlier reader with this history left off.
  void resume(std::size_t step, std::vector<RowDistribution> history);

 private:
  /// Where the window's examples must go, each list in the order of training.
  struct Plan {
    std::vector<std::vector<const std::byte*>> outgoing;  // This rank's records, for each other.
    std::vector<std::uint32_t> senders;                   // The rank of each record that it lacks.
  };

  struct LoadedStep {
    Range records;               // The step's records are this part of `examples_`.
    std::size_t first_position;  // The first record has this place among the step's examples.
    std::size_t examples;        // The step has this many examples, over all ranks.
  };

  /// Returns the order that the current window follows.
  DataOrder& order() { return is_in_rest_ ? rest_->order : order_; }
  /// Returns this rank's part of a step's positions, or of any other range.
  Range own_share(Range all) const {
    return portion_.of(all).share(log_.readers().rank(), log_.readers().size());
  }
  /// Appends the runs of rows at these positions, in the pass of `step`.
  void locate(std::size_t step, Range positions, std::vector<ClickLog::Run>& runs);
  std::vector<const std::byte*> read_own_rows(std::span<const ClickLog::Run> runs);
  // These two take steps in the numbering of `order`, and list this rank's examples in
  // `examples_`, with null for those that other ranks will send. Both are collective.
  Plan shuffle_window(Range steps);
  Plan request_runs(Range steps);
  void exchange(const Plan& plan);

  const ClickLog& log_;
  DataOrder order_;
  std::vector<RowDistribution> history_;
  std::optional<RestOfPass> rest_;
  bool is_in_rest_ = false;
  Portion portion_;  // This is the site's part of each step, if all sites read the same rows.
  comm::Transfers transfers_;

  Range loaded_;
  std::vector<LoadedStep> loaded_steps_;
  // These hold their records: those that each thread of this rank has read, copies of those
  // that other ranks train on, and those that other ranks have sent.
  std::vector<std::vector<std::byte>> own_;
  Buffer<std::byte> outgoing_;
  Buffer<std::byte> incoming_;
  std::vector<const std::byte*> examples_;  // This has the rank's records in the order of training.
};

}  // namespace rondo::ctr
