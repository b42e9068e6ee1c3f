// Fits a transform to rows that ranks and threads see in any order. The result depends on the rows
// alone.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "ctr/data/token_counter.hpp"
#include "table/schema_file.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

class TransformFitter {
 public:
  /// `rows` is the number that all ranks will add.
  TransformFitter(const comm::Communicator& comm, const table::SchemaFile& plan, std::size_t rows,
                  io::File scratch);

  // Threads may call these two concurrently, each with its own number.

  /// Counts a training row. `number` is its number in the log.
  void add(std::size_t thread, std::size_t number, const table::Row& row);
  /// Notes the lengths of a training or validation row's bags, so that the transform has room for
  /// them.
  void make_room(std::size_t thread, const table::Row& row);

  /// Collective. Moves token counts to disk. Call it often enough to bound memory.
  void spill() { tokens_.spill(); }

  /// Collective. Returns the fitted transform on every rank.
  table::Transform finish() &&;

 private:
  /// What a thread has seen of a numeric column, or of the length of a bag. Each has its own cache
  /// line.
  struct alignas(64) Seen {
    /// An empty cell is NaN, and loses every comparison.
    void add(double x) {
      least = std::min(least, x);
      most = std::max(most, x);
    }

    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
    std::vector<double> sample;
  };

  Seen* seen_by(std::size_t thread) { return seen_.data() + thread * columns_; }
  /// Collective. Combines what all threads and ranks have seen of a column.
  Seen merged(std::size_t column);

  comm::Communicator comm_;
  const table::SchemaFile& plan_;
  std::vector<table::NumberEncoding> numbers_;
  table::Columns fields_;
  std::size_t rows_;
  std::size_t sample_rows_;  // The expected size of the sample for quantiles.
  std::size_t columns_;      // The number of numeric columns and bags.
  std::vector<Seen> seen_;   // Its shape is (threads, columns_), with the numbers before the bags.
  TokenCounter tokens_;
};

}  // namespace rondo::ctr
