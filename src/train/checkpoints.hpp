#pragma once

#include <cstddef>

#include "rondo/train/job.hpp"
#include "rondo/train/run_folder.hpp"

#include "progress.hpp"

namespace rondo::train {

/// Collective. Throws if the folder holds an earlier run, and the options do not say what to do.
void check_output_folder(const comm::Communicator& comm, const Options& options);

/// Saves and restores all the state of a run. The functions that are not const are collective.
class Checkpoints {
 public:
  /// Claims the output folder.
  Checkpoints(const comm::Communicator& comm, const Options& options, Task& task,
              sync::Synchronizer& synchronizer);

  io::Path path_of(std::size_t step) const { return folder_.checkpoint(step); }

  /// Loads the newest intact checkpoint if the run resumes. Changes no file.
  Progress restore();
  /// Call it between `restore` and the first `save`.
  void open_folder();
  void save(const Progress& progress);

 private:
  Settings fixed_settings() const;
  std::optional<Progress> load_newest();
  void require_same_run(const Progress& stored, const std::string& origin) const;

  const comm::Communicator& comm_;
  const Options& options_;
  Task& task_;
  sync::Synchronizer& synchronizer_;
  RunFolder folder_;
};

}  // namespace rondo::train
