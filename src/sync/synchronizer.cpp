#include "sync/synchronizer.hpp"

#include <array>
#include <cmath>
#include <map>

#include "core/text.hpp"
#include "store/device_memory.hpp"
#include "sync/gpu_reduction.hpp"

namespace rondo::sync {

StepTotals StepTotals::summed_over(const comm::Communicator& comm) const {
  std::array sums{loss, stops, seconds};
  comm.sum(sums);
  return {sums[0], sums[1], sums[2]};
}

Synchronizer::Synchronizer(comm::Reducer reducer, nn::Network& network,
                           kernels::Optimizer optimizer, std::size_t bucket_bytes)
    : network_(network), update_{.optimizer = optimizer}, reducer_(std::move(reducer)) {
  // A bucket ends where an operation's parameters do. Otherwise it would also have to wait for the
  // backward pass of the next operation. A GPU's all-reduce does not overlap its backward pass, so
  // it takes one bucket.
  kernels::Device& device = network.device();
  std::size_t begin = 0;
  const std::size_t size = network.weights().size();
  for (const std::size_t end : network.op_boundaries()) {
    const bool is_full = device.is_cpu() && (end - begin) * sizeof(float) >= bucket_bytes;
    if (end == begin || (!is_full && end < size)) continue;
    buckets_.push_back({{begin, end},
                        device.is_cpu() ? reducer_.plan(end - begin)
                                        : plan_on_gpu(reducer_, *device.gpu(), end - begin)});
    begin = end;
  }
  const std::size_t kinds = kernels::state_names(optimizer).size();
  const std::size_t state_size = std::max<std::size_t>(kinds, 1) * size;
  store::require_memory(reducer_.comm(), device, state_size * sizeof(float),
                        "the optimiser's state for a network of " + count_of(size, "weight"),
                        "make the network smaller, or use more memory or fewer ranks on a host");
  state_storage_.reset(state_size);
  device.fill_zero(Tensor::of(state_storage_.span()));
  state_ = {state_storage_.data(), kinds, size};
}

std::string Synchronizer::describe() const {
  std::map<std::string, std::size_t> counts;
  for (const Bucket& bucket : buckets_) ++counts[bucket.reduction->name()];
  std::string text;
  for (const auto& [name, count] : counts)
    text += fmt::format("{}{} by {}", text.empty() ? "" : ", ", count_of(count, "bucket"), name);
  return text;
}

void Synchronizer::clip_gradients(double norm) {
  max_norm_ = norm;
  defers_updates_ = true;
  for (Bucket& bucket : buckets_) {
    const Range segment = bucket.segment();
    bucket.replicas = std::ranges::count(comm::all_gather(reducer_.comm(), segment), segment);
  }
}

void Synchronizer::begin_step(const kernels::Update& update) {
  update_ = update;
  for (Bucket& bucket : buckets_) bucket.stage = Stage::waiting;
}

void Synchronizer::gradients_ready(std::size_t count) {
  for (Bucket& bucket : buckets_) {
    if (bucket.stage != Stage::waiting || bucket.slice.end > count) continue;
    const std::span<float> gradients = bucket.slice.of(network_.gradients());
    bucket.reduction->start(comm::Phase::reduce_scatter, std::as_writable_bytes(gradients));
    bucket.stage = Stage::reducing;
  }
  advance();
}

void Synchronizer::update_rows(std::span<const RowGradients> rows) {
  for (const RowGradients& entry : rows) {
    apply_rows(*entry.table, entry.table->sum_gradients(entry.gradients, [&] { advance(); }));
  }
}

void Synchronizer::apply_rows(store::ShardedTable& table, const store::OwnRows& gradients) {
  if (!defers_updates_) return table.apply(gradients, update_);
  deferred_rows_.emplace_back(&table, gradients);
}

StepTotals Synchronizer::finish_step(const StepTotals& mine) {
  wait_for_buckets();
  if (defers_updates_) apply_deferred();
  return mine.summed_over(reducer_.comm());
}

double Synchronizer::deferred_norm() const {
  double squares = 0;
  for (const Bucket& bucket : buckets_) {
    const std::span<float> sums = bucket.segment().of(network_.gradients());
    squares += network_.device().sum_of_squares({sums.data(), 1, sums.size()}) /
               static_cast<double>(bucket.replicas);
  }
  for (const auto& [table, rows] : deferred_rows_)
    squares += network_.device().sum_of_squares(rows.values);
  return std::sqrt(comm::sum(reducer_.comm(), squares));
}

void Synchronizer::apply_deferred() {
  if (max_norm_ > 0) {
    // This is the formula of `torch.nn.utils.clip_grad_norm_`.
    const double scale = std::min(1.0, max_norm_ / (deferred_norm() + 1e-6));
    update_.gradient_scale = static_cast<float>(scale);
  }
  for (Bucket& bucket : buckets_) update_segment(bucket);
  for (const auto& [table, rows] : deferred_rows_) table->apply(rows, update_);
  deferred_rows_.clear();
  wait_for_buckets();
}

void Synchronizer::wait_for_buckets() {
  reducer_.comm().wait_until([&] { return advance(); });
}

bool Synchronizer::advance() {
  bool is_idle = true;
  for (Bucket& bucket : buckets_) {
    if (bucket.stage == Stage::reducing && bucket.reduction->advance()) {
      bucket.stage = Stage::deferred;
      if (!defers_updates_) update_segment(bucket);
    }
    if (bucket.stage == Stage::gathering && bucket.reduction->advance()) bucket.stage = Stage::done;
    is_idle &= bucket.stage == Stage::done || bucket.stage == Stage::deferred;
  }
  return is_idle;
}

void Synchronizer::update_segment(Bucket& bucket) {
  const Range segment = bucket.segment();
  const bool in_bf16 = network_.precision() == Precision::bf16;
  const std::span<float> weights = network_.weights();
  const std::span<BFloat16> rounded = network_.rounded_weights();
  const auto update = [&](Range range) {
    network_.device().update_dense(update_, range.of(weights), range.of(network_.gradients()),
                                   state_.slice_columns(range),
                                   in_bf16 ? range.of(rounded) : rounded);
  };
  // Batch norm's running statistics lie among the weights. Their gradient is zero, so only weight
  // decay would change them, which it must not.
  std::size_t next = segment.begin;
  for (const nn::Parameter* parameter : network_.parameters()) {
    const Range statistic = segment.intersection(parameter->slice);
    if (!parameter->is_statistic || update_.weight_decay == 0 || statistic.empty()) continue;
    update({std::exchange(next, statistic.end), statistic.begin});
  }
  update({next, segment.end});
  // In bf16, only the rounded weights travel, and a rank's other fp32 segments go out of date.
  bucket.reduction->start(comm::Phase::all_gather,
                          in_bf16 ? std::as_writable_bytes(bucket.slice.of(rounded))
                                  : std::as_writable_bytes(bucket.slice.of(weights)));
  bucket.stage = Stage::gathering;
}

void Synchronizer::all_gather(std::span<float> values) {
  for (Bucket& bucket : buckets_)
    reducer_.run(*bucket.reduction, comm::Phase::all_gather, bucket.slice.of(values));
}

void Synchronizer::save(io::ArraySink& sink) {
  gather_weights();
  kernels::Mirror mirror(network_.device());
  for (const nn::Parameter* parameter : network_.parameters())
    sink.write(io::weights_array(parameter->name), mirror.to_host(parameter->master),
               parameter->dimensions);
  for (std::size_t kind = 0; const auto& name : kernels::state_names(update_.optimizer)) {
    const std::span<float> state(state_.row(kind++), state_.columns);
    all_gather(state);
    for (const nn::Parameter* parameter : network_.parameters()) {
      sink.write(io::optimizer_array(name, parameter->name),
                 mirror.to_host(parameter->slice.of(state)), parameter->dimensions);
    }
  }
}

void Synchronizer::load_weights(io::ArraySource& source) {
  network_.reload(source);
  network_.device().fill_zero(Tensor::of(state_));
}

void Synchronizer::load(io::ArraySource& source) {
  network_.reload(source);
  for (std::size_t kind = 0; const auto& name : kernels::state_names(update_.optimizer)) {
    const std::span<float> state(state_.row(kind++), state_.columns);
    for (const nn::Parameter* parameter : network_.parameters()) {
      kernels::write_on_host(
          network_.device(), parameter->slice.of(state), [&](std::span<float> values) {
            source.read(io::optimizer_array(name, parameter->name), values, parameter->dimensions);
          });
    }
  }
}

}  // namespace rondo::sync
