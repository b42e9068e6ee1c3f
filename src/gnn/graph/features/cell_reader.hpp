// Reads a stored cell as the kind that an encoding asks for, with the parsers that click logs use.
// Choosing an encoding, applying it and watching for drift all read cells this way.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gnn/graph/features/columns.hpp"
#include "table/cells/lists.hpp"

namespace rondo::gnn {

/// The error for a cell that is not of its column's kind. Its message quotes the cell and gives the
/// cause, and whoever catches it adds the file, the node and the column.
struct BadCell : Error {
  using Error::Error;

  std::size_t row = 0;  ///< Among the rows that were being read.
  std::string column;
};

/// Each thread needs its own reader. A result lasts until the next call.
class CellReader {
 public:
  /// Returns the `encoding.size` numbers of a cell, or a time's seconds, with NaN for a gap.
  std::span<const double> numbers(const Encoding& encoding, const Cell& cell);
  /// Returns a cell's tokens. A category is always one, which is empty for a gap.
  std::span<const std::string_view> tokens(const Encoding& encoding, const Cell& cell);

  /// Returns the 64 bits that stand for a cell in `summarize`.
  std::uint64_t digest(const Encoding& encoding, const Cell& cell);

 private:
  void parse_numbers(const Encoding& encoding, std::string_view text);

  table::ListSplitter splitter_;
  std::string spelling_;
  std::string_view token_;
  std::vector<float> vector_;
  std::vector<double> numbers_;
};

/// Returns a column's statistics, given the digests of sampled cells in the order of the nodes.
table::ColumnStatistics summarize(const Encoding& encoding, std::span<const std::uint64_t> digests);

/// Returns whether a node is in a random sample of about `wanted` out of `total`. A larger sample
/// contains every smaller one.
bool is_sampled(NodeId node, std::size_t wanted, std::size_t total);

/// Statistics are made from a sample of at most this many nodes.
inline constexpr std::size_t kStatisticsRows = 8192;

}  // namespace rondo::gnn
