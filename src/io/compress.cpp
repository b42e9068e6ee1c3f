#include "io/compress.hpp"

#include <map>

#include <archive.h>
#include <archive_entry.h>

#include "core/text.hpp"

namespace rondo::io {

Compressor::Compressor(const Path& name, TextOutput& output)
    : name_(name), output_(output), writer_(archive_write_new(), archive_write_free) {
  const std::map<std::string, int> filters{{".gz", ARCHIVE_FILTER_GZIP},
                                           {".bz2", ARCHIVE_FILTER_BZIP2},
                                           {".xz", ARCHIVE_FILTER_XZ},
                                           {".zst", ARCHIVE_FILTER_ZSTD},
                                           {".lz4", ARCHIVE_FILTER_LZ4}};
  archive* const writer = writer_.get();
  const int filter = filters.at(to_lower(name.extension().string()));
  check(archive_write_add_filter(writer, filter) == ARCHIVE_OK);
  // Without the time in its header, the same rows give the same file.
  if (filter == ARCHIVE_FILTER_GZIP) archive_write_set_options(writer, "gzip:!timestamp");
  archive_write_set_format_raw(writer);
  archive_write_set_bytes_per_block(writer, 0);  // Blocks would be padded with zeros.
  const auto take = [](archive*, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
    auto& compressor = *static_cast<Compressor*>(self);
    try {
      if (compressor.is_abandoned_) return ARCHIVE_FATAL;
      compressor.output_.write({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      compressor.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  check(archive_write_open(writer, this, nullptr, take, nullptr) == ARCHIVE_OK);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  check(archive_write_header(writer, entry.get()) == ARCHIVE_OK);
}

// libarchive ends the stream when it is freed, which would make unfinished output look complete.
Compressor::~Compressor() { is_abandoned_ = true; }

void Compressor::write(std::string_view bytes) {
  if (!bytes.empty())
    check(archive_write_data(writer_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void Compressor::finish() { check(archive_write_close(writer_.get()) == ARCHIVE_OK); }

void Compressor::check(bool has_succeeded) const {
  if (error_) std::rethrow_exception(error_);
  if (has_succeeded) return;
  const char* const cause = archive_error_string(writer_.get());
  throw failure("{}: cannot compress: {}", name_, cause != nullptr ? cause : "no detail");
}

}  // namespace rondo::io
