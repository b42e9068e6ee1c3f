// Array files that all ranks use together and only rank 0 touches, so no other need see its disk.
// Every call that moves data is collective, and a fault on rank 0 is thrown on all ranks.
#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "comm/communicator.hpp"
#include "io/array_file.hpp"

namespace rondo::train {

/// Stores what rank 0 gives it, unless that is not finite. A fault is held back until `commit`, so
/// that the ranks stay in step.
class RootWriter final : public io::ArraySink {
 public:
  /// Rank 0's paths count. `predecessor` is that of `io::AtomicPath`.
  RootWriter(comm::Communicator comm, io::Path path, io::Format format,
             const io::Path& predecessor = {});
  ~RootWriter() override;

  io::Json& metadata() override { return *metadata_; }
  void begin(const std::string& name, const io::ArrayShape& shape) override;
  void append(std::span<const std::byte> rows) override;
  void commit();

 private:
  template <class Work>
  void attempt(const Work& work);

  comm::Communicator comm_;
  io::Path path_;
  std::optional<io::ArrayFileWriter> file_;
  std::unique_ptr<io::Json> metadata_;
  std::string array_;
  bool holds_floats_ = false;
  std::exception_ptr fault_;
};

class RootReader final : public io::ArraySource {
 public:
  /// Rank 0's `path` counts.
  RootReader(comm::Communicator comm, const io::Path& path);
  /// Rank 0 calls `open`.
  RootReader(comm::Communicator comm,
             const std::function<std::unique_ptr<io::ArrayFileReader>()>& open);
  ~RootReader() override;

  const std::string& format() const { return format_; }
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
  std::unique_ptr<io::Json> metadata_;
  io::ArrayShapes shapes_;
};

}  // namespace rondo::train
