// A sequence of records that one thread appends, and that any thread then reads by their numbers.
// All but the last MiB lies in a scratch file without a name. Memory holds the offset of every 64th
// record, from which a read steps forward.
#pragma once

#include <algorithm>
#include <vector>

#include "ctr/data/record_format.hpp"
#include "io/spool.hpp"

namespace rondo::ctr {

class alignas(128) RecordFile {
 public:
  explicit RecordFile(io::Path scratch_folder) : bytes_(std::move(scratch_folder)) {}

  std::size_t bytes() const { return bytes_.size(); }

  void append(Record record) {
    if (records_++ % kStride == 0) offsets_.push_back(bytes_.size());
    bytes_.append(record);
  }

  /// Calls `visit(record)` with each of these records. `buffer` is the calling thread's own.
  template <class Visit>
  void read(Range records, Buffer<std::byte>& buffer, const Visit& visit) const {
    const std::size_t end = ceil_div(records.end, kStride);
    for (std::size_t last = records.begin / kStride; last < end;) {
      const std::size_t first = last++;
      while (last < end && offsets_[last] - offsets_[first] < kReadBytes) ++last;
      buffer.reset((last < offsets_.size() ? offsets_[last] : bytes()) - offsets_[first]);
      bytes_.read(offsets_[first], buffer.span());
      const std::byte* next = buffer.data();
      for (std::size_t i = first * kStride; i < std::min(last * kStride, records.end); ++i) {
        const Record record = record_at(next);
        if (i >= records.begin) visit(record);
        next += record.size();
      }
    }
  }

 private:
  static constexpr std::size_t kStride = 64;
  /// A read ends with the stride that takes it beyond this size.
  static constexpr std::size_t kReadBytes = 128U << 10U;

  io::Spool<std::byte> bytes_;
  std::size_t records_ = 0;
  std::vector<std::size_t> offsets_;
};

}  // namespace rondo::ctr
