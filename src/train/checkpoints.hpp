#pragma once

#include <cstddef>

#include "rondo/train/root_file.hpp"
#include "rondo/train/run_folder.hpp"

#include "progress.hpp"
#include "trainer.hpp"

namespace rondo::train {

/// Collective. Throws if the folder holds an earlier run, and the options do not say what to do.
void check_output_folder(const comm::Sites& sites, const Options& options);

/// Saves and restores all the state of a run. Each site has a folder and whole checkpoints of its
/// own, so that one crosses the link only for a site that lacks its own. The functions that are not
/// const are collective.
class Checkpoints : Trainer {
 public:
  /// Claims the output folder. Throws if the sites differ in what a resumed run could not.
  explicit Checkpoints(const Trainer& trainer);

  io::Path path_of(std::size_t step) const { return folder_.checkpoint(step); }

  /// Loads the newest intact checkpoint if the run resumes. Changes no file.
  Progress restore();
  /// Call it between `restore` and the first `save`.
  void open_folder(const Progress& progress);
  void save(Progress progress);
  /// Collective on the site alone. Only a job at fewer or other sites has use for such a
  /// checkpoint.
  void save_alone(Progress progress);

 private:
  Settings fixed_settings() const;
  std::string validation_digest();
  void require_same_at_sites();
  Progress::AtSite stamp() const;
  void write(const Progress& progress);

  std::optional<Progress> load_newest();
  /// The newest checkpoint that all sites have, each its own. Null if there is no recent one.
  std::unique_ptr<RootReader> open_matching();
  /// The first site's newest, for all. Null if there is none.
  std::unique_ptr<RootReader> open_first_sites();
  void refuse_to_drop_lone_run(std::size_t step);
  void require_same_run(const Progress& stored, const std::string& origin) const;

  const comm::Communicator& job_ = sites.job.world;
  const comm::Communicator& site_ = sites.here.world;
  RunFolder folder_;
};

}  // namespace rondo::train
