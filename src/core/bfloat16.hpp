// The two floating-point types that a network computes in: fp32, and bfloat16 with its conversions.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/host_device.hpp"

namespace rondo {

/// A bfloat16 number, which is the upper 16 bits of a float. The conversions are branch-free, so
/// loops over them vectorise.
class BFloat16 {
 public:
  BFloat16() = default;

  /// Rounds to nearest, ties to even.
  RONDO_HOST_DEVICE explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = wide + 0x7FFFU + ((wide >> 16U) & 1U);
    const bool is_nan = (wide & 0x7FFF'FFFFU) > 0x7F80'0000U;
    bits_ = static_cast<std::uint16_t>((is_nan ? 0x7FC0'0000U : rounded) >> 16U);
  }

  static BFloat16 truncate(float value) {
    BFloat16 result;
    result.bits_ = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16U);
    return result;
  }

  RONDO_HOST_DEVICE explicit operator float() const {
    return std::bit_cast<float>(std::uint32_t{bits_} << 16U);
  }

 private:
  std::uint16_t bits_;
};

/// Converts a float to `T` without the cost of rounding. The value must fit exactly, as it does if
/// it was widened from a `T`.
template <class T>
T narrow_exactly(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return BFloat16::truncate(value);
  }
}

enum class Precision { fp32, bf16 };

constexpr std::size_t size_of(Precision precision) {
  return precision == Precision::fp32 ? sizeof(float) : sizeof(BFloat16);
}

constexpr std::string_view name_of(Precision precision) {
  return precision == Precision::fp32 ? "fp32" : "bf16";
}

}  // namespace rondo
