// A click log as one sequence of encoded rows, which can be read from any row number.
//
// One scan checks the tables' rows and encodes them, so a bad row is found before any work is done,
// and no pass parses a row again. Each thread appends the pieces that it scans to a scratch file of
// its own. A rank thus holds only its share of the rows, and serves those to the others.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ctr/data/log_scanner.hpp"
#include "ctr/data/record_file.hpp"

namespace rondo::ctr {

class ClickLog {
 public:
  /// Sees each good row while it is encoded. Threads call it at once, each with its own number.
  using Observer = std::function<void(std::size_t thread, const table::Row&)>;
  struct Split;

  /// Consecutive rows of one piece, numbered over the site.
  struct Run {
    int rank = 0;  ///< The one among `readers` that holds them.
    std::size_t piece = 0;
    Range rows;
  };

  /// Collective. Scans and encodes the rows. The log needs none of the arguments afterwards.
  ClickLog(LogScanner& scanner, const table::Transform& transform, const Observer& observe = {});

  const comm::Communicator& world() const { return world_; }
  /// Returns the ranks that share this rank's files.
  const comm::Communicator& readers() const { return readers_; }
  bool is_at_all_sites() const { return is_at_all_sites_; }
  /// Returns the first file's name, and how many more there are.
  const std::string& name() const { return name_; }
  /// Returns the number of rows in this rank's files.
  std::size_t rows() const { return first_rows_.back() - first_rows_.front(); }
  /// Returns the totals over the files of all ranks of the site.
  const RowCounts& counts() const { return counts_; }
  const std::vector<table::TextColumn>& carried_columns() const { return carried_columns_; }
  const RecordFormat& format() const { return format_; }
  /// Returns the mean size of a record, which does not depend on the ranks.
  std::size_t row_bytes() const { return row_bytes_; }

  /// Cuts some rows of this rank's files into runs, which it appends.
  void locate(Range rows, std::vector<Run>& runs) const;
  /// Appends the records of runs that this rank holds. Several threads may read at once.
  void read(std::span<const Run> runs, std::vector<std::byte>& records) const;

  /// Collective. Returns two logs, each with its own row numbers. `validation` chooses among all
  /// the rows of this site. Call it on a whole log, and not on such a part.
  Split split(const RowSelection& validation) const;

 private:
  /// The records of this rank's pieces.
  struct Store {
    Store(PieceIndex pieces, std::vector<RecordFile> thread_files);

    PieceIndex index;
    std::vector<RecordFile> files;           // One for each thread.
    std::vector<std::size_t> first_records;  // Where each piece begins in its thread's file.
  };

  std::vector<RecordFile> make_files(const PieceIndex& index) const;
  /// Returns the log of the selected rows, which stay in this log's files.
  ClickLog with(const RowSelection& selection) const;
  /// Collective. Copies the selected rows into files of their own, and counts their clicks.
  void compact();
  template <class Visit>
  void for_each_record(const Run& run, Buffer<std::byte>& buffer, const Visit& visit) const;

  comm::Communicator world_;
  comm::Communicator readers_;
  bool is_at_all_sites_;
  std::string name_;
  io::Path scratch_folder_;
  std::vector<table::TextColumn> carried_columns_;
  RecordFormat format_;
  RowCounts counts_;
  std::size_t row_bytes_ = 0;

  std::shared_ptr<const Store> store_;
  RowSelection selection_;               // The log has these of the store's rows.
  std::vector<std::size_t> first_rows_;  // As in `PieceIndex`, but it counts selected rows alone.
};

struct ClickLog::Split {
  ClickLog training;
  ClickLog validation;
};

}  // namespace rondo::ctr
