#include "ctr/model/frozen_model.hpp"

#include "nn/objectives/evaluator.hpp"

namespace rondo::ctr {
namespace {

DenseModel without_weights(io::ArraySource& source, Precision precision, kernels::Device& device) {
  ModelSpec spec = ModelSpec::load(source);
  table::Transform transform = table::Transform::load(source);
  try {
    return {std::move(spec), std::move(transform), precision, /*dropout=*/0, device};
  } catch (const Error& error) {
    throw bad_input("{}: its model is invalid: {}", source.origin(), error.what());
  }
}

}  // namespace

DenseModel::DenseModel(ModelSpec model_spec, table::Transform model_transform, Precision precision,
                       double dropout, kernels::Device& device)
    : spec(std::move(model_spec)),
      transform(std::move(model_transform)),
      objective(nn::make_objective(spec.objective, {})),
      network(spec.operations, transform.shape(), precision, dropout, device) {
  const nn::Value& output = network.output();
  if (objective->outputs() != 1 || objective->label_columns() != 1)
    throw bad_input("the objective {} does not predict one number", quote(spec.objective));
  if (output.columns() != 1 || output.precision() != Precision::fp32)
    throw bad_input("the last operation must give 1 logit");
}

DenseModel::DenseModel(io::ArraySource& source, Precision precision, kernels::Device& device)
    : DenseModel(without_weights(source, precision, device)) {
  source.expect(io::weights_array(kTableName),
                {io::ElementType::float32, {transform.table_rows(), network.table_width()}});
  network.load(source);
}

FrozenModel::FrozenModel(io::ArraySource& source)
    : DenseModel(source, Precision::fp32), table_(transform.table_rows() * network.table_width()) {
  source.read_rows(io::weights_array(kTableName), 0, std::as_writable_bytes(table_.span()));
}

Predictor::Predictor(const FrozenModel& model)
    : model_(model), network_(model.spec.operations, model.transform.shape(), Precision::fp32) {
  network_.share_weights(model.network);
  clear();
}

void Predictor::clear() {
  count_ = 0;
  ids_.resize(kMaxRows * network_.shape().singles);
  bag_offsets_.assign(1, ids_.size());
}

void Predictor::add(const table::Row& row) {
  const InputShape& shape = network_.shape();
  model_.transform.encode_singles(row,
                                  floats_.span().subspan(count_ * shape.numbers, shape.numbers),
                                  std::span(ids_).subspan(count_ * shape.singles, shape.singles));
  for (std::size_t bag = 0; bag < shape.bags.size(); ++bag) {
    model_.transform.encode_bag(row, bag, ids_);
    bag_offsets_.push_back(ids_.size());
  }
  ++count_;
}

std::span<const float> Predictor::predict() {
  nn::Examples examples;
  examples.floats = {floats_.data(), count_, network_.shape().numbers};
  examples.rows = model_.table();
  examples.index = ids_;
  examples.bag_offsets = bag_offsets_;
  network_.forward(examples);
  return nn::flat(nn::predict(*model_.objective, network_.logits(), predictions_).predictions);
}

}  // namespace rondo::ctr
