#include "checkpoints.hpp"

#include <cstdlib>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/hash.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/core/timeline.hpp"

namespace rondo::train {
namespace {

constexpr std::string_view kSitePrefix = "site-";

/// Collective. `comm::on_root` for the first rank of each site, with a fault thrown at all of them.
void on_each_site(const comm::Sites& sites, const std::function<void()>& work) {
  comm::together(sites.job.world, [&] {
    if (sites.here.world.is_root()) work();
  });
}

RunFolder folder_of_site(const Options& options, std::size_t site) {
  return RunFolder(site == 0 ? options.output_dir
                             : options.output_dir / fmt::format("{}{}", kSitePrefix, site));
}

/// To start afresh beside another site's checkpoints would lose a run.
void refuse_other_sites_run(const Options& options) {
  if (!is_directory(options.output_dir)) return;
  for (const auto& entry : std::filesystem::directory_iterator(options.output_dir)) {
    const bool is_site =
        entry.is_directory() && entry.path().filename().string().starts_with(kSitePrefix);
    if (!is_site || RunFolder(entry.path()).steps().empty()) continue;
    throw bad_input(
        "{}: the first site has no checkpoint, but {} has; to go on from that, name it as "
        "--model-output-dir",
        options.output_dir.string(), entry.path().string());
  }
}

}  // namespace

void check_output_folder(const comm::Sites& sites, const Options& options) {
  on_each_site(sites, [&] {
    const RunFolder folder = folder_of_site(options, sites.index);
    if (folder.steps().empty() || options.resume || options.overwrite) return;
    throw bad_input(
        "{}: holds the checkpoints of an earlier run; pass --resume to continue it, --overwrite to "
        "replace it, or another --model-output-dir",
        folder.path().string());
  });
}

Checkpoints::Checkpoints(const Trainer& trainer)
    : Trainer(trainer), folder_(folder_of_site(options, sites.index)) {
  if (across != nullptr) require_same_at_sites();
  on_each_site(sites, [&] {
    folder_.claim(options.resume && std::getenv("SLURM_RESTART_COUNT") != nullptr);
  });
  check_output_folder(sites, options);
}

Settings Checkpoints::fixed_settings() const {
  Settings settings = task.fixed_settings();
  settings["--batch-size"] = std::to_string(options.batch_size);
  settings["--optimizer"] = kernels::name_of(options.optimizer);
  settings["--seed"] = std::to_string(options.seed);
  settings["--weight-decay"] = fmt::to_string(options.weight_decay);
  return settings;
}

void Checkpoints::require_same_at_sites() {
  std::string text;
  for (const auto& [name, value] : fixed_settings()) text += fmt::format("{} is {}\n", name, value);
  std::string firsts = text;
  comm::broadcast_all(job_, firsts);
  comm::together(job_, [&] {
    const auto mine = split_at(text, "\n");
    const auto theirs = split_at(firsts, "\n");
    const auto [own, other] = std::ranges::mismatch(mine, theirs);
    if (own == mine.end() || other == theirs.end()) return;
    throw bad_input("at site {}, {}, and at site {}, {}", sites.names[sites.index], *own,
                    sites.names.front(), *other);
  });
}

std::string Checkpoints::validation_digest() {
  std::string digest = task.validation_digest();
  const std::vector<std::uint64_t> hashes = sites.gather(hash_text(digest));
  if (std::ranges::count(hashes, hashes.front()) == std::ssize(hashes)) return digest;
  Digest all;
  all.add(std::as_bytes(std::span(hashes)));
  return all.hex();
}

Progress Checkpoints::restore() {
  std::optional<Progress> stored = options.resume ? load_newest() : std::nullopt;
  if (!stored && across != nullptr) across->start();
  Progress progress = std::move(stored).value_or(Progress{});
  progress.fixed_settings = fixed_settings();
  progress.learning_rate = options.learning_rate;
  const std::string digest = validation_digest();
  if (!digest.empty() && progress.validation_digest != digest) {
    if (progress.best_step > 0) {
      log::warning("the validation data is new, so earlier scores no longer count");
    }
    progress.validation_digest = digest;
    progress.forget_best();
  }
  return progress;
}

std::unique_ptr<RootReader> Checkpoints::open_matching() {
  struct Found {
    bool is_intact = false;
    bool was_saved_alone = false;
    bool fits = false;
    std::uint64_t lineage = 0;
  };
  std::vector<std::size_t> steps;
  comm::on_root(job_, [&] { steps = folder_.steps(); });
  comm::broadcast_all(job_, steps);
  // A job may end while some sites are still saving. To go back further would lose more than it is
  // worth.
  for (int tries = 2; tries > 0 && !steps.empty(); steps.pop_back()) {
    std::unique_ptr<io::ArrayFileReader> file;
    Found mine;
    on_each_site(sites, [&] {
      file = folder_.open_if_intact(steps.back());
      if (!file) return;
      const Progress::AtSite stored = Progress::load(*file).at_site;
      const Progress::AtSite now = stamp();
      const bool is_same_site = stored.sites == now.sites && stored.index == now.index;
      mine = {true, is_same_site && stored.method.empty(),
              is_same_site && stored.method == now.method, stored.lineage};
    });
    const std::vector<Found> found = sites.gather(mine);
    if (!found.front().is_intact || found.front().was_saved_alone) continue;
    if (!found.front().fits) break;
    if (std::ranges::all_of(found, [&](const Found& one) {
          return one.fits && one.lineage == found.front().lineage;
        })) {
      return std::make_unique<RootReader>(site_, [&] { return std::move(file); });
    }
    --tries;
  }
  return nullptr;
}

std::unique_ptr<RootReader> Checkpoints::open_first_sites() {
  std::unique_ptr<io::ArrayFileReader> newest;
  comm::on_root(job_, [&] { newest = folder_.open_newest_intact(); });
  if (comm::broadcast(job_, newest != nullptr))
    return std::make_unique<RootReader>(job_, [&] { return std::move(newest); });
  on_each_site(sites, [&] { refuse_other_sites_run(options); });
  log::info("{} holds no checkpoint; starting afresh", options.output_dir.string());
  return nullptr;
}

std::optional<Progress> Checkpoints::load_newest() {
  timeline::enter("resume");
  std::unique_ptr<RootReader> file = across != nullptr ? open_matching() : nullptr;
  const bool is_sites_own = file != nullptr;
  if (!file) file = open_first_sites();
  if (!file) return std::nullopt;

  Progress stored = Progress::load(*file);
  require_same_run(stored, file->origin());
  if (across != nullptr) refuse_to_drop_lone_run(stored.step);
  bool has_best = stored.best_step == 0 || stored.best_step == stored.step;
  comm::on_root(job_, [&] { has_best = has_best || folder_.open_if_intact(stored.best_step); });
  if (!comm::broadcast(job_, has_best)) {
    log::warning("the best pass's checkpoint is gone, so its score no longer counts");
    stored.forget_best();
    stored.model_step = stored.step;
    stored.owes_validation = true;  // So that even a finished run is saved anew.
  }
  if (stored.learning_rate != options.learning_rate) {
    log::warning("--learning-rate was {} and is now {}", stored.learning_rate,
                 options.learning_rate);
  }
  if (!is_sites_own && stored.at_site.sites > 1) {
    log::warning(
        "the sites or their settings have changed, or one lacks its checkpoint; all go on from "
        "this one's weights");
  }
  task.load(*file);
  synchronizer.load(*file);
  if (is_sites_own) {
    across->set_lineage(stored.at_site.lineage);
    across->load_site(*file);
  } else if (across != nullptr) {
    across->start();
  }
  log::info("resuming after step {} from {}", stored.step, file->origin());
  return stored;
}

void Checkpoints::refuse_to_drop_lone_run(std::size_t step) {
  on_each_site(sites, [&] {
    const std::vector<std::size_t> steps = folder_.steps();
    const auto newest =
        steps.empty() || steps.back() <= step ? nullptr : folder_.open_if_intact(steps.back());
    if (!newest || Progress::load(*newest).at_site.sites > 1) return;
    throw bad_input(
        "{}: this site has gone on alone beyond step {}; to continue from here, copy it to the "
        "first site's folder, and otherwise move it away",
        newest->origin(), step);
  });
}

void Checkpoints::require_same_run(const Progress& stored, const std::string& origin) const {
  // A site that leaves or joins takes its rows with it.
  const bool has_other_sites = stored.at_site.sites != sites.count();
  for (const auto& [name, value] : fixed_settings()) {
    const auto found = stored.fixed_settings.find(name);
    if (found == stored.fixed_settings.end() || found->second == value) continue;
    if (has_other_sites && (name == "--batch-size" || name == kTrainingData)) {
      log::warning("with other sites than before, {} was {} and is now {}", name, found->second,
                   value);
      continue;
    }
    throw bad_input("{}: cannot resume: {} was {} and is now {}", origin, name, found->second,
                    value);
  }
  if (const std::size_t before = stored.at_site.steps_per_pass;
      has_other_sites && before > 0 && before != task.steps_per_pass()) {
    log::warning(
        "a pass had {} and now has {}, so step {} lies elsewhere in the run; a --batch-size of "
        "about {} would keep its place",
        count_of(before, "step"), task.steps_per_pass(), stored.step,
        ceil_div(options.batch_size * task.steps_per_pass(), before));
  }
  if (stored.best_step > 0 && task.validation_digest().empty() && !options.skips_validation) {
    throw bad_input(
        "{}: cannot resume: the run chose its best pass on validation data; name that again, or "
        "pass --no-eval to go on without it",
        origin);
  }
}

void Checkpoints::open_folder(const Progress& progress) {
  on_each_site(sites,
               [&] { folder_.open(options.settings_text, options.overwrite, progress.step); });
}

Progress::AtSite Checkpoints::stamp() const {
  if (across == nullptr) return {};
  return {sites.count(), sites.index, task.steps_per_pass(), options.link.describe(),
          across->lineage()};
}

void Checkpoints::write(const Progress& progress) {
  const auto require_ownership = [&] {
    comm::on_root(site_, [&] { folder_.require_ownership(); });
  };
  require_ownership();
  RootWriter file(site_, path_of(progress.step), io::kCheckpointFormat);
  progress.save(file);
  task.save(file);
  synchronizer.save(file);
  if (!progress.at_site.method.empty()) across->save_site(file);
  require_ownership();
  file.commit();
}

void Checkpoints::save(Progress progress) {
  if (across != nullptr) across->settle();
  progress.at_site = stamp();
  write(progress);
  // No site lets go of an earlier checkpoint until all have this one.
  if (across != nullptr) job_.barrier();
  comm::on_root(site_, [&] { folder_.prune(options.checkpoints_kept); });
}

void Checkpoints::save_alone(Progress progress) {
  if (progress.step == 0 || comm::broadcast(site_, exists(path_of(progress.step)))) return;
  progress.at_site = stamp();
  progress.at_site.method.clear();
  write(progress);
  if (site_.is_root())
    log::from_any_rank(
        fmt::format("warning: site {} could not wait for the others, and saved {} by itself",
                    sites.names[sites.index], path_of(progress.step).string()));
}

}  // namespace rondo::train
