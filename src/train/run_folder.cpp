#include "train/run_folder.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <thread>

#include <fnmatch.h>
#include <unistd.h>

#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/outputs.hpp"
#include "io/run_files.hpp"
#include "io/text_output.hpp"
#include "train/progress.hpp"

namespace rondo::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLockName = ".lock";
/// This file names the process that writes to the folder.
constexpr std::string_view kOwnerName = ".rondo-owner";
constexpr std::string_view kNewSuffix = ".new";
constexpr std::array kLogNames{io::kTextLogName, io::kRunLogName};
constexpr int kLockSeconds = 120;

std::string describe_owner(const std::string& owner) { return quote(split_at(owner, ",").front()); }

io::Path staged_path(io::Path path) { return path += kNewSuffix; }

/// Adds `suffix` to the name of a file, and a number too if that name is taken.
void set_aside(const io::Path& path, std::string_view suffix) {
  io::Path aside = io::Path(path) += suffix;
  for (int n = 2; fs::exists(aside); ++n) aside = fmt::format("{}.{}{}", path.string(), n, suffix);
  fs::rename(path, aside);
}

/// Removes the temporary files of a run that crashed. Other commands may be writing their outputs
/// to the same folder, so this matches only the names that a run uses.
void remove_partial_files(const io::Path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    for (const char* pattern : {"checkpoint-*.h5*.partial", "settings.*toml*.partial",
                                "train.log.*.new.partial", "log.jsonl.*.new.partial"}) {
      if (fnmatch(pattern, entry.path().filename().c_str(), 0) == 0) fs::remove(entry.path());
    }
  }
}

}  // namespace

io::Path RunFolder::final_path(std::size_t step) const {
  return path_ / fmt::format("{}{:09}.h5", io::kCheckpointPrefix, step);
}

RunFolder::~RunFolder() {
  try {
    if (keeps_earlier_run_ && !replacement_step()) discard_staged_files();
  } catch (const std::exception& fault) {
    log::warning("{}; the next run will clean up the folder", fault.what());
  }
}

io::Path RunFolder::checkpoint(std::size_t step) const {
  const io::Path staged = staged_path(final_path(step));
  std::error_code ignored;
  return fs::exists(staged, ignored) && replacement_step() ? staged : final_path(step);
}

std::optional<std::size_t> RunFolder::replacement_step() const {
  // Step 0 is only the model that a warm start begins with, so it does not replace the earlier run.
  const std::vector<std::size_t> staged = steps_with_suffix(kNewSuffix);
  return staged.empty() || staged.back() == 0 ? std::nullopt : std::optional(staged.back());
}

std::vector<std::size_t> RunFolder::steps() const {
  const std::optional<std::size_t> replacement = replacement_step();
  return replacement ? std::vector{*replacement} : steps_with_suffix("");
}

std::vector<std::size_t> RunFolder::steps_with_suffix(std::string_view suffix) const {
  if (!fs::exists(path_)) return {};
  if (!fs::is_directory(path_)) throw bad_input("{}: is a file, not a folder", path_.string());
  std::vector<std::size_t> steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(io::kCheckpointPrefix)) continue;
    std::size_t step = 0;
    std::from_chars(name.data() + io::kCheckpointPrefix.size(), name.data() + name.size(), step);
    if (name == final_path(step).filename().string().append(suffix)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

void RunFolder::refuse_foreign_files() const {
  std::vector<io::Output> files;
  for (const std::size_t step : steps())
    files.push_back({checkpoint(step), io::FileKind::checkpoint});
  files.push_back({path_ / io::kSettingsName, io::FileKind::settings});
  files.push_back({staged_path(path_ / io::kSettingsName), io::FileKind::settings});
  for (const std::string_view name : kLogNames) {
    for (const io::Path& log : {path_ / name, staged_path(path_ / name)}) {
      if (fs::is_regular_file(log)) files.push_back({log, io::FileKind::run_log});
    }
  }
  io::check_outputs(files);
}

void RunFolder::lock(bool is_restart) {
  io::create_folder(path_);
  const io::File& lock = lock_.emplace(io::File::open_or_create(path_ / kLockName));
  if (lock.try_lock()) return;
  // A network file system takes a while to free the lock of a host that has failed.
  const std::string holder = current_owner();
  const bool is_elsewhere =
      !holder.empty() && holder.find(" on " + machine::host_name() + ",") == std::string::npos;
  if (is_elsewhere && is_restart) {
    log::info("{} is locked by {}; waiting up to {} s", path_.string(), describe_owner(holder),
              kLockSeconds);
    for (int second = 0; second < kLockSeconds; ++second) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      stop::check();
      if (lock.try_lock()) return;
    }
  }
  throw bad_input("{}: another run is writing to this folder: {}", path_.string(),
                  describe_owner(current_owner()));
}

std::unique_ptr<io::ArrayFileReader> RunFolder::open_if_intact(std::size_t step) {
  if (!fs::exists(checkpoint(step)) || damaged_.contains(step)) return nullptr;
  try {
    return std::make_unique<io::ArrayFileReader>(checkpoint(step));
  } catch (const io::Damage& damage) {
    if (!is_quiet_) log::warning("{}; passing over it", damage.what());
    damaged_.insert(step);
    return nullptr;
  }
}

