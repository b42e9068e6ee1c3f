// Decides which files each rank reads, and opens them so that they can be read at any offset. A
// folder stands for its parts. A compressed file or a pipe is unpacked once on each host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "comm/sites.hpp"
#include "table/source.hpp"

namespace rondo::ctr {

struct FileOptions {
  // These say that each host, or each site, has its own contents under the same names.
  bool per_host = false;
  bool per_site = false;
  /// Where compressed input is unpacked. Empty means the system's temporary folder.
  io::Path scratch_dir;

  io::Path scratch_folder() const;
};

struct InputFiles {
  /// The ranks of this site that have these files: all, those of a host, or one.
  comm::Communicator readers;
  std::vector<table::InputFile> files;
  bool is_at_all_sites = true;

  /// Whether a path names the same file on every rank.
  static bool is_shared(const std::string& path);
  /// Collective on a site. Opens the files. `{rank}`, `{host}` or `{site}` in the paths gives each
  /// of those its own files.
  static InputFiles open(const comm::Sites& sites, const std::vector<std::string>& paths,
                         const FileOptions& options);
  /// Collective. Makes one scratch file with this text, which must be the same on all ranks.
  static InputFiles of_text(const comm::Cluster& cluster, std::string name, std::string_view text,
                            const FileOptions& options);
};

}  // namespace rondo::ctr
