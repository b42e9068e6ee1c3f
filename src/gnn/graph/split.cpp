#include "gnn/graph/split.hpp"

#include <algorithm>
#include <map>

#include "core/hash.hpp"
#include "gnn/graph/features/stored_rows.hpp"

namespace rondo::gnn {
namespace {

std::size_t index_of(Split split) { return static_cast<std::size_t>(split); }

/// Returns the split of the node at `position` in [0, length). Training takes the lowest positions,
/// test the highest and validation the middle. If the sizes leave nodes over, the gaps lie between
/// the splits, so a node that new nodes push out of its split lands in none.
Split split_at(double position, double length, const std::array<double, 3>& sizes) {
  const auto [train, valid, test] = sizes;
  const double valid_begin = train + std::max(length - train - valid - test, 0.0) / 2;
  if (position < train) return Split::train;
  if (position >= valid_begin && position < valid_begin + valid) return Split::valid;
  return position >= length - test ? Split::test : Split::none;
}

/// Splits nodes that are sorted by `hash`. Those with equal values go where the first of them does.
void split_in_order(std::span<const HashedNode> nodes, const SplitSizes& sizes,
                    std::span<Split> splits) {
  const auto count = static_cast<double>(nodes.size());
  for (std::size_t i = 0, first = 0; i < nodes.size(); ++i) {
    if (nodes[i].hash != nodes[first].hash) first = i;
    splits[nodes[i].node] = sizes.are_counts
                                ? split_at(double(first), count, sizes.values)
                                : split_at((double(first) + 0.5) / count, 1, sizes.values);
  }
}

/// Moves single nodes so that each split has each class.
class ClassFiller {
 public:
  /// `nodes` are sorted by their draws, which makes every choice independent of their numbers.
  ClassFiller(std::span<const HashedNode> nodes, const NodeType& type, const Labels& labels,
              const SplitSizes& sizes, std::span<Split> splits)
      : nodes_(nodes),
        labels_(labels),
        sizes_(sizes),
        splits_(splits),
        counts_(type.classes.size()) {
    for (const HashedNode& entry : nodes) count(entry.node, 1);
  }

  void fill() {
    // This has the nodes of each class that some split lacks.
    std::map<std::size_t, std::vector<NodeId>> members;
    for (std::size_t c = 0; c < counts_.size(); ++c) {
      if (std::ranges::any_of(kSplits, [&](Split split) { return lacks(split, c); })) members[c];
    }
    if (members.empty()) return;
    for (const HashedNode& entry : nodes_) {
      for_each_class(entry.node, [&](std::size_t c) {
        if (members.contains(c)) members[c].push_back(entry.node);
      });
    }
    for (const Split split : kSplits) {
      next_to_swap_ = 0;
      for (const auto& [c, candidates] : members) {
        if (lacks(split, c)) move_one_of(candidates, split);
      }
    }
  }

 private:
  template <class Visit>
  void for_each_class(NodeId node, const Visit& visit) const {
    if (labels_.flags.empty()) return visit(labels_.classes[node]);
    for (std::size_t c = 0; c < counts_.size(); ++c) {
      if (labels_.flags[node * counts_.size() + c] == 1) visit(c);
    }
  }

  bool lacks(Split split, std::size_t c) const {
    return sizes_.values.at(index_of(split) - 1) > 0 && counts_[c][index_of(split)] == 0;
  }

  /// Returns whether the node's split would still have all of the node's classes without it.
  bool is_spare(NodeId node) const {
    bool has_others = true;
    for_each_class(node,
                   [&](std::size_t c) { has_others &= counts_[c][index_of(splits_[node])] > 1; });
    return has_others || splits_[node] == Split::none;
  }

