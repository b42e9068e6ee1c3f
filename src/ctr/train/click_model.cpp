#include "ctr/train/click_model.hpp"

#include "core/log.hpp"

namespace rondo::ctr {

ClickModel::ClickModel(const comm::Communicator& comm, DenseModel dense,
                       kernels::Optimizer optimizer, const Random& random,
                       const train::EmbeddingOptions& embeddings)
    : DenseModel(std::move(dense)),
      table(comm, {kTableName, transform.table_rows(), network.table_width()}, optimizer,
            embeddings.updates) {
  network.initialize(random);
  table.initialize(random, static_cast<float>(embeddings.initial_deviation));
  sync_batch_norm_over(comm);
  log_shape();
}

ClickModel::ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision)
    : DenseModel(source, precision),
      table(comm, {kTableName, transform.table_rows(), network.table_width()}, std::nullopt) {
  table.load(source);
  log_shape();
}

void ClickModel::log_shape() const {
  std::string sizes;
  for (const auto& [flag, value] : spec.options.settings()) {
    if (flag != "model" && value != "off") sizes += fmt::format(", {} {}", flag, value);
  }
  log::info("model {}: {}, a table of {} × {}{}", spec.options.name, transform.describe(),
            fmt::group_digits(transform.table_rows()), network.table_width(), sizes);
}

void ClickModel::start_at(double mean_label) {
  // The parameters are in backward order, so the first single bias is one of the final logit's.
  const auto bias = std::ranges::find_if(network.parameters(), [](const nn::Parameter* parameter) {
    return parameter->master.size() == 1 && parameter->name.ends_with("/bias");
  });
  if (bias == network.parameters().end()) return;
  (*bias)->master.front() = static_cast<float>(objective->logit_of(mean_label));
  network.round_weights();
}

void ClickModel::adopt_weights(io::ArraySource& source, const table::Transform& stored) {
  const bool has_same_rows = stored.table_rows() == transform.table_rows();
  table.adopt_weights(source, has_same_rows ? std::vector<RowId>() : transform.rows_in(stored));
  network.reload(source);
}

void ClickModel::sync_batch_norm_over(const comm::Communicator& comm) {
  if (std::ranges::none_of(network.parameters(), &nn::Parameter::is_statistic)) return;
  network.sum_over_batch_with(
      [ranks = comm.duplicate()](std::span<double> values) { ranks.sum(values); });
}

nn::Examples ClickModel::gather(const Batch& batch) {
  const IndexedRows rows = table.gather(batch.ids.span());
  nn::Examples examples;
  examples.floats = batch.float_rows();
  examples.rows = rows.table.as<const float>();
  examples.index = {rows.index, rows.count};
  examples.bag_offsets = batch.bag_offsets;
  examples.positions = batch.positions;
  return examples;
}

}  // namespace rondo::ctr
