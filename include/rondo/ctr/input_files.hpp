// Which files each rank reads, open and ready to be read at any offset.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rondo/comm/cluster.hpp"
#include "rondo/io/file.hpp"

namespace rondo::ctr {

struct FileOptions {
  /// Each host has its own contents under the same names.
  bool per_host = false;
  /// Where compressed input is unpacked. Empty means the system's temporary folder.
  io::Path scratch_dir;

  io::Path scratch_folder() const;
};

struct InputFile {
  std::string name;  ///< For messages.
  io::File text;
};

struct InputFiles {
  /// The ranks that have these files: all, those of a host, or one.
  comm::Communicator readers;
  std::vector<InputFile> files;

  /// Whether a path names the same file on every rank.
  static bool is_shared(const std::string& path);
  /// Collective. `{rank}` or `{host}` in the paths gives each rank or host its own files.
  static InputFiles open(const comm::Cluster& cluster, const std::vector<std::string>& paths,
                         const FileOptions& options);
  /// Collective. One file with this text, which all ranks pass alike.
  static InputFiles of_text(const comm::Cluster& cluster, std::string name, std::string_view text,
                            const FileOptions& options);
};

}  // namespace rondo::ctr
