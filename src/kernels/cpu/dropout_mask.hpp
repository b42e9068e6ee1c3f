// Dropout masks, computed wherever they are needed by hashing a row's key with the column. No mask
// is stored, and a row gets the same one on any rank or thread, and again in the backward pass.
#pragma once

#include <cstdint>

#include "kernels/activation.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {

/// Gives the factor of each column in one row: 0 if it is dropped, and otherwise 1 / (1 - rate). It
/// hashes in 32 bits, so that a loop over the columns vectorises.
class DropoutMask {
 public:
  DropoutMask(const Dropout& dropout, std::size_t row)
      : key_(dropout.random.bits(dropout.keys[row])),
        threshold_(static_cast<std::int32_t>(dropout.rate * 0x1p24F)),
        scale_(1 / (1 - dropout.rate)) {}

  [[gnu::always_inline]] float operator[](std::uint32_t column) const {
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

/// Sets output[row, j] = dropout(value(j)) for each column j.
template <class T, class Value>
[[gnu::always_inline]] inline void store_dropped(const Dropout& dropout, std::size_t row,
                                                 MatrixView<T> output, const Value& value) {
  const auto columns = static_cast<std::uint32_t>(output.columns);
  T* const y = output.row(row);
  if (dropout.rate == 0) {
#pragma omp simd
    for (std::uint32_t j = 0; j < columns; ++j) round_into(y[j], value(j));
    return;
  }
  const DropoutMask mask(dropout, row);
#pragma omp simd
  for (std::uint32_t j = 0; j < columns; ++j) round_into(y[j], value(j) * mask[j]);
}

}  // namespace rondo::kernels
