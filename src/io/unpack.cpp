#include "rondo/io/unpack.hpp"

#include <memory>
#include <vector>

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>
#include <zlib.h>

#include "rondo/core/error.hpp"

namespace rondo::io {
namespace {

constexpr unsigned kPieceBytes = 1U << 18U;

/// libarchive reads through zlib, which passes on unchanged whatever is not gzip: libarchive's own
/// gzip filter ignores the checksum, and would let a damaged download through.
class ArchiveReader {
 public:
  explicit ArchiveReader(const File& file) : name_(file.path().string()) {
    lseek(file.descriptor(), 0, SEEK_SET);
    gzip_.reset(gzdopen(dup(file.descriptor()), "rb"));
    if (!gzip_) throw failure("{}: cannot read: {}", name_, describe_errno(errno));
    archive_read_support_filter_zstd(get());
    archive_read_support_filter_bzip2(get());
    archive_read_support_filter_xz(get());
    archive_read_support_format_tar(get());
    archive_read_support_format_empty(get());
    archive_read_support_format_raw(get());
    const auto supply = [](archive*, void* self, const void** piece) {
      auto& reader = *static_cast<ArchiveReader*>(self);
      *piece = reader.piece_.data();
      return reader.read_piece();
    };
    if (archive_read_open(get(), this, nullptr, supply, nullptr) < ARCHIVE_WARN) fail();
  }

  /// The next file in it, or null. What is no archive has one.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status < ARCHIVE_WARN) fail();
    return entry;
  }

  bool is_compressed() const {
    return gzdirect(gzip_.get()) == 0 || archive_filter_code(get(), 0) != ARCHIVE_FILTER_NONE;
  }
  bool is_archive() const {
    return (archive_format(get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  }

  void copy_entry_to(const File& target) {
    std::vector<std::byte> data(kPieceBytes);
    std::uint64_t offset = 0;
    while (const la_ssize_t count = archive_read_data(get(), data.data(), data.size())) {
      if (count < 0) fail();
      target.write(offset, std::span(data).first(count));
      offset += count;
    }
    // The checksum comes last, after any further members.
    while (const la_ssize_t count = read_piece()) {
      if (count < 0) fail();
    }
  }

 private:
  archive* get() const { return archive_.get(); }

  la_ssize_t read_piece() {
    const int count = gzread(gzip_.get(), piece_.data(), kPieceBytes);
    int status = Z_OK;
    const std::string_view message = gzerror(gzip_.get(), &status);
    if (status == Z_OK) return count;
    gzip_error_ = message.substr(message.find(": ") + 2);  // It starts with "<fd:3>: ".
    return -1;
  }

  [[noreturn]] void fail() const {
    const char* cause = gzip_error_.empty() ? archive_error_string(get()) : gzip_error_.c_str();
    throw bad_input("{}: cannot unpack; the file is truncated or damaged ({})", name_,
                    cause != nullptr ? cause : "no detail");
  }

  std::string name_;
  std::string gzip_error_;
  std::vector<std::byte> piece_{kPieceBytes};
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip_{nullptr, gzclose};
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

}  // namespace

bool needs_unpacking(const File& file) {
  if (!file.is_regular()) return true;
  ArchiveReader reader(file);
  reader.next();
  return reader.is_compressed() || reader.is_archive();
}

bool unpack(const File& source, std::string_view member, const File& target) {
  ArchiveReader reader(source);
  while (archive_entry* entry = reader.next()) {
    const char* name = archive_entry_pathname(entry);
    if (!reader.is_archive() || (name != nullptr && Path(name).filename() == member)) {
      reader.copy_entry_to(target);
      return reader.is_archive();
    }
  }
  if (reader.is_archive()) {
    throw bad_input("{}: the archive holds no {}; unpack it and name the file to read",
                    source.path().string(), member);
  }
  return false;
}

}  // namespace rondo::io
