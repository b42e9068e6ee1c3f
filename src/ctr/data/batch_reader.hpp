// Reads batches in the order of data_order.hpp, a window at a time. Each rank reads those of the
// window's rows that it holds, and sends each to the rank that will train on it. Every rank knows
// the whole shuffle, so the records travel without addresses.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"
#include "ctr/data/batch.hpp"
#include "ctr/data/click_log.hpp"
#include "ctr/data/rest_of_pass.hpp"

namespace rondo::ctr {

class BatchReader {
 public:
  /// Collective. `log` must outlive the reader. With `sites`, a step has examples at all of them,
  /// and this reads those of one.
  BatchReader(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites = nullptr);

  std::size_t steps_per_pass() const { return order_.steps_per_pass(); }

  /// Collective. Fills `batch`, and reuses its storage. Any step may be asked for, but the one
  /// after the last is cheapest.
  void read(std::size_t step, Batch& batch);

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

  /// Returns the order that the current window follows.
  DataOrder& order() { return is_in_rest_ ? rest_->order : order_; }
  void load_window(Range steps);
  std::vector<const std::byte*> read_own_rows(std::span<const ClickLog::Run> runs);
  Plan shuffle_window();
  void exchange(const Plan& plan);

  const ClickLog& log_;
  DataOrder order_;
  std::vector<RowDistribution> history_;
  std::optional<RestOfPass> rest_;
  bool is_in_rest_ = false;
  Portion portion_;  // This is the site's part of each step, if all sites read the same rows.
  comm::Transfers transfers_;

  Range window_;  // These are the steps of the current shuffle window.
  // These hold the window's records: those that each thread of this rank has read, copies of those
  // that other ranks train on, and those that other ranks have sent.
  std::vector<std::vector<std::byte>> own_;
  Buffer<std::byte> outgoing_;
  Buffer<std::byte> incoming_;
  std::vector<const std::byte*> examples_;  // This has the rank's records in the order of training.
  std::vector<std::size_t> step_starts_;    // Each step begins here in `examples_`.
};

}  // namespace rondo::ctr
