// The codecs fp32 and bf16, which convert each value separately to a floating-point type.
#pragma once

#include <cstring>

#include "core/bfloat16.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

template <class T>
constexpr Codec rounding_to(std::string_view name) {
  const auto encode = [](std::span<const float> values, std::byte* bytes) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto value = static_cast<T>(values[i]);
      std::memcpy(bytes + i * sizeof(T), &value, sizeof(T));
    }
  };
  const auto decode = [](const std::byte* bytes, std::span<float> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      T value;
      std::memcpy(&value, bytes + i * sizeof(T), sizeof(T));
      values[i] = static_cast<float>(value);
    }
  };
  return {.name = name,
          .is_exact = std::is_same_v<T, float>,
          .bytes_for = [](std::size_t values) { return values * sizeof(T); },
          .encode = encode,
          .decode = decode};
}

inline const Registration<Codec> kFp32{rounding_to<float>("fp32")};
inline const Registration<Codec> kBf16{rounding_to<BFloat16>("bf16")};

}  // namespace rondo::sync
