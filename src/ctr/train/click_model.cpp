#include "ctr/train/click_model.hpp"

#include <numeric>

#include "core/log.hpp"

namespace rondo::ctr {
namespace {

store::TableShape table_shape(const ModelSpec& spec, const table::Transform& transform) {
  return {kTableName, transform.table_rows(), spec.table_width()};
}

}  // namespace

ClickModel::ClickModel(const comm::Communicator& comm, ModelSpec spec, table::Transform transform,
                       Precision precision, kernels::Optimizer optimizer, const Random& random,
                       const TrainingOptions& training)
    : spec_(std::move(spec)),
      transform_(std::move(transform)),
      training_(training),
      table_(comm, table_shape(spec_, transform_), optimizer, training.table),
      net_(spec_, transform_.shape(), precision, training.dropout) {
  net_.network.initialize(random);
  table_.initialize(random, static_cast<float>(training.embedding_deviation));
  share_batches_with(comm);
  log_shape();
}

ClickModel::ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision)
    : spec_(ModelSpec::load(source)),
      transform_(table::Transform::load(source)),
      table_(comm, table_shape(spec_, transform_), std::nullopt),
      net_(spec_, transform_.shape(), precision) {
  table_.load(source);
  net_.network.initialize(Random(0));
  net_.network.load_weights(source);
  log_shape();
}

void ClickModel::log_shape() const {
  std::string sizes;
  for (const auto& [flag, value] : spec_.settings()) {
    if (flag != "model" && value != "off") sizes += fmt::format(", {} {}", flag, value);
  }
  log::info("model {}: {}, a table of {} × {}{}", spec_.name, transform_.describe(),
            fmt::group_digits(transform_.table_rows()), spec_.table_width(), sizes);
}

void ClickModel::adopt_weights(io::ArraySource& source, const table::Transform& theirs) {
  const bool has_same_rows = theirs.table_rows() == transform_.table_rows();
  table_.adopt_weights(source, has_same_rows ? std::vector<RowId>() : transform_.rows_in(theirs));
  net_.network.load_weights(source);
}

void ClickModel::share_batches_with(const comm::Communicator& comm) {
  if (!spec_.batch_norm) return;
  net_.examples.sum_over_batch = [ranks = comm.duplicate()](std::span<double> values) {
    ranks.sum(values);
  };
}

void ClickModel::feed(const Batch& batch) {
  const IndexedRows rows = table_.gather(batch.ids);
  keys_.resize(batch.labels.size());
  std::iota(keys_.begin(), keys_.end(), static_cast<std::uint32_t>(batch.first_example));
  nn::Examples& examples = net_.examples;
  examples.rows = rows.table.as<const float>();
  examples.index = {rows.index, rows.count};
  examples.floats = batch.floats;
  examples.keys = keys_;
  examples.row_gradients = matrix_in(gradient_storage_, rows.table.rows, rows.table.columns);
  row_gradients_.gradients = examples.row_gradients;
}

std::span<const float> ClickModel::predict(const Batch& batch) {
  feed(batch);
  net_.network.forward();
  return loss_.predict();
}

}  // namespace rondo::ctr
