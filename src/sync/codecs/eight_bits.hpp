// The codecs int8 and topk, which quantise values to eight bits. Each block of 32 values is encoded
// as a scale in bf16, followed by a signed byte for each value, its nearest multiple of the scale.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>

#include "core/bfloat16.hpp"
#include "core/range.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

struct EightBits {
  static constexpr std::size_t kBlock = 32;
  /// The largest value becomes this multiple of the scale. Rounding the scale may make it 127.
  static constexpr float kLevels = 126;

  static std::size_t bytes_for(std::size_t values) {
    return values + sizeof(BFloat16) * ceil_div(values, kBlock);
  }

  static void encode(std::span<const float> values, std::byte* bytes) {
    for (std::size_t first = 0; first < values.size(); first += kBlock) {
      const auto block = values.subspan(first, std::min(kBlock, values.size() - first));
      // Magnitudes compare as their bits do. A NaN then counts as the largest, and so survives.
      std::uint32_t largest = 0;
      for (const float value : block)
        largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(value)));
      const BFloat16 scale(std::bit_cast<float>(largest) / kLevels);
      std::memcpy(bytes, &scale, sizeof scale);
      bytes += sizeof scale;
      const bool has_inverse = std::isnormal(static_cast<float>(scale));
      const float inverse = has_inverse ? 1 / static_cast<float>(scale) : 0;
      for (const float value : block)
        *bytes++ = static_cast<std::byte>(
            has_inverse ? static_cast<int>(value * inverse + std::copysign(0.5F, value)) : 0);
    }
  }

  static void decode(const std::byte* bytes, std::span<float> values) {
    for (std::size_t first = 0; first < values.size(); first += kBlock) {
      BFloat16 scale;
      std::memcpy(&scale, bytes, sizeof scale);
      bytes += sizeof scale;
      for (float& value : values.subspan(first, std::min(kBlock, values.size() - first)))
        value = static_cast<float>(scale) * static_cast<float>(static_cast<std::int8_t>(*bytes++));
    }
  }

  static constexpr Codec codec(std::string_view name, bool keeps_largest) {
    return {name, false, keeps_largest, bytes_for, encode, decode};
  }
};

inline const Registration<Codec> kInt8{EightBits::codec("int8", false)};
inline const Registration<Codec> kTopK{EightBits::codec("topk", true)};

}  // namespace rondo::sync
