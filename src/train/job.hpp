// What every `train` command does, whatever its task.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "comm/reduction.hpp"
#include "core/stop.hpp"
#include "io/file.hpp"
#include "sync/across_sites.hpp"
#include "train/site_names.hpp"
#include "train/summary.hpp"
#include "train/task.hpp"

namespace rondo::train {

struct Options {
  io::Path output_dir = "models";
  std::size_t batch_size = 1000;  ///< Over all ranks.
  // The run ends at whichever of these comes first. 0 turns one off.
  std::size_t passes = 10;
  std::size_t max_steps = 0;
  bool has_set_length = false;  ///< Whether the user has set one of those two.
  std::size_t patience = 0;     ///< Passes without a better validation score.
  bool skips_validation = false;
  /// Without validation data, the task holds some of its training data out, and the run stops on
  /// that.
  bool may_hold_out = false;
  /// After so long the process stops, with the run unfinished. 0 is never.
  double max_seconds = 0;

  kernels::Optimizer optimizer = kernels::Optimizer::adam;
  double learning_rate = 1e-3;
  std::size_t warmup_steps = 0;  ///< Over which the rate rises in a line.
  double plateau_factor = 1;     ///< For the rate, after each pass that is no better than the best.
  double clip_norm = 0;          ///< 0 is none.
  double weight_decay = 0;
  std::uint64_t seed = 0;
  std::optional<Precision> precision;  ///< None picks the faster.
  comm::ReduceOptions reduce;
  SiteNames sites;
  sync::LinkOptions link;

  std::size_t checkpoint_every = 0;  ///< Steps.
  double checkpoint_seconds = 600;
  std::size_t checkpoints_kept = 2;
  bool resume = false;
  bool overwrite = false;

  std::size_t log_every = 100;
  io::Path summary_path;
  io::Path trace_path;
  // Kept in the run's folder: the flags as a config file and one by one, and the program's version.
  std::string settings_text;
  Settings flags;
  std::string version;
};

/// Make one first, then prepare the task, and then call `run`. Both calls are collective. In
/// between, a request to stop abandons the preparations.
class Job {
 public:
  /// Throws if the output folder holds files that the options do not allow the run to replace.
  Job(const comm::Cluster& cluster, const Options& options);

  /// The `Task::fixed_settings` of the run that the output folder holds, if any. This job resumes
  /// or replaces that run.
  const std::optional<Settings>& earlier_run() const { return earlier_run_; }

  const comm::Sites& sites() const { return sites_; }

  /// For the time that the task spends on its training data before the loop.
  PhaseTimer& timer() { return timer_; }

  /// Trains, and writes the summary and the trace. After an early stop, it then throws an `Error`
  /// with `ExitCode::stopped`.
  /// `share` is this site's, of the examples.
  void run(Task& task, double share);

 private:
  comm::Sites sites_;
  const Options& options_;
  std::optional<Settings> earlier_run_;
  Stopwatch watch_;
  PhaseTimer timer_;
  Summary summary_;
  double trace_origin_ = 0;
  std::optional<stop::Abandonable> preparations_;
};

}  // namespace rondo::train
