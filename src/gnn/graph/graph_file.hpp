// A graph file or a partition folder, which the first rank of each host reads for all its ranks. Of
// a folder it opens only the index and the host's own parts. All calls that take no `const` are
// collective.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "comm/host_memory.hpp"
#include "core/buffer.hpp"
#include "core/range.hpp"
#include "gnn/graph/offsets.hpp"
#include "gnn/graph/placement.hpp"
#include "io/array_file.hpp"

namespace rondo::gnn {

/// Gets a node, and the sources of its edges in one relation.
using ListVisitor = std::function<void(NodeId, std::span<const NodeId>)>;

class GraphFile {
 public:
  /// Verifies the files, and that all hosts have the same graph.
  GraphFile(const comm::Cluster& cluster, const io::Path& path);

  const comm::Cluster& cluster() const { return cluster_; }
  const std::string& name() const { return name_; }
  /// Of the graph. Partitioning does not change it.
  const std::string& digest() const { return digest_; }
  const Schema& schema() const { return schema_; }
  const Placement& placement() const { return placement_; }

  /// Throws unless each of so many ranks can have a part.
  void require_parts_for(std::size_t ranks) const;

  /// An array of this shape, which stays in the host's memory as long as this object. A second
  /// call returns the same memory.
  template <class T>
  std::span<const T> share(const std::string& array, std::vector<std::size_t> dimensions) {
    return load(array, {io::element_type_of<T>(), std::move(dimensions)}).template as<T>();
  }
  /// Room in the host's memory, for as long.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    return arrays_.emplace_back(cluster_, count * sizeof(T), "the graph").template as<T>();
  }

  // These two go through the host's own nodes, ascending within each part, on its first rank.

  void read_features(std::size_t type,
                     const std::function<void(std::span<const NodeId>, MatrixView<float>)>& visit);
  /// `offsets` are the relation's, which give each list's length.
  void read_lists(std::size_t relation, const Offsets& offsets, const ListVisitor& visit);

  /// Reads the ids of consecutive nodes, which must have ids, on the first rank of a host. `text`
  /// gets the ids end to end, and `offsets` their bounds, counted from the type's first id.
  void read_ids(std::size_t type, Range nodes, std::vector<std::uint64_t>& offsets,
                std::string& text) const;

  /// Lets `edit` move labelled nodes between splits, in the host's memory and on its first rank.
  /// The schema's sizes follow, and the file stays as it is. Call this before loading a `Graph`.
  void edit_split(std::size_t type, const std::function<void(std::span<Split>)>& edit);

  /// Throws on all ranks unless `holds()` on the first rank of each host.
  void require(const std::string& array, const std::function<bool()>& holds);

  /// The graph file or the folder's index, on the first rank of each host.
  io::ArraySource& source() const { return *file_; }

 private:
  /// A file with features and edges: a part, or the whole graph.
  struct Store {
    std::optional<std::size_t> part;
    std::shared_ptr<io::ArrayFileReader> file;
  };

  void open(const io::Path& path, bool is_folder);
  void open_parts(const io::Path& folder);
  std::vector<NodeId> nodes_of(const Store& store, std::size_t type) const;
  const comm::HostMemory& load(const std::string& array, const io::ArrayShape& shape);

  const comm::Cluster& cluster_;
  std::string name_;
  std::string digest_;
  Schema schema_;
  Placement placement_;
  std::shared_ptr<io::ArrayFileReader> file_;
  std::vector<Store> stores_;
  std::map<std::string, comm::HostMemory> shared_;  // By the name of the array.
  std::vector<comm::HostMemory> arrays_;
};

}  // namespace rondo::gnn
