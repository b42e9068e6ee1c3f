// Click models: each is a function that wires operations from a batch's examples to one logit
// (docs/models.md).
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/arrays.hpp"
#include "nn/dense/examples.hpp"
#include "nn/network.hpp"

namespace rondo::ctr {

inline constexpr std::size_t kMaxEmbeddingSize = 4096;
inline constexpr std::size_t kMaxLayerWidth = 65536;
inline constexpr std::size_t kMaxLayers = 64;
inline constexpr const char* kTableName = "embedding";

struct Wiring;

struct Model {
  /// What a model may have, and a `ModelSpec` give the size of.
  enum Part : unsigned { first_order = 1, embeddings = 2, hidden = 4, cross = 8, bottom = 16 };

  bool has(Part part) const { return (parts & part) != 0; }

  std::string_view name;
  nn::Value& (*wire)(const Wiring&);
  unsigned parts;
};

std::span<const Model> models();

/// The defaults are the reference network.
struct ModelSpec {
  std::string name = "dnn";
  std::size_t embedding_size = 10;
  std::vector<std::size_t> hidden{400, 400, 400};
  bool batch_norm = false;
  std::size_t cross_layers = 3;
  std::vector<std::size_t> bottom{64};

  /// Throws if there is none of that name.
  const Model& model() const;
  /// A row of the table is a token's embedding, and then its first-order weight.
  std::size_t table_width() const;
  /// The sizes of the parts that the model has, by the names of their flags.
  std::map<std::string, std::string> settings() const;

  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;
};

/// A model's operations and dense weights. Its table is its owner's business.
struct ClickNetwork {
  /// Wires it. Initialise `network` next.
  ClickNetwork(const ModelSpec& spec, InputShape shape, Precision precision, double dropout = 0);
  // The operations refer to `examples`.
  ClickNetwork(const ClickNetwork&) = delete;
  ClickNetwork& operator=(const ClickNetwork&) = delete;

  nn::Examples examples;
  nn::Network network;
  nn::Value& logits;
};

/// What a model's function works with.
struct Wiring {
  nn::Network& network;
  const ModelSpec& spec;
  const nn::Examples& examples;
  float dropout;

  /// The fields' embeddings, and then the numbers.
  nn::Value& features() const;
  nn::Value& first_order() const;
  nn::Value& second_order(nn::Value& features) const;
  /// The logit of the hidden layers.
  nn::Value& deep(nn::Value& input) const;
};

}  // namespace rondo::ctr
