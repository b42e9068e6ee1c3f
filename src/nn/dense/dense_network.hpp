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
inline constexpr std::size_t kMaxOps = 1024;

/// One operation of a network. The headers in nn/dense/ops say which inputs and attributes each
/// kind takes.
struct OpSpec {
  std::string op;    ///< The kind, such as "dense".
  std::string name;  ///< It names the output, and is the prefix of any parameters' names.
  std::vector<std::string> inputs{};                ///< Names of earlier operations.
  std::map<std::string, std::size_t> attributes{};  ///< Sizes, and flags as 0 or 1.
};

/// The operations in forward order. The last one's output is the network's.
using NetworkSpec = std::vector<OpSpec>;

class DenseNetwork : public Network {
 public:
  /// Builds the operations, but gives them no weights yet. Those with the flag `dropout` drop this
  /// fraction of their output in training. Throws, and names the operation, if the list is not a
  /// valid network, or cannot run on the device.
  DenseNetwork(const NetworkSpec& spec, InputShape shape, Precision precision, double dropout = 0,
               Device& device = kernels::cpu());

  const InputShape& shape() const { return shape_; }
  /// Returns the width of the embedding table, which follows from the operations that read it.
  std::size_t table_width() const { return table_width_; }
  Value& output() const { return *output_; }
  /// Returns the output of the last forward pass, as [examples × outputs] in the host's memory.
  MatrixView<const float> logits() { return logits_.to_host(output_->data()).as<const float>(); }
  /// Returns the sum of the widths of all operations' values, on which a batch's memory depends.
  std::size_t total_width() const { return total_width_; }

 private:
  InputShape shape_;
  std::size_t table_width_ = 0;
  std::size_t total_width_ = 0;
  Value* output_ = nullptr;
  kernels::Mirror logits_{device()};
};

}  // namespace rondo::nn
