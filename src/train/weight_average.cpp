#include "train/weight_average.hpp"

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"

namespace rondo::train {
namespace {

constexpr std::size_t kSamplesPerDoubling = 32;
constexpr double kPower = 2;  // Step t counts in proportion to t to this power.

std::string current_array(const std::string& name) { return "training/current/" + name; }

/// Calls `visit(a, b)` for the corresponding rows of two matrices of one shape, on all threads.
template <class Visit>
void for_each_row(MatrixView<float> a, MatrixView<float> b, const Visit& visit) {
  parallel_for(a.rows, 4096, [&](Range rows) {
    for (std::size_t row = rows.begin; row < rows.end; ++row)
      visit(std::span(a.row(row), a.columns), std::span(b.row(row), b.columns));
  });
}

}  // namespace

WeightAverage::WeightAverage(Task& task, sync::Synchronizer& synchronizer, bool is_on)
    : network_(task.network()), synchronizer_(synchronizer), is_on_(is_on) {
  if (!is_on_) return;
  dense_.assign(network_.weights().begin(), network_.weights().end());
  for (store::ShardedTable* table : task.tables()) {
    tables_.emplace_back(table, table->companion(current_array(table->shape().name)));
    for_each_row(table->own_weights(), tables_.back().second->own_weights(),
                 [](auto current, auto average) { std::ranges::copy(current, average.begin()); });
  }
}

void WeightAverage::add(std::size_t step) {
  const std::size_t interval = std::bit_floor(std::max<std::size_t>(step / kSamplesPerDoubling, 1));
  if (!is_on_ || step % interval != 0) return;
  const auto share = static_cast<float>((kPower + 1) / (double(step) / double(interval) + kPower));
  const auto blend = [share](std::span<const float> current, std::span<float> average) {
    for (std::size_t i = 0; i < average.size(); ++i)
      average[i] += share * (current[i] - average[i]);
  };
  synchronizer_.gather_weights();
  blend(network_.weights(), dense_);
  for (const auto& [table, average] : tables_)
    for_each_row(table->own_weights(), average->own_weights(), blend);
}

void WeightAverage::exchange() {
  if (!is_on_) return;
  synchronizer_.gather_weights();
  std::ranges::swap_ranges(network_.weights(), dense_);
  network_.round_weights();
  for (const auto& [table, other] : tables_) {
    for_each_row(table->own_weights(), other->own_weights(),
                 [](auto a, auto b) { std::ranges::swap_ranges(a, b); });
  }
}

void WeightAverage::save(io::ArraySink& sink) {
  if (!is_on_) return;
  for (const nn::Parameter* parameter : network_.parameters()) {
    sink.write(current_array(parameter->name), parameter->slice.of(std::span(dense_)),
               parameter->dimensions);
  }
  for (const auto& entry : tables_) entry.second->save(sink);
}

void WeightAverage::load(io::ArraySource& source) {
  if (!is_on_) return;
  for (const nn::Parameter* parameter : network_.parameters()) {
    source.read(current_array(parameter->name), parameter->slice.of(std::span(dense_)),
                parameter->dimensions);
  }
  for (const auto& entry : tables_) entry.second->load(source);
  exchange();
}

}  // namespace rondo::train
