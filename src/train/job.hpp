// What every `train` command does, whatever its task: it claims the run's folder, restores any
// checkpoint, runs the loop, and writes the summary.
#pragma once

#include "core/stop.hpp"
#include "train/options.hpp"
#include "train/summary.hpp"

namespace rondo::train {

struct Result {
  Summary summary;
  io::Path model_path;  ///< The best checkpoint, or the last one of a run without validation.
};

/// What the loop, its checkpoints and its log work with.
struct RunParts {
  const comm::Sites& sites;
  std::span<const double> shares;  ///< Each site's share of the examples.
  const Options& options;
  const Settings& saved_options;  ///< All options by name, with their values in TOML.
  const Settings& fixed_options;  ///< Those that a resumed run must repeat.
  Task& task;
  sync::Synchronizer& synchronizer;
  sync::AcrossSites* across;  ///< The synchronizer again if there are several sites, or else null.

  /// Collective. Returns the mean of a value over the sites, weighted by their examples.
  double mean_over_sites(double value) const;
};

/// Make one first, then prepare the task, and then call `run`. Both calls are collective. In
/// between, a request to stop abandons the preparations.
class Job {
 public:
  /// Throws if the output folder holds files that the options do not allow the run to replace.
  Job(const comm::Cluster& cluster, const Options& options, const options::OptionSet& declared);

  /// The `Task::fixed_settings` of the run that the output folder holds, if any. This job resumes
  /// or replaces that run.
  const std::optional<Settings>& earlier_run() const { return earlier_run_; }

  const comm::Sites& sites() const { return sites_; }

  /// For the time that the task spends on its training data before the loop.
  PhaseTimer& timer() { return timer_; }

  /// Trains, and writes the summary and the trace. After an early stop, it then throws an `Error`
  /// with `ExitCode::stopped`.
  /// `share` is the fraction of all examples that this site trains on.
  Result run(Task& task, double share);

 private:
  comm::Sites sites_;
  const Options& options_;
  const options::OptionSet& declared_;
  // These are the options as the user gave them, before the task fills in any from its data.
  std::string settings_toml_;
  Settings saved_options_;
  std::optional<Settings> earlier_run_;
  Stopwatch watch_;
  PhaseTimer timer_;
  Summary summary_;
  double trace_origin_ = 0;
  std::optional<stop::Abandonable> preparations_;
};

}  // namespace rondo::train
