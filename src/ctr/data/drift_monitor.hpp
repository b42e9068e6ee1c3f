// Warns of the columns whose values are unlike those that a model was trained on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ctr/data/row_sampler.hpp"

namespace rondo::ctr {

class DriftMonitor {
 public:
  /// Both arguments must outlive it. It does nothing if the transform has no statistics.
  DriftMonitor(const comm::Communicator& world, const table::Transform& transform);

  /// Threads may call this concurrently, each with its own number.
  void add(std::size_t thread, const table::Row& row) {
    if (!transform_.record().statistics.empty()) sampler_.add(thread, numbers_[thread].next++, row);
  }
  /// Collective. Logs one warning for each column that has drifted in the log of this name.
  void warn(const std::string& name) &&;

 private:
  struct alignas(64) Numbering {
    std::uint64_t next = 0;
  };

  const comm::Communicator& world_;
  const table::Transform& transform_;
  RowSampler sampler_;
  std::vector<Numbering> numbers_;  // Each thread of each rank numbers its rows in its own range.
};

}  // namespace rondo::ctr
