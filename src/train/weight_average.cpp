#include "train/weight_average.hpp"

#include <algorithm>
#include <bit>

namespace rondo::train {
namespace {

constexpr std::size_t kSamplesPerDoubling = 32;
constexpr double kPower = 2;  // Step t counts in proportion to t to this power.

std::string current_array(const std::string& name) { return "training/current/" + name; }

MatrixView<float> as_row(std::span<float> values) { return {values.data(), 1, values.size()}; }

}  // namespace

WeightAverage::WeightAverage(Task& task, sync::Synchronizer& synchronizer, bool is_on)
    : network_(task.network()), synchronizer_(synchronizer), is_on_(is_on) {
  if (!is_on_) return;
  dense_.reset(network_.weights().size());
  device_.convert(Tensor::of(network_.weights()), Tensor::of(dense_.span()));
  for (store::ShardedTable* table : task.tables()) {
    tables_.emplace_back(table, table->companion(current_array(table->shape().name)));
    device_.convert(Tensor::of(table->own_weights()),
                    Tensor::of(tables_.back().second->own_weights()));
  }
}

void WeightAverage::add(std::size_t step) {
  const std::size_t interval = std::bit_floor(std::max<std::size_t>(step / kSamplesPerDoubling, 1));
  if (!is_on_ || step % interval != 0) return;
  const auto share = static_cast<float>((kPower + 1) / (double(step) / double(interval) + kPower));
  synchronizer_.gather_weights();
  device_.move_towards(as_row(network_.weights()), share, as_row(dense_.span()));
  for (const auto& [table, average] : tables_)
    device_.move_towards(table->own_weights(), share, average->own_weights());
}

void WeightAverage::exchange() {
  if (!is_on_) return;
  synchronizer_.gather_weights();
  device_.swap_values(as_row(network_.weights()), as_row(dense_.span()));
  network_.round_weights();
  for (const auto& [table, other] : tables_)
    device_.swap_values(table->own_weights(), other->own_weights());
}

void WeightAverage::save(io::ArraySink& sink) {
  if (!is_on_) return;
  kernels::Mirror mirror(device_);
  for (const nn::Parameter* parameter : network_.parameters()) {
    sink.write(current_array(parameter->name), mirror.to_host(parameter->slice.of(dense_.span())),
               parameter->dimensions);
  }
  for (const auto& entry : tables_) entry.second->save(sink);
}

void WeightAverage::load(io::ArraySource& source) {
  if (!is_on_) return;
  for (const nn::Parameter* parameter : network_.parameters()) {
    kernels::write_on_host(
        device_, parameter->slice.of(dense_.span()), [&](std::span<float> weights) {
          source.read(current_array(parameter->name), weights, parameter->dimensions);
        });
  }
  for (const auto& entry : tables_) entry.second->load(source);
  exchange();
}

}  // namespace rondo::train
