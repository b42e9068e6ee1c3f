#include "gnn/train/examples.hpp"

#include <set>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"
#include "gnn/model/link_scorer.hpp"
#include "gnn/train/graph_task.hpp"
#include "gnn/train/training_nodes.hpp"

namespace rondo::gnn {
namespace {

/// Returns the task that the graph's labels call for.
Task task_of(const GraphFile& file) {
  for (const NodeType& type : file.schema().types) {
    if (type.has_labels()) return type.holds_edges ? Task::edges : Task::nodes;
  }
  log::info("{} has no labels, so the model learns to predict its links", file.name());
  return Task::links;
}

/// Collective. Takes the labels that a task does not predict out of the splits, and drops edge rows
/// that it cannot use.
void keep_what_is_used(GraphFile& file, Task task) {
  const auto is_useful = [](const NodeType& type) { return type.holds_edges && type.features > 0; };
  const bool has_edge_features = std::ranges::any_of(file.schema().types, is_useful);
  if (task == Task::links && has_edge_features)
    log::info("link prediction does not read the features of edges, which a new link would lack");
  if (task == Task::links || (task == Task::nodes && !has_edge_features)) file.drop_edge_rows();
  for (std::size_t index = 0; index < file.schema().types.size(); ++index) {
    const NodeType& type = file.schema().types[index];
    if (type.has_labels() && task != (type.holds_edges ? Task::edges : Task::nodes))
      file.edit_split(index,
                      [](std::span<Split> splits) { std::ranges::fill(splits, Split::none); });
  }
}

void require_labels_to_learn(const GraphFile& file, Task task) {
  const Schema& schema = file.schema();
  if (schema.size_of(Split::train) == 0) {
    throw bad_input("{}: has no training {}", file.name(),
                    task == Task::edges ? "edge; import it with --edge-label-column"
                                        : "node; import it with labels");
  }
  std::set<bool> kinds;
  for (const NodeType& type : schema.types) {
    if (!type.is_predicted()) continue;
    kinds.insert(type.quantity.has_value());
    if (type.multi_label || type.classes.size() != 1) continue;
    throw bad_input("{}: type {} has one class only, so there is nothing to learn", file.name(),
                    quote(type.name));
  }
  if (kinds.size() > 1)
    throw bad_input(
        "{}: some types have classes and others quantities; import the labels of one kind at a "
        "time",
        file.name());
}

/// Returns a tenth, or for a small graph up to a fifth, so as to hold out 200 nodes.
double share_to_hold_out(std::size_t training_nodes) {
  return std::clamp(200 / double(training_nodes), 0.1, 0.2);
}

std::size_t count_validation_nodes(const Schema& schema) {
  std::size_t count = 0;
  for (const NodeType& type : schema.types) {
    if (type.size_of(Split::train) > 0) count += type.size_of(Split::valid);
  }
  return count;
}

/// Collective. Turns some training nodes, chosen by their ids or times, into validation nodes, and
/// returns their number.
std::size_t hold_out(GraphFile& file, std::uint64_t seed) {
  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    const NodeType& kind = file.schema().types[type];
    if (kind.size_of(Split::train) == 0) continue;
    const double share = share_to_hold_out(kind.size_of(Split::train));
    const Labels labels = Labels::load(file, type);
    file.edit_split(type, [&](std::span<Split> splits) {
      draw_split(hash_nodes_in(file, type, labels, Split::train), kind, labels,
                 {{1 - share, share, 0}}, Random(seed).fork("hold-out"), splits);
    });
  }
  const std::size_t count = count_validation_nodes(file.schema());
  if (count == 0) {
    throw bad_input(
        "{}: has no validation nodes, and too few training nodes to hold any out; choose the "
        "length of the run with --num-passes",
        file.name());
  }
  log::info("{} has no validation nodes, so the best pass is chosen on {} held out from training",
            file.name(), count_of(count, "node"));
  return count;
}

/// Returns the relations that these names stand for, or without names all but the added reverses.
std::vector<std::size_t> target_relations(const Schema& schema, const options::Values& names) {
  std::set<std::size_t> found;
  for (const std::string& name : names) {
    for (const std::size_t r : schema.find_relations(name, "--target-relations")) {
      if (const std::optional<std::size_t> forward = schema.reversed_by(r)) {
        throw bad_input(
            "--target-relations: {} only reverses {}; to predict that direction, swap the ends at "
            "import",
            quote(name), quote(schema.relations[*forward].name));
      }
      found.insert(r);
    }
  }
  for (std::size_t r = 0; names.empty() && r < schema.edge_relations(); ++r) {
    if (!schema.reversed_by(r)) found.insert(r);
  }
  return {found.begin(), found.end()};
}

}  // namespace

