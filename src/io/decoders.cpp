#include "io/decoders.hpp"

#include <limits>
#include <new>

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

namespace rondo::io {
namespace {

using namespace std::string_view_literals;

void require_memory(bool is_there) {
  if (!is_there) throw std::bad_alloc();
}

/// zlib, libbz2 and liblzma name their streams' fields alike. This points `stream` at the buffers,
/// calls `run`, and returns a step with the bytes that it moved.
template <class Stream, class Run>
Decoder::Step advance(Stream& stream, std::span<const std::byte> input, std::span<std::byte> output,
                      const Run& run) {
  // libbz2 does not declare its input constant, but only reads it.
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(input.data()));
  stream.avail_in = static_cast<unsigned>(input.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(output.data());
  stream.avail_out = static_cast<unsigned>(output.size());
  Decoder::Step step;
  run(step);
  step.consumed = input.size() - stream.avail_in;
  step.produced = output.size() - stream.avail_out;
  return step;
}

class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() {
    constexpr int gzip_only = 16;
    require_memory(inflateInit2(&stream_, MAX_WBITS + gzip_only) == Z_OK);
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  Step decode(std::span<const std::byte> input, std::span<std::byte> output) override {
    return advance(stream_, input, output, [&](Step& step) {
      const int status = inflate(&stream_, Z_NO_FLUSH);
      require_memory(status != Z_MEM_ERROR);
      step.ends_member = status == Z_STREAM_END;
      if (step.ends_member) {
        inflateReset(&stream_);
      } else if (status != Z_OK && status != Z_BUF_ERROR) {
        step.problem = stream_.msg != nullptr ? stream_.msg : "invalid gzip data";
      }
    });
  }

 private:
  z_stream stream_{};
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() { start(); }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  Step decode(std::span<const std::byte> input, std::span<std::byte> output) override {
    const Step result = advance(stream_, input, output, [&](Step& step) {
      const int status = BZ2_bzDecompress(&stream_);
      require_memory(status != BZ_MEM_ERROR);
      step.ends_member = status == BZ_STREAM_END;
      if (!step.ends_member && status != BZ_OK) step.problem = "invalid bzip2 data";
    });
    if (result.ends_member) {
      BZ2_bzDecompressEnd(&stream_);
      start();
    }
    return result;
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
    constexpr auto no_memory_limit = std::numeric_limits<std::uint64_t>::max();
    require_memory(lzma_stream_decoder(&stream_, no_memory_limit, LZMA_CONCATENATED) == LZMA_OK);
  }
  ~XzDecoder() override { lzma_end(&stream_); }

  Step decode(std::span<const std::byte> input, std::span<std::byte> output) override {
    return advance(stream_, input, output, [&](Step& step) {
      const lzma_ret status = lzma_code(&stream_, input.empty() ? LZMA_FINISH : LZMA_RUN);
      require_memory(status != LZMA_MEM_ERROR);
      step.ends_member = status == LZMA_STREAM_END;
      if (!step.ends_member && status != LZMA_OK && status != LZMA_BUF_ERROR)
        step.problem = "invalid xz data";
    });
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

  Step decode(std::span<const std::byte> input, std::span<std::byte> output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &to, &from);
    require_memory(ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation);
    if (ZSTD_isError(status) != 0) return {.problem = ZSTD_getErrorName(status)};
    return {from.pos, to.pos, status == 0};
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

  Step decode(std::span<const std::byte> input, std::span<std::byte> output) override {
    std::size_t consumed = input.size();
    std::size_t produced = output.size();
    const std::size_t status =
        LZ4F_decompress(context_, output.data(), &produced, input.data(), &consumed, nullptr);
    if (LZ4F_isError(status) != 0) return {.problem = LZ4F_getErrorName(status)};
    return {consumed, produced, status == 0};
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

/// A text may start with "BZh" too, so this also looks for the mark of a block, or of the end.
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

}  // namespace

std::unique_ptr<Decoder> make_decoder(std::span<const std::byte> head) {
  const std::string_view text(reinterpret_cast<const char*>(head.data()), head.size());
  if (text.starts_with("\x1F\x8B")) return std::make_unique<GzipDecoder>();
  if (is_bzip2(text)) return std::make_unique<Bzip2Decoder>();
  if (text.starts_with("\3757zXZ\0"sv)) return std::make_unique<XzDecoder>();
  if (is_zstd(text)) return std::make_unique<ZstdDecoder>();
  if (text.starts_with("\x04\x22\x4D\x18")) return std::make_unique<Lz4Decoder>();
  return nullptr;
}

}  // namespace rondo::io
