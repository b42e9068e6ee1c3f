// Presents the tables of a click log as one sequence of rows that can be read from any row number.
//
// When the log is opened, the ranks that share its files each check an equal share of the sources'
// chunks, and count the rows in each. A bad row is thus found before any work is done. The
// resulting index also has a checksum for each chunk, which every later read verifies, so that a
// file that is rewritten while in use is noticed. The index takes 12 bytes a chunk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ctr/data/input_files.hpp"
#include "ctr/data/row_selection.hpp"
#include "table/layout.hpp"

namespace rondo::ctr {

/// With --skip-bad-rows, a file with more than one bad row is still refused beyond this share.
inline constexpr double kMaxBadShare = 0.1;

struct ReadOptions {
  FileOptions files;
  table::LayoutOptions layout;
  std::vector<std::string> missing_values;  ///< Added to the schema's.
  bool skips_bad_rows = false;
  /// Whether skipped rows keep their row numbers, so that outputs line up with inputs.
  bool numbers_bad_rows = false;
};

/// Totals over the files of all ranks of a site.
struct RowCounts {
  std::uint64_t rows = 0;
  std::uint64_t clicks = 0;
  std::uint64_t short_rows = 0;
  std::uint64_t bad_rows = 0;
  std::uint64_t blank_lines = 0;
  std::uint64_t bag_values = 0;
  std::uint64_t surplus_values = 0;  ///< The bag values beyond their column's max-values.
  // Two sums of the rows' hashes. The second weights each by its row's number, and so tells orders
  // apart.
  std::uint64_t hash_sum = 0;
  std::uint64_t digest = 0;
  /// Tells apart equal rows whose cells belong to other columns, as under another header. It is 0
  /// if every file has the schema's columns in their order.
  std::uint64_t columns_digest = 0;

  bool has_one_class() const { return clicks == 0 || clicks == rows; }
  void add(const table::Row& row, std::uint64_t hash, std::uint64_t columns_hash);
  /// Adds the counts of rows that come after these.
  RowCounts& operator+=(const RowCounts& other);
};

class ClickLog {
 public:
  using Visit = std::function<void(const table::Row*)>;
  struct Split;

  /// Collective. Checks and indexes every row, and logs what it found.
  ClickLog(const comm::Communicator& world, InputFiles input, table::Schema schema,
           const ReadOptions& options);

  const comm::Communicator& world() const { return world_; }
  const comm::Communicator& readers() const { return input_->readers; }
  bool is_at_all_sites() const { return input_->is_at_all_sites; }
  /// Returns the first file's name, and how many more there are.
  std::string name() const;
  /// Returns the number of rows in this rank's files.
  std::size_t rows() const { return selected_.size(); }
  const RowCounts& counts() const { return counts_; }

  /// Calls `visit` with each of these rows, or with null for a bad one that keeps its place.
  /// Several threads may read at once.
  void read(Range rows, const Visit& visit) const;

  /// Collective. Returns two logs over the same files, each with its own row numbers. `validation`
  /// chooses among all the rows of this site. Call it on a whole log, and not on such a part.
  Split split(const RowSelection& validation) const;

 private:
  enum class BadRows { refuse, skip, keep_place };

  /// One file of the log.
  struct Part {
    std::shared_ptr<const table::Source> source;
    table::Layout layout;
    Range chunks;  // Numbered across all files.
    std::uint64_t columns_hash = 0;

    /// Returns a cursor over some of those chunks.
    table::Cursor read(Range some) const {
      return {*source, {some.begin - chunks.begin, some.end - chunks.begin}};
    }
  };
  struct Scan;
  /// The first row of each kind that this rank met, as "file:line: cause", or empty text.
  struct Findings {
    std::string bad_row;
    std::string too_many_bad_rows;  ///< For the first file that has too many.
    std::string short_row;
    std::string long_bag;
  };

  const Part& part_of(std::size_t chunk) const;
  /// Reads the selected ones among these rows of one file, the first of which is in `chunk`.
  void read_from(std::size_t chunk, Range rows, const Visit& visit) const;
  /// Parses and counts the rows in these chunks.
  Scan scan(Range chunks) const;
  void scan_part(const Part& part, Range chunks, Scan& result) const;
  /// Collective. Scans this rank's share of the chunks, and builds the index from all shares.
  Findings build_index();
  ClickLog with(const RowSelection& selection) const;
  void report(const Findings& findings, bool has_labels) const;

  comm::Communicator world_;
  std::shared_ptr<const InputFiles> input_;
  BadRows bad_rows_ = BadRows::refuse;
  std::vector<Part> parts_;
  std::vector<std::uint64_t> first_rows_;  // Each chunk's first row, and then the total.
  std::vector<std::uint32_t> checksums_;   // One for each chunk.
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
