// The one rule for what a command may replace (docs/commands.md). It is applied before any work.
//
// An existing file is replaced only if it is empty, or is of the kind that the command writes in
// its place, and is none of the command's inputs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/termination.hpp"
#include "io/file.hpp"

namespace rondo::io {

enum class FileKind {
  text,  ///< Rows or predictions. They have no mark of Rondo's, so any plain text counts.
  summary,
  trace,
  report,
  model,
  onnx,
  onnx_table,
  encoded_rows,
  transform,
  graph,
  partition,
  // The files in a run's folder:
  checkpoint,
  settings,
  run_log,
};

struct Output {
  Path path;  ///< Standard output, or no path at all, needs no check.
  FileKind kind = FileKind::text;
  /// If true, even a file of the right kind stays, since the user has not passed --overwrite.
  bool must_be_new = false;
};

/// Whether `path` is an existing file of this kind. It looks for marks, and verifies nothing.
bool is_of_kind(const Path& path, FileKind kind);

/// Throws unless the rule allows all of the outputs, and no two of them are the same file.
void check_outputs(std::span<const Output> outputs, std::span<const std::string> inputs = {});

/// Keeps other processes from writing the same set of files to a folder, for as long as it lives.
/// Without it, two commands could leave some files of one and some of the other.
class FolderLock {
 public:
  /// Creates the folder if need be, and removes it again if it stays empty. Throws if another
  /// process holds the lock with this `name`.
  FolderLock(const Path& folder, std::string_view name);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  Path created_folder_;
  std::optional<File> file_;
  std::optional<termination::TemporaryFile> cleanup_;
};

}  // namespace rondo::io
