#include "rondo/io/byte_stream.hpp"

#include <vector>

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>
#include <zlib.h>

#include "rondo/core/error.hpp"

namespace rondo::io {

struct ByteStream::State {
  static constexpr unsigned kPieceBytes = 1U << 18U;

  archive* get() const { return reader.get(); }

  la_ssize_t read_piece() {
    const int count = gzread(gzip.get(), piece.data(), kPieceBytes);
    int status = Z_OK;
    const std::string_view message = gzerror(gzip.get(), &status);
    if (status == Z_OK) return count;
    gzip_error = message.substr(message.find(": ") + 2);  // It starts with "<fd:3>: ".
    return -1;
  }

  [[noreturn]] void fail() const {
    const char* cause = gzip_error.empty() ? archive_error_string(get()) : gzip_error.c_str();
    throw bad_input("{}: cannot unpack; the file is truncated or damaged ({})", name,
                    cause != nullptr ? cause : "no detail");
  }

  std::string name;
  std::string gzip_error{};
  std::vector<std::byte> piece = std::vector<std::byte>(kPieceBytes);
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip{nullptr, gzclose};
  std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
};

ByteStream::ByteStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
ByteStream::ByteStream(ByteStream&&) noexcept = default;
ByteStream::~ByteStream() = default;

// libarchive reads through zlib, which passes on unchanged whatever is not gzip: libarchive's own
// gzip filter ignores the checksum, and would let a damaged download through.
ByteStream::ByteStream(const File& file)
    : state_(std::make_unique<State>(State{file.path().string()})) {
  lseek(file.descriptor(), 0, SEEK_SET);
  state_->gzip.reset(gzdopen(dup(file.descriptor()), "rb"));
  if (!state_->gzip) throw failure("{}: cannot read: {}", state_->name, describe_errno(errno));
  archive* const reader = state_->get();
  archive_read_support_filter_zstd(reader);
  archive_read_support_filter_bzip2(reader);
  archive_read_support_filter_xz(reader);
  archive_read_support_format_tar(reader);
  archive_read_support_format_empty(reader);
  archive_read_support_format_raw(reader);
  const auto supply = [](archive*, void* self, const void** piece) {
    auto& state = *static_cast<State*>(self);
    *piece = state.piece.data();
    return state.read_piece();
  };
  if (archive_read_open(reader, state_.get(), nullptr, supply, nullptr) < ARCHIVE_WARN) {
    state_->fail();
  }
}

ByteStream ByteStream::of_zip(const File& file) {
  auto state = std::make_unique<State>(State{file.path().string()});
  archive_read_support_format_zip_seekable(state->get());
  if (archive_read_open_filename(state->get(), file.path().c_str(), State::kPieceBytes) <
      ARCHIVE_WARN) {
    state->fail();
  }
  return ByteStream(std::move(state));
}

std::optional<std::string> ByteStream::next_member() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(state_->get(), &entry);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status < ARCHIVE_WARN) state_->fail();
  const char* name = archive_entry_pathname(entry);
  return name != nullptr ? name : "";
}

bool ByteStream::is_compressed() const {
  return gzdirect(state_->gzip.get()) == 0 ||
         archive_filter_code(state_->get(), 0) != ARCHIVE_FILTER_NONE;
}

bool ByteStream::is_tar() const {
  return (archive_format(state_->get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

std::size_t ByteStream::read(std::span<std::byte> bytes) {
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const la_ssize_t count =
        archive_read_data(state_->get(), bytes.data() + filled, bytes.size() - filled);
    if (count < 0) state_->fail();
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

void ByteStream::finish() {
  while (const la_ssize_t count = state_->gzip ? state_->read_piece() : 0) {
    if (count < 0) state_->fail();
  }
}

}  // namespace rondo::io
