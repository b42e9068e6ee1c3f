#include "io/decompress.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "core/stop.hpp"

namespace rondo::io {
namespace {

using namespace std::string_view_literals;

using Input = std::span<const std::byte>;
using Room = std::span<std::byte>;

/// This many bytes at the start of a file tell whether it is compressed, and in which format.
constexpr std::size_t kSignatureBytes = 10;

/// Decodes the members of a compressed file, one after another. zstd and lz4 call a member a frame,
/// and bzip2 and xz call it a stream. Throws `std::bad_alloc` if the library runs out of memory.
class Decoder {
 public:
  struct Step {
    std::size_t input_left = 0;
    std::size_t room_left = 0;
    bool ends_member = false;    ///< A member has ended, and its checksum was right.
    std::string_view problem{};  ///< This is empty unless the input is damaged.
  };

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Decodes as much as fits into `room`, up to the end of the current member. The call after that
  /// starts the next member. `input` is empty only at the end of the file.
  virtual Step decode(Input input, Room room) = 0;
};

void require_memory(bool was_allocated) {
  if (!was_allocated) throw std::bad_alloc();
}

/// Points a stream of zlib, libbz2 or liblzma at the buffers. All three use these field names.
template <class Stream>
void attach(Stream& stream, Input input, Room room) {
  // libbz2 does not declare its input constant, but only reads it.
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(input.data()));
  stream.avail_in = static_cast<unsigned>(input.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(room.data());
  stream.avail_out = static_cast<unsigned>(room.size());
}

class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() { require_memory(inflateInit2(&stream_, MAX_WBITS + kGzipOnly) == Z_OK); }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  Step decode(Input input, Room room) override {
    attach(stream_, input, room);
    const int status = inflate(&stream_, Z_NO_FLUSH);
    require_memory(status != Z_MEM_ERROR);
    if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END)
      return {.problem = stream_.msg != nullptr ? stream_.msg : "invalid gzip data"};
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {stream_.avail_in, stream_.avail_out, status == Z_STREAM_END};
  }

 private:
  static constexpr int kGzipOnly = 16;
  z_stream stream_{};
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() { start(); }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  Step decode(Input input, Room room) override {
    attach(stream_, input, room);
    const int status = BZ2_bzDecompress(&stream_);
    require_memory(status != BZ_MEM_ERROR);
    if (status != BZ_OK && status != BZ_STREAM_END) return {.problem = "invalid bzip2 data"};
    const Step step{stream_.avail_in, stream_.avail_out, status == BZ_STREAM_END};
    if (step.ends_member) {
      BZ2_bzDecompressEnd(&stream_);
      start();
    }
    return step;
  }

 private:
  void start() { require_memory(BZ2_bzDecompressInit(&stream_, 0, 0) == BZ_OK); }

  bz_stream stream_{};
};

/// The xz format has rules of its own for padding between streams. So liblzma joins the streams
/// itself, and the whole file counts as one member.
class XzDecoder final : public Decoder {
 public:
  XzDecoder() {
    const lzma_ret status =
        lzma_stream_decoder(&stream_, /*memlimit=*/UINT64_MAX, LZMA_CONCATENATED);
    require_memory(status == LZMA_OK);
  }
  ~XzDecoder() override { lzma_end(&stream_); }

  Step decode(Input input, Room room) override {
    attach(stream_, input, room);
    const lzma_ret status = lzma_code(&stream_, input.empty() ? LZMA_FINISH : LZMA_RUN);
    require_memory(status != LZMA_MEM_ERROR);
    if (status != LZMA_OK && status != LZMA_BUF_ERROR && status != LZMA_STREAM_END)
      return {.problem = "invalid xz data"};
    return {stream_.avail_in, stream_.avail_out, status == LZMA_STREAM_END};
  }

 private:
  lzma_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    require_memory(context_ != nullptr);
    // By default the library refuses windows above 128 MiB, which `zstd --long` may choose.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  Step decode(Input input, Room room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &to, &from);
    require_memory(ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation);
    if (ZSTD_isError(status) != 0) return {.problem = ZSTD_getErrorName(status)};
    return {from.size - from.pos, to.size - to.pos, status == 0};
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Lz4Decoder final : public Decoder {
 public:
  Lz4Decoder() {
    require_memory(LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) == 0);
  }
  ~Lz4Decoder() override { LZ4F_freeDecompressionContext(context_); }

