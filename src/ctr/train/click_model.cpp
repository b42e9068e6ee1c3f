#include "ctr/train/click_model.hpp"

#include "core/log.hpp"
#include "core/text.hpp"
#include "store/device_memory.hpp"

namespace rondo::ctr {

ClickModel::ClickModel(const comm::Communicator& comm, DenseModel dense,
                       kernels::Optimizer optimizer, const Random& random,
                       const train::EmbeddingOptions& embeddings)
    : DenseModel(std::move(dense)),
      table(comm, {kTableName, transform.table_rows(), network.table_width()}, optimizer,
            embeddings.updates, network.device()) {
  network.initialize(random);
  table.initialize(random, static_cast<float>(embeddings.initial_deviation));
  sync_batch_norm_over(comm);
  log_shape();
}

ClickModel::ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision,
                       kernels::Device& device)
    : DenseModel(source, precision, device),
      table(comm, {kTableName, transform.table_rows(), network.table_width()}, std::nullopt, {},
            device) {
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
  kernels::write_on_host(network.device(), (*bias)->master, [&](std::span<float> value) {
    value.front() = static_cast<float>(objective->logit_of(mean_label));
  });
  network.round_weights();
}

void ClickModel::adopt_weights(io::ArraySource& source, const table::Transform& stored) {
  const bool has_same_rows = stored.table_rows() == transform.table_rows();
  table.adopt_weights(source, has_same_rows ? std::vector<RowId>() : transform.rows_in(stored));
  network.reload(source);
}

void ClickModel::sync_batch_norm_over(const comm::Communicator& comm) {
  if (comm.size() == 1 || std::ranges::none_of(network.parameters(), &nn::Parameter::is_statistic))
    return;
  network.sum_over_batch_with(
      [ranks = comm.duplicate()](std::span<double> values) { ranks.sum(values); });
}

void ClickModel::require_room_for(const ClickLog& log, std::size_t batch_size, bool trains) const {
  if (network.device().is_cpu()) return;
  const std::size_t rows = std::min(batch_size, log.counts().rows);
  const std::size_t examples = ceil_div(rows, log.world().size());
  const std::size_t ids = examples * log.format().ids_in(log.row_bytes());
  // A value has an fp32 temporary, and in training a gradient. An id is held for two batches, and
  // sorted. An embedding is served, fetched, and in training has two gradients.
  const std::size_t floats =
      examples * (network.total_width() * (trains ? 3 : 2) + 2 * network.shape().numbers) +
      ids * (trains ? 20 : 10) +
      std::min(ids, transform.table_rows()) * network.table_width() * (trains ? 4 : 2);
  store::require_memory(log.world(), network.device(), floats * sizeof(float),
                        "a batch of " + count_of(rows, "row"), "lower --batch-size");
}

}  // namespace rondo::ctr
