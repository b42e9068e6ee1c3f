#include "train/progress.hpp"

#include <nlohmann/json.hpp>

#include "io/array_file.hpp"

namespace rondo::train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, loss, learning_rate, fixed_settings,
                                   validation_digest, best_score, passes_since_best, model_step)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress::SiteState, sites, index, steps_per_pass, method,
                                   lineage)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress::HubState, memory, rounds, finished_step,
                                   incomplete_validations)

namespace {

Progress parse(const io::Json& json) {
  auto progress = json.get<Progress>();
  const auto best_step = json.at("best_step").get<std::size_t>();
  if (best_step > 0 || json.value("start_is_best", false)) progress.best_step = best_step;
  progress.inherited_options =
      json.value("options", Settings{{"--learning-rate", fmt::to_string(progress.learning_rate)}});
  progress.best_loss = json.value("best_loss", 0.0);
  progress.lowest_loss = json.value("lowest_loss", 0.0);
  progress.is_validation_pending = json.value("owes_validation", false);
  progress.rate_factor = json.value("rate_share", 1.0);
  progress.earlier_updates = json.value("earlier_updates", std::size_t{0});
  if (json.contains("refit")) progress.refit = {json.at("refit").at(0), json.at("refit").at(1)};
  if (json.contains("sites")) progress.at_site = json.at("sites");
  if (json.contains("hub")) progress.at_hub = json.at("hub");
  return progress;
}

}  // namespace

Progress Progress::load(const io::ArraySource& source) {
  return source.parse_section("training", parse);
}

std::optional<Progress> Progress::peek(const io::Path& path) {
  try {
    return parse(io::peek_metadata(path).at("training"));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Progress::save(io::ArraySink& sink) const {
  io::Json& json = sink.metadata()["training"] = *this;
  json["options"] = inherited_options;
  json["best_step"] = best_step.value_or(0);
  if (best_step) json.update({{"best_loss", best_loss}, {"lowest_loss", lowest_loss}});
  if (best_step == 0) json["start_is_best"] = true;
  if (is_validation_pending) json["owes_validation"] = true;
  if (rate_factor != 1) json["rate_share"] = rate_factor;
  if (earlier_updates > 0) json["earlier_updates"] = earlier_updates;
  if (!refit.empty()) json["refit"] = {refit.begin, refit.end};
  if (at_site.sites > 1) json["sites"] = at_site;
  if (!at_hub.memory.empty()) json["hub"] = at_hub;
}

}  // namespace rondo::train
