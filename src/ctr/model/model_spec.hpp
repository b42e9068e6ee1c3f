// A click model as data: a list of operations, which checkpoints and frozen models store
// (docs/models.md, docs/formats.md).
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/registry.hpp"
#include "io/arrays.hpp"
#include "nn/dense/dense_network.hpp"

namespace rondo::ctr {

inline constexpr const char* kTableName = "embedding";

/// Chooses a built-in model and its sizes. The defaults are the reference network.
struct ModelOptions {
  /// The parts that a model may have. Each has sizes among these options.
  enum Part : unsigned { embeddings = 1, hidden_layers = 2, cross = 4, bottom_layers = 8 };

  /// Returns whether `name` is a built-in model with that part.
  bool has(Part part) const;
  /// Returns the name, and the sizes of the parts that the model has, by the names of their flags.
  std::map<std::string, std::string> settings() const;

  std::string name = "dnn";
  std::size_t embedding_size = 10;
  std::vector<std::size_t> hidden{400, 400, 400};
  bool batch_norm = false;
  std::size_t cross_layers = 3;
  std::vector<std::size_t> bottom{64};
};

struct ModelSpec {
  /// Lists the operations of a built-in model. Throws if there is none of that name.
  static ModelSpec of(const ModelOptions& options);
  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;

  /// The list alone decides what the model computes. The options only record where it came from.
  ModelOptions options;
  nn::NetworkSpec operations;
  std::string objective = "binary";
};

/// Writes a built-in model's list. Each function appends operations, and returns the name of the
/// last one, which later operations give as an input.
class ModelBuilder {
 public:
  explicit ModelBuilder(const ModelOptions& sizes) : options(sizes) {}

  std::string add(nn::OpSpec op) { return operations.emplace_back(std::move(op)).name; }
  /// Concatenates the fields' embeddings and the numeric features.
  std::string features();
  /// Adds a logit that is linear in the features. The fields' weights are the table's last column.
  std::string first_order();
  /// Adds a logit from the dot products of all pairs of fields, as in a factorisation machine.
  std::string second_order(const std::string& features);
  /// Adds the hidden layers, and the logit that follows them.
  std::string deep(std::string input);

  const ModelOptions& options;
  nn::NetworkSpec operations;
};

struct Model {
  std::string_view name;
  void (*build)(ModelBuilder&);
  unsigned parts;  ///< The `ModelOptions::Part`s that it has, which decide the flags that it takes.
};

/// Returns the built-in models.
std::span<const Model> models();

}  // namespace rondo::ctr
