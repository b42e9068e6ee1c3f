// Files of click rows as one sequence that can be read from any row number on.
//
// At the start, the ranks that share the files each check an equal part of the text, and count the
// rows in each 32 KiB extent of it. So a bad row is found before any work is done, and the index
// takes one byte for 4 KiB of text.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "rondo/clicks/layout.hpp"
#include "rondo/ctr/input_files.hpp"
#include "rondo/io/line_reader.hpp"

namespace rondo::ctr {

struct ReadOptions {
  FileOptions files;
  clicks::LayoutOptions layout;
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

  bool has_one_class() const { return clicks == 0 || clicks == rows; }
  void add(const clicks::Row& row, std::uint64_t hash);
  /// Continues with the rows that follow.
  RowCounts& operator+=(const RowCounts& other);
};

class ClickLog {
 public:
  using Visit = std::function<void(const clicks::Row*)>;

  /// Collective. Logs what it found.
  ClickLog(const comm::Communicator& world, InputFiles input, clicks::Schema schema,
           const ReadOptions& options);

  const comm::Communicator& world() const { return world_; }
  const comm::Communicator& readers() const { return input_.readers; }
  bool is_at_all_sites() const { return input_.is_at_all_sites; }
  /// The first file's, and how many more there are.
  std::string name() const;
  /// In this rank's files.
  std::size_t rows() const { return first_rows_.back(); }
  const RowCounts& counts() const { return counts_; }

  /// Calls `visit` with each of these rows, or with null for a bad one that keeps its place.
  /// Several threads may read at once.
  void read(Range rows, const Visit& visit) const;

 private:
  enum class BadRows { refuse, skip, keep_place };

  struct Part {
    clicks::Layout layout;
    Range text;     // The bytes of its file that follow the header.
    Range extents;  // Numbered across all files.
  };
  struct Scan;
  /// The first such rows that this rank met, each as "file:line: cause". Empty if none.
  struct Findings {
    std::string bad_row;
    std::string short_row;
    std::string long_bag;
  };

  void add_part(const InputFile& file, const clicks::Schema& schema, const ReadOptions& options);
  std::size_t part_of(std::size_t extent) const;
  io::LineReader lines_of(std::size_t part, Range extents) const;
  /// Reads rows of one file, the first of which begins in `extent`.
  void read_from(std::size_t extent, Range rows, const Visit& visit) const;
  Scan scan(Range extents) const;
  void scan_part(std::size_t part, Range extents, Scan& result) const;
  /// Collective.
  Findings build_index();
  void report(const Findings& findings, bool has_labels) const;

  comm::Communicator world_;
  InputFiles input_;
  BadRows bad_rows_ = BadRows::refuse;
  std::vector<Part> parts_;                // One a file.
  std::vector<std::uint64_t> first_rows_;  // Of each extent, and then the total.
  RowCounts counts_;
};

}  // namespace rondo::ctr
