#include "gnn/train/compatibility.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/graph/features/drift.hpp"
#include "gnn/graph/features/encoder.hpp"

namespace rondo::gnn {
namespace {

std::vector<std::string> type_names(const Schema& schema) {
  return schema.per_type([&](std::size_t type) { return quote(schema.types[type].name); });
}

std::vector<std::string> relation_names(const Schema& schema) {
  std::vector<std::string> names;
  for (const Relation& relation : schema.relations) names.push_back(schema.full_name(relation));
  return names;
}

/// Says how the graph's names differ from the model's, or returns empty text if they do not.
std::string compare_names(std::string_view what, const std::vector<std::string>& trained,
                          const std::vector<std::string>& given) {
  if (trained == given) return "";
  const auto without = [](std::vector<std::string> names, const std::vector<std::string>& others) {
    std::erase_if(names,
                  [&](const std::string& name) { return std::ranges::count(others, name) > 0; });
    return fmt::to_string(fmt::join(names, ", "));
  };
  const std::string missing = without(trained, given);
  const std::string extra = without(given, trained);
  if (missing.empty()) return fmt::format("the model does not know its {} {}", what, extra);
  if (!extra.empty())
    return fmt::format("it lacks the {} {}, and has {} instead", what, missing, extra);
  return fmt::format(
      "it lacks the {} {}; if there is none this time, import it from a table with only its header",
      what, missing);
}

std::string compare_structure(const Schema& trained, const Schema& given) {
  if (trained.types.size() - trained.node_types() > given.types.size() - given.node_types())
    return "it lacks the labels or features of edges; import it with the same --edge-label-column, "
           "which may be none, and --edge-feature-columns";
  // With one node type and one relation, their names do not matter.
  if (trained.is_homogeneous() && given.is_homogeneous()) return "";
  if (std::string types = compare_names("node type", type_names(trained), type_names(given));
      !types.empty())
    return types;
  return compare_names("relation", relation_names(trained), relation_names(given));
}

/// Says which of the edges' columns only one of two schemas with the same structure has.
std::string compare_columns(const Schema& trained, const Schema& given) {
  for (std::size_t r = 0; r < trained.edge_relations(); ++r) {
    const Relation& had = trained.relations[r];
    const Relation& has = given.relations[r];
    if (had.edges == 0 || has.edges == 0) continue;
    if (had.has_weight_column != has.has_weight_column) {
      return had.has_weight_column
                 ? "its edges lack weights; import it with --weight-column"
                 : "the model knows no weights of edges; import it with --weight-column none";
    }
    if (had.has_times != has.has_times)
      return had.has_times ? "its edges lack times; import it with --time-column"
                           : "the model knows no times; import it without --time-column";
  }
  return "";
}

/// Collective. Its errors are words to follow the name of the type.
void match_features(const NodeType& trained, const FeatureColumns& columns, GraphFile& file,
                    std::size_t type) {
  const std::string& digest = file.schema().types[type].columns_digest;
  file.encode_as(type, [&] { return columns; });
  comm::on_each_host(file.cluster(), [&] {
    const bool go_by_name = columns.has_names() && file.columns(type).has_names();
    if (go_by_name || digest.empty() || trained.columns_digest.empty() ||
        digest == trained.columns_digest)
      return;
    throw bad_input("has feature columns with other names, or in another order");
  });
}

}  // namespace

std::string input_array(std::size_t type, std::string_view name) {
  return fmt::format("inputs/type{}/{}", type, name);
}

Schema match_to_model(io::ArraySource& model, GraphFile& file) {
  Schema trained = Schema::load(model);
  const std::string misfit =
      fmt::format("{}: does not fit the model {}", file.name(), model.origin());
  if (trained.undirected != file.schema().undirected) {
    throw bad_input("{}, which was trained {} reverse edges; import the graph with {}", misfit,
                    trained.undirected ? "with" : "without",
                    trained.undirected ? "--undirected" : "--directed");
  }
  if (trained.types.size() == trained.node_types()) file.drop_edge_rows();
  for (const auto compare : {compare_structure, compare_columns}) {
    if (const std::string difference = compare(trained, file.schema()); !difference.empty())
      throw bad_input("{}: {}", misfit, difference);
  }

  for (std::size_t type = 0; type < trained.types.size(); ++type) {
    const FeatureColumns columns =
        FeatureColumns::load(model, input_array(type, "columns"), trained.types[type].features);
    try {
      match_features(trained.types[type], columns, file, type);
    } catch (const Error& error) {
      if (error.code() != ExitCode::bad_input) throw;
      throw bad_input("{}: type {} {}", misfit, quote(file.schema().types[type].name),
                      error.what());
    }
    warn_of_drift(columns, file, type);
    trained.types[type].nodes = file.schema().types[type].nodes;
  }
  return trained;
}

}  // namespace rondo::gnn
