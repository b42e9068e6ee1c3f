// Dropout masks, computed wherever they are needed by hashing a row's key with the column. No mask
// is stored, and a row gets the same one on any device, rank or thread, and again in the backward
// pass.
#pragma once

#include <cstdint>
#include <span>

#include "core/random.hpp"
#include "core/range.hpp"

namespace rondo::kernels {

/// Describes a dropout mask. Whether a value is dropped depends on `random`, its row's key and its
/// column, but not on the row's position, so the mask is the same however a batch is divided.
struct Dropout {
  float rate = 0;
  Random random{0};
  std::span<const std::uint32_t> keys{};  ///< [rows], such as example or node ids.

  /// Returns the mask of some rows. A mask that drops nothing needs no keys.
  Dropout slice_rows(Range rows) const { return {rate, random, rate == 0 ? keys : rows.of(keys)}; }
};

/// Gives the factor of each column in one row: 0 if it is dropped, and otherwise 1 / (1 - rate). It
/// hashes in 32 bits, so that a loop over the columns vectorises.
class DropoutMask {
 public:
  RONDO_HOST_DEVICE DropoutMask(const Dropout& dropout, std::size_t row)
      : key_(dropout.random.bits(dropout.keys[row])),
        threshold_(static_cast<std::int32_t>(dropout.rate * 0x1p24F)),
        scale_(1 / (1 - dropout.rate)) {}

  [[gnu::always_inline]] RONDO_HOST_DEVICE float operator[](std::uint32_t column) const {
    // This is MurmurHash3's finaliser, with half of the key added before each multiplication.
    std::uint32_t x = static_cast<std::uint32_t>(key_) + column * 0x9E37'79B9U;
    x = (x ^ (x >> 16U)) * 0x85EB'CA6BU + static_cast<std::uint32_t>(key_ >> 32U);
    x = (x ^ (x >> 13U)) * 0xC2B2'AE35U;
    return static_cast<std::int32_t>(x >> 8U) >= threshold_ ? scale_ : 0.0F;
  }

 private:
  std::uint64_t key_;
  std::int32_t threshold_;
  float scale_;
};

}  // namespace rondo::kernels
