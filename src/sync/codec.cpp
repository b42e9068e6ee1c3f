// The list of codecs. To register a new one, include its header and add its constant below.
#include "sync/codec.hpp"

#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "sync/codecs/eight_bits.hpp"
#include "sync/codecs/rounded.hpp"

namespace rondo::sync {

std::span<const Codec> codecs() {
  static constexpr std::array kCodecs{kFp32, kBf16, kInt8, kTopK};
  return kCodecs;
}

const Codec& codec_named(std::string_view name) {
  for (const Codec& codec : codecs()) {
    if (codec.name == name) return codec;
  }
  throw bad_input("there is no codec {}", quote(name));
}

}  // namespace rondo::sync
