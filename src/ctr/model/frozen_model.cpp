#include "ctr/model/frozen_model.hpp"

namespace rondo::ctr {

DenseModel::DenseModel(io::ArraySource& source)
    : spec(ModelSpec::load(source)),
      transform(table::Transform::load(source)),
      net(spec, transform.shape(), Precision::fp32) {
  source.expect(io::weights_array(kTableName),
                {io::ElementType::float32, {transform.table_rows(), spec.table_width()}});
  net.network.initialize(Random(0));
  net.network.load_weights(source);
}

FrozenModel::FrozenModel(io::ArraySource& source)
    : DenseModel(source), table_(transform.table_rows() * spec.table_width()) {
  source.read_rows(io::weights_array(kTableName), 0, std::as_writable_bytes(table_.span()));
}

Predictor::Predictor(const FrozenModel& model)
    : model_(model),
      net_(model.spec, model.transform.shape(), Precision::fp32),
      floats_(net_.examples.shape.floats()),
      ids_(net_.examples.shape.ids()) {
  net_.network.share_weights(model.net.network);
  net_.examples.rows = model.table();
}

void Predictor::set(std::size_t place, const table::Row& row) {
  model_.transform.encode(row, all_floats_.span().subspan(place * floats_, floats_),
                          all_ids_.span().subspan(place * ids_, ids_));
}

std::span<const float> Predictor::predict(std::size_t count) {
  net_.examples.index = all_ids_.span().first(count * ids_);
  net_.examples.floats = {all_floats_.data(), count, floats_};
  net_.network.forward();
  return output_.predict();
}

}  // namespace rondo::ctr
