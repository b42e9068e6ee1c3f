#include "rondo/train/run_folder.hpp"

#include <algorithm>
#include <charconv>
#include <random>
#include <thread>

#include <unistd.h>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/machine.hpp"
#include "rondo/core/stop.hpp"
#include "rondo/core/text.hpp"
#include "rondo/io/run_log_format.hpp"
#include "rondo/io/text_output.hpp"

#include "progress.hpp"

namespace rondo::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";
constexpr int kLockSeconds = 120;

std::string signer(const std::string& signature) { return quote(split_at(signature, ",").front()); }

}  // namespace

io::Path RunFolder::checkpoint(std::size_t step) const {
  return path_ / fmt::format("{}{:09}.h5", kPrefix, step);
}

std::vector<std::size_t> RunFolder::steps() const { return steps_with_suffix(""); }

std::vector<std::size_t> RunFolder::steps_with_suffix(std::string_view suffix) const {
  if (!fs::exists(path_)) return {};
  if (!fs::is_directory(path_)) throw bad_input("{}: is a file, not a folder", path_.string());
  std::vector<std::size_t> steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    std::size_t step = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (name == checkpoint(step).filename().string().append(suffix)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

void RunFolder::claim(bool is_restart) {
  io::create_folder(path_);
  const io::File& lock = lock_.emplace(io::File::open_or_create(lock_path()));
  if (lock.try_lock()) return;
  // A network file system takes a while to free the lock of a host that has failed.
  const std::string holder = current_signature();
  const bool is_elsewhere =
      !holder.empty() && holder.find(" on " + machine::host_name() + ",") == std::string::npos;
  if (is_elsewhere && is_restart) {
    log::info("{} is locked by {}; waiting up to {} s", path_.string(), signer(holder),
              kLockSeconds);
    for (int second = 0; second < kLockSeconds; ++second) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      stop::check();
      if (lock.try_lock()) return;
    }
  }
  throw bad_input("{}: another run is writing to this folder: {}", path_.string(),
                  signer(current_signature()));
}

std::unique_ptr<io::ArrayFileReader> RunFolder::open_if_intact(std::size_t step) {
  if (!fs::exists(checkpoint(step)) || damaged_.contains(step)) return nullptr;
  try {
    return std::make_unique<io::ArrayFileReader>(checkpoint(step));
  } catch (const io::Damage& damage) {
    log::warning("{}; passing over it", damage.what());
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

std::string RunFolder::current_signature() const {
  constexpr std::size_t longest = 256;
  if (!fs::exists(lock_path())) return "";
  const io::File file = io::File::open(lock_path());
  return file.read_text(0, std::min<std::size_t>(file.size(), longest));
}

void RunFolder::require_ownership() const {
  const std::string current = current_signature();
  if (current == signature_) return;
  throw bad_input("{}: {}, so this run ends without writing to it", path_.string(),
                  current.empty() ? "the folder or its .lock was removed"
                                  : "another run has taken the folder over: " + signer(current));
}

void RunFolder::open(std::string_view settings, bool discard_earlier_run, std::size_t step) {
  // Processes in different containers may have the same number and the same host name.
  signature_ = fmt::format("process {} on {}, {:08x}", getpid(), machine::host_name(),
                           std::random_device()());
  const io::File& lock = lock_.value();
  lock.write(0, std::as_bytes(std::span(signature_)));
  lock.truncate(signature_.size());
  lock.sync();

  for (const std::size_t old : damaged_) fs::rename(checkpoint(old), checkpoint(old) += ".damaged");
  for (const std::size_t old : steps_with_suffix(io::AtomicPath::kSuffix)) {
    fs::remove(checkpoint(old) += io::AtomicPath::kSuffix);
  }
  io::write_text(path_ / "settings.toml", settings);
  if (discard_earlier_run) {
    for (const std::size_t old : steps()) fs::remove(checkpoint(old));
    fs::remove(path_ / "train.log");
    std::error_code is_no_reason_to_stop;
    fs::remove(path_ / io::kRunLogName, is_no_reason_to_stop);
  }
  for (const std::size_t old : steps()) {
    if (old <= step) continue;
    fs::rename(checkpoint(old), checkpoint(old) += ".unmatched");
    log::from_any_rank(fmt::format("warning: not all sites have {}; it now ends in .unmatched",
                                   checkpoint(old).string()));
  }
  log::copy_to(path_ / "train.log");
}

void RunFolder::prune(std::size_t kept) const {
  const std::vector<std::size_t> all = steps();
  if (all.size() <= kept) return;
  // The others that stay know the same best pass as the oldest of them, or one that stays anyway.
  const auto best = Progress::peek_best_step(checkpoint(all[all.size() - kept]));
  if (!best) return;
  for (const std::size_t step : std::span(all).first(all.size() - kept)) {
    if (step != best) fs::remove(checkpoint(step));
  }
}

}  // namespace rondo::train
