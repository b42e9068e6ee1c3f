#include "binding/table_scorer.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "ctr/data/drift_monitor.hpp"
#include "table/row_parser.hpp"
#include "train/model_files.hpp"

namespace rondo::binding {
namespace {

ctr::FrozenModel load_whole(const io::Path& path) {
  const OneThread alone;
  return ctr::FrozenModel(*train::open_model_file(path));
}

}  // namespace

/// The buffers that one call needs, and the layout of the last table that it has seen.
class TableScorer::Worker {
 public:
  explicit Worker(const ctr::FrozenModel& model) : model_(model), predictor_(model) {}

  /// `monitor` sees each row, unless it is null.
  void score(const table::Source& source, float* predictions, ctr::DriftMonitor* monitor) {
    if (source.info().column_names != names_) match_columns(source);
    table::RowParser& parser = parser_.value();
    bool has_warned = false;
    std::size_t waiting = 0;
    predictor_.clear();
    for (table::Cursor cursor(source, {0, source.info().chunks}); cursor.next();) {
      if (parser.parse(cursor) == table::RowParser::Outcome::bad)
        throw bad_input("{}: {}", source.place(cursor.record()), parser.problem());
      if (parser.row().surplus_values > 0 && !std::exchange(has_warned, true))
        log::warning("{}: {}", source.place(cursor.record()), parser.describe_surplus());
      if (monitor != nullptr) monitor->add(0, parser.row());
      predictor_.add(parser.row());
      if (++waiting % ctr::Predictor::kMaxRows == 0) predictions = flush(source, predictions);
    }
    if (waiting % ctr::Predictor::kMaxRows != 0) flush(source, predictions);
  }

 private:
  void match_columns(const table::Source& source) {
    names_.clear();
    layout_ = table::detect_layout(source, model_.transform.schema(), {.needs_label = false});
    parser_.emplace(layout_);
    names_ = source.info().column_names;
  }

  /// Predicts for the rows that have been added, and returns the end of what it has written.
  float* flush(const table::Source& source, float* predictions) {
    const std::span<const float> values = nn::flat(predictor_.predict());
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      throw failure("{}: a prediction is not finite", source.info().name);
    predictions = std::ranges::copy(values, predictions).out;
    predictor_.clear();
    return predictions;
  }

  const ctr::FrozenModel& model_;
  ctr::Predictor predictor_;
  std::vector<std::string> names_;
  table::Layout layout_;
  std::optional<table::RowParser> parser_;
};

TableScorer::TableScorer(const io::Path& model_path) : model_(load_whole(model_path)) {}

TableScorer::~TableScorer() = default;

void TableScorer::predict(const table::Source& source, std::size_t rows, float* predictions) {
  // Fewer rows say little about drift, and the check would take longer than their predictions.
  constexpr std::size_t least_monitored = 20;
  const OneThread alone;
  const comm::Communicator self = comm::Communicator::alone();
  std::optional<ctr::DriftMonitor> monitor;
  if (rows >= least_monitored) monitor.emplace(self, model_.transform);
  workers_.lend(
      [&](Worker& worker) { worker.score(source, predictions, monitor ? &*monitor : nullptr); },
      model_);
  if (monitor) std::move(*monitor).warn(source.info().name);
}

}  // namespace rondo::binding
