#include "nn/dense/dense_network.hpp"

#include <numeric>

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

DenseNetwork::DenseNetwork(const NetworkSpec& spec, InputShape shape, Precision precision,
                           double dropout, Device& device, std::vector<std::size_t> targets)
    : Network(precision, device),
      shape_(std::move(shape)),
      logit_count_(std::reduce(targets.begin(), targets.end())) {
  if (spec.empty() || spec.size() > kMaxOps)
    throw bad_input("a network has from 1 to {} operations", kMaxOps);
  BuildState state{shape_, precision, device, static_cast<float>(dropout), std::move(targets)};
  for (const OpSpec& op : spec) add_op(make_op(op, state));
  last_ = spec.back();
  output_ = state.outputs.at(last_.name);
  output_biases_ = std::move(state.output_biases);
  total_width_ = state.total_width + spec.size();  // Any operation may have a logit as well.

  // Nothing would write the gradient of an output, or of a column, that no operation reads.
  for (const OpSpec& op : std::span(spec).first(spec.size() - 1)) {
    if (!state.consumed.contains(op.name)) throw error_in(op, "nothing uses its output");
  }
  for (const auto& [first, claim] : state.table_columns) {
    if (first != table_width_) {
      throw error_in(
          *claim.reader,
          fmt::format(
              "no operation reads column {} of the embedding table, which comes before its own",
              table_width_));
    }
    table_width_ += claim.width;
  }
  if (table_width_ == 0) throw error_in(last_, "no operation reads the embedding table");
}

void DenseNetwork::require_logits() const {
  if (output_->holds_logits() && output_->columns() == logit_count_) return;
  throw error_in(last_, fmt::format("it is the last and gives {}, but the targets need {}",
                                    describe(*output_), count_of(logit_count_, "logit")));
}

void DenseNetwork::set_output_biases(std::span<const float> biases) {
  std::vector<bool> is_set(biases.size());
  for (std::size_t i = output_biases_.size(); i-- > 0;) {
    const OutputBias& bias = output_biases_[i];
    kernels::edit_on_host(device(), bias.parameter->master, [&](std::span<float> values) {
      for (std::size_t logit = bias.first; float& value : values) {
        if (!is_set[logit]) value = biases[logit];
        is_set[logit++] = true;
      }
    });
  }
  round_weights();
}

}  // namespace rondo::nn
