#include "ctr/data/drift_monitor.hpp"

#include <utility>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace rondo::ctr {

DriftMonitor::DriftMonitor(const comm::Communicator& world, const table::Transform& transform)
    : world_(world), transform_(transform), sampler_(transform.schema()), numbers_(thread_count()) {
  const auto rank = static_cast<std::uint64_t>(world.rank());
  for (std::size_t thread = 0; thread < numbers_.size(); ++thread) {
    numbers_[thread].next = (rank << 48U) + (thread << 36U);
  }
}

void DriftMonitor::warn(const std::string& name) && {
  const table::StatisticsByColumn& training = transform_.record().statistics;
  if (training.empty()) return;
  const table::StatisticsByColumn now = std::move(sampler_).finish(
      world_, transform_,
      [&](std::size_t field, RowId row) { return row == transform_.rare_row(field); });
  for (const table::Column& column : transform_.schema().columns()) {
    if (!training.contains(column.name) || !now.contains(column.name)) continue;
    const std::string change = describe_drift(training.at(column.name), now.at(column.name));
    if (!change.empty()) log::warning("{}: column {} {}", name, quote(column.name), change);
  }
}

}  // namespace rondo::ctr
