#include "train/validation.hpp"

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/run_context.hpp"
#include "train/best_pass.hpp"

namespace rondo::train {
namespace {

/// No score has this key, so the loss can travel among them.
constexpr const char* kLossKey = "";

/// Passes a validation's result to the context's listener, and returns whether that ends the run.
bool listener_ends_run(const nn::Evaluation& result, std::size_t pass, std::size_t step,
                       bool is_best) {
  io::Json fields{{"pass", pass}, {"step", step}, {"loss", result.loss}, {"is_best", is_best}};
  for (const std::string& key : result.logged) fields[key] = result.scores.at(key);
  bool ends = false;
  log::tell_listener([&](Listener& listener) {
    ends = listener.on_validation(fields.dump(-1, ' ', false, io::Json::error_handler_t::replace));
  });
  return ends;
}

}  // namespace

std::optional<nn::Evaluation> Validation::evaluate_here() {
  // A site that is a job of its own finishes the validation, since the others will not repeat it.
  if (sites.are_separate_jobs) return validate_task();
  try {
    const stop::Interruptible validation("during validation");
    return validate_task();
  } catch (const Error& error) {
    if (error.code() != ExitCode::stopped) throw;
    return std::nullopt;
  }
}

sync::Outcome Validation::over_sites(const char* purpose, sync::Figures mine, bool needs_all) {
  if (across == nullptr) return {.kind = {}, .members = {0}, .figures = std::move(mine)};
  return across->combine({.purpose = purpose, .step = progress_.step, .needs_all = needs_all},
                         std::move(mine));
}

std::optional<nn::Evaluation> Validation::evaluate(bool is_last) {
  const comm::Communicator& site = sites.here.world;
  std::optional<nn::Evaluation> result;
  average.apply_during([&] { result = evaluate_here(); });
  sync::Figures figures;
  figures.maxima = {
      {"pending", comm::max(site, result ? 0.0 : 1.0)},
      {"constant loss", comm::max(site, result ? result->constant_loss : 0)},
      {"unlearnt class", comm::max(site, result && result->has_unlearnt_class ? 1.0 : 0.0)}};
  if (result) {
    figures.means[kLossKey] = result->loss;
    for (const std::string& key : result->logged) figures.means[key] = result->scores.at(key);
  }
  std::size_t& incomplete = progress_.at_hub.incomplete_validations;
  const bool is_overdue = is_last || (options.patience > 0 && incomplete >= options.patience);
  const sync::Outcome outcome =
      over_sites("validation", std::move(figures), task.differs_by_site() && is_overdue);
  const bool is_complete = !task.differs_by_site() || outcome.members.size() == sites.count();
  incomplete = is_complete ? 0 : incomplete + 1;
  if (!is_complete) {
    log::info("the validation after step {} does not count, since a site was absent",
              progress_.step);
    return std::nullopt;
  }
  figures = outcome.figures;
  progress_.is_validation_pending = figures.maxima.at("pending") > 0;
  if (!result || progress_.is_validation_pending) return std::nullopt;

  result->loss = figures.means.at(kLossKey);
  figures.means.erase(kLossKey);
  for (const auto& [key, score] : figures.means) result->scores[key] = score;
  result->constant_loss = figures.maxima.at("constant loss");
  result->has_unlearnt_class = figures.maxima.at("unlearnt class") > 0;
  return result;
}

bool Validation::report(const nn::Evaluation& result, std::size_t pass, bool is_best) {
  for (const std::string& key : result.logged) {
    if (is_best) best_figures_["validation_" + key] = result.scores.at(key);
  }
  log::info("VALID --> pass: {} loss: {:.4f}{}{}{}", pass, result.loss,
            result.format(result.logged), result.flaw.empty() ? "" : " (" + result.flaw + ")",
            is_best ? " (best so far)" : "");
  run_log_.add_validation(result, is_best);
  if (is_best) best_flaw_ = flaw_of(result);
  const bool ends =
      comm::max(sites.here.world, listener_ends_run(result, pass, progress_.step, is_best));
  return over_sites("verdict", {.maxima = {{"ends", ends ? 1 : 0}}}).figures.maxima.at("ends") > 0;
}

}  // namespace rondo::train
