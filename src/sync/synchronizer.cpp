#include "rondo/sync/synchronizer.hpp"

#include <algorithm>

namespace rondo::sync {

Synchronizer::Synchronizer(const comm::Communicator& comm, nn::Network& network,
                           kernels::Optimizer optimizer, std::size_t bucket_bytes)
    : comm_(comm.duplicate()), network_(network), update_{.optimizer = optimizer} {
  // A bucket ends with an operation's parameters, or it would wait for the next one's too.
  std::size_t begin = 0;
  const std::size_t size = network.weights().size();
  for (const std::size_t end : network.op_boundaries()) {
    if (end == begin || ((end - begin) * sizeof(float) < bucket_bytes && end < size)) continue;
    buckets_.push_back({{begin, end}, comm::Ring(comm_, static_cast<int>(buckets_.size()) + 1)});
    begin = end;
  }
  const std::size_t kinds = kernels::state_names(optimizer).size();
  state_storage_.reset(std::max<std::size_t>(kinds, 1) * size);
  std::ranges::fill(state_storage_, 0.0F);
  state_ = {state_storage_.data(), kinds, size};
}

void Synchronizer::begin_step(const kernels::Update& update) {
  update_ = update;
  for (Bucket& bucket : buckets_) bucket.stage = Stage::waiting;
}

void Synchronizer::gradients_ready(std::size_t count) {
  for (Bucket& bucket : buckets_) {
    if (bucket.stage != Stage::waiting || bucket.slice.end > count) continue;
    bucket.ring.start_reduce_scatter(bucket.slice.of(network_.gradients()));
    bucket.stage = Stage::reducing;
  }
  advance_all();
}

void Synchronizer::update_rows(std::span<const RowGradients> rows) {
  for (const RowGradients& entry : rows) {
    entry.store->apply(entry.gradients, update_, [&] { advance_all(); });
  }
}

void Synchronizer::finish_step() {
  comm_.wait_until([&] { return advance_all(); }, [] { return "the ring's neighbours"; });
}

bool Synchronizer::advance_all() {
  bool all_done = true;
  for (Bucket& bucket : buckets_) all_done &= advance(bucket);
  return all_done;
}

bool Synchronizer::advance(Bucket& bucket) {
  if (bucket.stage == Stage::reducing && bucket.ring.advance()) {
    update_and_spread(bucket);
    bucket.stage = Stage::gathering;
  }
  if (bucket.stage == Stage::gathering && bucket.ring.advance()) bucket.stage = Stage::done;
  return bucket.stage == Stage::done;
}

void Synchronizer::update_and_spread(Bucket& bucket) {
  const Range own = comm::own_segment(comm_, bucket.slice);
  const bool in_bf16 = network_.precision() == Precision::bf16;
  const std::span<BFloat16> rounded = network_.rounded_weights();
  kernels::update_dense(update_, own.of(network_.weights()), own.of(network_.gradients()),
                        state_.slice_columns(own), in_bf16 ? own.of(rounded) : rounded);
  bucket.ring.start_all_gather(in_bf16
                                   ? std::as_writable_bytes(bucket.slice.of(rounded))
                                   : std::as_writable_bytes(bucket.slice.of(network_.weights())),
                               size_of(network_.precision()));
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

void Synchronizer::save(io::ArraySink& sink) {
  for (const Bucket& bucket : buckets_) {
    comm::ring_all_gather(comm_, bucket.slice.of(network_.weights()));
    for (std::size_t kind = 0; kind < state_.rows; ++kind) {
      comm::ring_all_gather(comm_, bucket.slice.of(std::span(state_.row(kind), state_.columns)));
    }
  }
  for (const nn::Parameter* parameter : network_.parameters()) {
    sink.write(io::weights_array(parameter->name), parameter->slice.of(network_.weights()),
               parameter->dimensions);
  }
  for_each_state_array([&](const auto&... array) { sink.write(array...); });
}

void Synchronizer::load(io::ArraySource& source) {
  load_weights(source, network_);
  for_each_state_array([&](const auto&... array) { source.read(array...); });
}

void load_weights(io::ArraySource& source, nn::Network& network) {
  for (const nn::Parameter* parameter : network.parameters()) {
    source.read(io::weights_array(parameter->name), parameter->slice.of(network.weights()),
                parameter->dimensions);
  }
  network.round_weights();
}

}  // namespace rondo::sync
