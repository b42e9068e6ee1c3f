#include "progress.hpp"

#include <nlohmann/json.hpp>

#include "rondo/io/array_file.hpp"

namespace rondo::train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, loss, learning_rate, fixed_settings,
                                   validation_digest, best_step, best_score, passes_since_best,
                                   model_step)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress::AtSite, sites, index, steps_per_pass, method, lineage)

Progress Progress::load(const io::ArraySource& source) {
  return source.interpret("training", [](const io::Json& json) {
    auto progress = json.get<Progress>();
    progress.owes_validation = json.value("owes_validation", false);
    progress.rate_share = json.value("rate_share", 1.0);
    if (json.contains("sites")) progress.at_site = json.at("sites");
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
  if (rate_share != 1) sink.metadata()["training"]["rate_share"] = rate_share;
  if (at_site.sites > 1) sink.metadata()["training"]["sites"] = at_site;
}

}  // namespace rondo::train
