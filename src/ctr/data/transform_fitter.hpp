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
  /// `rows` and `bag_values` are at least those that all ranks will add.
  TransformFitter(const comm::Communicator& comm, const table::SchemaFile& plan, std::size_t rows,
                  std::size_t bag_values, io::File scratch);

  // Each of the rank's threads may call these at once, with its own number.

  /// A training row, with its number in the log.
  void add(std::size_t thread, std::size_t number, const table::Row& row);
  /// Any row, for which the bags must have room.
  void make_room(std::size_t thread, const table::Row& row);

  /// Collective. Call it often enough to bound memory.
  void spill() { tokens_.spill(); }

  /// Collective. Only rank 0 gets the transform.
  std::optional<table::Transform> finish() &&;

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
  /// Collective. Over all threads and ranks.
  Seen merged(std::size_t column);

  comm::Communicator comm_;
  const table::SchemaFile& plan_;
  std::vector<table::NumberEncoding> numbers_;
  table::Columns fields_;
  std::size_t rows_;
  std::size_t sample_rows_;  // For quantiles, on average.
  std::size_t columns_;      // The numbers, then the bags.
  std::vector<Seen> seen_;
  TokenCounter tokens_;
};

}  // namespace rondo::ctr
