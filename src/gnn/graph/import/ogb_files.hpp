// Opens the files of an OGB folder and remembers which were read, so that none is passed over in
// silence.
#pragma once

#include <map>
#include <set>

#include "io/file.hpp"
#include "io/number_rows.hpp"

namespace rondo::gnn {

class OgbFiles {
 public:
  /// An array's reader, or null where the array is optional and absent.
  using Rows = std::unique_ptr<io::NumberRows>;

  explicit OgbFiles(io::Path scratch_dir) : scratch_dir_(std::move(scratch_dir)) {}

  // A text file is STEM.csv.gz, or STEM.csv where someone has unpacked it.
  static bool has_csv(const io::Path& stem);
  /// The path of a text file that the caller is going to read.
  io::Path take_csv(const io::Path& stem);
  Rows csv(const io::Path& stem) { return io::open_number_text(take_csv(stem)); }
  Rows optional_csv(const io::Path& stem) { return has_csv(stem) ? csv(stem) : nullptr; }

  Rows npz(const io::Path& path, const std::string& key, bool holds_pairs = false);
  Rows optional_npz(const io::Path& path, const std::string& key);

  /// Goes through the files and arrays under `folder` that were not read. It throws for one that
  /// holds edges, node features, labels or a split, and warns of any other.
  void check_unread(const io::Path& folder) const;

 private:
  void check_unread_arrays(const io::Path& path) const;

  io::Path scratch_dir_;
  /// The files that were opened, each with the keys that were read if it is an .npz file.
  std::map<io::Path, std::set<std::string>> opened_;
};

}  // namespace rondo::gnn
