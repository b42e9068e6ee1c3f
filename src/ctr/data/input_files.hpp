// Which files each rank reads, open and ready to be read at any offset.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "comm/sites.hpp"
#include "io/file.hpp"

namespace rondo::ctr {

struct FileOptions {
  // Each host, or each site, has its own contents under the same names.
  bool per_host = false;
  bool per_site = false;
  /// Where compressed input is unpacked. Empty means the system's temporary folder.
  io::Path scratch_dir;

  io::Path scratch_folder() const;
};

struct InputFile {
  std::string name;  ///< For messages.
  io::File text;
};

struct InputFiles {
  /// The ranks of this site that have these files: all, those of a host, or one.
  comm::Communicator readers;
  std::vector<InputFile> files;
  bool is_at_all_sites = true;

  /// Whether a path names the same file on every rank.
  static bool is_shared(const std::string& path);
  /// Collective on a site. `{rank}`, `{host}` or `{site}` in the paths gives each of those its own
  /// files.
  static InputFiles open(const comm::Sites& sites, const std::vector<std::string>& paths,
                         const FileOptions& options);
  /// Collective. One file with this text, which all ranks pass alike.
  static InputFiles of_text(const comm::Cluster& cluster, std::string name, std::string_view text,
                            const FileOptions& options);
};

}  // namespace rondo::ctr
