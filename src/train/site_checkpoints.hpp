// Which checkpoint a job resumes from. Each site has a folder and whole checkpoints of its own, so
// that one crosses the link only for a site that lacks its own.
#pragma once

#include <functional>
#include <memory>

#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/root_file.hpp"
#include "train/run_folder.hpp"

namespace rondo::train {

RunFolder folder_of_site(const Options& options, std::size_t site);

// The rest are collective on the job, and `folder` is this site's.

/// `comm::on_root` for the first rank of each site, with a fault thrown at all of them.
void on_each_site(const comm::Sites& sites, const std::function<void()>& work);

/// Throws if a folder holds an earlier run, and the options do not say what to do, or if it holds
/// other files under the names of a run's.
void check_output_folder(const comm::Sites& sites, const Options& options);
/// Those of the first site's newest checkpoint that can be read, if any. It verifies nothing.
std::optional<Settings> peek_fixed_settings(const comm::Sites& sites, const Options& options);
void require_same_at_sites(const comm::Sites& sites, const Settings& settings);

/// The newest checkpoint that all sites have, each its own, from a job like the one `now`. Null if
/// there is no recent one.
std::unique_ptr<RootReader> open_matching(const comm::Sites& sites, RunFolder& folder,
                                          const Progress::AtSite& now);
/// The first site's newest, for all. Null if there is none.
std::unique_ptr<RootReader> open_first_sites(const comm::Sites& sites, RunFolder& folder,
                                             const Options& options);
/// Throws if some site has trained by itself beyond the step that the job resumes from.
void refuse_to_drop_lone_run(const comm::Sites& sites, RunFolder& folder, std::size_t step);

}  // namespace rondo::train
