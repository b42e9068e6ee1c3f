// Chooses the settings that the user has left open, from the size of the training data
// (docs/models.md). The rules were found on a dozen public tables of 400 to 200,000 rows.
#pragma once

#include "ctr/train/trainer.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// Sets open options of `options`, which `declared` describes, and logs them. `rows` counts the
/// training rows of all sites, so that the choice does not depend on where they are. `given` is
/// the model, if a file or a warm start has decided it.
void apply_recipe(options::OptionSet& declared, TrainOptions& options,
                  const table::Transform& transform, const std::optional<ModelSpec>& given,
                  std::size_t rows, bool validates);

}  // namespace rondo::ctr
