// The model from which --warm-start begins, for every task.
#pragma once

#include "train/job.hpp"

namespace rondo::train {

/// The setting that says which model a run has begun from. That model decides how the data are
/// encoded, so a resume must name the same one.
inline constexpr const char* kStartSetting = "the --warm-start model";
/// Returns that setting's value. `start` is null for a new model.
inline std::string identify(const RootReader* start) {
  return start == nullptr ? "none" : "one with digest " + start->digest();
}
/// Returns a value for that setting which is the same for each site's checkpoint of one run. With
/// `needs_state`, the sites must also start from the same state of the optimiser.
std::string identify_for_sites(const RootReader& start, bool needs_state);

/// Collective. Opens the model, and throws if a run in `output_dir` would replace it.
std::unique_ptr<RootReader> open_start_model(const comm::Communicator& world, const io::Path& path,
                                             const io::Path& output_dir);
/// Throws if the job resumes a run that began from another model. Call it before the data are read.
void require_same_start(const Job& job, const RootReader* start, const io::Path& output_dir);

}  // namespace rondo::train
