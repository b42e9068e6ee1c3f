#include "gnn/train/warm_start.hpp"

#include <fmt/ranges.h>

#include "gnn/train/compatibility.hpp"
#include "train/progress.hpp"

namespace rondo::gnn {
namespace {

/// Returns the flags that give a model its shape, apart from its layers and its relations.
train::Settings flags_of(const ModelSpec& spec) {
  const auto text = [](const auto& value) { return fmt::to_string(value); };
  return {{"model", spec.name},
          {"hidden", text(spec.hidden)},
          {"heads", text(spec.heads)},
          {"embedding-size", text(spec.embedding_size)},
          {"norm", name_of(spec.norm)},
          {"no-self-loops", text(!spec.has_self)},
          {"layer-norm", text(spec.layer_norm)},
          {"residual", text(spec.residual)},
          {"project-inputs", text(spec.projects_inputs)},
          {"normalize-features", text(spec.normalizes_features)},
          {"task", name_of(spec.task)},
          {"decoder", name_of(spec.decoder)},
          {"temperature", text(spec.temperature)}};
}

}  // namespace

void WarmStart::match(GraphFile& graph) const {
  match_to_model(*file_, graph);
  for (std::size_t type = 0; type < schema_.types.size(); ++type) {
    if (schema_.types[type].is_predicted() == graph.schema().types[type].is_predicted()) continue;
    throw bad_input(
        "{}: type {} has training labels only in {}", graph.name(), quote(schema_.types[type].name),
        schema_.types[type].is_predicted() ? "the graph of " + file_->origin()
                                           : "this graph, and not for " + file_->origin());
  }
}

void WarmStart::suggest_options(options::OptionSet& declared) const {
  for (const auto& [name, value] : flags_of(spec_)) declared.suggest(name, value);
  if (spec_.layers > 0)
    declared.suggest("fanouts", fmt::to_string(fmt::join(std::vector(spec_.layers, 10), ",")));
  if (file_->format() != io::kCheckpointFormat.name) return;
  const train::Settings earlier = train::Progress::load(*file_).inherited_options;
  for (const std::string name :
       {"fanouts", "dropout", "input-dropout", "attention-dropout", "optimizer", "learning-rate",
        "weight-decay", "embedding-l2", "negatives", "link-penalty"}) {
    const auto found = earlier.find("--" + name);
    if (found != earlier.end() && !found->second.empty()) declared.suggest(name, found->second);
  }
}

void WarmStart::require_same(const ModelSpec& spec) const {
  const auto refuse = [&](std::string_view flag, const std::string& stored) {
    throw bad_input("{}: --{} does not fit this model, which has {}; leave the flag out",
                    file_->origin(), flag, stored);
  };
  const train::Settings given = flags_of(spec);
  for (const auto& [name, value] : flags_of(spec_)) {
    if (given.at(name) != value) refuse(name, value);
  }
  if (spec.layers != spec_.layers) refuse("fanouts", count_of(spec_.layers, "layer"));
  if (spec.relations != spec_.relations) refuse("target-relations", "others");
}

void WarmStart::load_into(GraphModel& model, sync::Synchronizer& synchronizer) const {
  model.adopt_embeddings(*file_, schema_);
  synchronizer.load_weights(*file_);
}

}  // namespace rondo::gnn
