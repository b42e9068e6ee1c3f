#include "io/decompress.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/stop.hpp"
#include "io/decoders.hpp"

namespace rondo::io {
namespace {

/// The bytes of a file or a pipe as they are.
class FileSource final : public ByteSource {
 public:
  explicit FileSource(const File& file)
      : name_(file.path().string()), descriptor_(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0)) {
    if (descriptor_ < 0) fail();
    lseek(descriptor_, 0, SEEK_SET);  // This fails for a pipe, which is read only once.
  }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;
  ~FileSource() override { close(descriptor_); }

  bool is_compressed() const override { return false; }

 private:
  std::size_t produce(std::span<std::byte> room) override {
    while (true) {
      const ssize_t count = read(descriptor_, room.data(), room.size());
      if (count >= 0) return count;
      if (errno != EINTR) fail();
      stop::check();
    }
  }

  [[noreturn]] void fail() const {
    throw failure("{}: cannot read: {}", name_, describe_errno(errno));
  }

  std::string name_;
  int descriptor_;
};

/// The decoded bytes of all members of a compressed source.
class DecodedSource final : public ByteSource {
 public:
  DecodedSource(std::string name, std::unique_ptr<ByteSource> input,
                std::unique_ptr<Decoder> decoder)
      : name_(std::move(name)), input_(std::move(input)), decoder_(std::move(decoder)) {}

  bool is_compressed() const override { return true; }

 private:
  std::size_t produce(std::span<std::byte> room) override {
    while (is_inside_member_ || starts_member()) {
      const std::span<const std::byte> input = input_->peek();
      const Decoder::Step step = decoder_->decode(input, room);
      if (!step.problem.empty()) refuse(step.problem);
      input_->consume(step.consumed);
      is_inside_member_ = !step.ends_member;
      if (step.produced > 0) return step.produced;
      if (input.empty() && is_inside_member_) refuse("unexpected end of file");
    }
    return 0;
  }

  /// After a member, returns whether more follows than padding. Zeros are padding only at the end
  /// of the file. Between members, they may be what a crash has left of another member.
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
  // A file may have been compressed twice, as by a web server. The limit stops one that unpacks to
  // itself.
  constexpr int most_layers = 4;
  std::unique_ptr<ByteSource> source = std::make_unique<FileSource>(file);
  for (int layers = 0; auto decoder = make_decoder(source->peek(kSignatureBytes)); ++layers) {
    if (layers == most_layers) {
      throw bad_input("{}: is compressed more than {} times over; unpack it first",
                      file.path().string(), most_layers);
    }
    source = std::make_unique<DecodedSource>(file.path().string(), std::move(source),
                                             std::move(decoder));
  }
  return source;
}

}  // namespace rondo::io
