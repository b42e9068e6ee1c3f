// Reads batches in the order of data_order.hpp, a window at a time. Each rank parses an equal run
// of the window's rows, and sends each example to the rank that will train on it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"
#include "core/matrix_view.hpp"
#include "ctr/data/click_log.hpp"
#include "ctr/data/rest_of_pass.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// One rank's share of a step. It owns its arrays, so it stays valid while later batches are read.
struct Batch {
  std::size_t size() const { return labels.size(); }
  MatrixView<const float> float_rows() const { return {floats.data(), size(), floats_per_row}; }
  /// Whether an example only holds the place of a row that could not be read. Its values are zeros.
  bool is_bad(std::size_t example) const { return !bad_rows.empty() && bad_rows[example] != 0; }

  Buffer<float> labels;
  Buffer<float> weights;  ///< It is empty if the log has no weights.
  // `InputShape` describes the floats and the ids of an example.
  Buffer<float> floats;
  Buffer<RowId> ids;
  std::size_t floats_per_row = 0;
  std::vector<std::uint8_t> bad_rows;    ///< It is empty if the log has no bad rows.
  std::vector<std::uint32_t> positions;  ///< Each example's place among all those of the step.
  std::size_t examples_in_step = 0;      ///< This counts over all ranks.
};

class BatchReader {
 public:
  /// Collective. `log` and `transform` must outlive the reader. With `sites`, a step has examples
  /// at all of them, and this reads those of one.
  BatchReader(const ClickLog& log, const table::Transform& transform, const OrderOptions& options,
              const comm::Sites* sites = nullptr);

  std::size_t steps_per_pass() const { return order_.steps_per_pass(); }

  /// Collective. Fills `batch`, and reuses its storage. Any step may be asked for, but the one
  /// after the last is cheapest.
  void read(std::size_t step, Batch& batch);

  /// How the log has been divided among groups of ranks, as far as later steps depend on it.
  const std::vector<RowDistribution>& history() const { return history_; }
  /// Prepares to read from `step` on, where an earlier reader with this history left off.
  void resume(std::size_t step, std::vector<RowDistribution> history);

 private:
  /// Encoded rows. A row's floats are its label, any weight, any mark of a bad row, and then those
  /// of its shape.
  struct Examples {
    Buffer<float> floats;
    Buffer<RowId> ids;
  };

  /// The order that the current window follows.
  DataOrder& order() { return is_in_rest_ ? rest_->order : order_; }
  void resize(Examples& examples, std::size_t count) const;
  void load_window(Range steps);
  comm::Routes plan_routes();
  void parse_own_rows();

  const ClickLog& log_;
  const table::Transform& transform_;
  bool has_weights_;
  bool marks_bad_rows_;
  // How many a row has of each.
  std::size_t targets_;  // The label, any weight and any mark.
  std::size_t floats_;   // With those.
  std::size_t places_;   // For ids.
  DataOrder order_;
  std::vector<RowDistribution> history_;
  std::optional<RestOfPass> rest_;
  bool is_in_rest_ = false;
  Portion portion_;  // Of each step, where all sites have the same rows.
  comm::Transfers transfers_;

  Range window_;                               // Steps of `order()`.
  Examples outgoing_;                          // What this rank parsed, grouped by trainer.
  Examples incoming_;                          // What it trains on, grouped by parser.
  std::vector<std::uint32_t> outgoing_place_;  // For each row that it parses.
  std::vector<std::uint32_t> incoming_place_;  // For each example that it trains on, step by step.
  std::vector<std::size_t> step_starts_;       // Into that.
};

}  // namespace rondo::ctr
