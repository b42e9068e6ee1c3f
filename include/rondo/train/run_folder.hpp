// The folder that is a run: its checkpoints, settings and log. For a site's first rank alone.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rondo/io/array_file.hpp"

namespace rondo::train {

class RunFolder {
 public:
  explicit RunFolder(io::Path path) : path_(std::move(path)) {}

  const io::Path& path() const { return path_; }
  io::Path checkpoint(std::size_t step) const;
  /// The steps that have a checkpoint, ascending.
  std::vector<std::size_t> steps() const;

  /// Creates the folder, and keeps other runs out of it while this object lives. A restart waits
  /// for a lock that another host holds.
  void claim(bool is_restart);
  /// Null if it is missing, or damaged, which gets a warning.
  std::unique_ptr<io::ArrayFileReader> open_if_intact(std::size_t step);
  /// Warns of each damaged checkpoint that it passes over, and throws if all are. Null if there is
  /// none.
  std::unique_ptr<io::ArrayFileReader> open_newest_intact();
  /// Signs the folder, clears away what a crash left half written, renames the checkpoints that
  /// were passed over or lie beyond `step`, and starts the log.
  void open(std::string_view settings, bool discard_earlier_run, std::size_t step);
  /// Throws if another run has signed the folder since. That takes a file system whose locks do not
  /// reach all hosts.
  void require_ownership() const;
  /// Removes all checkpoints but the newest `kept`, and the best pass that each of those knows.
  void prune(std::size_t kept) const;

 private:
  io::Path lock_path() const { return path_ / ".lock"; }
  std::string current_signature() const;
  std::vector<std::size_t> steps_with_suffix(std::string_view suffix) const;

  io::Path path_;
  std::optional<io::File> lock_;
  std::string signature_;
  std::set<std::size_t> damaged_;
};

}  // namespace rondo::train
