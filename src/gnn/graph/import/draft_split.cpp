#include "gnn/graph/import/draft_split.hpp"

#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

/// Reads --split as fractions if they sum to at most 1, and otherwise as counts. `count` is the
/// number of labelled nodes.
SplitSizes parse_sizes(const std::vector<double>& sizes, std::size_t count) {
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const bool are_counts = total >= 1 + 1e-9;
  const auto is_whole = [](double size) { return size == std::floor(size); };
  if (are_counts && (!std::ranges::all_of(sizes, is_whole) || total > static_cast<double>(count))) {
    throw bad_input(
        "--split {} is neither shares that add up to at most 1, nor counts within the {}",
        fmt::join(sizes, ","), count_of(count, "labelled node"));
  }
  return {{sizes.at(0), sizes.at(1), sizes.at(2)}, are_counts};
}

/// An edge row has the hash of its two ends, so that its repeats and reverses share its split.
std::vector<HashedNode> hash_labelled_nodes(const NodeDraft& nodes) {
  std::vector<HashedNode> labelled;
  labelled.reserve(nodes.type.nodes);
  NodeId node = 0;
  if (nodes.rows) {
    nodes.rows->for_each([&](const Edge& edge, const EdgeValues&) {
      const std::uint64_t hash = hash_pair(hash_id(nodes.rows->source->id_of(edge.source)),
                                           hash_id(nodes.rows->target->id_of(edge.target)));
      if (nodes.is_labelled(node)) labelled.push_back({hash, node});
      ++node;
    });
  }
  for (; node < nodes.type.nodes; ++node) {
    if (nodes.is_labelled(node)) labelled.push_back({hash_id(nodes.id_of(node)), node});
  }
  return labelled;
}

void split_labelled_nodes(NodeDraft& nodes, const TimeScale& scale, const WriteOptions& options) {
  std::vector<HashedNode> labelled = hash_labelled_nodes(nodes);
  const SplitSizes sizes = parse_sizes(
      options.split.empty() ? std::vector{0.6, 0.2, 0.2} : options.split, labelled.size());
  const std::vector<Time> times = stored_times(nodes, scale);
  draw_split(std::move(labelled), nodes.type, {{}, nodes.classes, nodes.flags, nodes.values, times},
             sizes, Random(options.seed).fork("split"), nodes.split);
}

/// Counts each split's nodes, and removes those without a label.
void count_split(NodeDraft& nodes) {
  std::size_t unlabelled = 0;
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    if (nodes.split[node] == Split::none) continue;
    if (nodes.is_labelled(node)) {
      ++nodes.type.split_sizes[static_cast<int>(nodes.split[node]) - 1];
    } else {
      nodes.split[node] = Split::none;
      ++unlabelled;
    }
  }
  if (unlabelled == 0) return;
  log::warning("left {} without a label out of the validation and test splits",
               count_of(unlabelled, "node"));
}

Quantity measure_training_labels(const NodeDraft& nodes) {
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (NodeId node = 0; node < nodes.type.nodes; ++node)
      sum += nodes.split[node] == Split::train ? term(double{nodes.values[node]}) : 0;
    return sum / double(std::max<std::size_t>(nodes.type.size_of(Split::train), 1));
  };
  const double mean = mean_of([](double value) { return value; });
  const double variance = mean_of([&](double value) { return (value - mean) * (value - mean); });
  return {mean, variance > 0 ? std::sqrt(variance) : 1};
}

/// Completes the split of either the node types or the types of edge rows.
void complete_split_of(bool edge_rows, GraphBuilder& builder, const WriteOptions& options) {
  std::vector<NodeDraft*> types;
  for (NodeDraft& nodes : builder.types) {
    if (nodes.type.holds_edges == edge_rows) types.push_back(&nodes);
  }
  const bool is_given =
      std::ranges::any_of(types, [](const NodeDraft* nodes) { return !nodes->split.empty(); });
  bool has_labels = false;
  std::size_t training = 0;
  for (NodeDraft* nodes : types) {
    const bool is_left_out = is_given && nodes->split.empty();
    nodes->split.resize(nodes->type.nodes);
    if (nodes->type.has_labels() && is_left_out) {
      log::warning(
          "type {} has labels but is not in the given split, so no model learns them; --split "
          "draws one for all types",
          quote(nodes->type.name));
    } else if (nodes->type.has_labels() && !is_given) {
      if (nodes->type.has_times) {
        log::info("{} is split by time, with the oldest for training", quote(nodes->type.name));
      } else if (options.split.empty() && !builder.has_drawn_split) {
        log::info("no split was given, so this draws a 60/20/20 one from the ids and seed {}",
                  options.seed);
      }
      split_labelled_nodes(*nodes, builder.time_scale(), options);
      builder.has_drawn_split = true;
    }
    count_split(*nodes);
    if (nodes->type.quantity) nodes->type.quantity = measure_training_labels(*nodes);
    has_labels |= nodes->type.has_labels();
    training += nodes->type.size_of(Split::train);
  }
  if (has_labels && training == 0)
    log::warning("the split has no training {}", edge_rows ? "edge" : "node");
}

bool has_any_label(const GraphBuilder& builder) {
  return std::ranges::any_of(builder.types,
                             [](const NodeDraft& nodes) { return nodes.type.has_labels(); });
}

}  // namespace

void complete_split(GraphBuilder& builder, const WriteOptions& options) {
  for (const NodeDraft& nodes : builder.types) {
    for (const double seconds : nodes.times) builder.note_time(seconds);
  }
  if (!has_any_label(builder)) {
    if (builder.label_kind != LabelKind::automatic)
      throw bad_input("--objective has no effect, since nothing has a label");
    log::info(
        "no node or edge has a label, so `train` will predict links (for labels, see "
        "--label-column and --edge-label-column)");
  }
  complete_split_of(/*edge_rows=*/false, builder, options);
  complete_split_of(/*edge_rows=*/true, builder, options);
}

LinkShares link_shares_of(const GraphBuilder& builder, const WriteOptions& options) {
  LinkShares shares{.seed = options.seed};
  const std::vector<double>& sizes = options.split;
  if (sizes.empty() || has_any_label(builder)) return shares;
  if (std::abs(std::accumulate(sizes.begin(), sizes.end(), 0.0) - 1) > 1e-9 || sizes.at(0) == 0) {
    throw bad_input(
        "--split divides the links of a graph without labels, and takes shares that add up to 1, "
        "as in 0.85,0.05,0.1");
  }
  return {options.seed, sizes.at(1), sizes.at(2)};
}

std::vector<Time> stored_times(const NodeDraft& nodes, const TimeScale& scale) {
  std::vector<Time> times(nodes.times.size());
  std::ranges::transform(nodes.times, times.begin(),
                         [&](double seconds) { return scale.stored(seconds); });
  return times;
}

}  // namespace rondo::gnn
