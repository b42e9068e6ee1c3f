// The base of the readers whose chunks are Arrow's record batches, or slices of them.
//
// Text notes a row of only empty cells, and consumers pass over it. A row of only nulls is noted in
// the same way, which takes a batch of its own.
#pragma once

#include "table/arrow/columns.hpp"

namespace rondo::table {

class ArrowReader : public Reader {
 public:
  bool next(Batch& batch) final;
  void decode(Batch& batch) final;

 protected:
  struct Chunk {
    Range rows;             ///< They are numbered within the record batch.
    std::size_t first_row;  ///< The place in the table of the record batch's row 0.
    /// Whether some column has no null, so that the chunk need not be searched for empty rows.
    bool has_full_column;
  };

  /// The source and its columns must outlive the reader.
  ArrowReader(const Source& source, const ArrowColumns& columns, const OpenOptions& options,
              Range chunks);

  /// Moves on to a chunk, without decoding it.
  virtual Chunk enter(std::size_t chunk) = 0;
  /// Returns the record batch of the chunk that was entered last.
  virtual const ArrowArray& records() = 0;

 private:
  bool next_chunk(Batch& batch);

  const std::string& name_;
  bool drops_empty_rows_;
  ArrowConverter converter_;
  Range chunks_;  // Those after the current one.
  Chunk chunk_{};
  Range rows_;                          // The batch's, within the chunk.
  std::vector<std::uint8_t> is_empty_;  // For each row of the chunk.
  std::size_t dropped_rows_ = 0;
};

}  // namespace rondo::table
