#pragma once

#include <cstddef>

#include "io/run_files.hpp"
#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/run_folder.hpp"

namespace rondo::train {

/// Saves and restores all the state of a run, in its site's folder. The functions that are not
/// const are collective.
class Checkpoints : RunParts {
 public:
  /// Claims the output folder. Throws if the sites differ in what a resumed run could not.
  explicit Checkpoints(const RunParts& parts);

  io::Path path_of(std::size_t step) const { return folder_.checkpoint(step); }

  /// Where this command's log goes. Call it after `open_folder`.
  io::Path run_log_path() const { return folder_.path_to_write(io::kRunLogName); }
  /// Collective. Whether the run that --overwrite replaces is still there.
  bool keeps_earlier_run() const;

  /// Loads the newest intact checkpoint if the run resumes. Changes no file.
  Progress restore();
  /// Call it between `restore` and the first `save`.
  void open_folder(const std::string& settings_toml, const Progress& progress);
  void save(Progress progress);
  /// Collective on the site alone. Only a job at fewer or other sites has use for such a
  /// checkpoint.
  void save_alone(Progress progress);

 private:
  Settings fixed_settings() const;
  std::string validation_digest();
  Progress::AtSite stamp() const;
  void write(const Progress& progress);

  std::optional<Progress> load_newest(const std::string& digest);
  void score_best_again(Progress& stored);
  void require_same_run(const Progress& stored, const std::string& origin) const;

  const comm::Communicator& job_ = sites.job.world;
  const comm::Communicator& site_ = sites.here.world;
  RunFolder folder_;
};

}  // namespace rondo::train
