// Decides what `ctr train` trains: the network, and each target's objective and weight.
#pragma once

#include "ctr/train/trainer.hpp"
#include "table/transform.hpp"
#include "train/job.hpp"

namespace rondo::ctr {

/// Collective over the job. Returns the network of --network, or of a resumed run that began with
/// one. It reads no rows, so a mistake in the file's form is reported at once.
std::optional<ModelSpec> own_network(const train::Job& job, TrainOptions& options,
                                     const options::OptionSet& declared);

/// Returns the built-in model that the options name, for the rows of this transform.
ModelSpec builtin_model(const ModelOptions& options, const table::Transform& transform);

/// Gives a model's targets the objectives and the weights of the options. Those that the options
/// leave open stay as they are in a warm start, and otherwise follow from the labels.
void set_targets(ModelSpec& spec, TrainOptions& options, const table::Transform& transform);

}  // namespace rondo::ctr
