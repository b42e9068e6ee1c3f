// One interface to the streaming decoders of zlib, libbz2, liblzma, libzstd and liblz4.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace rondo::io {

/// Decodes the members of a compressed file, one after another. zstd and lz4 call a member a frame,
/// and bzip2 and xz a stream. A decoder throws `std::bad_alloc` if its library runs out of memory.
class Decoder {
 public:
  struct Step {
    std::size_t consumed = 0;
    std::size_t produced = 0;
    bool ends_member = false;    ///< If so, the member's checksum was right.
    std::string_view problem{};  ///< Empty unless the input is damaged.
  };

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Decodes as much as it can, up to the end of the current member. The call after that starts the
  /// next member. `input` is empty only at the end of the file.
  virtual Step decode(std::span<const std::byte> input, std::span<std::byte> output) = 0;
};

/// So many bytes are enough to tell a compressed file from any other.
inline constexpr std::size_t kSignatureBytes = 10;

/// Returns a decoder for the file that starts with `head`, or null if that file is not compressed.
std::unique_ptr<Decoder> make_decoder(std::span<const std::byte> head);

}  // namespace rondo::io
