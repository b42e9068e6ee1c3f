// libarchive reads the tar and zip formats. It gets its bytes from callbacks, so that `decompress`
// does all the decompression, and errors of the file system keep their own exit code.
#include "io/byte_stream.hpp"

#include <cerrno>
#include <clocale>

#include <archive.h>
#include <archive_entry.h>

#include "io/decompress.hpp"

namespace rondo::io {
namespace {

/// While it lives, the calling thread's character set is UTF-8. libarchive converts the members'
/// names to that set, and in the default one it would lose every name that is not ASCII.
class Utf8Locale {
 public:
  Utf8Locale() {
    static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

}  // namespace

/// Serves libarchive's reads and seeks in a zip file, whose directory lies at its end.
struct ZipFile {
  std::span<const std::byte> read_piece() {
    piece.resize(std::min<std::uint64_t>(size - std::min(position, size), 1U << 18U));
    file.read(position, piece);
    position += piece.size();
    return piece;
  }

  la_int64_t seek(la_int64_t offset, int whence) {
    if (whence != SEEK_SET) offset += static_cast<la_int64_t>(whence == SEEK_END ? size : position);
    if (offset < 0) return ARCHIVE_FATAL;
    position = offset;
    return offset;
  }

  File file;
  std::uint64_t size = file.size();
  std::uint64_t position = 0;
  std::vector<std::byte> piece{};
};

struct ByteStream::State {
  archive* get() const { return reader.get(); }

  void open() {
    const auto supply = [](archive*, void* self, const void** data) -> la_ssize_t {
      auto& state = *static_cast<State*>(self);
      try {
        const auto piece = state.zip ? state.zip->read_piece() : state.source->peek();
        if (!state.zip) state.source->consume(piece.size());
        *data = piece.data();
        return std::ssize(piece);
      } catch (...) {
        state.error = std::current_exception();
        return ARCHIVE_FATAL;
      }
    };
    const Utf8Locale locale;
    check(archive_read_open(get(), this, nullptr, supply, nullptr) == ARCHIVE_OK);
  }

  /// Must follow each call of libarchive. It rethrows any exception that a callback has caught,
  /// even if libarchive carried on. Otherwise it throws libarchive's own error if the call has
  /// failed.
  void check(bool has_succeeded) const {
    if (error) std::rethrow_exception(error);
    if (has_succeeded) return;
    if (archive_errno(get()) == ENOMEM) throw std::bad_alloc();
    const char* cause = archive_error_string(get());
    throw bad_input("{}: cannot unpack; the file is truncated or damaged ({})", name,
                    cause != nullptr ? cause : "no detail");
  }

  std::string name;
  // The bytes come from one of these two.
  std::unique_ptr<ByteSource> source{};
  std::optional<ZipFile> zip{};
  std::exception_ptr error{};  // An exception cannot pass through libarchive, so it waits here.
  std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
};

ByteStream::ByteStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
ByteStream::ByteStream(ByteStream&&) noexcept = default;
ByteStream::~ByteStream() = default;

ByteStream::ByteStream(const File& file)
    : state_(std::make_unique<State>(State{file.path().string(), decompress(file)})) {
  archive* const reader = state_->get();
  archive_read_support_format_tar(reader);
  archive_read_support_format_empty(reader);
  archive_read_support_format_raw(reader);
  // Without this, libarchive stops at the first archive's end mark and ignores whatever follows.
  state_->check(archive_read_set_options(reader, "tar:read_concatenated_archives") == ARCHIVE_OK);
  state_->open();
}

ByteStream ByteStream::of_zip(File file) {
  auto state = std::make_unique<State>(State{file.path().string()});
  state->zip = ZipFile{std::move(file)};
  archive_read_support_format_zip_seekable(state->get());
  const auto seek = [](archive*, void* self, la_int64_t offset, int whence) {
    return static_cast<State*>(self)->zip->seek(offset, whence);
  };
  archive_read_set_seek_callback(state->get(), seek);
  state->open();
  return ByteStream(std::move(state));
}

std::optional<std::string> ByteStream::next_member() {
  const Utf8Locale locale;
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(state_->get(), &entry);
  // A warning is about a detail such as the owner's name, and leaves the contents intact.
  state_->check(status == ARCHIVE_OK || status == ARCHIVE_EOF || status == ARCHIVE_WARN);
  if (status == ARCHIVE_EOF) return std::nullopt;
  const char* name = archive_entry_pathname(entry);
  if (name != nullptr) return name;
  throw bad_input("{}: the name of a file in this archive cannot be read as UTF-8", state_->name);
}

bool ByteStream::is_compressed() const { return state_->source && state_->source->is_compressed(); }

bool ByteStream::is_tar() const {
  return (archive_format(state_->get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

std::size_t ByteStream::read(std::span<std::byte> bytes) {
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const la_ssize_t count =
        archive_read_data(state_->get(), bytes.data() + filled, bytes.size() - filled);
    state_->check(count >= 0);
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

}  // namespace rondo::io
