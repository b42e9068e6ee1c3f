#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/timer.hpp"
#include "io/file.hpp"
#include "nn/objectives/evaluation.hpp"

namespace rondo::train {

/// What a command did, for `--summary` (docs/commands.md).
struct Summary {
  std::size_t steps = 0;
  std::size_t examples = 0;
  PhaseTimer::Totals phase_seconds;  ///< Together, the time that the rate is taken over.
  std::map<std::string, double> figures;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::string> names;
  nn::Diagnosis diagnosis;

  /// Adds the loss, the scores that are defined, and all else that a test has found.
  void add(const nn::Evaluation& evaluation);
  double examples_per_second() const;

  /// Collective. Writes JSON, with the command's `seconds` and peak memory. No path, no file.
  void write(const comm::Communicator& comm, const io::Path& path, double seconds) const;
};

}  // namespace rondo::train
