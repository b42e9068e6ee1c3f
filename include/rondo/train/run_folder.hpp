// The folder that is a run: its checkpoints, settings and log. For rank 0 alone.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rondo/io/file.hpp"

namespace rondo::train {

class RunFolder {
 public:
  explicit RunFolder(io::Path path) : path_(std::move(path)) {}

  io::Path checkpoint(std::size_t step) const;
  /// The steps that have a checkpoint, ascending.
  std::vector<std::size_t> steps() const;

  /// Creates the folder, and keeps other runs out of it while this object lives.
  void claim();
  /// Clears away what a crash left half written, and starts the log.
  void open(std::string_view settings, bool discard_earlier_run) const;
  /// Removes all checkpoints but the two newest and those of the `needed` steps.
  void prune(std::span<const std::size_t> needed) const;

 private:
  std::vector<std::size_t> steps_with_suffix(std::string_view suffix) const;

  io::Path path_;
  std::optional<io::File> lock_;
};

}  // namespace rondo::train
