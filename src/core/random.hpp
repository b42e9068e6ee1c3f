// Counter-based randomness. A draw is a pure function of the seed, a named stream and a counter, so
// any rank or thread can make any draw, and there is no generator state to checkpoint.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/host_device.hpp"

namespace rondo {

/// Returns floor(a * b / c), without overflow in the product.
inline std::uint64_t multiply_divide(std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  return static_cast<std::uint64_t>(__uint128_t{a} * b / c);
}

/// Maps 64 uniform bits to [0, bound) with one multiplication.
inline std::uint64_t scale_below(std::uint64_t bits, std::uint64_t bound) {
  return static_cast<std::uint64_t>((__uint128_t{bits} * bound) >> 64U);
}

/// A stream of SplitMix64 numbers (Steele, Lea and Flood, 2014), with random access by a counter.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(mix(seed)) {}

  /// Derives an independent stream, as `jax.random.fold_in` does.
  Random fork(std::uint64_t index) const { return Random(~bits(index)); }
  Random fork(std::string_view name) const;

  RONDO_HOST_DEVICE std::uint64_t bits(std::uint64_t counter) const {
    return mix(key_ + (counter + 1) * kGamma);
  }

  /// Returns a uniform integer in [0, bound).
  std::uint64_t below(std::uint64_t counter, std::uint64_t bound) const {
    return scale_below(bits(counter), bound);
  }

  /// Returns a uniform number in [0, 1).
  float uniform(std::uint64_t counter) const {
    return static_cast<float>(bits(counter) >> 40U) * 0x1p-24F;
  }

  /// Fills `values` with independent draws from N(0, deviation²).
  void fill_normal(std::span<float> values, float deviation) const;

  /// Fills `order` with a uniformly random permutation of 0, 1, ..., order.size() - 1.
  void fill_permutation(std::span<std::uint32_t> order) const;

 private:
  static constexpr std::uint64_t kGamma = 0x9E37'79B9'7F4A'7C15;

  RONDO_HOST_DEVICE static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58'476D'1CE4'E5B9;
    x = (x ^ (x >> 27U)) * 0x94D0'49BB'1331'11EB;
    return x ^ (x >> 31U);
  }

  std::uint64_t key_;
};

}  // namespace rondo
