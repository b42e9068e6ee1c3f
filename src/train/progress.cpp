#include "progress.hpp"

#include <nlohmann/json.hpp>

namespace rondo::train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, loss, learning_rate, fixed_settings,
                                   validation_digest, best_step, best_score, passes_since_best,
                                   model_step)

Progress Progress::load(const io::ArraySource& source) {
  return source.interpret("training", [](const io::Json& json) { return json.get<Progress>(); });
}

void Progress::save(io::ArraySink& sink) const { sink.metadata()["training"] = *this; }

}  // namespace rondo::train
