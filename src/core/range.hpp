// Half-open index ranges, and the one rule by which work is split over ranks and threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "core/host_device.hpp"

namespace rondo {

struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  RONDO_HOST_DEVICE std::size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool contains(std::size_t index) const { return begin <= index && index < end; }

  /// Splits the range into `parts` consecutive pieces, and returns piece number `part`. Their sizes
  /// differ by at most one, and the longer ones come first.
  Range share(std::size_t part, std::size_t parts) const {
    const std::size_t base = size() / parts;
    const std::size_t longer = size() % parts;
    const std::size_t first = begin + part * base + std::min(part, longer);
    return {first, first + base + (part < longer ? 1 : 0)};
  }

  /// Returns the number of the piece that contains `index`. It is the inverse of `share`.
  std::size_t part_of(std::size_t index, std::size_t parts) const {
    const std::size_t base = size() / parts;
    const std::size_t longer = size() % parts;
    const std::size_t offset = index - begin;
    return offset < longer * (base + 1) ? offset / (base + 1) : (offset - longer) / base;
  }

  Range moved_by(std::size_t offset) const { return {begin + offset, end + offset}; }

  Range intersection(Range other) const {
    const std::size_t first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }

  template <class T>
  std::span<T> of(std::span<T> values) const {
    return values.subspan(begin, size());
  }

  bool operator==(const Range&) const = default;
};

/// A fraction of any range: the consecutive pieces `parts`, out of `all_parts` even pieces. A
/// site's part of a batch is one, since it consists of the pieces of that site's ranks.
struct Portion {
  Range parts{0, 1};
  std::size_t all_parts = 1;

  Range of(Range whole) const {
    return {whole.share(parts.begin, all_parts).begin, whole.share(parts.end - 1, all_parts).end};
  }
  double fraction() const {
    return static_cast<double>(parts.size()) / static_cast<double>(all_parts);
  }
};

constexpr std::size_t ceil_div(std::size_t a, std::size_t b) { return (a + b - 1) / b; }
constexpr std::size_t round_up(std::size_t a, std::size_t b) { return ceil_div(a, b) * b; }

}  // namespace rondo
