#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "comm/collectives.hpp"
#include "core/hash.hpp"
#include "core/stop.hpp"
#include "io/file.hpp"

namespace rondo::ctr {

/// Collective over `world`. Whether this rank's `file` has the bytes of the first reader's. On a
/// shared file system that takes no reading. Separate copies are each read once, by their own
/// ranks.
inline bool matches_first_copy(const comm::Communicator& world, const comm::Communicator& readers,
                               const io::File& file) {
  constexpr std::size_t block_bytes = 1U << 20U;
  const std::vector<std::uint64_t> copies = comm::all_gather(readers, file.identity());
  const std::uint64_t own_copy = copies[readers.rank()];
  const auto sharers = static_cast<std::size_t>(std::ranges::count(copies, own_copy));
  const std::size_t place = std::count(copies.begin(), copies.begin() + readers.rank(), own_copy);

  std::uint64_t part = 0;
  comm::together(world, [&] {
    if (sharers == copies.size()) return;
    const std::size_t size = file.size();
    for (std::size_t at = place * block_bytes; at < size; at += sharers * block_bytes) {
      stop::check();
      part += hash_text(file.read_text(at, std::min(block_bytes, size - at)), at);
    }
  });
  const std::vector<std::uint64_t> parts = comm::all_gather(readers, part);
  const auto digest_of = [&](std::uint64_t copy) {
    std::uint64_t digest = 0;
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      if (copies[rank] == copy) digest += parts[rank];
    }
    return digest;
  };
  return digest_of(own_copy) == digest_of(copies.front());
}

}  // namespace rondo::ctr
