#include "sync/codec.hpp"

// Each of these headers registers its codecs.
#include "sync/codecs/eight_bits.hpp"
#include "sync/codecs/rounded.hpp"

namespace rondo::sync {

std::span<const Codec> codecs() { return Registration<Codec>::all(); }

}  // namespace rondo::sync
