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
  /// Each row's floats are its label, its weight and its bad-row flag if the log has those, and
  /// then its features.
  struct EncodedRows {
    Buffer<float> floats;
    Buffer<RowId> ids;
  };

  /// Returns the order that the current window follows.
  DataOrder& order() { return is_in_rest_ ? rest_->order : order_; }
  void resize(EncodedRows& examples, std::size_t count) const;
  void load_window(Range steps);
  comm::Routes plan_routes();
  void parse_own_rows();

  const ClickLog& log_;
  const table::Transform& transform_;
  bool has_weights_;
  bool marks_bad_rows_;
  std::size_t targets_;      // A row has this many floats before its features.
  std::size_t floats_;       // It has this many floats in all.
  std::size_t ids_per_row_;  // It has this many ids.
  DataOrder order_;
  std::vector<RowDistribution> history_;
  std::optional<RestOfPass> rest_;
  bool is_in_rest_ = false;
  Portion portion_;  // This is the site's part of each step, if all sites read the same rows.
  comm::Transfers transfers_;

  Range window_;          // These are the steps of the current shuffle window.
  EncodedRows outgoing_;  // This rank has parsed these, grouped by the rank that trains on them.
  EncodedRows incoming_;  // It trains on these, grouped by the rank that parsed them.
  std::vector<std::uint32_t> outgoing_place_;  // This has each parsed row's index in `outgoing_`.
  std::vector<std::uint32_t> incoming_place_;  // This has each example's index in `incoming_`.
  std::vector<std::size_t> step_starts_;       // Each step begins here in `incoming_place_`.
};

}  // namespace rondo::ctr
