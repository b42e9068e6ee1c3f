#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/random.hpp"
#include "rondo/core/text.hpp"

#include "draft.hpp"

namespace rondo::graph {
namespace {

/// Where each split ends, among `count` shuffled nodes.
std::array<std::size_t, 3> ends_of(const std::vector<double>& sizes, std::size_t count) {
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const bool are_shares = total < 1 + 1e-9;
  const auto is_whole = [](double size) { return size == std::floor(size); };
  if (!are_shares &&
      (!std::ranges::all_of(sizes, is_whole) || total > static_cast<double>(count))) {
    throw bad_input(
        "--split {} is neither shares that add up to at most 1, nor counts within the {}",
        fmt::join(sizes, ","), count_of(count, "labelled node"));
  }
  std::array<std::size_t, 3> ends{};
  double end = 0;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    end += sizes.at(i) * (are_shares ? static_cast<double>(count) : 1);
    ends[i] = std::min<std::size_t>(count, std::llround(end));
  }
  return ends;
}

void draw_split(NodeDraft& nodes, const std::vector<double>& sizes, const Random& random) {
  std::vector<NodeId> labelled;
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    if (nodes.is_labelled(node)) labelled.push_back(node);
  }
  std::vector<std::uint32_t> order(labelled.size());
  random.fill_permutation(order);
  const std::array<std::size_t, 3> ends = ends_of(sizes, labelled.size());
  for (std::size_t i = 0, split = 0; i < ends.back(); ++i) {
    while (i == ends[split]) ++split;
    nodes.split[labelled[order[i]]] = kSplits[split];
  }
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
    log::info("no split was given, so this draws a 60/20/20 one with seed {}", options.seed);
  }
  const std::vector<double> sizes =
      options.split.empty() ? std::vector{0.6, 0.2, 0.2} : options.split;
  std::size_t training = 0;
  for (NodeDraft& nodes : draft.types) {
    nodes.split.resize(nodes.type.nodes);
    if (!is_given && nodes.type.has_labels()) {
      draw_split(nodes, sizes, Random(options.seed).fork("split").fork(nodes.type.name));
    }
    count_split(nodes);
    training += nodes.type.size_of(Split::train);
  }
  if (has_labels && training == 0) log::warning("the split has no training node");
}

}  // namespace rondo::graph
