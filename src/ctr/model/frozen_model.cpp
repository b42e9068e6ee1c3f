#include "ctr/model/frozen_model.hpp"

#include "nn/objectives/evaluator.hpp"

namespace rondo::ctr {
namespace {

DenseModel without_weights(io::ArraySource& source, Precision precision) {
  ModelSpec spec = ModelSpec::load(source);
  table::Transform transform = table::Transform::load(source);
  try {
    return {std::move(spec), std::move(transform), precision, /*dropout=*/0};
  } catch (const Error& error) {
    throw bad_input("{}: its model is invalid: {}", source.origin(), error.what());
  }
}

}  // namespace

DenseModel::DenseModel(ModelSpec model_spec, table::Transform model_transform, Precision precision,
                       double dropout)
    : spec(std::move(model_spec)),
      transform(std::move(model_transform)),
      objective(nn::make_objective(spec.objective, {})),
      network(spec.operations, transform.shape(), precision, dropout) {
  const nn::Value& output = network.output();
  if (objective->outputs() != 1 || objective->label_columns() != 1)
    throw bad_input("the objective {} does not predict one number", quote(spec.objective));
  if (output.columns() != 1 || output.precision() != Precision::fp32)
    throw bad_input("the last operation must give 1 logit");
}

DenseModel::DenseModel(io::ArraySource& source, Precision precision)
    : DenseModel(without_weights(source, precision)) {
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
}

void Predictor::set(std::size_t index, const table::Row& row) {
  model_.transform.encode(row, floats_.span().subspan(index * floats_per_row_, floats_per_row_),
                          ids_.span().subspan(index * ids_per_row_, ids_per_row_));
}

std::span<const float> Predictor::predict(std::size_t count) {
  nn::Examples examples;
  examples.floats = {floats_.data(), count, floats_per_row_};
  examples.rows = model_.table();
  examples.index = ids_.span().first(count * ids_per_row_);
  network_.forward(examples);
  return nn::flat(nn::predict(*model_.objective, network_.logits(), predictions_).predictions);
}

}  // namespace rondo::ctr
