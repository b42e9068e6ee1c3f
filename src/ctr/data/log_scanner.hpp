// Reads the tables of a click log from start to end, on all ranks and threads, and checks each row.
//
// The sources' chunks form pieces of about 2 MiB, which are dealt in turn to the threads of the
// ranks that share the files. The pieces that all threads read at one time are a wave. A piece may
// be far larger, as a Parquet row group is, so a wave goes in rounds of a bounded number of cells.
// Between rounds, the ranks agree on errors, and whoever takes the rows may communicate.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ctr/data/input_files.hpp"
#include "ctr/data/row_counts.hpp"
#include "ctr/data/row_selection.hpp"
#include "table/layout.hpp"
#include "table/table_writer.hpp"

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

/// Says which thread of which rank has each piece of this rank's files, and which rows those are.
struct PieceIndex {
  std::size_t pieces() const { return first_rows.size() - 1; }
  Range rows_of(std::size_t piece) const { return {first_rows[piece], first_rows[piece + 1]}; }
  /// Returns a rank among those that share the files.
  int rank_of(std::size_t piece) const { return thread_ranks[piece % thread_ranks.size()]; }
  /// Returns which of this rank's threads has one of its pieces.
  std::size_t thread_of(std::size_t piece) const {
    return piece % thread_ranks.size() - own_threads.begin;
  }
  /// Returns the piece of one of this rank's threads, which in the last waves may not exist.
  std::size_t piece_of(std::size_t wave, std::size_t thread) const {
    return wave * thread_ranks.size() + own_threads.begin + thread;
  }

  std::vector<int> thread_ranks;  ///< The rank of each thread that reads the files.
  Range own_threads;              ///< This rank's threads among those.
  /// Each piece's first row, and then the end. Rows are numbered over all the files of a site.
  std::vector<std::size_t> first_rows;
};

/// Takes the rows of a scan. Threads call `begin_piece` and `add` at once, each with its number.
class RowSink {
 public:
  virtual ~RowSink() = default;

  /// Whether the scan must hash the rows, for the digests in its counts.
  virtual bool needs_digest() const { return false; }
  /// Gives the number of the thread's next row, as the last count or scan found it.
  virtual void begin_piece(std::size_t /*thread*/, std::size_t /*first_row*/) {}
  /// Takes a row, or null for a bad one that keeps its place.
  virtual void add(std::size_t thread, const table::Row* row) = 0;
  /// Collective on the site. A wave's rows are consecutive, in the order of ranks and threads.
  virtual void end_round(bool /*ends_wave*/) {}
};

class LogScanner {
 public:
  /// Collective. Opens the tables, and matches their columns to the schema's.
  LogScanner(const comm::Communicator& world, InputFiles input, table::Schema schema,
             ReadOptions options);
  // The sources refer to the files.
  LogScanner(const LogScanner&) = delete;
  LogScanner& operator=(const LogScanner&) = delete;

  const comm::Communicator& world() const { return world_; }
  const InputFiles& input() const { return input_; }
  const ReadOptions& options() const { return options_; }
  /// Returns the first file's name, and how many more there are.
  std::string name() const;
  /// Returns the carried columns as the first file with rows has them, if there is such a file.
  std::vector<table::TextColumn> carried_columns() const;

  /// Collective. Parses later scans by this schema, which a fit has made from the first one.
  void set_schema(table::Schema schema);

  /// Collective. Numbers the rows without parsing them, and so takes bad rows for good ones.
  void count_rows();
  /// Collective. Parses and checks every row, and hands it to `sink`. The first scan logs what it
  /// found. Returns whether the row numbers that the sink was given have proved right.
  bool scan(RowSink& sink);

  // These two are known after a count or a scan.
  const PieceIndex& index() const { return index_; }
  /// Returns the number of rows in the files of all the site's ranks.
  std::size_t rows() const { return rows_; }

  // These two are known after a scan, and cover the site as well.
  const RowCounts& counts() const { return counts_; }
  /// Collective. Returns the number of clicks among these rows.
  std::size_t clicks_in(const RowSelection& selection) const;

 private:
  /// One file of the log.
  struct Part {
    std::unique_ptr<const table::Source> source;
    table::Layout layout{};
    std::uint64_t columns_hash = 0;
  };
  struct Piece {
    std::size_t part = 0;
    Range chunks;
  };

  /// The kinds of row of which the first is shown to the user.
  enum Finding : std::size_t { bad_row, short_row, long_bag, kFindings };
  /// What all ranks learn of a piece.
  struct Summary {
    std::size_t piece = 0;
    std::size_t records = 0;  // Of any kind, including blank ones.
    std::size_t rows = 0;     // Those that have a number.
    RowCounts counts;
    std::array<std::size_t, kFindings> first_records{};  // From 1, or 0 if there is none.
  };
  /// What the rank that has read a piece keeps of it.
  struct Result {
    Summary summary;
    std::array<std::string, kFindings> causes;
    std::vector<bool> clicks;
  };
  class PieceReader;

  void cut_into_pieces();
  /// Collective. Reads one wave. Returns false if it has a bad row that ends the scan.
  bool scan_wave(std::size_t wave, RowSink& sink);
  /// Collective. Fills in the index from each piece's number of rows. Returns whether any changed.
  bool number_rows(std::span<const std::uint64_t> piece_rows);
  /// Returns the first finding in these summaries as "file:line: cause" on the rank that made it,
  /// and empty text on the others.
  std::string describe_first(Finding finding, std::span<const Summary> summaries) const;
  void refuse_bad_rows(std::span<const Summary> summaries) const;
  void report(std::span<const Summary> summaries) const;

  comm::Communicator world_;
  InputFiles input_;
  ReadOptions options_;
  std::vector<Part> parts_;
  std::vector<Piece> pieces_;
  PieceIndex index_;
  std::size_t rows_ = 0;
  bool has_clicks_ = true;
  bool has_scanned_ = false;
  RowCounts counts_;
  std::vector<Result> results_;  // Those of this rank's pieces, in their order.
};

}  // namespace rondo::ctr
