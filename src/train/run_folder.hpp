// Manages the folder of a training run: its checkpoints, settings and logs, and the lock that keeps
// other runs out. Only the first rank of each site uses it.
//
// With --overwrite, the earlier run's files stay untouched until the new run has trained and saved.
// Until then, the new run stages each of its files as NAME.new. The replacement takes effect at the
// moment when a staged checkpoint exists for a step after 0: from then on, readers ignore the
// earlier run. Its files are removed and the staged ones renamed, that checkpoint last. If the
// process dies meanwhile, the next run finishes the job. So a reader always sees one complete run.
#pragma once

#include <functional>
#include <set>

#include "io/array_file.hpp"

namespace rondo::train {

class RunFolder {
 public:
  using Callback = std::function<void(const io::Path& folder)>;

  explicit RunFolder(io::Path path) : path_(std::move(path)) {}
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// Removes the staged files, if this run has not got far enough to replace the earlier one.
  ~RunFolder();

  const io::Path& path() const { return path_; }
  /// Returns the path from which the checkpoint of `step` is read, which may be a staged file.
  io::Path checkpoint(std::size_t step) const;
  /// Returns the steps that have a checkpoint, in ascending order.
  std::vector<std::size_t> steps() const;

  /// Throws if a file that a run would replace or remove was not written by Rondo.
  void refuse_foreign_files() const;
  /// Creates the folder, and locks other runs out of it while this object lives. If `is_restart`,
  /// it waits up to two minutes for a lock that another host holds.
  void lock(bool is_restart);
  /// Returns null if the checkpoint is missing, or if it is damaged, which logs a warning.
  std::unique_ptr<io::ArrayFileReader> open_if_intact(std::size_t step);
  /// Returns null if there is no checkpoint. Skips damaged ones, and throws if all are damaged.
  std::unique_ptr<io::ArrayFileReader> open_newest_intact();
  /// Stops the warnings of damage, for a caller that looks into the folder before the run does.
  void keep_quiet() { is_quiet_ = true; }
  /// Returns the text of the run's settings.toml, or empty text if there is none.
  std::string settings() const;
  /// Makes this process the folder's owner, removes what a crash has left half written, writes the
  /// settings and starts the log. Damaged checkpoints get the suffix ".damaged". Unless this run
  /// replaces the earlier one, checkpoints after `step` get the suffix ".unmatched". `on_takeover`,
  /// if given, writes the task's own files. It is called now, or once the earlier run is replaced.
  void open(std::string_view settings, bool replaces_earlier_run, std::size_t step,
            Callback on_takeover = {});
  /// Throws if another run has become the owner since `open`. That can happen on a file system
  /// whose locks are not shared by all hosts.
  void require_ownership() const;

  /// Returns whether the run that this one will replace is still there, so that files are staged.
  bool keeps_earlier_run() const { return keeps_earlier_run_; }
  /// Returns where this run must now write the file with this name.
  io::Path path_to_write(std::string_view name) const;
  /// Returns where this run must now write the checkpoint of `step`.
  io::Path path_to_write(std::size_t step) const;
  /// Must be called once that checkpoint is complete. It carries out a pending replacement.
  void commit_checkpoint(std::size_t step);
  /// Removes all checkpoints except the newest `kept` and the best checkpoints that those refer to.
  void prune(std::size_t kept) const;

 private:
  io::Path final_path(std::size_t step) const;
  std::vector<std::size_t> steps_with_suffix(std::string_view suffix) const;
  std::string current_owner() const;
  /// Returns the step of the staged checkpoint, if a replacement has taken effect but is
  /// unfinished.
  std::optional<std::size_t> replacement_step() const;
  /// Returns the final paths of the files that may be staged, other than that checkpoint.
  std::vector<io::Path> staged_files() const;
  void discard_staged_files() const;
  void finish_replacement();

  io::Path path_;
  std::optional<io::File> lock_;
  std::string owner_;              // This process, as the owner file describes it.
  std::set<std::size_t> damaged_;  // The steps whose checkpoints were found to be damaged.
  bool is_quiet_ = false;
  bool keeps_earlier_run_ = false;
  Callback on_takeover_;
};

}  // namespace rondo::train
