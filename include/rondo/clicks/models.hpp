// Click models: each is a function that wires operations from a batch's input to one logit.
#pragma once

#include <string>
#include <vector>

#include "rondo/nn/input_shape.hpp"
#include "rondo/io/arrays.hpp"
#include "rondo/nn/embed.hpp"

namespace rondo::clicks {

inline constexpr std::size_t kMaxEmbeddingSize = 4096;
inline constexpr std::size_t kMaxLayerWidth = 65536;
inline constexpr std::size_t kMaxLayers = 64;

/// The defaults are the reference network.
struct ModelSpec {
  std::string name = "dnn";
  std::size_t embedding_size = 10;
  std::vector<std::size_t> hidden{400, 400, 400};

  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;
};

std::vector<std::string> model_names();

/// Adds the model's operations to `network`, and returns its logits.
nn::Value& wire_model(nn::Network& network, const ModelSpec& spec, const nn::InputShape& schema,
                      const nn::EmbedInput& input);

}  // namespace rondo::clicks
