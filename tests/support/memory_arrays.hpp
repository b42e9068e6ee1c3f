// A stand-in for a checkpoint file, so that tests can save and load without a disk.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "io/arrays.hpp"

namespace rondo::test {

/// Holds named arrays and their metadata in memory.
class MemoryArrays final : public io::ArraySink, public io::ArraySource {
 public:
  io::Json& metadata() override { return metadata_; }
  void begin(const std::string& name, const io::ArrayShape& shape) override {
    shapes_[current_ = name] = shape;
    bytes_[name].clear();
  }
  void append(std::span<const std::byte> rows) override {
    bytes_[current_].insert(bytes_[current_].end(), rows.begin(), rows.end());
  }

  const std::string& origin() const override { return origin_; }
  const io::Json& metadata() const override { return metadata_; }
  const io::ArrayShapes& arrays() const override { return shapes_; }
  void read_rows(const std::string& name, std::size_t first_row,
                 std::span<std::byte> rows) override {
    std::copy_n(bytes_.at(name).data() + first_row * shape_of(name).row_bytes(), rows.size(),
                rows.begin());
  }

  std::vector<float> floats(const std::string& name) {
    std::vector<float> values(bytes_.at(name).size() / sizeof(float));
    read_rows(name, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  /// Collective. Copies the contents of rank 0's arrays to all ranks.
  void share(const comm::Communicator& comm) {
    std::vector<std::string> names;
    names.reserve(bytes_.size());
    for (const auto& entry : bytes_) names.push_back(entry.first);
    names.resize(comm::broadcast(comm, names.size()));
    for (std::string& name : names) {
      comm::broadcast_all(comm, name);
      comm::broadcast_all(comm, bytes_[name]);
    }
  }

  bool operator==(const MemoryArrays& other) const { return bytes_ == other.bytes_; }

 private:
  std::string origin_ = "memory";
  io::Json metadata_ = io::Json::object();
  io::ArrayShapes shapes_;
  std::map<std::string, std::vector<std::byte>> bytes_;
  std::string current_;
};

}  // namespace rondo::test
