// Files of click rows as one sequence that can be read from any row number on.
//
// At the start, the ranks that share the files each check an equal part of the text, and count the
// rows in each 32 KiB extent of it. So a bad row is found before any work is done. The index also
// has a checksum for each extent, which every later read verifies, so a file that is rewritten
// while it is in use is noticed. It takes 12 bytes an extent.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ctr/data/input_files.hpp"
#include "ctr/data/row_selection.hpp"
#include "io/line_reader.hpp"
#include "table/layout.hpp"

namespace rondo::ctr {

/// With --skip-bad-rows, a file with more than one bad row is still refused beyond this share.
inline constexpr double kMaxBadShare = 0.1;

struct ReadOptions {
  FileOptions files;
  table::LayoutOptions layout;
  std::vector<std::string> missing_values;  ///< Added to the schema's.
  bool skips_bad_rows = false;
  /// Skipped rows keep their row numbers, so that outputs line up with inputs.
  bool numbers_bad_rows = false;
};

/// Over the files of a site's ranks.
struct RowCounts {
  std::uint64_t rows = 0;
  std::uint64_t clicks = 0;
  std::uint64_t short_rows = 0;
  std::uint64_t bad_rows = 0;
  std::uint64_t blank_lines = 0;
  std::uint64_t bag_values = 0;
  std::uint64_t surplus_values = 0;  ///< Of those, beyond the room that their bags have.
  // Of the rows' hashes. The second weights each by its row's number, and so tells orders apart.
  std::uint64_t hash_sum = 0;
  std::uint64_t digest = 0;
  /// Tells apart equal rows whose cells belong to other columns, as under another header. It is 0
  /// if every file has the schema's columns in their order.
  std::uint64_t columns_digest = 0;

  bool has_one_class() const { return clicks == 0 || clicks == rows; }
  void add(const table::Row& row, std::uint64_t hash, std::uint64_t columns_hash);
  /// Continues with the rows that follow.
  RowCounts& operator+=(const RowCounts& other);
};

class ClickLog {
 public:
  using Visit = std::function<void(const table::Row*)>;
  struct Split;

  /// Collective. Logs what it found.
  ClickLog(const comm::Communicator& world, InputFiles input, table::Schema schema,
           const ReadOptions& options);

  const comm::Communicator& world() const { return world_; }
  const comm::Communicator& readers() const { return input_->readers; }
  bool is_at_all_sites() const { return input_->is_at_all_sites; }
  /// The first file's, and how many more there are.
  std::string name() const;
  /// In this rank's files.
  std::size_t rows() const { return selected_.size(); }
  const RowCounts& counts() const { return counts_; }

  /// Calls `visit` with each of these rows, or with null for a bad one that keeps its place.
  /// Several threads may read at once.
  void read(Range rows, const Visit& visit) const;

  /// Collective. Two logs over the same files, each with its own row numbers. `validation` chooses
  /// among all the rows of this site. Call it on a whole log, and not on such a part.
  Split split(const RowSelection& validation) const;

 private:
  enum class BadRows { refuse, skip, keep_place };

  struct Part {
    table::Layout layout;
    Range text;     // The bytes of its file that follow the header.
    Range extents;  // Numbered across all files.
    std::uint64_t columns_hash = 0;
  };
  struct Scan;
  /// The first such rows that this rank met, each as "file:line: cause". Empty if none.
  struct Findings {
    std::string bad_row;
    std::string too_many_bad_rows;  ///< Of the first file that has them.
    std::string short_row;
    std::string long_bag;
  };

  void add_part(const InputFile& file, const table::Schema& schema, const ReadOptions& options);
  std::size_t part_of(std::size_t extent) const;
  io::LineReader lines_of(std::size_t part, Range extents) const;
  std::size_t extent_of(std::size_t part, const io::Line& line) const;
  /// Reads the selected ones among these rows of one file, the first of which begins in `extent`.
  void read_from(std::size_t extent, Range rows, const Visit& visit) const;
  Scan scan(Range extents) const;
  void scan_part(std::size_t part, Range extents, Scan& result) const;
  /// Collective.
  Findings build_index();
  ClickLog with(const RowSelection& selection) const;
  void report(const Findings& findings, bool has_labels) const;

  comm::Communicator world_;
  std::shared_ptr<const InputFiles> input_;
  BadRows bad_rows_ = BadRows::refuse;
  std::vector<Part> parts_;                // One a file.
  std::vector<std::uint64_t> first_rows_;  // Of each extent, and then the total.
  std::vector<std::uint32_t> checksums_;   // Of the lines that begin in each extent.
  RowCounts counts_;

  // The selection numbers the rows of all the site's files, among which this rank's come from
  // `first_site_row_` on. `selected_` is the indices of this rank's rows within the selection.
  RowSelection selection_;
  std::size_t first_site_row_ = 0;
  Range selected_;
};

struct ClickLog::Split {
  ClickLog training;
  ClickLog validation;
};

}  // namespace rondo::ctr
