#include "gnn/model/network_builder.hpp"

#include <algorithm>
#include <utility>

#include "gnn/model/halo.hpp"
#include "nn/graph/product.hpp"

namespace rondo::gnn {
namespace {

struct FreeParameter final : nn::Op {
  std::vector<nn::Parameter*> parameters() override { return {&parameter}; }
  void forward(nn::Context& /*context*/) override {}
  void backward(nn::Context& /*context*/) override {}

  nn::Parameter parameter;
};

}  // namespace

NetworkBuilder::NetworkBuilder(nn::Network& network, std::size_t types, Use use)
    : network_(network), types_(types), use_(use) {
  begin_hop({});  // The first stage works on the input nodes alone, and reads no edges.
}

Activation* NetworkBuilder::input(std::size_t type, std::size_t columns, bool is_trained) {
  return &activations_.emplace_back(
      Activation{{columns, network_.precision(), is_trained, network_.device()},
                 activations_.size(),
                 type,
                 {},
                 !is_trained});
}

void NetworkBuilder::begin_hop(Weighting weighting) {
  Stage& stage = stages_.emplace_back();
  stage.ops = {network_.op_count(), network_.op_count()};
  stage.weighting = weighting;
  stage.row_bytes.resize(types_);
  stage.sum_bytes.resize(types_);
}

Activation& NetworkBuilder::owner_of(const nn::NodeValue* value) {
  return *std::ranges::find(activations_, value,
                            [](const Activation& activation) { return &activation.value; });
}

nn::NodeValue* NetworkBuilder::use(Activation* activation) {
  std::vector<Activation*>& inputs = stages_.back().inputs;
  if (activation->stage != current_stage() && std::ranges::count(inputs, activation) == 0) {
    inputs.push_back(activation);
  }
  return &activation->value;
}

nn::NodeValue* NetworkBuilder::use_across_edges(Activation* activation) {
  Stage& stage = stages_.back();
  if (has_halos() && !stage.halos[activation->type].contains(activation->number)) {
    auto halo = std::make_unique<Halo>(activation->value, activation->is_constant);
    stage.halos[activation->type][activation->number] = halo.get();
    network_.add_op(std::move(halo));
    ++stage.ops.end;
  }
  return use(activation);
}

nn::Term NetworkBuilder::own_row(Activation* input, std::string name) {
  stages_.back().own_row_types.insert(input->type);
  return {use(input), {current_stage(), input->type, /*is_own_rows=*/true}, std::move(name)};
}

nn::Term NetworkBuilder::neighbours(std::size_t relation, Activation* input, std::string name) {
  stages_.back().relations.insert(relation);
  return {use_across_edges(input), {current_stage(), relation}, std::move(name)};
}

void NetworkBuilder::multiply_first(std::span<const PlannedTerm> terms) {
  if (use_ != Use::inference || !stages_.back().ops.empty()) return;
  // This is the total width of each input's products. A term without a weight needs all columns.
  std::map<const nn::NodeValue*, std::size_t> widths;
  for (const PlannedTerm& planned : terms) widths[planned.term->input] += planned.columns;

  // The stage is set aside, so that the products go to the end of the one before.
  Stage stage = std::move(stages_.back());
  stages_.pop_back();
  for (const auto& [term, layer, columns] : terms) {
    Activation& input = owner_of(term->input);
    const std::size_t bytes = input.value.columns() * size_of(input.value.precision());
    const bool is_narrower = 2 * widths[term->input] <= input.value.columns() &&
                             widths[term->input] * sizeof(float) < bytes;
    if (input.stage != current_stage() || !is_narrower) continue;
    Activation* product =
        convolve(input.type, columns,
                 {.name = layer, .terms = {own_row(&input, std::exchange(term->name, ""))}},
                 /*keeps_fp32=*/true);
    term->input = &product->value;
    std::erase(stage.inputs, &input);
    stage.inputs.push_back(product);
  }
  stage.ops = {network_.op_count(), network_.op_count()};
  stages_.push_back(std::move(stage));
}

Activation* NetworkBuilder::add_activation(std::size_t type, std::size_t columns, bool keeps_fp32,
                                           bool wants_gradient) {
  ++stages_.back().ops.end;
  const Precision precision = keeps_fp32 ? Precision::fp32 : network_.precision();
  stages_.back().row_bytes[type] += columns * size_of(precision);
  return &activations_.emplace_back(
      Activation{{columns, precision, wants_gradient, network_.device()},
                 activations_.size(),
                 type,
                 current_stage()});
}

Activation* NetworkBuilder::convolve(std::size_t type, std::size_t columns, nn::Convolution layer,
                                     bool keeps_fp32) {
  const auto is_trained = [](const nn::Term& term) {
    return !term.name.empty() || term.input->wants_gradient();
  };
  Activation* output = add_activation(type, columns, keeps_fp32,
                                      layer.bias || std::ranges::any_of(layer.terms, is_trained));
  output->is_constant = !output->value.wants_gradient() && layer.dropout == 0;
  std::size_t bytes = 0;
  for (const nn::Term& term : layer.terms) {
    if (is_trained(term)) bytes += term.input->columns() * size_of(network_.precision());
  }
  stages_.back().sum_bytes[type] += bytes;
  if (layer.layer_norm) bytes += columns * sizeof(float);
  stages_.back().row_bytes[type] += bytes;
  layer.has_constant_inputs = std::ranges::all_of(
      layer.terms, [&](const nn::Term& term) { return owner_of(term.input).is_constant; });
  layer.nodes = {current_stage(), type};
  nn::convolve(network_, std::move(layer), output->value);
  return output;
}

Activation* NetworkBuilder::attend(std::size_t relation, Activation* sources, Activation* targets,
                                   nn::Attention layer) {
  layer.sources = use_across_edges(sources);
  layer.targets = use(targets);
  stages_.back().attends = true;
  Activation* output = add_activation(targets->type, targets->value.columns(), true, true);
  layer.nodes = {current_stage(), targets->type};
  layer.edges = {current_stage(), relation};
  stages_.back().relations.insert(relation);
  nn::attend(network_, std::move(layer), output->value);
  return output;
}

Activation* NetworkBuilder::multiply(Activation* first, Activation* second) {
  Activation* output = add_activation(first->type, first->value.columns(), true, true);
  nn::multiply(network_, first->value, second->value, output->value);
  return output;
}

nn::Parameter* NetworkBuilder::add_free_parameter(nn::Parameter parameter) {
  auto op = std::make_unique<FreeParameter>();
  nn::Parameter& added = op->parameter = std::move(parameter);
  network_.add_op(std::move(op));
  ++stages_.back().ops.end;
  return &added;
}

}  // namespace rondo::gnn
