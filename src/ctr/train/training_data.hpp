// Chooses what `ctr train` trains on: the transform, the training rows and the validation rows.
//
// The transform comes from --transform, or from the run that is resumed. A warm start extends its
// model's transform by that, or else by one that it fits to the new rows. Otherwise rows in
// Criteo's form are hashed, and any other table gets a schema and a transform that is fitted to its
// training rows, as in `preprocess`.
#pragma once

#include <optional>
#include <string>

#include "ctr/data/click_log.hpp"
#include "ctr/train/trainer.hpp"
#include "train/job.hpp"

namespace rondo::ctr {

/// The setting that says whether a run holds some of its training rows out, as "on" or "off".
inline constexpr const char* kHoldOutSetting = "holding rows out for validation";

struct TrainingData {
  table::Transform transform;
  ClickLog training;
  std::optional<ClickLog> validation{};
  std::optional<ClickLog> whole{};  ///< If rows are held out of `training`, this has them too.
  /// The schema that this command has fitted the transform by, for the run's folder, if it has.
  std::string schema_text{};
};

/// Collective over the job. `start` is the transform of a warm start's model, or null. This fills
/// in the options that depend on the data.
TrainingData prepare_data(train::Job& job, TrainOptions& options,
                          const options::OptionSet& declared, const table::Transform* start);

}  // namespace rondo::ctr
