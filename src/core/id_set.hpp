// De-duplicates ids, like `torch.unique` with `return_inverse`, but without sorting. It uses a hash
// table with linear probing, which reuses its memory and takes about one probe for each id. Many
// threads divide a long list by hash, with the same result.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/thread_buckets.hpp"

namespace rondo {

/// The index of a row in a table. The largest value is reserved to mark empty slots.
using RowId = std::uint32_t;

class IdSet {
 public:
  /// Finds the distinct values of `ids`, in order of first appearance, and sets `positions` so that
  /// distinct()[positions[i]] == ids[i].
  void assign(std::span<const RowId> ids, std::span<std::uint32_t> positions);

  std::span<const RowId> distinct() const { return distinct_.span(); }

 private:
  struct Slot {
    RowId id;
    std::uint32_t position;
  };

  /// A hash table that gives each id the position with which it was first entered.
  class alignas(64) Table {
   public:
    void clear(std::size_t ids);
    /// `is_new` is set to 1 if the id was not there, and else to 0.
    std::uint32_t enter(RowId id, std::uint32_t position, std::uint32_t& is_new);

   private:
    Buffer<Slot> slots_;
    int shift_ = 0;
  };

  void assign_on_threads(std::span<const RowId> ids, std::span<std::uint32_t> positions,
                         std::size_t threads);

  std::vector<Table> tables_;  // There is one for each thread.
  ThreadBuckets<Slot> buckets_;
  /// At the position where an id first appears, this has the id's place in `distinct_`.
  Buffer<std::uint32_t> numbers_;
  Buffer<RowId> distinct_;
};

}  // namespace rondo