Examples::Examples(GraphFile& file, TrainOptions& options,
                   const std::optional<train::Settings>& earlier_run, const WarmStart* start)
    : file_(file) {
  ModelSpec& spec = options.model;
  spec.task = options.task ? *options.task : start != nullptr ? start->spec().task : task_of(file);
  if (start != nullptr && spec.task != start->spec().task)
    throw bad_input("{}: predicts {}; leave --task out", start->file().origin(),
                    name_of(start->spec().task));
  keep_what_is_used(file, spec.task);
  // A resumed run holds examples out exactly if the earlier one did.
  const bool may_hold_out = options.loop.resume && earlier_run
                                ? earlier_run->contains(kHeldOutSetting)
                                : options.loop.may_hold_out;
  if (spec.task != Task::links) require_labels_to_learn(file, spec.task);
  if (start != nullptr) start->match(file);
  if (spec.task != Task::links) {
    if (may_hold_out && count_validation_nodes(file.schema()) == 0)
      held_out_ = hold_out(file, options.loop.seed);
    if (start != nullptr) keep_validation_unseen(start->file(), file);
    if (held_out_ > 0) held_out_ = count_validation_nodes(file.schema());
    return;
  }
  spec.relations = start != nullptr && options.target_relations.empty()
                       ? start->spec().relations
                       : target_relations(file.schema(), options.target_relations);
  const LinkRelations relations = link_relations(file.schema(), spec.relations);
  const LinkSplit& links =
      start != nullptr
          ? links_.emplace(file, relations, LinkHoldOut::load(start->file()), /*goes_on=*/true)
          : links_.emplace(file, relations, may_hold_out);
  if (links.size_of(Split::train) == 0) {
    throw bad_input("{}: has no link to train on{}", file.name(),
                    links.hold_out().is_by_time
                        ? ", since the oldest are as new as those that are held out"
                        : "");
  }
  if (links.has_added_validation()) held_out_ = links.size_of(Split::valid);
  log::info("{} to train on, {} to validate and {} to test{}",
            count_of(links.size_of(Split::train), "link"),
            fmt::group_digits(links.size_of(Split::valid)),
            fmt::group_digits(links.size_of(Split::test)),
            links.hold_out().is_by_time ? ", from the oldest to the newest" : "");
}

EdgeSelection Examples::selection() const {
  return links_ ? links_->selection()
                : EdgeSelection{.periods = periods_of_labels(file_, file_.schema())};
}

Periods periods_of_labels(GraphFile& file, const Schema& model) {
  constexpr std::size_t most_sampled = std::size_t{1} << 20U;
  const Schema& schema = file.schema();
  if (std::ranges::none_of(schema.relations, &Relation::has_times)) return {};
  std::vector<Time> times;
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    if (!model.types[type].is_predicted() || !schema.types[type].has_times) continue;
    const auto all = file.share<Time>(node_array(type, "times"), {schema.types[type].nodes});
    for (std::size_t node = 0; node < all.size(); node += ceil_div(all.size(), most_sampled))
      times.push_back(all[node]);
  }
  if (times.empty()) {
    log::warning(
        "{}: its edges have times but its labels have none, so each example sees all edges; "
        "--time-column can name a column of the node table too",
        file.name());
    return {};
  }
  std::ranges::sort(times);
  // An example whose time is unknown sees all edges that have one.
  return Periods(times, {kEndOfTime - 1});
}

}  // namespace rondo::gnn
