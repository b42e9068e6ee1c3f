#include "ctr/model/frozen_model.hpp"

namespace rondo::ctr {
namespace {

/// Returns whether an objective can train on a label. An objective that is named after no kind of
/// label takes what `binary` takes.
bool suits(const std::string& objective, const table::Label& label) {
  using enum table::Label::Kind;
  if (objective == label.objective()) return true;
  if (label.kind == multiclass) return false;
  if (objective == "regression") return true;
  if (objective == "soft") return label.kind == binary;
  return !table::Label::kinds().contains(objective) && (label.kind == binary || label.kind == soft);
}

nn::Targets targets_of(const ModelSpec& spec, const table::Transform& transform) {
  const std::vector<table::Label>& labels = transform.schema().labels;
  if (spec.objectives.size() != labels.size() || spec.target_weights.size() != labels.size())
    throw bad_input("it needs an objective and a weight for each of its {}",
                    count_of(labels.size(), "label"));
  nn::Targets targets(spec.is_funnel);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const table::LabelEncoding& fitted = transform.label_encodings()[i];
    if (!suits(spec.objectives[i], labels[i])) {
      throw bad_input("the objective {} does not suit label {}, whose schema has the objective {}",
                      quote(spec.objectives[i]), quote(labels[i].name), labels[i].objective());
    }
    targets.add({.name = labels[i].name,
                 .classes = labels[i].classes.all(),
                 .class_sizes = fitted.class_sizes,
                 .mean = fitted.mean,
                 .deviation = fitted.deviation},
                spec.objectives[i], spec.target_weights[i]);
  }
  return targets;
}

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
      targets(targets_of(spec, transform)),
      network(spec.operations, transform.shape(), precision, dropout, device,
              targets.outputs_by_target()) {
  network.require_logits();
}

DenseModel::DenseModel(io::ArraySource& source, Precision precision, kernels::Device& device)
    : DenseModel(without_weights(source, precision, device)) {
  dequantized(source)->expect(
      io::weights_array(kTableName),
      {io::ElementType::float32, {transform.table_rows(), network.table_width()}});
  network.load(source);
}

std::vector<std::string> DenseModel::output_names() const {
  std::vector<std::string> names;
  for (const table::Label& label : transform.schema().labels) {
    if (label.classes.all().empty()) names.push_back(label.name);
    for (const std::string& name : label.classes.all()) names.push_back(label.name + ':' + name);
  }
  return names;
}

FrozenModel::FrozenModel(io::ArraySource& source) : DenseModel(source, Precision::fp32) {
  if (QuantizedTable::is_in(source)) {
    quantized_.emplace(source, Range{0, transform.table_rows()});
    return;
  }
  table_.reset(transform.table_rows() * network.table_width());
  source.read_rows(io::weights_array(kTableName), 0, std::as_writable_bytes(table_.span()));
}

Predictor::Predictor(const FrozenModel& model)
    : model_(model),
      network_(model.spec.operations, model.transform.shape(), Precision::fp32, /*dropout=*/0,
               kernels::cpu(), model.targets.outputs_by_target()) {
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

void Predictor::decode_rows(const QuantizedTable& table, nn::Examples& examples) {
  const MatrixView<float> rows = matrix_in(decoded_, ids_.size(), network_.table_width());
  for (const Range used :
       {Range{0, count_ * network_.shape().singles}, Range{bag_offsets_.front(), ids_.size()}}) {
    for (std::size_t place = used.begin; place < used.end; ++place)
      table.decode(ids_[place], rows.row(place));
  }
  while (places_.size() < ids_.size())
    places_.push_back(static_cast<std::uint32_t>(places_.size()));
  examples.rows = rows;
  examples.index = std::span(places_).first(ids_.size());
}

MatrixView<const float> Predictor::predict() {
  nn::Examples examples;
  examples.floats = {floats_.data(), count_, network_.shape().numbers};
  examples.rows = model_.table();
  examples.index = ids_;
  examples.bag_offsets = bag_offsets_;
  if (const auto& table = model_.quantized_table()) decode_rows(*table, examples);
  network_.forward(examples);
  return model_.targets.predict(network_.logits(), predictions_);
}

}  // namespace rondo::ctr
