// Fits a transform to the training rows of a scan.
//
// Which rows are held out depends on their labels, which only the scan reveals. So the caller
// counts the rows, fits on the usual choice, and scans again in the rare case that it was wrong.
#pragma once

#include <optional>
#include <vector>

#include "ctr/data/log_scanner.hpp"
#include "ctr/data/transform_fitter.hpp"

namespace rondo::ctr {

class FittingSink : public RowSink {
 public:
  /// Collective. The log's rows must have been counted. `plan` must outlive the sink.
  FittingSink(const LogScanner& log, const table::SchemaFile& plan, const RowSelection& held_out);

  /// Whether it takes just these rows for validation rows.
  bool holds_out(const RowSelection& rows) const { return rows.complement() == training_; }
  std::size_t training_rows() const { return training_rows_; }

  void begin_piece(std::size_t thread, std::size_t first_row) override;
  void add(std::size_t thread, const table::Row* row) override { fit(thread, *row); }
  void end_round(bool /*ends_wave*/) override { fitter_.spill(); }

  /// Collective. Returns the transform on every rank, as `TransformFitter` does.
  table::Transform finish(const table::Transform* older = nullptr,
                          const comm::Sites* sites = nullptr) && {
    return std::move(fitter_).finish(older, sites);
  }

 protected:
  /// Returns the row's number among the training rows, or nothing if it is held out.
  std::optional<std::size_t> fit(std::size_t thread, const table::Row& row);

 private:
  /// Where a thread is in the log.
  struct alignas(128) Place {
    RowSelection::Cursor training;
    std::size_t row;
    std::size_t training_row;
  };

  RowSelection training_;
  std::size_t training_rows_;
  std::vector<std::optional<Place>> places_;
  TransformFitter fitter_;
};

}  // namespace rondo::ctr
