#include "sync/synchronizer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/ranges.h>

#include "comm/memory_limit.hpp"
#include "core/text.hpp"

namespace rondo::sync {

StepTotals StepTotals::summed_over(const comm::Communicator& comm) const {
  std::array sums{loss, stops, seconds};
  comm.sum(sums);
  return {sums[0], sums[1], sums[2]};
}

Synchronizer::Synchronizer(comm::Reducer reducer, nn::Network& network,
                           kernels::Optimizer optimizer, std::size_t bucket_bytes)
    : reducer_(std::move(reducer)), network_(network), update_{.optimizer = optimizer} {
  // A bucket ends with an operation's parameters, or it would wait for the next one's too.
  std::size_t begin = 0;
  const std::size_t size = network.weights().size();
  for (const std::size_t end : network.op_boundaries()) {
    if (end == begin || ((end - begin) * sizeof(float) < bucket_bytes && end < size)) continue;
    buckets_.push_back({{begin, end}, reducer_.plan(end - begin)});
    begin = end;
  }
  const std::size_t kinds = kernels::state_names(optimizer).size();
  const std::size_t state_size = std::max<std::size_t>(kinds, 1) * size;
  comm::require_memory(reducer_.comm(), reducer_.comm().split_by_host(), state_size * sizeof(float),
                       "the optimiser's state for a network of " + count_of(size, "weight"),
                       "make the network smaller, or use more memory or fewer ranks on a host");
  state_storage_.reset(state_size);
  std::ranges::fill(state_storage_, 0.0F);
  state_ = {state_storage_.data(), kinds, size};
}

std::string Synchronizer::describe() const {
  std::map<std::string, std::size_t> counts;
  for (const Bucket& bucket : buckets_) ++counts[bucket.reduction->name()];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts)
    parts.push_back(count_of(count, "bucket") + " by " + name);
  return fmt::to_string(fmt::join(parts, ", "));
}

void Synchronizer::clip_at(double norm) {
  max_norm_ = norm;
  hold_updates();
  for (Bucket& bucket : buckets_) {
    const Range own = bucket.reduction->own();
    bucket.sharers = std::ranges::count(comm::all_gather(reducer_.comm(), own), own);
  }
}

void Synchronizer::begin_step(const kernels::Update& update) {
  update_ = update;
  for (Bucket& bucket : buckets_) bucket.stage = Stage::waiting;
}

void Synchronizer::gradients_ready(std::size_t count) {
  for (Bucket& bucket : buckets_) {
    if (bucket.stage != Stage::waiting || bucket.slice.end > count) continue;
    bucket.reduction->start_sum(bucket.slice.of(network_.gradients()));
    bucket.stage = Stage::summing;
  }
  advance_all();
}

void Synchronizer::update_rows(std::span<const RowGradients> rows) {
  for (const RowGradients& entry : rows) {
    take_rows(*entry.table, entry.table->sum_gradients(entry.gradients, [&] { advance_all(); }));
  }
}

void Synchronizer::take_rows(store::ShardedTable& table, const store::OwnRows& gradients) {
  if (!holds_updates_) return table.apply(gradients, update_);
  held_rows_.emplace_back(&table, gradients);
}

StepTotals Synchronizer::finish_step(const StepTotals& mine) {
  wait_for_buckets();
  if (holds_updates_) update_held();
  return mine.summed_over(reducer_.comm());
}

double Synchronizer::held_norm() const {
  double squares = 0;
  for (const Bucket& bucket : buckets_) {
    const auto own = bucket.reduction->own().of(bucket.slice.of(network_.gradients()));
    squares +=
        kernels::sum_of_squares({own.data(), 1, own.size()}) / static_cast<double>(bucket.sharers);
  }
  for (const auto& [table, rows] : held_rows_) squares += kernels::sum_of_squares(rows.values);
  return std::sqrt(comm::sum(reducer_.comm(), squares));
}

void Synchronizer::update_held() {
  if (max_norm_ > 0) {
    // As in `torch.nn.utils.clip_grad_norm_`.
    update_.gradient_scale = static_cast<float>(std::min(1.0, max_norm_ / (held_norm() + 1e-6)));
  }
  for (Bucket& bucket : buckets_) update_and_spread(bucket);
  for (const auto& [table, rows] : held_rows_) table->apply(rows, update_);
  held_rows_.clear();
  wait_for_buckets();
}

void Synchronizer::wait_for_buckets() {
  reducer_.comm().wait_until([&] { return advance_all(); });
}

bool Synchronizer::advance_all() {
  bool all_done = true;
  for (Bucket& bucket : buckets_) all_done &= advance(bucket);
  return all_done;
}

bool Synchronizer::advance(Bucket& bucket) {
  if (bucket.stage == Stage::summing && bucket.reduction->advance()) {
    bucket.stage = Stage::held;
    if (!holds_updates_) update_and_spread(bucket);
  }
  if (bucket.stage == Stage::spreading && bucket.reduction->advance()) bucket.stage = Stage::done;
  return bucket.stage == Stage::done || bucket.stage == Stage::held;
}

void Synchronizer::update_and_spread(Bucket& bucket) {
  const Range own = bucket.reduction->own().moved_by(bucket.slice.begin);
  const bool in_bf16 = network_.precision() == Precision::bf16;
  const std::span<BFloat16> rounded = network_.rounded_weights();
  kernels::update_dense(update_, own.of(network_.weights()), own.of(network_.gradients()),
                        state_.slice_columns(own), in_bf16 ? own.of(rounded) : rounded);
  bucket.reduction->start_spread(in_bf16
                                     ? std::as_writable_bytes(bucket.slice.of(rounded))
                                     : std::as_writable_bytes(bucket.slice.of(network_.weights())));
  bucket.stage = Stage::spreading;
}

template <class Visit>
void Synchronizer::for_each_state_array(const Visit& visit) const {
  const auto names = kernels::state_names(update_.optimizer);
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    for (const nn::Parameter* parameter : network_.parameters()) {
      visit(io::optimizer_array(names[kind], parameter->name),
            parameter->slice.of(std::span(state_.row(kind), state_.columns)),
            parameter->dimensions);
    }
  }
}

void Synchronizer::spread(std::span<float> values) {
  for (const Bucket& bucket : buckets_) {
    bucket.reduction->start_spread(std::as_writable_bytes(bucket.slice.of(values)));
    reducer_.finish(*bucket.reduction);
  }
}

void Synchronizer::save(io::ArraySink& sink) {
  spread(network_.weights());
  for (std::size_t kind = 0; kind < state_.rows; ++kind) spread({state_.row(kind), state_.columns});
  for (const nn::Parameter* parameter : network_.parameters()) {
    sink.write(io::weights_array(parameter->name), parameter->slice.of(network_.weights()),
               parameter->dimensions);
  }
  for_each_state_array([&](const auto&... array) { sink.write(array...); });
}

void Synchronizer::load(io::ArraySource& source) {
  network_.reload(source);
  for_each_state_array([&](const auto&... array) { source.read(array...); });
}

}  // namespace rondo::sync
