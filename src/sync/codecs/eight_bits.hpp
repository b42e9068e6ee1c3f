// Each run of values is a scale in bf16, and then a signed byte for each.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/bfloat16.hpp"
#include "core/range.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

struct EightBits {
  static constexpr std::size_t kRun = 32;
  static constexpr float kSteps = 126;  // One is left for the scale's rounding.

  static std::size_t bytes_for(std::size_t values) {
    return values + sizeof(BFloat16) * ceil_div(values, kRun);
  }

  static void encode(std::span<const float> values, std::byte* bytes) {
    for (std::size_t first = 0; first < values.size(); first += kRun) {
      const std::span<const float> run =
          values.subspan(first, std::min(kRun, values.size() - first));
      // Magnitudes compare as their bits do, and NaN then counts as the largest.
      std::uint32_t largest = 0;
      for (const float value : run)
        largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(value)));
      const BFloat16 scale(std::bit_cast<float>(largest) / kSteps);
      std::memcpy(bytes, &scale, sizeof scale);
      bytes += sizeof scale;
      const bool divides = std::isnormal(static_cast<float>(scale));
      const float inverse = divides ? 1 / static_cast<float>(scale) : 0;
      for (const float value : run)
        *bytes++ = static_cast<std::byte>(
            divides ? static_cast<int>(value * inverse + std::copysign(0.5F, value)) : 0);
    }
  }

  static void decode(const std::byte* bytes, std::span<float> values) {
    for (std::size_t first = 0; first < values.size(); first += kRun) {
      BFloat16 scale;
      std::memcpy(&scale, bytes, sizeof scale);
      bytes += sizeof scale;
      for (float& value : values.subspan(first, std::min(kRun, values.size() - first)))
        value = static_cast<float>(scale) * static_cast<float>(static_cast<std::int8_t>(*bytes++));
    }
  }
};

inline constexpr Codec kInt8{.name = "int8",
                             .bytes_for = EightBits::bytes_for,
                             .encode = EightBits::encode,
                             .decode = EightBits::decode};

inline constexpr Codec kTopK{.name = "topk",
                             .keeps_largest = true,
                             .bytes_for = EightBits::bytes_for,
                             .encode = EightBits::encode,
                             .decode = EightBits::decode};

}  // namespace rondo::sync
