// The folder of a run: its checkpoints, settings and logs. Only a site's first rank uses it.
//
// A run that replaces another leaves the earlier files alone until it has trained and saved. Until
// then it writes each of its own as NAME.new. The replacement takes effect at the moment that such
// a checkpoint exists for a step after 0: from then on readers ignore the earlier run. Its files
// are removed, and the new ones renamed, that checkpoint last. If the process dies meanwhile, the
// next run finishes the job. So the folder always stands for one whole run.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/array_file.hpp"

namespace rondo::train {

class RunFolder {
 public:
  explicit RunFolder(io::Path path) : path_(std::move(path)) {}
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// Removes what this run has written, if it has not got far enough to replace the earlier one.
  ~RunFolder();

  const io::Path& path() const { return path_; }
  io::Path checkpoint(std::size_t step) const;
  /// The steps that have a checkpoint, ascending.
  std::vector<std::size_t> steps() const;

  /// Throws if a file that a run would replace or remove is not Rondo's.
  void refuse_foreign_files() const;
  /// Creates the folder, and keeps other runs out of it while this object lives. A restart waits
  /// for a lock that another host holds.
  void claim(bool is_restart);
  /// Null if it is missing, or damaged, which gets a warning.
  std::unique_ptr<io::ArrayFileReader> open_if_intact(std::size_t step);
  /// Warns of each damaged checkpoint that it passes over, and throws if all are. Null if there is
  /// none.
  std::unique_ptr<io::ArrayFileReader> open_newest_intact();
  /// Makes this process the folder's owner, clears away what a crash left half written, writes the
  /// settings and starts the log. Checkpoints that were passed over or lie beyond `step` are
  /// renamed, unless this run replaces theirs.
  void open(std::string_view settings, bool replaces_earlier_run, std::size_t step);
  /// Throws if another run has become the owner since. That takes a file system whose locks do not
  /// reach all hosts.
  void require_ownership() const;

  /// Whether the run that this one replaces is still there.
  bool keeps_earlier_run() const { return keeps_earlier_run_; }
  /// Where this run writes the file with this name, for now.
  io::Path path_to_write(std::string_view name) const;
  /// The same for the checkpoint of a step. Once that is whole, call `note_checkpoint`.
  io::Path path_to_write(std::size_t step) const;
  void note_checkpoint(std::size_t step);
  /// Removes all checkpoints but the newest `kept`, and the best pass that each of those knows.
  void prune(std::size_t kept) const;

 private:
  io::Path final_path(std::size_t step) const;
  std::vector<std::size_t> steps_with_suffix(std::string_view suffix) const;
  std::string current_owner() const;
  void remove_partial_files() const;
  /// The step of the checkpoint with which a replacement has taken effect, if one is unfinished.
  std::optional<std::size_t> replacement_step() const;
  /// The files other than that checkpoint which may be written as NAME.new, by their final paths.
  std::vector<io::Path> staged_files() const;
  void discard_staged_files() const;
  void finish_replacement();

  io::Path path_;
  std::optional<io::File> lock_;
  std::string owner_;
  std::set<std::size_t> damaged_;
  bool keeps_earlier_run_ = false;
};

}  // namespace rondo::train
