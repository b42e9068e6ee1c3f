// Stores named arrays and JSON metadata in an HDF5 file (docs/formats.md). The file is replaced
// atomically, carries a format version, and is covered by a digest of every array and of the
// metadata. Rondo computes that itself, because HDF5's Fletcher32 checksum accepts chunks that are
// zeroed or were never written.
#pragma once

#include <memory>

#include "core/hash.hpp"
#include "io/arrays.hpp"
#include "io/atomic_path.hpp"

namespace rondo::io {

class Hdf5File;

/// The kind of an array file, as its `format` and `format_version` attributes give it.
struct Format {
  std::string_view name;
  int version;  ///< The version that is written, and the newest that is read.
};

inline constexpr Format kCheckpointFormat{"rondo-checkpoint", 4};
inline constexpr Format kModelFormat{"rondo-model", 4};
inline constexpr Format kTransformFormat{"rondo-transform", 4};
inline constexpr Format kGraphFormat{"rondo-graph", 3};
inline constexpr Format kPartitionFormat{"rondo-partition", 3};
inline constexpr Format kPartFormat{"rondo-part", 3};

/// The name of the model's file in the folder that `freeze` writes.
inline constexpr std::string_view kFrozenName = "model.h5";

/// The error for a file whose contents are not what Rondo wrote. A file that is missing, unreadable
/// or of a newer version gives a plain `Error` instead, so that nobody discards it as damaged.
using Damage = ErrorOf<struct DamageTag>;

/// Returns whether a file declares this format, in any version. The digest is not verified.
bool has_format(const Path& path, Format format);
/// Returns a file's metadata without verifying its digest.
Json peek_metadata(const Path& path);

class ArrayFileWriter final : public ArraySink {
 public:
  /// The file gets the permissions of `predecessor`, which by default is the file that it replaces.
  ArrayFileWriter(const Path& path, Format format, const Path& predecessor = {});
  ~ArrayFileWriter() override;

  Json& metadata() override { return *metadata_; }
  void begin(const std::string& name, const ArrayShape& shape) override;
  void append(std::span<const std::byte> rows) override;

  /// Finishes the file before `commit`, so that a caller can finish several before it replaces any.
  /// Returns the file's digest.
  std::string close();
  /// Gives the file its final name. Without this call, the destructor removes it.
  void commit();

 private:
  void finish_array();

  Format format_;
  AtomicPath path_;
  std::unique_ptr<Hdf5File> file_;
  std::unique_ptr<Json> metadata_;
  ArrayShapes shapes_;
  std::map<std::string, std::string> digests_;
  std::string current_;  // The array that is being written, which the next two describe.
  std::size_t rows_written_ = 0;
  Digest digest_;
};

class ArrayFileReader final : public ArraySource {
 public:
  /// Reads the whole file once, in chunks, and throws unless it is intact.
  explicit ArrayFileReader(const Path& path);
  ~ArrayFileReader() override;

  const std::string& format() const { return format_; }
  int version() const { return version_; }
  const std::string& digest() const { return digest_; }
  const std::map<std::string, std::string>& array_digests() const { return array_digests_; }

  const std::string& origin() const override { return origin_; }
  const Json& metadata() const override { return *metadata_; }
  const ArrayShapes& arrays() const override { return shapes_; }
  void read_rows(const std::string& name, std::size_t first_row,
                 std::span<std::byte> rows) override;

 private:
  std::string origin_;
  std::unique_ptr<Hdf5File> file_;
  std::string format_;
  int version_ = 0;
  std::string digest_;
  std::map<std::string, std::string> array_digests_;
  std::unique_ptr<Json> metadata_;
  ArrayShapes shapes_;
};

}  // namespace rondo::io
