#include "checkpoints.hpp"

#include <cstdlib>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/timeline.hpp"
#include "rondo/train/root_file.hpp"

namespace rondo::train {

void check_output_folder(const comm::Communicator& comm, const Options& options) {
  comm::on_root(comm, [&] {
    if (RunFolder(options.output_dir).steps().empty() || options.resume || options.overwrite)
      return;
    throw bad_input(
        "{}: holds the checkpoints of an earlier run; pass --resume to continue it, --overwrite to "
        "replace it, or another --model-output-dir",
        options.output_dir.string());
  });
}

Checkpoints::Checkpoints(const comm::Communicator& comm, const Options& options, Task& task,
                         sync::Synchronizer& synchronizer)
    : comm_(comm),
      options_(options),
      task_(task),
      synchronizer_(synchronizer),
      folder_(options.output_dir) {
  comm::on_root(comm_, [&] {
    folder_.claim(options_.resume && std::getenv("SLURM_RESTART_COUNT") != nullptr);
  });
  check_output_folder(comm_, options_);
}

Settings Checkpoints::fixed_settings() const {
  Settings settings = task_.fixed_settings();
  settings["--batch-size"] = std::to_string(options_.batch_size);
  settings["--optimizer"] = kernels::name_of(options_.optimizer);
  settings["--seed"] = std::to_string(options_.seed);
  settings["--weight-decay"] = fmt::to_string(options_.weight_decay);
  return settings;
}

Progress Checkpoints::restore() {
  Progress progress = (options_.resume ? load_newest() : std::nullopt)
                          .value_or(Progress{.fixed_settings = fixed_settings()});
  progress.learning_rate = options_.learning_rate;
  const std::string digest = task_.validation_digest();
  if (!digest.empty() && progress.validation_digest != digest) {
    if (progress.best_step > 0) {
      log::warning("the validation data is new, so earlier scores no longer count");
    }
    progress.validation_digest = digest;
    progress.forget_best();
  }
  return progress;
}

std::optional<Progress> Checkpoints::load_newest() {
  timeline::enter("resume");
  std::unique_ptr<io::ArrayFileReader> newest;
  comm::on_root(comm_, [&] { newest = folder_.open_newest_intact(); });
  if (!comm::broadcast(comm_, newest != nullptr)) {
    log::info("{} holds no checkpoint; starting afresh", options_.output_dir.string());
    return std::nullopt;
  }
  RootReader file(comm_, [&] { return std::move(newest); });
  Progress stored = Progress::load(file);
  require_same_run(stored, file.origin());
  bool has_best = stored.best_step == 0 || stored.best_step == stored.step;
  comm::on_root(comm_, [&] { has_best = has_best || folder_.open_if_intact(stored.best_step); });
  if (!comm::broadcast(comm_, has_best)) {
    log::warning("the best pass's checkpoint is gone, so its score no longer counts");
    stored.forget_best();
    stored.model_step = stored.step;
    stored.owes_validation = true;  // So that even a finished run is saved anew.
  }
  if (stored.learning_rate != options_.learning_rate) {
    log::warning("--learning-rate was {} and is now {}", stored.learning_rate,
                 options_.learning_rate);
  }
  task_.load(file);
  synchronizer_.load(file);
  log::info("resuming after step {} from {}", stored.step, file.origin());
  return stored;
}

void Checkpoints::require_same_run(const Progress& stored, const std::string& origin) const {
  for (const auto& [name, value] : fixed_settings()) {
    const auto found = stored.fixed_settings.find(name);
    if (found == stored.fixed_settings.end() || found->second == value) continue;
    throw bad_input("{}: cannot resume: {} was {} and is now {}", origin, name, found->second,
                    value);
  }
  if (stored.best_step > 0 && task_.validation_digest().empty() && !options_.skips_validation) {
    throw bad_input(
        "{}: cannot resume: the run chose its best pass on validation data; name that again, or "
        "pass --no-eval to go on without it",
        origin);
  }
}

void Checkpoints::open_folder() {
  comm::on_root(comm_, [&] { folder_.open(options_.settings_text, options_.overwrite); });
}

void Checkpoints::save(const Progress& progress) {
  const auto require_ownership = [&] {
    comm::on_root(comm_, [&] { folder_.require_ownership(); });
  };
  require_ownership();
  RootWriter file(comm_, path_of(progress.step), io::kCheckpointFormat);
  progress.save(file);
  task_.save(file);
  synchronizer_.save(file);
  require_ownership();
  file.commit();
  comm::on_root(comm_, [&] { folder_.prune(options_.checkpoints_kept); });
}

}  // namespace rondo::train
