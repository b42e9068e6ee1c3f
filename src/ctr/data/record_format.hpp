// The binary form in which an encoded row lies on disk, waits in the shuffle window and travels
// between ranks. Such a record is a string of unaligned little-endian values:
//
//     its size in bytes               uint32; the record of a bad row ends here
//     the labels, and any weight      float32 each
//     the dense features              float32 each
//     each bag's length               uint32
//     the single ids, then the bags'  as few bytes each as the embedding table's size allows
//     each carried cell               a uint32 length, and the text
//
// A row of Criteo's takes 138 bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "ctr/data/batch.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

using Record = std::span<const std::byte>;

/// Returns the record that begins at `start`.
inline Record record_at(const std::byte* start) {
  std::uint32_t size = 0;
  std::memcpy(&size, start, sizeof(size));
  return {start, size};
}

class RecordFormat {
 public:
  class Encoder;

  RecordFormat(const table::Transform& transform, std::size_t carried_columns);

  /// Returns the first label.
  static float label_of(Record record);
  /// Returns the most ids that a record of this size can hold.
  std::size_t ids_in(std::size_t record_bytes) const {
    const std::size_t others = sizeof(float) * (1 + targets_ + numbers_ + bags_);
    if (bags_ == 0 || record_bytes < others) return singles_;
    return ceil_div(record_bytes - others, id_bytes_);
  }
  /// Fills in the batch's examples from these records, on the rank's threads.
  void decode(std::span<const std::byte* const> records, Batch& batch) const;

 private:
  void decode_one(const std::byte* record, std::size_t example, Batch& batch) const;

  bool has_weight_;
  std::size_t labels_;
  std::size_t targets_;  // This many floats precede the features.
  std::size_t numbers_;
  std::size_t singles_;
  std::size_t bags_;
  std::size_t id_bytes_;
  std::size_t carried_;
};

/// Each thread needs its own encoder. `transform` must outlive it.
class RecordFormat::Encoder {
 public:
  Encoder(const RecordFormat& format, const table::Transform& transform);

  /// Returns the record of a row, or of a bad one for null. It is valid until the next call.
  Record encode(const table::Row* row);

 private:
  RecordFormat format_;
  const table::Transform& transform_;
  std::vector<float> floats_;
  std::vector<std::uint32_t> lengths_;
  std::vector<RowId> ids_;
  Buffer<std::byte> record_;
};

}  // namespace rondo::ctr
