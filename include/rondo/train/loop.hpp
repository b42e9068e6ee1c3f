// The one training loop: steps, validation, early stopping, checkpoints and resume, for every task.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rondo/comm/communicator.hpp"
#include "rondo/io/file.hpp"
#include "rondo/train/summary.hpp"
#include "rondo/train/task.hpp"

namespace rondo::train {

struct Options {
  io::Path output_dir = "models";
  std::size_t batch_size = 1000;  ///< Over all ranks.
  // The run ends at whichever of these comes first. 0 turns one off.
  std::size_t passes = 10;
  std::size_t max_steps = 0;
  std::size_t patience = 0;  ///< Passes without a better validation score.
  bool skips_validation = false;

  kernels::Optimizer optimizer = kernels::Optimizer::adam;
  double learning_rate = 1e-3;
  double weight_decay = 0;
  std::uint64_t seed = 0;
  std::optional<Precision> precision;  ///< None picks the faster.

  std::size_t checkpoint_every = 0;  ///< Steps.
  std::size_t log_every = 100;
  bool resume = false;
  bool overwrite = false;
  std::string settings_text;  ///< Kept in the run's folder.
};

/// Collective. Logs the choice: bf16 if every rank's support for it is enough to speed the job up.
Precision choose_precision(const comm::Communicator& comm, std::optional<Precision> wanted,
                           kernels::Bf16Support enough = kernels::Bf16Support::native);

/// Collective. Throws if `run` would refuse the output folder; call it before slow preparations.
void check_output_folder(const comm::Communicator& comm, const Options& options);

/// Collective. `timer` holds the time that the task has spent on its training data so far.
Summary run(const comm::Communicator& comm, Task& task, const Options& options, PhaseTimer timer);

}  // namespace rondo::train
