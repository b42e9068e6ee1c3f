// Array files that all ranks read or write together, while only rank 0 touches the disk. The other
// ranks therefore need no shared file system. An error on rank 0 is thrown on all ranks.
#pragma once

#include "comm/communicator.hpp"
#include "io/array_file.hpp"

namespace rondo::train {

/// Stores what rank 0 passes to it, and ignores what the other ranks pass. It refuses floats that
/// are not finite. An error is deferred until `commit`, so that the ranks stay in step.
class RootWriter final : public io::ArraySink {
 public:
  /// Only rank 0's paths are used. They mean the same as for `io::ArrayFileWriter`.
  RootWriter(comm::Communicator comm, io::Path path, io::Format format,
             const io::Path& predecessor = {});
  ~RootWriter() override;

  io::Json& metadata() override { return *metadata_; }
  void begin(const std::string& name, const io::ArrayShape& shape) override;
  void append(std::span<const std::byte> rows) override;
  /// Collective. Gives the file its final name, or throws the first error of any earlier call.
  void commit();

 private:
  /// Runs `work` on rank 0, unless an error has occurred already, and keeps any error for later.
  void attempt(const std::function<void()>& work);

  comm::Communicator comm_;
  io::Path path_;
  std::optional<io::ArrayFileWriter> file_;
  std::unique_ptr<io::Json> metadata_;
  std::string array_;
  bool holds_floats_ = false;
  std::exception_ptr fault_;
};

/// Gives every rank the metadata and the rows that rank 0 reads. `read_rows` is collective, and all
/// ranks must ask for the same rows.
class RootReader final : public io::ArraySource {
 public:
  /// Collective. Opens rank 0's `path`.
  RootReader(comm::Communicator comm, const io::Path& path);
  /// Collective. Reads the file that `open` returns. Only rank 0 calls it.
  RootReader(comm::Communicator comm,
             const std::function<std::unique_ptr<io::ArrayFileReader>()>& open);
  ~RootReader() override;

  const std::string& format() const { return format_; }
  const std::string& digest() const { return digest_; }
  const std::map<std::string, std::string>& array_digests() const { return array_digests_; }
  const std::string& origin() const override { return origin_; }
  const io::Json& metadata() const override { return *metadata_; }
  const io::ArrayShapes& arrays() const override { return shapes_; }
  void read_rows(const std::string& name, std::size_t first_row,
                 std::span<std::byte> rows) override;

 private:
  comm::Communicator comm_;
  std::unique_ptr<io::ArrayFileReader> file_;
  std::string origin_;
  std::string format_;
  std::string digest_;
  std::map<std::string, std::string> array_digests_;
  std::unique_ptr<io::Json> metadata_;
  io::ArrayShapes shapes_;
};

}  // namespace rondo::train
