// A graph file that the first rank of each host reads for all its ranks. All calls that take no
// `const` are collective.
#pragma once

#include <functional>
#include <memory>

#include "rondo/comm/host_memory.hpp"
#include "rondo/graph/schema.hpp"
#include "rondo/io/array_file.hpp"

namespace rondo::graph {

class GraphFile {
 public:
  /// Verifies the file, and that all hosts have the same one.
  GraphFile(const comm::Cluster& cluster, const io::Path& path);

  const comm::Cluster& cluster() const { return cluster_; }
  const std::string& name() const { return name_; }
  const std::string& digest() const { return digest_; }
  const Schema& schema() const { return schema_; }

  /// An array of this shape, which stays in the host's memory as long as this object.
  template <class T>
  std::span<const T> share(const std::string& array, std::vector<std::size_t> dimensions) {
    return load(array, {io::element_type_of<T>(), std::move(dimensions)}).template as<T>();
  }

  /// Calls `visit(first_row, rows)` on consecutive chunks of a type's features, on the first rank
  /// of each host.
  void read_features(std::size_t type,
                     const std::function<void(std::size_t, std::span<const float>)>& visit);

  /// Throws on all ranks unless `holds()` on the first rank of each host.
  void require(const std::string& array, const std::function<bool()>& holds);

 private:
  const comm::HostMemory& load(const std::string& array, const io::ArrayShape& shape);

  const comm::Cluster& cluster_;
  std::string name_;
  std::string digest_;
  Schema schema_;
  std::unique_ptr<io::ArrayFileReader> file_;
  std::vector<comm::HostMemory> arrays_;
};

}  // namespace rondo::graph
