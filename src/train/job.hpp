// Does what every `train` command does, whatever its task: it locks the run's folder, restores any
// checkpoint, runs the loop, and writes the summary.
#pragma once

#include "core/stop.hpp"
#include "train/options.hpp"
#include "train/root_file.hpp"
#include "train/summary.hpp"
#include "train/weight_average.hpp"

namespace rondo::train {

struct Result {
  Summary summary;
  io::Path model_path;  ///< The best checkpoint, or the last one of a run without validation.
};

/// References to the objects that the loop, its checkpoints and its log all use.
struct RunParts {
  const comm::Sites& sites;
  std::span<const double> shares;  ///< Each site's share of the examples.
  const Options& options;
  const Settings& saved_options;       ///< All options by name, with their values in TOML.
  const options::OptionSet& declared;  ///< It says which options a resumed run must repeat.
  Task& task;
  sync::Synchronizer& synchronizer;
  /// The same object as `synchronizer` if there are several sites, or else null.
  sync::AcrossSites* across;
  WeightAverage& average;

  /// Collective. Validates the weights that the task holds, on this site's data.
  nn::Evaluation validate_task() const;
  /// Collective over the job. Returns the mean of a value over the job's sites, weighted by their
  /// examples.
  double mean_over_sites(double value) const;
};

/// A trainer constructs a `Job`, then prepares its task, and then calls `run`. A request to stop
/// that comes in between ends the command without saving.
class Job {
 public:
  /// Collective. Throws if the output folder holds files that the options do not allow the run to
  /// replace. If the job resumes a run, the options that the user has left out get that run's
  /// values. Both sets of options must outlive the job.
  Job(const comm::Cluster& cluster, const Options& options, options::OptionSet& declared);

  /// Returns the fixed settings of the run that the output folder holds, if any. This job resumes
  /// or replaces that run.
  const std::optional<Settings>& earlier_run() const { return earlier_run_; }

  bool is_resumed() const { return options_.resume && earlier_run_; }
  /// Returns a fixed setting of the run that this job resumes, or empty text.
  std::string resumed_setting(const std::string& name) const {
    return options_.resume && earlier_run_ && earlier_run_->contains(name) ? earlier_run_->at(name)
                                                                           : "";
  }
  /// Collective. Opens that run's newest intact checkpoint.
  std::unique_ptr<RootReader> open_resumed_checkpoint() const;

  const comm::Sites& sites() const { return sites_; }

  /// Returns the timer, to which the task adds the time that it spends on its data before the loop.
  PhaseTimer& timer() { return timer_; }

  /// Collective. Trains, and writes the summary and the trace. If it was asked to stop, it then
  /// throws an `Error` with `ExitCode::stopped`. `share` is the fraction of all examples that this
  /// site trains on. `on_takeover` is called as `RunFolder::open` describes.
  Result run(Task& task, double share,
             const std::function<void(const io::Path&)>& on_takeover = {});

 private:
  /// Collective over all sites. Sets up `link_`. A resumed site passes what its checkpoint has
  /// kept.
  void connect_sites(const std::string& hub_memory);

  comm::Sites sites_;
  std::unique_ptr<sync::Link> link_;  // It is null if there is only one site.
  const Options& options_;
  const options::OptionSet& declared_;
  std::optional<Settings> earlier_run_;
  Stopwatch watch_;
  PhaseTimer timer_;
  Summary summary_;
  double trace_origin_ = 0;
  std::optional<stop::Interruptible> preparations_;
};

}  // namespace rondo::train
