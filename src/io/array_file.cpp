#include "io/array_file.hpp"

#include <nlohmann/json.hpp>

#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/hdf5_file.hpp"

namespace rondo::io {
namespace {

/// Returns the digest of a whole file, given the digest of each of its arrays.
std::string file_digest(std::string_view format, int version, const std::string& metadata,
                        const ArrayShapes& shapes,
                        const std::map<std::string, std::string>& digests) {
  Digest digest;
  digest.add(fmt::format("{}\n{}\n{}\n", format, version, metadata));
  for (const auto& [name, shape] : shapes) {
    digest.add(fmt::format("{} {} {}\n", name, shape.describe(), digests.at(name)));
  }
  return digest.hex();
}

/// Throws unless this release can read files of this format and version.
void check_format(const std::string& format, int version, const std::string& origin) {
  for (const Format& known : {kCheckpointFormat, kModelFormat, kTransformFormat, kGraphFormat,
                              kPartitionFormat, kPartFormat}) {
    if (known.name != format) continue;
    if (version <= known.version) return;
    throw bad_input("{}: has format version {}, but this Rondo reads up to {}; use a newer one",
                    origin, version, known.version);
  }
  throw Damage(
      bad_input("{}: is not a Rondo file: its format attribute is {}", origin, quote(format)));
}

Damage digest_mismatch(const std::string& origin, std::string_view part) {
  return Damage(bad_input("{}: the file is damaged or was altered: {} does not match its digest",
                          origin, part));
}

Json parse_metadata(const std::string& text, const std::string& origin) {
  constexpr int max_depth = 32;
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > max_depth) throw bad_input("{}: its metadata is nested too deeply", origin);
    return true;
  };
  Json metadata = Json::parse(text, limit_depth, /*allow_exceptions=*/false);
  if (!metadata.is_object()) throw bad_input("{}: its metadata is not a JSON object", origin);
  return metadata;
}

}  // namespace

bool has_format(const Path& path, Format format) {
  try {
    return Hdf5File(path).text("/", "format") == format.name;
  } catch (const Error&) {
    return false;
  }
}

Json peek_metadata(const Path& path) {
  return parse_metadata(Hdf5File(path).text("/", "metadata").value_or(""), path.string());
}

ArrayFileWriter::ArrayFileWriter(const Path& path, Format format, const Path& predecessor)
    : format_(format),
      path_(path, predecessor),
      file_(std::make_unique<Hdf5File>(path_.temporary(), path)),
      metadata_(std::make_unique<Json>(Json::object())) {}

ArrayFileWriter::~ArrayFileWriter() = default;

void ArrayFileWriter::begin(const std::string& name, const ArrayShape& shape) {
  finish_array();
  file_->create_dataset(name, shape);
  shapes_[name] = shape;
  current_ = name;
  rows_written_ = 0;
  digest_ = Digest();
}

void ArrayFileWriter::append(std::span<const std::byte> rows) {
  const ArrayShape& shape = shapes_.at(current_);
  file_->transfer_rows(H5Dwrite, current_, shape, rows_written_, rows);
  digest_.add(rows);
  rows_written_ += rows.size() / shape.row_bytes();
}

void ArrayFileWriter::finish_array() {
  if (current_.empty()) return;
  if (rows_written_ != shapes_.at(current_).rows()) {
    throw failure("{}: array {} got {} of its {} rows", path_.target().string(), current_,
                  rows_written_, shapes_.at(current_).rows());
  }
  file_->set_text(current_, "digest", digests_[current_] = digest_.hex());
  current_.clear();
}

std::string ArrayFileWriter::close() {
  finish_array();
  const std::string metadata = metadata_->dump();
  file_->set_text("/", "format", std::string(format_.name));
  file_->set_integer("/", "format_version", format_.version);
  file_->set_text("/", "metadata", metadata);
  std::string digest = file_digest(format_.name, format_.version, metadata, shapes_, digests_);
  file_->set_text("/", "digest", digest);
  file_->close();
  file_.reset();
  return digest;
}

void ArrayFileWriter::commit() {
  if (file_) close();
  path_.commit();
}

ArrayFileReader::ArrayFileReader(const Path& path)
    : origin_(path.string()),
      file_(std::make_unique<Hdf5File>(path)),
      format_(file_->text("/", "format").value_or("")),
      version_(file_->integer("/", "format_version").value_or(0)),
      digest_(file_->text("/", "digest").value_or("")) {
  check_format(format_, version_, origin_);
  shapes_ = file_->datasets();
  for (const auto& [name, shape] : shapes_) {
    Digest digest;
    for_each_chunk(name, [&](std::size_t, std::span<const std::byte> rows) { digest.add(rows); });
    array_digests_[name] = digest.hex();
    if (array_digests_[name] != file_->text(name, "digest"))
      throw digest_mismatch(origin_, "array " + quote(name));
  }
  const std::string metadata = file_->text("/", "metadata").value_or("");
  if (file_digest(format_, version_, metadata, shapes_, array_digests_) != digest_)
    throw digest_mismatch(origin_, "it");
  metadata_ = std::make_unique<Json>(parse_metadata(metadata, origin_));
}

ArrayFileReader::~ArrayFileReader() = default;

void ArrayFileReader::read_rows(const std::string& name, std::size_t first_row,
                                std::span<std::byte> rows) {
  stop::check();
  file_->transfer_rows(H5Dread, name, shape_of(name), first_row, rows);
}

}  // namespace rondo::io
