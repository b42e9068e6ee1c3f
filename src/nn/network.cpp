#include "nn/network.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/machine.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "kernels/host_access.hpp"

namespace rondo::nn {

void Op::export_to_onnx(OnnxBuilder&) const { throw bad_input("this model cannot be exported"); }

void Network::lay_out() {
  constexpr std::size_t alignment = 32;  // This many elements fill a cache line even in bf16.
  std::size_t size = 0;
  for (std::size_t op = ops_.size(); op-- > 0;) {
    for (Parameter* parameter : ops_[op]->parameters()) {
      const std::size_t count =
          std::reduce(parameter->dimensions.begin(), parameter->dimensions.end(), std::size_t{1},
                      std::multiplies());
      if (!parameter->is_stacked) size = round_up(size, alignment);
      parameter->slice = {size, size + count};
      parameters_.push_back(parameter);
      size += count;
    }
    size = round_up(size, alignment);
    op_boundaries_.push_back(size);
  }
}

void Network::bind_weights(const Network& owner) {
  for (Parameter* parameter : parameters_) {
    const Range slice = parameter->slice;
    const std::size_t columns = parameter->dimensions.back();
    void* computed = owner.weights_.data() + slice.begin;
    if (precision_ == Precision::bf16) computed = owner.rounded_.data() + slice.begin;
    parameter->weights = {computed, precision_, slice.size() / columns, columns};
    parameter->master = slice.of(owner.weights());
  }
}

void Network::allocate() {
  const std::size_t size = op_boundaries_.empty() ? 0 : op_boundaries_.back();
  // Each weight also needs a gradient. The optimiser checks the size of its own state.
  if (size > machine::memory_bytes() / (2 * sizeof(float))) {
    throw bad_input("a network of {} does not fit, since {}; make it smaller",
                    count_of(size, "weight"), machine::describe_memory());
  }
  if (kernels::Gpu* gpu = device().gpu();
      gpu != nullptr && size > gpu->free_bytes() / (3 * sizeof(float))) {
    throw bad_input(
        "a network of {} does not fit in the {} MiB that are free on the GPU; make it smaller",
        count_of(size, "weight"), gpu->free_bytes() >> 20U);
  }
  weights_.reset(size);
  gradients_.reset(size);
  rounded_.reset(precision_ == Precision::bf16 ? size : 0);
  device().fill_zero(Tensor::of(weights()));
  device().fill_zero(Tensor::of(gradients()));

  bind_weights(*this);
  for (Parameter* parameter : parameters_) {
    parameter->gradient = {gradients_.data() + parameter->slice.begin, parameter->weights.rows,
                           parameter->weights.columns};
  }
}

void Network::initialize(const Random& random) {
  lay_out();
  allocate();
  for (Parameter* parameter : parameters_) {
    const Random stream = random.fork(parameter->name);
    kernels::write_on_host(device(), parameter->master, [&](std::span<float> weights) {
      for (std::size_t i = 0; i < weights.size(); ++i)
        weights[i] =
            parameter->initial_mean + parameter->initial_bound * (2 * stream.uniform(i) - 1);
    });
  }
  round_weights();
}

void Network::load(io::ArraySource& source) {
  lay_out();
  for (const Parameter* parameter : parameters_) {
    source.expect(io::weights_array(parameter->name),
                  {io::ElementType::float32, parameter->dimensions});
  }
  allocate();
  reload(source);
}

void Network::reload(io::ArraySource& source) {
  for (const Parameter* parameter : parameters_) {
    kernels::write_on_host(device(), parameter->master, [&](std::span<float> weights) {
      source.read(io::weights_array(parameter->name), weights, parameter->dimensions);
    });
  }
  round_weights();
}

void Network::share_weights(const Network& owner) {
  lay_out();
  bind_weights(owner);
}

void Network::sum_over_batch_with(std::function<void(std::span<double>)> sum) {
  context_.sum_over_batch = [&device = device(), sum = std::move(sum)](std::span<double> values) {
    kernels::edit_on_host(device, values, sum);
  };
}

void Network::export_to_onnx(OnnxBuilder& onnx) const {
  for (const auto& op : ops_) op->export_to_onnx(onnx);
}

void Network::round_weights() {
  if (precision_ == Precision::fp32) return;
  device().convert(Tensor::of(weights()), {rounded_.data(), precision_, 1, rounded_.size()});
}

void Network::forward(const Batch& batch, Range ops) {
  context_.noise.reset();
  run(batch, ops);
}

void Network::forward_to_train(const Batch& batch, const Random& noise) {
  context_.noise = noise;
  run(batch, {0, op_count()});
}

void Network::run(const Batch& batch, Range ops) {
  context_.input = &batch;
  const std::size_t threads = device().is_cpu() ? thread_count() : 1;
  while (context_.workspaces.size() < threads) context_.workspaces.emplace_back(device());
  for (std::size_t op = ops.begin; op < ops.end; ++op) ops_[op]->forward(context_);
}

void Network::backward(const std::function<void(std::size_t)>& finished) {
  for (std::size_t done = 0; done < ops_.size(); ++done) {
    ops_[ops_.size() - 1 - done]->backward(context_);
    finished(op_boundaries_[done]);
  }
}

}  // namespace rondo::nn
