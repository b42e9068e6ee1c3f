// Keeps the rows that inference has computed for nodes of one type. Each stays on the rank that
// computed it: in memory, or under a memory budget in a scratch file.
#pragma once

#include "gnn/storage/storage.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

class NodeRows {
 public:
  NodeRows(const Storage& storage, std::size_t width);

  /// Appends the rows of nodes that no rank has yet.
  void add(std::span<const NodeId> nodes, const Tensor& rows);
  /// Ends the adding. The functions below need this.
  void finish();

  /// Returns this rank's nodes. A node's place is its index among them.
  std::span<const NodeId> nodes() const { return nodes_; }
  std::optional<std::uint32_t> place_of(NodeId node) const;
  /// Returns the rows at some places, which may be in `storage`.
  MatrixView<const float> read(Range places, Buffer<float>& storage) const;
  /// Collective. Returns the rows of any nodes in `storage`. All ranks ask for the same ones.
  MatrixView<float> fetch(std::span<const NodeId> nodes, Buffer<float>& storage) const;

 private:
  const comm::Communicator& world_;
  std::size_t width_;
  std::vector<NodeId> nodes_;
  std::vector<std::uint32_t> places_;  // They are sorted by their nodes.
  std::vector<float> in_memory_;
  std::optional<io::Spool<float>> on_disk_;
};

}  // namespace rondo::gnn
