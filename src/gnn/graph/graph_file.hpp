// Opens a graph file or a partition folder, and loads its arrays into memory that a host's ranks
// share. Only the first rank of each host reads, and in a folder it opens only the index and the
// host's own parts. The constructor and all methods that are not const are collective.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "comm/collectives.hpp"
#include "comm/host_memory.hpp"
#include "core/matrix_view.hpp"
#include "gnn/graph/neighbour_list.hpp"
#include "gnn/graph/offsets.hpp"
#include "gnn/graph/placement.hpp"
#include "io/array_file.hpp"

namespace rondo::gnn {

class Encoder;
struct FeatureColumns;
struct StoredRows;

class GraphFile {
 public:
  /// Opens and verifies the files. Throws unless all hosts have the same graph.
  GraphFile(const comm::Cluster& cluster, const io::Path& path);

  const comm::Cluster& cluster() const { return cluster_; }
  const std::string& name() const { return name_; }
  /// Returns the digest of the graph, which partitioning does not change.
  const std::string& digest() const { return digest_; }
  const Schema& schema() const { return schema_; }
  const Placement& placement() const { return placement_; }

  /// Throws if the partition has fewer parts than `ranks`.
  void require_parts_for(std::size_t ranks) const;

  /// Loads an array, which must have these dimensions, into shared memory that lasts as long as
  /// this object. A second call returns the same memory.
  template <class T>
  std::span<const T> share(const std::string& array, std::vector<std::size_t> dimensions) {
    return load(array, {io::element_type_of<T>(), std::move(dimensions)}).template as<T>();
  }
  /// Returns uninitialised shared memory that lasts as long as this object.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    return arrays_.emplace_back(cluster_, count * sizeof(T), "the graph").template as<T>();
  }

  // Only the first rank of a host may call these two.
  /// Returns a type's columns as the file stores them.
  const FeatureColumns& columns(std::size_t type) const { return *columns_[type]; }
  /// Returns what turns them into features. At first it applies the file's own encodings.
  const Encoder& encoder(std::size_t type) const { return *encoders_[type]; }
  /// Encodes a type's features as a model with these columns does from now on, and sets their
  /// number in the schema. If the graph does not fit, it throws the `Encoder`'s error.
  void encode_as(std::size_t type, const std::function<FeatureColumns()>& columns);

  /// Calls `visit(nodes, features)` on the host's first rank, for chunks of the host's own nodes,
  /// until `is_done` returns true. The features are encoded, and the nodes ascend within each part.
  void read_features(std::size_t type,
                     const std::function<void(std::span<const NodeId>, MatrixView<float>)>& visit,
                     const std::function<bool()>& is_done = {});
  /// Does the same with the rows as they are stored. If `visit` throws a `BadCell`, this adds the
  /// file and the node to its message.
  void read_stored(std::size_t type,
                   const std::function<void(std::span<const NodeId>, const StoredRows&)>& visit,
                   const std::function<bool()>& is_done = {});
  /// Calls `visit` on the host's first rank for each of the host's own targets, in the same order.
  void read_edges(std::size_t relation, const EdgeVisitor& visit);
  /// Does the same with the sources alone.
  void read_lists(std::size_t relation, const ListVisitor& visit);
  /// Returns where each of a relation's lists starts in the file, and loads that at the first call.
  const Offsets& offsets(std::size_t relation);

  // A sweep over the edges gives each host's first rank a result for that host's lists. These two
  // give all ranks the result for the whole graph.
  template <class T>
  void sum_over_hosts(std::span<T> counts) const {
    if (!counts_once()) std::ranges::fill(counts, 0);
    cluster_.world.sum(counts);
  }
  template <class T>
  std::vector<T> join_over_hosts(std::vector<T> found) const {
    if (!counts_once()) found.clear();
    return comm::concatenate(cluster_.world, found);
  }

  /// Takes the edge rows and their relations out of the schema, for a model that has no use for
  /// them. Call this before loading a `Graph`.
  void drop_edge_rows();

  /// Calls `visit(node, id)` for each node of a type, in order, reading the ids a chunk at a time.
  /// If the type has no ids, a node's id is its number. Only the first rank of a host may call
  /// this.
  void read_ids(std::size_t type, const std::function<void(NodeId, std::string_view)>& visit) const;

  /// Lets `edit` move labelled nodes between splits, in the host's memory and on its first rank.
  /// The schema's sizes follow, and the file stays as it is. Call this before loading a `Graph`.
  void edit_split(std::size_t type, const std::function<void(std::span<Split>)>& edit);

  /// Runs `holds` on the first rank of each host. If it returns false, all ranks throw an error
  /// that says `array` has an impossible value.
  void require(const std::string& array, const std::function<bool()>& holds);

  /// Returns the graph file or the folder's index. Only the first rank of a host may call this.
  io::ArraySource& source() const { return *file_; }

 private:
  /// A file with features and edges: a part, or the whole graph.
  struct Store {
    std::optional<std::size_t> part;
    std::shared_ptr<io::ArrayFileReader> file;
  };

  /// Unless the graph is spread over the hosts, each of them has read all of it.
  bool counts_once() const {
    return (placement_.is_spread ? cluster_.host : cluster_.world).is_root();
  }
  void stream_lists(std::size_t relation, ListLayout layout, const EdgeVisitor& visit);
  void open(const io::Path& path, bool is_folder);
  void open_parts(const io::Path& folder);
  void load_columns();
  /// Reads all ids to find one, so it is only for a message.
  std::string id_of(std::size_t type, NodeId node) const;
  std::vector<NodeId> nodes_of(const Store& store, std::size_t type) const;
  const comm::HostMemory& load(const std::string& array, const io::ArrayShape& shape);

  const comm::Cluster& cluster_;
  std::string name_;
  std::string digest_;
  Schema schema_;
  Placement placement_;
  std::shared_ptr<io::ArrayFileReader> file_;
  std::vector<Store> stores_;
  // These have an entry for each type on the first rank of a host, and are empty on the others.
  std::vector<std::shared_ptr<const FeatureColumns>> columns_;
  std::vector<std::shared_ptr<const Encoder>> encoders_;
  std::map<std::string, comm::HostMemory> shared_;  // The loaded arrays, by name.
  std::vector<comm::HostMemory> arrays_;
  std::map<std::size_t, Offsets> offsets_;  // The key is the relation.
};

}  // namespace rondo::gnn
