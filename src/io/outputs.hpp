// Decides which existing files a command may replace (docs/commands.md), before it does any work.
//
// A file is replaced only if it is none of the command's inputs, and is either empty or of the same
// kind as the output. A file's kind is recognised by markers in its first bytes or its attributes.
#pragma once

#include <optional>
#include <vector>

#include "core/termination.hpp"
#include "io/file.hpp"

namespace rondo::io {

enum class FileKind {
  text,   ///< Rows and predictions carry no marker, so any plain text counts as this kind.
  table,  ///< The results of `infer`, in the format that their name says.
  summary,
  trace,
  report,   ///< The kinds up to here may be text, and the user chooses their names.
  network,  ///< The user may have edited such a file, so no existing one counts as this kind.
  model,
  onnx,
  onnx_table,
  encoded_rows,
  transform,
  graph,
  partition,
  // The remaining kinds are the files in a run's folder.
  checkpoint,
  settings,
  run_log,
};

struct Output {
  Path path;  ///< Standard output, or no path at all, needs no check.
  FileKind kind = FileKind::text;
  /// If true, even a file of the right kind is kept, because the user has not passed --overwrite.
  bool must_be_new = false;
};

/// Returns whether `path` is an existing file of this kind. It does not verify the contents.
bool is_of_kind(const Path& path, FileKind kind);

/// Throws unless the rule allows all of the outputs, and no two of them are the same file.
void check_outputs(std::span<const Output> outputs, std::span<const std::string> inputs = {});

/// Keeps other processes from writing the same set of files to a folder, for as long as it lives.
/// Without it, two commands could leave some files of one and some of the other.
class FolderLock {
 public:
  /// Creates a missing folder, and removes it again if it stays empty. Throws if another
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
