#include "ctr/train/model_choice.hpp"

#include <fmt/ranges.h>

#include "comm/collectives.hpp"
#include "ctr/model/network_file.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kMaxNetworkBytes = 1U << 20U;

ModelSpec read_network_file(const comm::Communicator& world, const TrainOptions& options,
                            const options::OptionSet& declared) {
  const std::string origin = options.network_path.string();
  std::string text;
  comm::on_root(world, [&] {
    const io::File file = io::File::open(options.network_path);
    if (!file.is_regular() || file.size() > kMaxNetworkBytes)
      throw bad_input("{}: a network must be a plain file of at most 1 MiB", origin);
    text = file.read_text(0, file.size());
  });
  comm::broadcast_all(world, text);
  ModelBuilder model(options.model);
  const std::set<std::string> used = read_network(text, origin, model);
  for (const auto& flag : kSizeFlags) {
    if (declared.has(flag.first) && !used.contains(flag.first))
      throw bad_input("--{} has no effect, since {} does not refer to it", flag.first, origin);
  }
  return {{ModelOptions::kOwnNetwork}, std::move(model.operations), model.is_funnel};
}

/// In a funnel, a target that is more common than the one before means that the order is wrong.
void require_narrowing(const table::Transform& transform) {
  const std::vector<table::Label>& labels = transform.schema().labels;
  const std::vector<table::LabelEncoding>& fitted = transform.label_encodings();
  for (std::size_t i = 1; i < labels.size(); ++i) {
    if (fitted[i].mean * fitted[i].present <= fitted[i - 1].mean * fitted[i - 1].present) continue;
    throw bad_input(
        "in a funnel such as esmm, {0} can be 1 only if {1} is, but {0} is the more common; list "
        "the labels in the order in which they happen",
        quote(labels[i].name), quote(labels[i - 1].name));
  }
}

}  // namespace

std::optional<ModelSpec> own_network(const train::Job& job, TrainOptions& options,
                                     const options::OptionSet& declared) {
  std::optional<ModelSpec> spec;
  if (declared.has("network")) {
    spec = read_network_file(job.sites().job.world, options, declared);
  } else if (!job.resumed_setting("--network").empty()) {
    spec = ModelSpec::load(*job.open_resumed_checkpoint());
  }
  if (spec) {
    options.model.name = ModelOptions::kOwnNetwork;
    options.network_digest = spec->digest();
  }
  return spec;
}

ModelSpec builtin_model(const ModelOptions& options, const table::Transform& transform) {
  const std::vector<table::Label>& labels = transform.schema().labels;
  if ((labels.size() > 1 || !labels.front().classes.all().empty()) &&
      !options.has(ModelOptions::any_outputs)) {
    std::vector<std::string_view> others;
    for (const Model& model : models()) {
      if ((model.parts & ModelOptions::any_outputs) != 0) others.push_back(model.name);
    }
    throw bad_input("--model {} gives one logit, and so cannot predict several {}; these can: {}",
                    options.name, labels.size() > 1 ? "targets" : "classes",
                    fmt::join(others, ", "));
  }
  return ModelSpec::of(options, {labels.size(), !transform.shape().histories.empty()});
}

void set_targets(ModelSpec& spec, TrainOptions& options, const table::Transform& transform) {
  const std::vector<table::Label>& labels = transform.schema().labels;
  if (options.warm_start_path.empty()) {
    spec.objectives.clear();
    for (const table::Label& label : labels) spec.objectives.push_back(label.objective());
    spec.target_weights.assign(labels.size(), 1);
  }
  std::vector<std::string>& given = options.schema.objectives;
  if (given.size() > 1 && given.size() != labels.size())
    throw bad_input("--objective names {} for {}", count_of(given.size(), "objective"),
                    count_of(labels.size(), "label"));
  for (std::size_t i = 0; i < labels.size() && !given.empty(); ++i) {
    const std::string& name = given[i % given.size()];
    spec.objectives[i] =
        name == "binary" && labels[i].kind == table::Label::Kind::soft ? "soft" : name;
  }
  given = spec.objectives;
  if (const std::size_t count = options.target_weights.size(); count > 0) {
    if (count != labels.size() || count == 1) {
      throw bad_input(
          "--target-weights takes a weight for each of several labels, and has {} for {}", count,
          count_of(labels.size(), "label"));
    }
    spec.target_weights = options.target_weights;
  }
  const auto is_probability = [](const std::string& name) {
    return name == "binary" || name == "soft";
  };
  if (spec.is_funnel && std::ranges::all_of(spec.objectives, is_probability))
    require_narrowing(transform);
}

}  // namespace rondo::ctr
