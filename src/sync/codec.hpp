// Codecs compress floats for the slow link between sites. A lossy codec works with error feedback:
// the sender keeps the difference between its values and their encoding, and adds that to a later
// message. docs/extending.md shows how to add a codec.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "core/registry.hpp"

namespace rondo::sync {

struct Codec {
  std::string_view name;  ///< `--codec` takes it, and checkpoints store it.
  bool is_exact = false;  ///< Decoding restores every bit.
  /// The sender drops all but the largest `--top-share` of the dense weights and of the rows.
  bool keeps_largest = false;
  /// Returns the encoded size of this many values, which must not depend on what they are.
  std::size_t (*bytes_for)(std::size_t values);
  /// Writes `bytes_for(values.size())` bytes, which need not be aligned. A NaN must stay a NaN.
  void (*encode)(std::span<const float> values, std::byte* bytes);
  void (*decode)(const std::byte* bytes, std::span<float> values);
};

std::span<const Codec> codecs();
/// Returns the codec with this name, or throws `bad_input`.
inline const Codec& codec_named(std::string_view name) {
  return find_named(codecs(), name, "codec");
}

}  // namespace rondo::sync
