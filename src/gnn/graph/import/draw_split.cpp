#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/draft.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

/// Tells shares from counts. `count` is the number of labelled nodes.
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

void split_labelled_nodes(NodeDraft& nodes, const std::vector<double>& sizes,
                          const Random& random) {
  std::vector<HashedNode> labelled;
  labelled.reserve(nodes.type.nodes);
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    if (!nodes.is_labelled(node)) continue;
    labelled.push_back(
        {nodes.ids ? hash_id((*nodes.ids)[node]) : hash_id(std::to_string(node)), node});
  }
  const SplitSizes parsed = parse_sizes(sizes, labelled.size());
  draw_split(std::move(labelled), nodes.type, {{}, nodes.classes, nodes.flags}, parsed, random,
             nodes.split);
}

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

}  // namespace

void settle_split(Draft& draft, const WriteOptions& options) {
  const bool is_given =
      std::ranges::any_of(draft.types, [](const NodeDraft& nodes) { return !nodes.split.empty(); });
  const bool has_labels = std::ranges::any_of(
      draft.types, [](const NodeDraft& nodes) { return nodes.type.has_labels(); });
  if (!has_labels) {
    if (!options.split.empty()) throw bad_input("--split has no effect, since no node has a label");
    log::warning(
        "no node has a label, so the graph serves `infer` alone (for tables, see --label-column)");
  } else if (!is_given && options.split.empty()) {
    log::info("no split was given, so this draws a 60/20/20 one from the ids and seed {}",
              options.seed);
  }
  const std::vector<double> sizes =
      options.split.empty() ? std::vector{0.6, 0.2, 0.2} : options.split;
  std::size_t training = 0;
  for (NodeDraft& nodes : draft.types) {
    nodes.split.resize(nodes.type.nodes);
    if (!is_given && nodes.type.has_labels()) {
      split_labelled_nodes(nodes, sizes, Random(options.seed).fork("split"));
      draft.has_drawn_split = true;
    }
    count_split(nodes);
    training += nodes.type.size_of(Split::train);
  }
  if (has_labels && training == 0) log::warning("the split has no training node");
}

}  // namespace rondo::gnn
