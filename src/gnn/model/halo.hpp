// Implements the halo exchange of full-batch training. Before a hop, it appends the ghost rows from
// other ranks to a rank's own rows, so that the layer reads one table. A ghost row is a weighted
// sum of its sender's rows: either a copy of one source node, or a partial sum for one target node.
#pragma once

#include <memory>
#include <optional>

#include "comm/cluster.hpp"
#include "comm/collectives.hpp"
#include "io/arrays.hpp"
#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

struct HaloPlan {
  nn::Edges ghosts;       ///< These edges sum this rank's rows into the ghost rows that it sends.
  comm::Pieces sent;      ///< This divides the outgoing ghost rows by receiver.
  comm::Pieces received;  ///< This divides the incoming ghost rows by sender.
  /// With 0, the exchange is exact in both passes. Otherwise the ghost rows are split into this
  /// many chunks. Each step then sends one chunk for the next step to use, and their gradients are
  /// dropped.
  std::size_t delay = 0;
};

/// Exchanges the ghost rows of one activation. In training, both passes are collective. It does
/// nothing while the network only predicts.
class Halo final : public nn::Op {
 public:
  /// `is_constant` says that the rows never change, so that one exchange is enough.
  Halo(nn::NodeValue& value, bool is_constant) : value_(value), is_constant_(is_constant) {}
  /// Waits for any chunk that is still in transit.
  ~Halo() override;

  /// Collective. Sets the plan, which must be done before the first training step. The halos of one
  /// node type in one stage share theirs.
  void connect(const comm::Cluster& cluster, std::shared_ptr<const HaloPlan> plan);

  void forward(nn::Context& context) override;
  void backward(nn::Context& context) override;

  /// Returns the bytes that this rank has received from other hosts.
  std::uint64_t remote_bytes() const { return remote_bytes_; }

  bool holds_ghosts() const { return holds_ghosts_; }
  // Collective. These write and read the stale ghost rows of a delayed exchange, as one array in
  // the order of the ranks.
  void save(io::ArraySink& sink, const std::string& array);
  void restore(io::ArraySource& source, const std::string& array);

 private:
  /// Starts the sends and receives for part `chunk`, out of `chunks`, of each rank's rows.
  void start(const Tensor& source, const comm::Pieces& source_pieces, const Tensor& target,
             const comm::Pieces& target_pieces, std::size_t chunk = 0, std::size_t chunks = 1);
  /// Computes and starts to send a chunk of the outgoing ghost rows. Incoming ones go to `target`.
  void start_ghosts(const Tensor& target, std::size_t chunk = 0, std::size_t chunks = 1);
  Tensor view_of(Buffer<std::byte>& storage, const comm::Pieces& pieces) const;

  nn::NodeValue& value_;
  bool is_constant_;
  std::shared_ptr<const HaloPlan> plan_;
  std::vector<bool> is_remote_;  // It says for each rank whether that is on another host.
  std::uint64_t remote_bytes_ = 0;
  Buffer<std::byte> outgoing_;  // It holds the outgoing ghost rows, and later their gradient.
  Buffer<std::byte> held_;      // It holds stale ghost rows, or the gradient of exact ones.
  bool holds_ghosts_ = false;
  // This comes last, so that it is destroyed before its buffers.
  std::optional<comm::Transfers> transfers_;
};

}  // namespace rondo::gnn
