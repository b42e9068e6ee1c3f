// A network for tabular examples, built from data: a list of named operations and their inputs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/input_shape.hpp"
#include "kernels/host_access.hpp"
#include "nn/dense/examples.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

inline constexpr std::size_t kMaxEmbeddingSize = 4096;
inline constexpr std::size_t kMaxLayerWidth = 65536;
inline constexpr std::size_t kMaxLayers = 64;
inline constexpr std::size_t kMaxOps = 4096;

/// One operation of a network. The headers in nn/dense/ops say which inputs and attributes each
/// kind takes.
struct OpSpec {
  std::string op;    ///< The kind, such as "dense".
  std::string name;  ///< It names the output, and is the prefix of any parameters' names.
  std::vector<std::string> inputs{};                ///< Names of earlier operations.
  std::map<std::string, std::size_t> attributes{};  ///< Sizes, and flags as 0 or 1.
  std::vector<std::string> columns{};               ///< Names of the table's columns.
  std::string origin{};  ///< Where a user wrote it, as "file:line". It is not stored.
};

/// The operations in forward order. The last one's output is the network's.
using NetworkSpec = std::vector<OpSpec>;

/// A bias that is added to the network's logits, from the logit `first` on.
struct OutputBias {
  Parameter* parameter;
  std::size_t first;
};

class DenseNetwork : public Network {
 public:
  /// Builds the operations, but gives them no weights yet. Those with the flag `dropout` drop this
  /// fraction of their output in training. Throws, and names the operation, if the list is not a
  /// valid network, or cannot run on the device. `targets` has each target's number of logits,
  /// which an operation may ask for.
  DenseNetwork(const NetworkSpec& spec, InputShape shape, Precision precision, double dropout = 0,
               Device& device = kernels::cpu(), std::vector<std::size_t> targets = {1});

  const InputShape& shape() const { return shape_; }
  /// Returns the width of the embedding table, which follows from the operations that read it.
  std::size_t table_width() const { return table_width_; }
  Value& output() const { return *output_; }
  /// Returns the output of the last forward pass, as [examples × outputs] in the host's memory.
  MatrixView<const float> logits() { return logits_.to_host(output_->data()).as<const float>(); }
  /// Returns the sum of the widths of all operations' values, on which a batch's memory depends.
  std::size_t total_width() const { return total_width_; }

  /// Throws unless the last operation gives the logits of all targets.
  void require_logits() const;
  /// Sets the biases that are added last to the targets' logits. Call it once there are weights.
  void set_output_biases(std::span<const float> biases);

 private:
  InputShape shape_;
  std::size_t table_width_ = 0;
  std::size_t total_width_ = 0;
  Value* output_ = nullptr;
  std::size_t logit_count_ = 0;
  OpSpec last_;
  std::vector<OutputBias> output_biases_;
  kernels::Mirror logits_{device()};
};

}  // namespace rondo::nn
