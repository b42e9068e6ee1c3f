// Each value by itself, as a floating-point type.
#pragma once

#include <cstring>

#include "core/bfloat16.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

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

inline constexpr Codec kFp32{.name = "fp32",
                             .is_exact = true,
                             .bytes_for = Rounded<float>::bytes_for,
                             .encode = Rounded<float>::encode,
                             .decode = Rounded<float>::decode};

inline constexpr Codec kBf16{.name = "bf16",
                             .bytes_for = Rounded<BFloat16>::bytes_for,
                             .encode = Rounded<BFloat16>::encode,
                             .decode = Rounded<BFloat16>::decode};

}  // namespace rondo::sync
