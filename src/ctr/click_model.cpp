#include "rondo/ctr/click_model.hpp"

#include <fmt/ranges.h>

#include "rondo/core/log.hpp"

namespace rondo::ctr {
namespace {

constexpr float kEmbeddingDeviation = 0.01F;

store::TableShape table_shape(const clicks::ModelSpec& spec, const clicks::Transform& transform) {
  return {"embedding", transform.table_rows(), spec.embedding_size};
}

}  // namespace

ClickModel::ClickModel(const comm::Communicator& comm, clicks::ModelSpec spec,
                       clicks::Transform transform, Precision precision,
                       kernels::Optimizer optimizer, const Random& random)
    : spec_(std::move(spec)),
      transform_(std::move(transform)),
      table_(comm, table_shape(spec_, transform_), optimizer),
      network_(precision),
      loss_(clicks::wire_model(network_, spec_, transform_.shape(), input_)) {
  network_.initialize(random);
  table_.initialize(random, kEmbeddingDeviation);
  log_shape();
}

ClickModel::ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision)
    : spec_(clicks::ModelSpec::load(source)),
      transform_(clicks::Transform::load(source)),
      table_(comm, table_shape(spec_, transform_), std::nullopt),
      network_(precision),
      loss_(clicks::wire_model(network_, spec_, transform_.shape(), input_)) {
  table_.load(source);
  network_.initialize(Random(0));
  sync::load_weights(source, network_);
  log_shape();
}

void ClickModel::log_shape() const {
  log::info("model {}: {}, a table of {} × {}, hidden layers {}", spec_.name, transform_.describe(),
            fmt::group_digits(transform_.table_rows()), spec_.embedding_size,
            fmt::join(spec_.hidden, ", "));
}

void ClickModel::feed(const Batch& batch) {
  const IndexedRows rows = table_.gather(batch.ids);
  input_ = {rows.table.as<const float>(),
            {rows.index, rows.count},
            batch.floats,
            matrix_in(gradient_storage_, rows.table.rows, spec_.embedding_size)};
  row_gradients_.gradients = input_.row_gradients;
}

std::span<const float> ClickModel::predict(const Batch& batch) {
  feed(batch);
  network_.forward();
  return loss_.predict();
}

}  // namespace rondo::ctr
