// Implements the installed scorer. Each call borrows a parser and a predictor from a pool, so that
// calls from several threads share only the frozen model and the layout.
#include "rondo/scorer.hpp"

#include <atomic>
#include <cmath>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/pool.hpp"
#include "core/text.hpp"
#include "ctr/model/frozen_model.hpp"
#include "io/array_file.hpp"
#include "table/column_names.hpp"
#include "table/row_parser.hpp"
#include "table/sources/text.hpp"

namespace rondo {
namespace {

ctr::FrozenModel load_frozen(io::Path path) {
  if (is_directory(path)) {
    if (!exists(path / io::kFrozenName))
      throw bad_input("{}: holds no frozen model; make one with `rondo ctr freeze`", path.string());
    path /= io::kFrozenName;
  }
  const OneThread alone;
  io::ArrayFileReader file(path);
  return ctr::FrozenModel(file);
}

/// The buffers that one call needs.
struct Worker {
  Worker(const ctr::FrozenModel& model, const table::Layout& layout, const io::Dialect& dialect)
      : cursor(table::read_lines(&line, dialect, layout.columns.size())),
        parser(layout),
        predictor(model) {}

  void score(std::span<const std::string_view> all, Range rows, float* predictions,
             std::atomic<std::size_t>& surplus_values) {
    using Outcome = table::RowParser::Outcome;
    predictor.clear();
    for (std::size_t i = rows.begin; i < rows.end; ++i) {
      line = all[i].substr(0, all[i].size() - (all[i].ends_with('\n') ? 1 : 0));
      cursor.next();
      const Outcome outcome = parser.parse(cursor);
      if (outcome == Outcome::blank) throw bad_input("row {}: it is empty", i + 1);
      if (outcome == Outcome::bad) throw bad_input("row {}: {}", i + 1, parser.problem());
      if (const std::size_t surplus = parser.row().surplus_values;
          surplus > 0 && surplus_values.fetch_add(surplus) == 0) {
        log::warning("rondo::Scorer: {}; surplus_values() counts the values that are left out",
                     parser.describe_surplus());
      }
      predictor.add(parser.row());
    }
    const MatrixView<const float> batch = predictor.predict();
    for (std::size_t i = rows.begin * batch.columns; const float value : nn::flat(batch)) {
      if (!std::isfinite(value))
        throw failure("row {}: its prediction is not finite", i / batch.columns + 1);
      predictions[i++] = value;
    }
  }

  std::string_view line;  // The row that `cursor` yields next.
  table::Cursor cursor;
  table::RowParser parser;
  ctr::Predictor predictor;
};

}  // namespace

struct Scorer::State {
  explicit State(const std::string& path) : model(load_frozen(path)) {}

  const ctr::FrozenModel model;
  const std::vector<std::string> outputs = model.output_names();
  table::Layout layout;
  io::Dialect dialect = model.transform.schema().dialect;
  std::atomic<std::size_t> surplus_values = 0;
  Pool<Worker> workers;
};

Scorer::Scorer(const std::string& model, Label label) : state_(std::make_unique<State>(model)) {
  state_->layout = table::layout_of_rows(state_->model.transform.schema(), label == Label::present);
}

Scorer::Scorer(const std::string& model, std::string_view header)
    : state_(std::make_unique<State>(model)) {
  const table::Schema& schema = state_->model.transform.schema();
  const table::LayoutOptions options{.needs_label = false};
  const auto source = table::open_header(header, table::expecting(schema, options));
  if (!source->info().has_names()) {
    throw bad_input("the header {} does not name the model's columns, such as {}", quote(header),
                    table::shown(schema.columns(/*with_label=*/false).back().name));
  }
  state_->layout = table::detect_layout(*source, schema, options);
  state_->dialect = source->info().dialect;
}

Scorer::Scorer(Scorer&&) noexcept = default;
Scorer& Scorer::operator=(Scorer&&) noexcept = default;
Scorer::~Scorer() = default;

std::size_t Scorer::surplus_values() const { return state_->surplus_values; }

float Scorer::score(std::string_view row) const {
  float probability = 0;
  score(&row, 1, &probability);
  return probability;
}

void Scorer::score(const std::string_view* rows, std::size_t count, float* probabilities) const {
  if (outputs().size() > 1)
    throw bad_input("the model has {} outputs for each row; call `predict`", outputs().size());
  predict(rows, count, probabilities);
}

const std::vector<std::string>& Scorer::outputs() const { return state_->outputs; }

void Scorer::predict(const std::string_view* rows, std::size_t count, float* predictions) const {
  const OneThread alone;
  const auto score_batches = [&](Worker& worker) {
    const std::size_t batches = ceil_div(count, ctr::Predictor::kMaxRows);
    for (std::size_t batch = 0; batch < batches; ++batch)
      worker.score({rows, count}, Range{0, count}.share(batch, batches), predictions,
                   state_->surplus_values);
  };
  state_->workers.lend(score_batches, state_->model, state_->layout, state_->dialect);
}

}  // namespace rondo
