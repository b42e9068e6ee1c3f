#include "ctr/train/click_model.hpp"

#include <cmath>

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
  table.load(*dequantized(source));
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

void ClickModel::start_at_mean_labels(const RowCounts& rows) {
  std::vector<float> biases;
  double rate_before = 1;
  for (std::size_t i = 0; const table::LabelEncoding& label : transform.label_encodings()) {
    const nn::Objective& objective = *targets.entries()[i++].objective;
    double mean = label.mean;
    if (rows.has_clicks) mean = static_cast<double>(rows.clicks) / static_cast<double>(rows.rows);
    if (targets.is_funnel()) {
      const double rate = mean * label.present;
      mean = std::clamp(rate / std::exchange(rate_before, rate), 1e-6, 1 - 1e-6);
    }
    if (label.class_sizes.empty()) biases.push_back(static_cast<float>(objective.logit_of(mean)));
    for (const std::size_t size : label.class_sizes) {
      const auto largest = static_cast<float>(std::ranges::max(label.class_sizes));
      biases.push_back(std::log((static_cast<float>(size) + 1) / (largest + 1)));
    }
  }
  network.set_output_biases(biases);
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
