// Chooses the checkpoint that a job resumes from. Each site saves complete checkpoints to a folder
// of its own, so a checkpoint crosses the slow link between sites only if some site lacks a
// matching one.
#pragma once

#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/root_file.hpp"
#include "train/run_folder.hpp"

namespace rondo::train {

/// Returns the output folder itself for site 0, and its subfolder "site-N" for site N.
RunFolder folder_of_site(const Options& options, std::size_t site);

// The remaining functions are collective over the whole job. `folder` is the calling site's own.

/// Runs `work` on the first rank of each site. If it throws there, every rank of the job throws.
void on_site_roots(const comm::Sites& sites, const std::function<void()>& work);

/// Throws if a site's folder holds an earlier run and neither --resume nor --overwrite was given,
/// or if it holds another program's files under the names that a run uses.
void check_output_folder(const comm::Sites& sites, const Options& options);

/// What a checkpoint says of its run's settings. `Progress` explains the members.
struct EarlierRun {
  Settings fixed_settings;
  Settings inherited_options;
  std::string hub_memory;
};
/// Returns the settings in the first site's newest readable checkpoint, if there is one. The
/// checkpoint's digest is not verified.
std::optional<EarlierRun> peek_earlier_run(const comm::Sites& sites, const Options& options);

/// Opens each site's own checkpoint of the newest step that all sites saved together, with the
/// sites and the synchronisation method that `now` describes. Returns null if there is no recent
/// one.
std::unique_ptr<RootReader> open_common_checkpoint(const comm::Sites& sites, RunFolder& folder,
                                                   const Progress::SiteState& now);
/// Opens the first site's newest intact checkpoint for all sites. Returns null if there is none.
std::unique_ptr<RootReader> open_newest_of_first_site(const comm::Sites& sites, RunFolder& folder,
                                                      const Options& options);
/// Throws if a site has trained as a job of its own beyond `step`, because a resume from `step`
/// would discard that work.
void require_no_site_ahead(const comm::Sites& sites, RunFolder& folder, std::size_t step);

}  // namespace rondo::train