std::unique_ptr<io::ArrayFileReader> RunFolder::open_newest_intact() {
  for (std::vector<std::size_t> left = steps(); !left.empty(); left.pop_back()) {
    if (auto file = open_if_intact(left.back())) return file;
  }
  if (damaged_.empty()) return nullptr;
  throw bad_input("{}: every checkpoint is damaged; move them away to start afresh",
                  path_.string());
}

std::string RunFolder::settings() const {
  const io::Path staged = staged_path(path_ / io::kSettingsName);
  const io::Path path =
      replacement_step() && fs::exists(staged) ? staged : path_ / io::kSettingsName;
  if (!fs::is_regular_file(path)) return "";
  const io::File file = io::File::open(path);
  return file.read_text(0, file.size());
}

std::string RunFolder::current_owner() const {
  return fs::exists(path_ / kOwnerName) ? io::File::open(path_ / kOwnerName).read_head(256) : "";
}

void RunFolder::require_ownership() const {
  const std::string current = current_owner();
  if (current == owner_) return;
  throw bad_input("{}: {}, so this run ends without writing to it", path_.string(),
                  current.empty()
                      ? fmt::format("the folder or its {} was removed", kOwnerName)
                      : "another run has taken the folder over: " + describe_owner(current));
}

void RunFolder::open(std::string_view settings, bool replaces_earlier_run, std::size_t step,
                     Callback on_takeover) {
  remove_partial_files(path_);
  // Processes in different containers may share a process id and a host name, so a nonce is added.
  owner_ = fmt::format("process {} on {}, {:08x}", getpid(), machine::host_name(),
                       std::random_device()());
  io::write_text(path_ / kOwnerName, owner_);
  finish_replacement();
  discard_staged_files();
  for (const std::size_t old : damaged_) set_aside(checkpoint(old), ".damaged");

  keeps_earlier_run_ = replaces_earlier_run && !steps().empty();
  for (const std::size_t old : steps()) {
    if (old <= step || replaces_earlier_run) continue;
    set_aside(checkpoint(old), ".unmatched");
    log::from_any_rank(fmt::format("warning: not all sites have {}; it now ends in .unmatched",
                                   checkpoint(old).string()));
  }
  // The logs start empty, with the permissions that they had.
  for (const std::string_view name : kLogNames) {
    if (replaces_earlier_run && fs::is_regular_file(path_ / name))
      io::AtomicPath(path_to_write(name), path_ / name).commit();
  }
  io::AtomicPath file(path_to_write(io::kSettingsName), path_ / io::kSettingsName);
  io::File::open_to_update(file.temporary()).write(0, std::as_bytes(std::span(settings)));
  file.commit();
  log::copy_to(path_to_write(io::kTextLogName));
  on_takeover_ = std::move(on_takeover);
  if (on_takeover_ && !keeps_earlier_run_) on_takeover_(path_);
}

io::Path RunFolder::path_to_write(std::string_view name) const {
  return keeps_earlier_run_ ? staged_path(path_ / name) : path_ / name;
}

io::Path RunFolder::path_to_write(std::size_t step) const {
  return path_to_write(final_path(step).filename().string());
}

void RunFolder::commit_checkpoint(std::size_t step) {
  if (!keeps_earlier_run_ || step == 0) return;
  finish_replacement();
  if (on_takeover_) on_takeover_(path_);
}

std::vector<io::Path> RunFolder::staged_files() const {
  return {final_path(0), path_ / io::kSettingsName, path_ / io::kTextLogName,
          path_ / io::kRunLogName};
}

void RunFolder::discard_staged_files() const {
  for (const io::Path& path : staged_files()) fs::remove(staged_path(path));
}

/// The process may die at any point in this function. The next run then repeats all of it.
void RunFolder::finish_replacement() {
  const std::optional<std::size_t> step = replacement_step();
  if (!step) return;
  const termination::Postponement until_finished;
  // If the new run's best step is 0, the checkpoint of that step is kept. Either an interrupted
  // call has renamed the new one already, or the renames below will overwrite it.
  const std::optional<Progress> progress = Progress::peek(checkpoint(*step));
  const bool needs_start = progress && progress->best_step == 0;
  for (const std::size_t old : steps_with_suffix("")) {
    if (old > 0 || !needs_start) fs::remove(final_path(old));
  }
  for (const io::Path& path : staged_files()) {
    if (fs::exists(staged_path(path))) fs::rename(staged_path(path), path);
  }
  fs::rename(staged_path(final_path(*step)), final_path(*step));
  keeps_earlier_run_ = false;
}

void RunFolder::prune(std::size_t kept) const {
  const std::vector<std::size_t> all = steps();
  if (keeps_earlier_run_ || all.size() <= kept) return;
  // Each later checkpoint refers to the same best one as the oldest that is kept, or to a kept one.
  const std::optional<Progress> oldest = Progress::peek(checkpoint(all[all.size() - kept]));
  if (!oldest) return;
  for (const std::size_t step : std::span(all).first(all.size() - kept)) {
    if (step != oldest->best_step) fs::remove(checkpoint(step));
  }
}

}  // namespace rondo::train