  Step decode(Input input, Room room) override {
    std::size_t consumed = input.size();
    std::size_t produced = room.size();
    const std::size_t status =
        LZ4F_decompress(context_, room.data(), &produced, input.data(), &consumed, nullptr);
    if (LZ4F_isError(status) != 0) return {.problem = LZ4F_getErrorName(status)};
    return {input.size() - consumed, room.size() - produced, status == 0};
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

/// A text may start with "BZh" too, so this also requires the magic number of a block or of the
/// end.
bool is_bzip2(std::string_view head) {
  if (head.size() < kSignatureBytes || !head.starts_with("BZh")) return false;
  return head.substr(4).starts_with("1AY&SY") || head.substr(4).starts_with("\x17rE8P\x90");
}

/// A zstd file may start with a skippable frame, as those of pzstd do.
bool is_zstd(std::string_view head) {
  return head.starts_with("\x28\xB5\x2F\xFD") ||
         (head.size() >= 4 && head[0] >= '\x50' && head[0] <= '\x5F' &&
          head.substr(1).starts_with("\x2A\x4D\x18"));
}

/// Returns a decoder for the file that starts with `head`, or null if that file is not compressed.
std::unique_ptr<Decoder> make_decoder(Input head) {
  const std::string_view text(reinterpret_cast<const char*>(head.data()), head.size());
  if (text.starts_with("\x1F\x8B")) return std::make_unique<GzipDecoder>();
  if (is_bzip2(text)) return std::make_unique<Bzip2Decoder>();
  if (text.starts_with("\3757zXZ\0"sv)) return std::make_unique<XzDecoder>();
  if (is_zstd(text)) return std::make_unique<ZstdDecoder>();
  if (text.starts_with("\x04\x22\x4D\x18")) return std::make_unique<Lz4Decoder>();
  return nullptr;
}

/// Yields the bytes of a file or a pipe unchanged.
class FileSource final : public ByteSource {
 public:
  explicit FileSource(const File& file) : file_(file.duplicate()) {
    lseek(file_.descriptor(), 0, SEEK_SET);  // This fails for a pipe, which is read only once.
  }

 private:
  std::size_t produce(Room room) override {
    // A slice, or a file that has released its descriptor, is read by offset.
    if (file_.descriptor() < 0) {
      const std::uint64_t left = std::max(file_.size(), offset_) - offset_;
      room = room.first(std::min(room.size(), left));
      file_.read(std::exchange(offset_, offset_ + room.size()), room);
      return room.size();
    }
    while (true) {
      const ssize_t count = read(file_.descriptor(), room.data(), room.size());
      if (count >= 0) return count;
      if (errno != EINTR) throw system_failure("read", file_.path());
      stop::check();
    }
  }

  File file_;
  std::uint64_t offset_ = 0;
};

/// Yields the decoded bytes of all members of a compressed source.
class DecodedSource final : public ByteSource {
 public:
  DecodedSource(std::string name, std::unique_ptr<ByteSource> input,
                std::unique_ptr<Decoder> decoder)
      : name_(std::move(name)), input_(std::move(input)), decoder_(std::move(decoder)) {}

  bool is_compressed() const override { return true; }

 private:
  std::size_t produce(Room room) override {
    while (is_inside_member_ || starts_member()) {
      const Input input = input_->peek();
      const Decoder::Step step = decoder_->decode(input, room);
      if (!step.problem.empty()) refuse(step.problem);
      input_->consume(input.size() - step.input_left);
      is_inside_member_ = !step.ends_member;
      if (step.room_left < room.size()) return room.size() - step.room_left;
      if (input.empty() && is_inside_member_) refuse("unexpected end of file");
    }
    return 0;
  }

  /// After a member, returns whether another one follows. Zeros count as padding only at the end of
  /// the file. Between members, they may be all that a crash has left of another member.
  bool starts_member() {
    member_start_ = input_->position();
    for (auto bytes = input_->peek(); !bytes.empty(); bytes = input_->peek()) {
      if (bytes.front() != std::byte{0} && input_->position() == member_start_) return true;
      if (std::ranges::any_of(bytes, [](std::byte byte) { return byte != std::byte{0}; }))
        refuse("zeros, and then more data");
      input_->consume(bytes.size());
    }
    return false;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw bad_input(
        "{}: cannot unpack; the file is truncated or damaged{} ({})", name_,
        member_start_ > 0 ? fmt::format(" after its first {} bytes", member_start_) : "", problem);
  }

  std::string name_;
  std::unique_ptr<ByteSource> input_;
  std::unique_ptr<Decoder> decoder_;
  bool is_inside_member_ = true;
  std::uint64_t member_start_ = 0;
};

}  // namespace

std::span<const std::byte> ByteSource::peek(std::size_t count) {
  while (unread_.size() < count && !has_ended_) {
    const std::size_t kept = unread_.size();
    if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
    unread_ = std::span(buffer_).first(kept);
    const std::size_t added = produce(std::span(buffer_).subspan(kept));
    unread_ = std::span(buffer_).first(kept + added);
    has_ended_ = added == 0;
  }
  return unread_;
}

void ByteSource::consume(std::size_t count) {
  unread_ = unread_.subspan(count);
  position_ += count;
}

std::unique_ptr<ByteSource> decompress(const File& file) {
  // A file may have been compressed twice, for example by a web server. The limit stops a file that
  // decompresses to itself.
  constexpr int most_layers = 4;
  std::unique_ptr<ByteSource> source = std::make_unique<FileSource>(file);
  for (int layers = 0; auto decoder = make_decoder(source->peek(kSignatureBytes)); ++layers) {
    if (layers == most_layers) {
      throw bad_input("{}: has more than {} layers of compression; unpack it first",
                      file.path().string(), most_layers);
    }
    source = std::make_unique<DecodedSource>(file.path(), std::move(source), std::move(decoder));
  }
  return source;
}

}  // namespace rondo::io
