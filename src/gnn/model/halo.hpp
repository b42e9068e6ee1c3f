// The operation that joins the ranks' shares of a full batch. It appends to a rank's own rows the
// ghosts that other ranks make for it, so that the next layer reads one table. A ghost is a
// weighted sum of its maker's rows: the copy of a single source, or the partial sum for a target.
#pragma once

#include <optional>

#include "comm/cluster.hpp"
#include "comm/collectives.hpp"
#include "io/arrays.hpp"
#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

struct HaloPlan {
  nn::Edges ghosts;       ///< That this rank makes.
  comm::Pieces made;      ///< Those, by the rank that they are for.
  comm::Pieces received;  ///< By their maker.
  /// With 0, the ghosts are exact in both passes. Otherwise each step sends one of so many chunks
  /// of them, for the next step to use, and their gradients are dropped.
  std::size_t delay = 0;
};

/// It does nothing while the network only predicts. In training both passes are collective.
class Halo final : public nn::Op {
 public:
  /// If the rows never change, one exchange is enough.
  Halo(nn::NodeValue& value, bool is_constant) : value_(value), is_constant_(is_constant) {}
  /// Waits for a chunk that is under way.
  ~Halo() override;

  /// Collective.
  void connect(const comm::Cluster& cluster, HaloPlan plan);

  void forward(nn::Context& context) override;
  void backward(nn::Context& context) override;

  /// The bytes that this rank has received from other hosts.
  std::uint64_t remote_bytes() const { return remote_bytes_; }

  bool holds_ghosts() const { return holds_ghosts_; }
  // Collective. The ghosts that a delayed exchange holds, rank after rank.
  void save(io::ArraySink& sink, const std::string& array);
  void restore(io::ArraySource& source, const std::string& array);

 private:
  /// Starts to move one of `chunks` shares of each rank's piece.
  void start(const Tensor& source, const comm::Pieces& source_pieces, const Tensor& target,
             const comm::Pieces& target_pieces, std::size_t chunk = 0, std::size_t chunks = 1);
  void start_ghosts(const Tensor& target, std::size_t chunk = 0, std::size_t chunks = 1);
  Tensor sized(Buffer<std::byte>& storage, const comm::Pieces& pieces) const;

  nn::NodeValue& value_;
  bool is_constant_;
  HaloPlan plan_;
  std::vector<bool> is_elsewhere_;  // By rank: on another host.
  std::uint64_t remote_bytes_ = 0;
  Buffer<std::byte> made_;  // The ghosts, and then their gradient.
  Buffer<std::byte> held_;  // Ghosts from earlier steps, or the gradient of the exact ones.
  bool holds_ghosts_ = false;
  std::optional<comm::Transfers> transfers_;  // Last, so that it ends before its buffers.
};

}  // namespace rondo::gnn
