// A click model as data: a list of operations, which checkpoints and frozen models store
// (docs/models.md, docs/formats.md).
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/registry.hpp"
#include "io/arrays.hpp"
#include "nn/dense/dense_network.hpp"

namespace rondo::ctr {

inline constexpr const char* kTableName = "embedding";
inline constexpr std::size_t kMaxExperts = 64;

/// Chooses a built-in model and its sizes. The defaults are the reference network.
struct ModelOptions {
  /// The first five are the parts that a model may have, each with its sizes among these options.
  enum Part : unsigned {
    embeddings = 1,
    hidden_layers = 2,
    cross = 4,
    bottom_layers = 8,
    expert_layers = 16,
    any_outputs = 32,    ///< It can give several logits, for several classes or targets.
    fitted_widths = 64,  ///< By default, the widths of its layers follow from the number of rows.
  };
  /// The name of a network that comes from a user's file.
  static constexpr const char* kOwnNetwork = "own";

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
  std::size_t experts = 4;
};

/// The flags of the sizes, with the part that each belongs to.
inline constexpr std::array<std::pair<const char*, ModelOptions::Part>, 6> kSizeFlags{
    {{"embedding-size", ModelOptions::embeddings},
     {"hidden", ModelOptions::hidden_layers},
     {"batch-norm", ModelOptions::hidden_layers},
     {"cross-layers", ModelOptions::cross},
     {"bottom", ModelOptions::bottom_layers},
     {"experts", ModelOptions::expert_layers}}};

/// What a built-in model's list depends on, of the table that it is for.
struct TableOutline {
  std::size_t targets = 1;
  bool has_histories = false;
};

struct ModelSpec {
  /// Lists the operations of a built-in model. Throws if there is none of that name.
  static ModelSpec of(const ModelOptions& options, const TableOutline& table = {});
  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;

  /// Returns the most outputs that a layer has.
  std::size_t widest_layer() const;
  /// Returns a hash of what the network computes.
  std::string digest() const;

  /// The list alone decides what the model computes. The options only record where it came from.
  ModelOptions options;
  nn::NetworkSpec operations;
  bool is_funnel = false;  ///< `nn::Targets` explains this.
  // These have an entry for each target.
  std::vector<std::string> objectives{"binary"};
  std::vector<double> target_weights{1};
};

/// Writes a model's list. Each function appends operations, and returns the name of the last one,
/// which later operations give as an input.
class ModelBuilder {
 public:
  explicit ModelBuilder(const ModelOptions& sizes, const TableOutline& outline = {})
      : options(sizes), table(outline) {}

  std::string add(nn::OpSpec op) { return operations.emplace_back(std::move(op)).name; }
  /// Concatenates the fields' embeddings and the numeric features.
  std::string features();
  /// Adds a logit that is linear in the features. The fields' weights are the table's last column.
  std::string first_order();
  /// Adds a logit from the dot products of all pairs of fields, as in a factorisation machine.
  std::string second_order(const std::string& features);
  /// Adds a ReLU layer of each width, with dropout, and with batch norm if `has_norm`. They are
  /// called `name`1, `name`2 and so on.
  std::string layers(const std::string& name, std::string input,
                     std::span<const std::size_t> widths, bool has_norm);
  /// Adds the hidden layers, and the logits that follow them.
  std::string deep(std::string input);

  const ModelOptions& options;
  TableOutline table;
  nn::NetworkSpec operations;
  bool is_funnel = false;
};

struct Model {
  std::string_view name;
  void (*build)(ModelBuilder&);
  unsigned parts;  ///< The `ModelOptions::Part`s that it has, which decide the flags that it takes.
};

/// Returns the built-in models.
std::span<const Model> models();

}  // namespace rondo::ctr