  void move_one_of(const std::vector<NodeId>& candidates, Split to) {
    auto chosen = std::ranges::find_if(candidates, [&](NodeId node) { return is_spare(node); });
    // A class that is too small for all splits must at least be trained on.
    if (chosen == candidates.end() && to == Split::train) chosen = candidates.begin();
    if (chosen == candidates.end()) return;
    if (sizes_.are_counts) {
      const auto can_leave = [&](NodeId node) { return splits_[node] == to && is_spare(node); };
      while (next_to_swap_ < nodes_.size() && !can_leave(nodes_[next_to_swap_].node))
        ++next_to_swap_;
      if (next_to_swap_ == nodes_.size()) return;
      move(nodes_[next_to_swap_].node, splits_[*chosen]);
    }
    move(*chosen, to);
  }

  /// Adds `change` to the counts of the node's classes in its split.
  void count(NodeId node, int change) {
    for_each_class(node, [&](std::size_t c) { counts_[c][index_of(splits_[node])] += change; });
  }

  void move(NodeId node, Split to) {
    count(node, -1);
    splits_[node] = to;
    count(node, 1);
  }

  std::span<const HashedNode> nodes_;
  const Labels& labels_;
  const SplitSizes& sizes_;
  std::span<Split> splits_;
  std::vector<std::array<int, 4>> counts_;  // The node counts, by class and `Split`.
  std::size_t next_to_swap_ = 0;  // No node before this one can leave the split being filled.
};

std::vector<HashedNode> hash_rows_in(const GraphFile& file, std::size_t type, const Labels& labels,
                                     Split split) {
  const Schema& schema = file.schema();
  std::array<std::vector<std::uint64_t>, 2> ids;
  for (std::size_t side = 0; side < 2; ++side)
    file.read_ids(schema.ends_of(type)[side],
                  [&](NodeId, std::string_view id) { ids[side].push_back(hash_id(id)); });
  const std::string array = node_array(type, "ends");
  std::vector<NodeId> ends(2 * labels.split.size());
  file.source().read(array, std::span(ends), {labels.split.size(), 2});
  std::vector<HashedNode> rows;
  for (std::size_t row = 0; row < labels.split.size(); ++row) {
    if (Split{labels.split[row]} != split) continue;
    const NodeId source = ends[2 * row];
    const NodeId target = ends[2 * row + 1];
    if (source >= ids[0].size() || target >= ids[1].size())
      throw impossible_value(file.source(), array);
    const double time = labels.times.empty() ? 0 : schema.time_scale.seconds(labels.times[row]);
    rows.push_back(
        {Random(ids[0][source]).fork(ids[1][target]).bits(std::bit_cast<std::uint64_t>(time)),
         static_cast<NodeId>(row)});
  }
  return rows;
}

}  // namespace

std::uint64_t hash_id(std::string_view id) {
  const bool is_whole_number =
      id.ends_with(".0") && id.find_first_not_of("0123456789") == id.size() - 2;
  return hash_text(is_whole_number ? id.substr(0, id.size() - 2) : id);
}

std::vector<HashedNode> hash_nodes_in(const GraphFile& file, std::size_t type, const Labels& labels,
                                      Split split) {
  std::vector<HashedNode> nodes;
  nodes.reserve(file.schema().types[type].size_of(split));
  if (file.schema().types[type].holds_edges) return hash_rows_in(file, type, labels, split);
  file.read_ids(type, [&](NodeId node, std::string_view id) {
    if (Split{labels.split[node]} == split) nodes.push_back({hash_id(id), node});
  });
  return nodes;
}

void draw_split(std::vector<HashedNode> nodes, const NodeType& type, const Labels& labels,
                const SplitSizes& sizes, const Random& random, std::span<Split> splits) {
  const bool has_times = !labels.times.empty();
  for (HashedNode& entry : nodes)
    entry.hash = has_times ? labels.times[entry.node] : random.bits(entry.hash);
  std::ranges::sort(nodes, {}, &HashedNode::hash);
  if (has_times) return split_in_order(nodes, sizes, splits);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    splits[nodes[i].node] = sizes.are_counts
                                ? split_at(double(i), double(nodes.size()), sizes.values)
                                : split_at(double(nodes[i].hash >> 11U) * 0x1p-53, 1, sizes.values);
  }
  if (!type.classes.empty()) ClassFiller(nodes, type, labels, sizes, splits).fill();
}

}  // namespace rondo::gnn
