// Encodes and decodes values with every registered codec, and bounds the error.
#include "sync/codec.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

std::vector<float> round_trip(const sync::Codec& codec, const std::vector<float>& values) {
  std::vector<std::byte> bytes(codec.bytes_for(values.size()));
  codec.encode(values, bytes.data());
  std::vector<float> decoded(values.size(), -1);
  codec.decode(bytes.data(), decoded);
  return decoded;
}

TEST_CASE("codecs keep values of any scale, and hide no NaN", "[sync]") {
  Dice dice(1);
  for (const sync::Codec& codec : sync::codecs()) {
    for (const std::size_t count : {1, 31, 32, 33, 1000}) {
      for (const float scale : {0.0F, 1e-20F, 1.0F, 1e30F}) {
        std::vector<float> values = dice.normal(count);
        for (float& value : values) value *= scale;
        CHECK(relative_error(round_trip(codec, values), values) <=
              (codec.is_exact ? 0 : 1.0 / 240));
        values.back() = std::numeric_limits<float>::quiet_NaN();
        CHECK(std::isnan(round_trip(codec, values).back()));
      }
    }
  }
}

}  // namespace
}  // namespace rondo::test
