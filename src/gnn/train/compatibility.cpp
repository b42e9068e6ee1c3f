// Checks that a stored model can predict on a graph, by comparing the schema that it was trained on
// with the graph's.
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/train/graph_model.hpp"

namespace rondo::gnn {
namespace {

std::string type_names(const Schema& schema) {
  return fmt::format("{}", schema.per_type([&](auto type) { return schema.types[type].name; }));
}

std::string relation_names(const Schema& schema) {
  std::vector<std::string> names;
  for (const Relation& relation : schema.relations) names.push_back(schema.full_name(relation));
  return fmt::format("{}", names);
}

/// Describes the first difference that matters, or returns empty text if there is none.
std::string find_mismatch(const Schema& trained, const Schema& given) {
  // With one node type and one relation, their names do not matter.
  if (!trained.is_homogeneous() || !given.is_homogeneous()) {
    if (type_names(trained) != type_names(given)) {
      return fmt::format("its node types are {}, not {}", type_names(given), type_names(trained));
    }
    if (relation_names(trained) != relation_names(given)) {
      return fmt::format("its relations are {}, not {}", relation_names(given),
                         relation_names(trained));
    }
  }
  for (std::size_t index = 0; index < trained.types.size(); ++index) {
    const NodeType& was = trained.types[index];
    const NodeType& is = given.types[index];
    if (is.features != was.features) {
      return fmt::format("type {} has {}, not {}", quote(is.name), count_of(is.features, "feature"),
                         was.features);
    }
    if (was.features == 0 && (is.nodes != was.nodes || is.ids_digest != was.ids_digest)) {
      return fmt::format(
          "type {} has other nodes, or another order, than it learned embeddings for",
          quote(is.name));
    }
    if (!is.columns_digest.empty() && !was.columns_digest.empty() &&
        is.columns_digest != was.columns_digest) {
      return fmt::format("the feature columns of type {} have other names, or another order",
                         quote(is.name));
    }
  }
  return "";
}

}  // namespace

void require_compatible(const Schema& trained, const std::string& model_name,
                        const GraphFile& file) {
  if (trained.undirected != file.schema().undirected) {
    throw bad_input(
        "{}: does not fit the model {}, which was trained {} reverse edges; import the graph with "
        "{}",
        file.name(), model_name, trained.undirected ? "with" : "without",
        trained.undirected ? "--undirected" : "--directed");
  }
  if (const std::string mismatch = find_mismatch(trained, file.schema()); !mismatch.empty()) {
    throw bad_input("{}: does not fit the model {}: {}", file.name(), model_name, mismatch);
  }
}

}  // namespace rondo::gnn
