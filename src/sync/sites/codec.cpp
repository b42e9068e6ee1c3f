#include "rondo/sync/codec.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "rondo/core/bfloat16.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/range.hpp"
#include "rondo/core/text.hpp"

namespace rondo::sync {
namespace {

template <class T>
struct Rounded {
  static std::size_t bytes_for(std::size_t values) { return values * sizeof(T); }

  static void encode(std::span<const float> values, std::byte* bytes) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto value = static_cast<T>(values[i]);
      std::memcpy(bytes + i * sizeof(T), &value, sizeof(T));
    }
  }

  static void decode(const std::byte* bytes, std::span<float> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      T value;
      std::memcpy(&value, bytes + i * sizeof(T), sizeof(T));
      values[i] = static_cast<float>(value);
    }
  }
};

/// Each run of values is a scale in bf16, and then a signed byte for each.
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

template <class Numbers>
constexpr Codec codec_of(std::string_view name, bool keeps_largest = false) {
  return {name,
          std::is_same_v<Numbers, Rounded<float>>,
          keeps_largest,
          Numbers::bytes_for,
          Numbers::encode,
          Numbers::decode};
}

constexpr std::array kCodecs{codec_of<Rounded<float>>("fp32"), codec_of<Rounded<BFloat16>>("bf16"),
                             codec_of<EightBits>("int8"),
                             codec_of<EightBits>("topk", /*keeps_largest=*/true)};

}  // namespace

std::span<const Codec> codecs() { return kCodecs; }

const Codec& codec_named(std::string_view name) {
  for (const Codec& codec : kCodecs) {
    if (codec.name == name) return codec;
  }
  throw bad_input("there is no codec {}", quote(name));
}

}  // namespace rondo::sync
