// How numbers cross the slow link. What a codec loses, the sender keeps and sends later.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace rondo::sync {

struct Codec {
  std::string_view name;
  bool is_exact = false;
  bool keeps_largest = false;  ///< Of the weights, and of the rows, only a share is sent.
  std::size_t (*bytes_for)(std::size_t values);
  void (*encode)(std::span<const float> values, std::byte* bytes);
  void (*decode)(const std::byte* bytes, std::span<float> values);
};

std::span<const Codec> codecs();
const Codec& codec_named(std::string_view name);

}  // namespace rondo::sync
