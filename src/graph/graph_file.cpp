#include "rondo/graph/graph_file.hpp"

#include <nlohmann/json.hpp>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/machine.hpp"

namespace rondo::graph {
namespace {

io::ArrayShape feature_shape(const NodeType& type) {
  return {io::ElementType::float32, {type.nodes, type.features}};
}

}  // namespace

GraphFile::GraphFile(const comm::Cluster& cluster, const io::Path& path)
    : cluster_(cluster), name_(path.string()) {
  std::string description;
  comm::on_each_host(cluster, [&] {
    if (std::filesystem::is_directory(path) ||
        (std::filesystem::exists(path) && path.extension() != ".h5" &&
         !io::has_format(path, io::kGraphFormat))) {
      throw bad_input("{}: is no graph file; make one with `rondo gnn import`", name_);
    }
    file_ = std::make_unique<io::ArrayFileReader>(path);
    if (file_->format() != io::kGraphFormat.name) {
      throw bad_input("{}: is a {} file, not a graph", name_, file_->format());
    }
    const Schema schema = Schema::load(*file_);
    for (std::size_t type = 0; type < schema.types.size(); ++type) {
      file_->expect(node_array(type, "split"),
                    {io::ElementType::uint8, {schema.types[type].nodes}});
      if (schema.types[type].features == 0) continue;
      file_->expect(node_array(type, "features"), feature_shape(schema.types[type]));
    }
    description = schema.to_json().dump();
    digest_ = file_->digest();
  });
  comm::broadcast_all(cluster.world, description);
  comm::broadcast_all(cluster.world, digest_);
  comm::on_each_host(cluster, [&] {
    if (file_->digest() == digest_) return;
    throw bad_input("{}: the file on {} is not the one that rank 0 has", name_,
                    machine::host_name());
  });
  schema_ = Schema::from_json(io::Json::parse(description));
}

const comm::HostMemory& GraphFile::load(const std::string& array, const io::ArrayShape& shape) {
  comm::on_each_host(cluster_, [&] { file_->expect(array, shape); });
  const comm::HostMemory& memory =
      arrays_.emplace_back(cluster_, shape.rows() * shape.row_bytes(), "the graph");
  comm::on_each_host(cluster_, [&] { file_->read_rows(array, 0, memory.as()); });
  return memory;
}

void GraphFile::read_features(
    std::size_t type, const std::function<void(std::size_t, std::span<const float>)>& visit) {
  comm::on_each_host(cluster_, [&] {
    file_->for_each_chunk(node_array(type, "features"), [&](std::size_t first, auto bytes) {
      visit(first, {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)});
    });
  });
}

void GraphFile::require(const std::string& array, const std::function<bool()>& holds) {
  comm::on_each_host(cluster_, [&] {
    if (!holds()) throw bad_input("{}: its array {} holds an impossible value", name_, array);
  });
}

}  // namespace rondo::graph
