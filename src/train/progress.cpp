#include "progress.hpp"

#include <nlohmann/json.hpp>

#include "rondo/io/array_file.hpp"

namespace rondo::train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, loss, learning_rate, fixed_settings,
                                   validation_digest, best_step, best_score, passes_since_best,
                                   model_step)

Progress Progress::load(const io::ArraySource& source) {
  return source.interpret("training", [](const io::Json& json) {
    auto progress = json.get<Progress>();
    progress.owes_validation = json.value("owes_validation", false);
    return progress;
  });
}

std::optional<std::size_t> Progress::peek_best_step(const io::Path& path) {
  try {
    return io::peek_metadata(path).at("training").at("best_step").get<std::size_t>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Progress::save(io::ArraySink& sink) const {
  sink.metadata()["training"] = *this;
  if (owes_validation) sink.metadata()["training"]["owes_validation"] = true;
}

}  // namespace rondo::train
