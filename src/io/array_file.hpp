// Arrays in an HDF5 file that is atomic, versioned and covered by a digest (docs/formats.md).
// The digest is Rondo's own because HDF5's Fletcher32 accepts zeroed and unwritten chunks.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "io/arrays.hpp"
#include "io/atomic_path.hpp"

namespace rondo::io {

class Hdf5File;

struct Format {
  std::string_view name;
  int version;  ///< The version that is written, and the newest that is read.
};

inline constexpr Format kCheckpointFormat{"rondo-checkpoint", 3};
inline constexpr Format kModelFormat{"rondo-model", 3};
inline constexpr Format kTransformFormat{"rondo-transform", 2};
inline constexpr Format kGraphFormat{"rondo-graph", 1};
inline constexpr Format kPartitionFormat{"rondo-partition", 1};
inline constexpr Format kPartFormat{"rondo-part", 1};

/// In a frozen model's folder.
inline constexpr std::string_view kFrozenName = "model.h5";

/// A file that is not as Rondo wrote it. One that is missing, unreadable or too new is not damaged.
using Damage = ErrorOf<struct DamageTag>;

/// Whether a file says that it has this format, of any version. It verifies nothing.
bool has_format(const Path& path, Format format);
/// Nor does this.
Json peek_metadata(const Path& path);

class ArrayFileWriter final : public ArraySink {
 public:
  /// `predecessor` is that of `AtomicPath`.
  ArrayFileWriter(const Path& path, Format format, const Path& predecessor = {});
  ~ArrayFileWriter() override;

  Json& metadata() override { return *metadata_; }
  void begin(const std::string& name, const ArrayShape& shape) override;
  void append(std::span<const std::byte> rows) override;

  /// Finishes the file ahead of `commit`, for callers that write several. Returns its digest.
  std::string close();
  /// Gives the file its name. Without this call, nothing is left behind.
  void commit();

 private:
  void finish_array();

  Format format_;
  AtomicPath path_;
  std::unique_ptr<Hdf5File> file_;
  std::unique_ptr<Json> metadata_;
  ArrayShapes shapes_;
  std::map<std::string, std::string> digests_;
  std::string current_;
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

  const std::string& origin() const override { return origin_; }
  const Json& metadata() const override { return *metadata_; }
  const ArrayShapes& arrays() const override { return shapes_; }
  void read_rows(const std::string& name, std::size_t first_row,
                 std::span<std::byte> rows) override;

 private:
  void check_format() const;
  std::string verified_digest(const std::string& name);

  std::string origin_;
  std::unique_ptr<Hdf5File> file_;
  std::string format_;
  int version_ = 0;
  std::string digest_;
  std::unique_ptr<Json> metadata_;
  ArrayShapes shapes_;
};

}  // namespace rondo::io
