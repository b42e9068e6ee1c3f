// Collects a command's results and timings, and writes them as JSON for `--summary`.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "comm/communicator.hpp"
#include "core/timer.hpp"
#include "io/file.hpp"
#include "nn/objectives/evaluation.hpp"

namespace rondo::train {

/// docs/commands.md lists the keys.
struct Summary {
  std::size_t steps = 0;
  std::size_t examples = 0;
  PhaseTimer::Totals phase_seconds;  ///< The throughput is measured over the sum of these times.
  std::map<std::string, double> figures;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::string> names;
  std::optional<nn::Evaluation> evaluation;  ///< What a test has found.

  double examples_per_second() const;

  /// Collective. Writes the JSON file, with the command's wall time and the highest peak memory of
  /// any rank. It does nothing if `path` is empty.
  void write(const comm::Communicator& comm, const io::Path& path, double seconds) const;
};

}  // namespace rondo::train
