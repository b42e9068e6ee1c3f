#include "rondo/train/run_folder.hpp"

#include <algorithm>
#include <charconv>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/io/text_output.hpp"

namespace rondo::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";
constexpr std::size_t kNewestKept = 2;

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

void RunFolder::claim() {
  io::create_folder(path_);
  if (lock_.emplace(io::File::create(path_ / ".lock")).try_lock()) return;
  throw bad_input("{}: another run is writing to this folder", path_.string());
}

void RunFolder::open(std::string_view settings, bool discard_earlier_run) const {
  for (const std::size_t step : steps_with_suffix(io::AtomicPath::kSuffix)) {
    fs::remove(checkpoint(step) += io::AtomicPath::kSuffix);
  }
  io::write_text(path_ / "settings.toml", settings);
  if (discard_earlier_run) {
    for (const std::size_t step : steps()) fs::remove(checkpoint(step));
    fs::remove(path_ / "train.log");
  }
  log::copy_to(path_ / "train.log");
}

void RunFolder::prune(std::span<const std::size_t> needed) const {
  const std::vector<std::size_t> all = steps();
  for (std::size_t i = 0; i + kNewestKept < all.size(); ++i) {
    if (std::ranges::count(needed, all[i]) == 0) fs::remove(checkpoint(all[i]));
  }
}

}  // namespace rondo::train
