// Saves and restores the whole state of a run: its progress, the task's state, the weights and the
// optimiser's state. A checkpoint is one file that the site's rank 0 writes to the site's folder.
#pragma once

#include <cstddef>

#include "io/run_files.hpp"
#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/run_folder.hpp"

namespace rondo::train {

class Checkpoints : RunParts {
 public:
  /// Collective. Locks the output folder. Throws if the sites differ in any setting that is fixed
  /// on resume.
  explicit Checkpoints(const RunParts& parts);

  io::Path path_of(std::size_t step) const { return folder_.checkpoint(step); }

  /// Returns the path of the run's JSON log. Call it after `open_folder`.
  io::Path run_log_path() const { return folder_.path_to_write(io::kRunLogName); }
  /// Collective. Returns whether the folder still holds the run that --overwrite is to replace.
  bool keeps_earlier_run() const;

  /// Collective. Loads the newest intact checkpoint if the run resumes, and returns the progress to
  /// start from. It changes no file.
  Progress restore();
  /// Collective. Prepares the folder for writing. Call it between `restore` and the first `save`.
  void open_folder(const Progress& progress, const RunFolder::Callback& on_takeover);
  /// Collective. Writes a checkpoint at every site, and then removes old ones.
  void save(Progress progress);
  /// Collective within this site. Writes a checkpoint without the other sites, which cannot be
  /// reached. Only a job that resumes at fewer or other sites can use it.
  void save_alone(Progress progress);

 private:
  Settings fixed_settings() const;
  std::string validation_digest();
  Progress::SiteState site_state() const;
  void write(const Progress& progress);

  std::optional<Progress> load_newest(const std::string& digest);
  void revalidate_best(Progress& stored);
  void require_same_run(const Progress& stored, const std::string& origin) const;

  const comm::Communicator& job_ = sites.job.world;
  const comm::Communicator& site_ = sites.here.world;
  RunFolder folder_;
};

}  // namespace rondo::train
