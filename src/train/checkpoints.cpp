#include "train/checkpoints.hpp"

#include <algorithm>
#include <cstdlib>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/timeline.hpp"
#include "train/site_checkpoints.hpp"
#include "train/start_model.hpp"

namespace rondo::train {

Checkpoints::Checkpoints(const RunParts& parts)
    : RunParts(parts), folder_(folder_of_site(options, sites.index_in_job())) {
  Settings terms = fixed_settings();
  terms["the method"] = options.link.describe();
  terms["--embedding-deviation"] = fmt::to_string(options.embeddings.initial_deviation);
  if (const RootReader* start = task.start_file())
    terms[kStartSetting] = identify_for_sites(*start, !options.link.has_local_steps());
  sites.require_same("the model and its settings", terms);
  on_site_roots(sites, [&] {
    folder_.lock(options.resume && std::getenv("SLURM_RESTART_COUNT") != nullptr);
  });
  check_output_folder(sites, options);
}

Settings Checkpoints::fixed_settings() const {
  Settings settings = task.fixed_settings();
  settings.merge(declared.fixed_values());
  return settings;
}

/// Collective. Returns a digest of the validation data of all sites, which may each have their own.
std::string Checkpoints::validation_digest() {
  std::string digest = task.validation_digest();
  if (!digest.empty() && options.selects_by_loss) digest += ", by the loss";
  const std::vector<std::uint64_t> hashes =
      sites.gather({"the validation data"}, hash_text(digest));
  if (sites.are_separate_jobs)
    sites.require_same("whether to validate", {{"validation", on_or_off(!digest.empty())}});
  if (std::ranges::count(hashes, hashes.front()) == std::ssize(hashes)) return digest;
  Digest all;
  all.add(std::as_bytes(std::span(hashes)));
  return all.hex();
}

bool Checkpoints::keeps_earlier_run() const {
  return comm::broadcast(job_, folder_.keeps_earlier_run());
}

Progress Checkpoints::restore() {
  const std::string digest = validation_digest();
  const std::optional<Progress> stored = options.resume ? load_newest(digest) : std::nullopt;
  if (across != nullptr) across->link().start_after(stored ? stored->at_hub.rounds : 0);
  if (!stored && across != nullptr) across->start();
  Progress progress = stored.value_or(
      Progress{.is_validation_pending = task.start_file() != nullptr && !digest.empty()});
  progress.fixed_settings = fixed_settings();
  progress.inherited_options = declared.inherited_values();
  progress.learning_rate = options.learning_rate;
  if (!digest.empty()) progress.validation_digest = digest;
  return progress;
}

/// Scores from other validation data cannot be compared, so the best pass so far is validated on
/// the new data. This leaves that pass's weights in the task.
void Checkpoints::revalidate_best(Progress& stored) {
  // If the newest checkpoint ends a pass or the run, the loop validates it, and it competes too.
  stored.repeats_validation = !stored.is_validation_pending && !stored.validation_digest.empty();
  stored.is_validation_pending = true;
  stored.passes_since_best = 0;
  if (stored.best_step.value_or(stored.step) == stored.step) return stored.forget_best();

  RootReader best(job_, path_of(*stored.best_step));
  task.load(best);
  task.network().reload(best);
  const nn::Evaluation result = validate_task();
  stored.best_score = mean_over_sites(result.selection_score());
  stored.best_loss = stored.lowest_loss = mean_over_sites(result.loss);
  log::info(
      "the validation data or its measure has changed; the best pass so far, pass {}, now has {}: "
      "{:.4f}",
      ceil_div(*stored.best_step, task.steps_per_pass()),
      result.selects_by_loss ? "loss" : result.metric,
      result.selects_by_loss || result.lower_is_better ? -stored.best_score : stored.best_score);
}

std::optional<Progress> Checkpoints::load_newest(const std::string& digest) {
  timeline::enter("resume");
  // The sites of one job resume from the same step. Separate jobs each catch up from their own.
  const bool is_one_job = across != nullptr && !sites.are_separate_jobs;
  std::unique_ptr<RootReader> file =
      is_one_job ? open_common_checkpoint(sites, folder_, site_state()) : nullptr;
  const bool has_site_state = file != nullptr || sites.are_separate_jobs;
  if (!file) file = open_newest_of_first_site(sites, folder_, options);
  if (!file) return std::nullopt;

  Progress stored = Progress::load(*file);
  require_same_run(stored, file->origin());
  if (is_one_job) require_no_site_ahead(sites, folder_, stored.step);
  bool has_best = stored.best_step.value_or(stored.step) == stored.step;
  comm::on_root(job_, [&] { has_best = has_best || folder_.open_if_intact(*stored.best_step); });
  if (!comm::broadcast(job_, has_best)) {
    if (sites.are_separate_jobs) {
      throw bad_input(
          "{}: the best pass's checkpoint is gone or damaged; copy it from another site's folder",
          path_of(*stored.best_step).string());
    }
    log::warning("the best pass's checkpoint is gone, so its score no longer counts");
    stored.forget_best();
    stored.model_step = stored.step;
    stored.is_validation_pending = true;  // This makes even a finished run save a new checkpoint.
  }
  if (!digest.empty() && digest != stored.validation_digest) revalidate_best(stored);
  if (stored.learning_rate != options.learning_rate) {
    log::warning("--learning-rate was {} and is now {}", stored.learning_rate,
                 options.learning_rate);
  }
  if (!has_site_state && stored.at_site.sites > 1) {
    log::warning(
        "the sites or their settings have changed, or one lacks its checkpoint; all resume from "
        "this checkpoint's weights");
  }
  task.load(*file);
  synchronizer.load(*file);
  average.load(*file);
  if (has_site_state) {
    across->set_lineage(stored.at_site.lineage);
    across->load_site(*file);
  } else if (across != nullptr) {
    across->start();
  }
  log::info("resuming after step {} from {}", stored.step, file->origin());
  return stored;
}

void Checkpoints::require_same_run(const Progress& stored, const std::string& origin) const {
  // A site that leaves or joins takes its rows with it, so the data and the batch size may change.
  const bool has_other_sites = stored.at_site.sites != sites.count();
  // Another model changes several settings at once, so the error should name that.
  const Settings all = fixed_settings();
  std::vector<std::pair<std::string, std::string>> settings(all.begin(), all.end());
  std::stable_partition(settings.begin(), settings.end(),
                        [](const auto& pair) { return pair.first == "--model"; });
  // A checkpoint from before an option existed was trained with that option's default.
  Settings earlier = stored.fixed_settings;
  earlier.merge(declared.fixed_defaults());
  for (const auto& [name, value] : settings) {
    const auto found = earlier.find(name);
    if (found == earlier.end() || found->second == value) continue;
    if (has_other_sites && (name == "--batch-size" || name.starts_with(kTrainingData))) {
      log::warning("with other sites than before, {} was {} and is now {}", name, found->second,
                   value);
      continue;
    }
    throw bad_input("{}: cannot resume: {} was {} and is now {}{}", origin, name, found->second,
                    value,
                    name == kTrainingData ? "; use --warm-start to train on other rows" : "");
  }
  if (const std::size_t before = stored.at_site.steps_per_pass;
      has_other_sites && before > 0 && before != task.steps_per_pass()) {
    log::warning(
        "a pass had {} and now has {}, so step {} lies elsewhere in the run; a --batch-size of "
        "about {} would keep its place",
        count_of(before, "step"), task.steps_per_pass(), stored.step,
        ceil_div(options.batch_size * task.steps_per_pass(), before));
  }
  if (stored.best_step && task.validation_digest().empty() && !options.skips_validation) {
    throw bad_input(
        "{}: cannot resume: the run chose its best pass on validation data; name that again, or "
        "pass --no-eval to go on without it",
        origin);
  }
}

void Checkpoints::open_folder(const Progress& progress, const RunFolder::Callback& on_takeover) {
  on_site_roots(sites, [&] {
    const std::string settings = declared.to_toml(options.resume ? folder_.settings() : "");
    folder_.open(settings, options.overwrite, progress.step, on_takeover);
  });
}

Progress::SiteState Checkpoints::site_state() const {
  if (across == nullptr) return {};
  const std::string method = options.link.describe() + (sites.are_separate_jobs ? " --hub" : "");
  return {sites.count(), sites.index, task.steps_per_pass(), method, across->lineage()};
}

void Checkpoints::write(const Progress& progress) {
  const auto require_ownership = [&] {
    comm::on_root(site_, [&] { folder_.require_ownership(); });
  };
  require_ownership();
  // The new file gets the permissions of the newest one, in case the user has made that private.
  io::Path newest;
  comm::on_root(site_, [&] {
    if (const auto steps = folder_.steps(); !steps.empty()) newest = path_of(steps.back());
  });
  RootWriter file(site_, folder_.path_to_write(progress.step), io::kCheckpointFormat, newest);
  progress.save(file);
  average.apply_during([&] {
    task.save(file);
    synchronizer.save(file);
    average.save(file);
  });
  if (!progress.at_site.method.empty()) across->save_site(file);
  require_ownership();
  file.commit();
  comm::on_root(site_, [&] { folder_.commit_checkpoint(progress.step); });
}

void Checkpoints::save(Progress progress) {
  if (across != nullptr) across->wait_for_exchange();
  progress.at_site = site_state();
  progress.at_hub.memory = across != nullptr ? across->link().memory() : "";
  if (across != nullptr) progress.at_hub.rounds = across->link().rounds();
  write(progress);
  if (across != nullptr) {
    job_.barrier();  // No site of a job may remove an earlier checkpoint until all have this one.
    across->link().note_checkpoint();
  }
  comm::on_root(site_, [&] { folder_.prune(options.checkpoints_kept); });
}

void Checkpoints::save_alone(Progress progress) {
  const bool is_saved = !folder_.keeps_earlier_run() && exists(path_of(progress.step));
  if (progress.step == 0 || comm::broadcast(site_, is_saved)) return;
  progress.at_site = site_state();
  progress.at_site.method.clear();
  write(progress);
  if (site_.is_root())
    log::from_any_rank(
        fmt::format("warning: site {} could not wait for the others, and saved {} by itself",
                    sites.names[sites.index], path_of(progress.step).string()));
}

}  // namespace rondo::train
