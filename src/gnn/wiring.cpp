#include "rondo/gnn/wiring.hpp"

#include <algorithm>

namespace rondo::gnn {

Wiring::Wiring(nn::Network& network, std::size_t types) : network_(network) {
  stages_.emplace_back().targets.resize(types);
}

Signal* Wiring::input(std::size_t type, std::size_t columns, bool is_trained) {
  return &signals_.emplace_back(Signal{{columns, network_.precision(), is_trained}, type, {}});
}

void Wiring::begin_hop(Weighting weighting) {
  Stage& stage = stages_.emplace_back();
  stage.ops = {network_.op_count(), network_.op_count()};
  stage.weighting = weighting;
  stage.targets.resize(stages_.front().targets.size());
}

nn::NodeValue* Wiring::use(Signal* signal) {
  std::vector<Signal*>& inputs = stages_.back().inputs;
  if (signal->stage != stages_.size() - 1 && std::ranges::count(inputs, signal) == 0) {
    inputs.push_back(signal);
  }
  return &signal->value;
}

nn::Term Wiring::own_row(Signal* input, std::string name) {
  return {use(input), &stages_.back().own_rows[input->type], std::move(name)};
}

nn::Term Wiring::neighbours(std::size_t relation, Signal* input, std::string name) {
  return {use(input), &stages_.back().neighbours[relation], std::move(name)};
}

Signal* Wiring::add_signal(std::size_t type, std::size_t columns, bool is_wide,
                           bool wants_gradient) {
  ++stages_.back().ops.end;
  const Precision precision = is_wide ? Precision::fp32 : network_.precision();
  return &signals_.emplace_back(
      Signal{{columns, precision, wants_gradient}, type, stages_.size() - 1});
}

Signal* Wiring::convolve(std::size_t type, std::size_t columns, nn::Convolution layer,
                         bool is_wide) {
  const auto is_trained = [](const nn::Term& term) {
    return !term.name.empty() || term.input->wants_gradient();
  };
  Signal* output = add_signal(type, columns, is_wide,
                              layer.bias || std::ranges::any_of(layer.terms, is_trained));
  layer.nodes = &stages_.back().targets[type];
  nn::convolve(network_, std::move(layer), output->value);
  return output;
}

Signal* Wiring::attend(std::size_t relation, Signal* input, nn::Attention layer) {
  Signal* output = add_signal(input->type, input->value.columns(), true, true);
  layer.nodes = &stages_.back().targets[input->type];
  layer.edges = &stages_.back().neighbours[relation];
  layer.input = use(input);
  nn::attend(network_, std::move(layer), output->value);
  return output;
}

}  // namespace rondo::gnn
