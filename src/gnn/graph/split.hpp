// Splits nodes into training, validation and test nodes, by their times or else at random. A node's
// random number, its draw, is a hash of its id and the seed, so it depends neither on the order of
// the nodes nor on which other nodes there are.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "core/random.hpp"
#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

/// A node's number in this graph, with the hash of its id, which is the same in every graph.
struct HashedNode {
  std::uint64_t hash;
  NodeId node;
};

/// Returns the hash of a node's id. Stored models depend on this value. "12" and "12.0" have the
/// same hash, and a node without an id uses its number in decimal digits.
std::uint64_t hash_id(std::string_view id);

/// Returns a hash of two nodes' hashes that does not depend on their order.
inline std::uint64_t hash_pair(std::uint64_t one, std::uint64_t other) {
  return Random(std::min(one, other)).bits(std::max(one, other));
}

/// Returns the nodes of one type that are in a split, in ascending order. An edge row is known by
/// its ends and any time. Only the first rank of a host may call this, since it reads the ids from
/// the file.
std::vector<HashedNode> hash_nodes_in(const GraphFile& file, std::size_t type, const Labels& labels,
                                      Split split);

/// How large the training, validation and test splits are to be.
struct SplitSizes {
  std::array<double, 3> values{};
  /// Whether `values` are counts of nodes, which are met exactly. Otherwise they are each node's
  /// probabilities, which are met on average.
  bool are_counts = false;
};

/// Sets the entry of `splits` for each of `nodes`, which must have labels. If `labels` has
/// times, the oldest nodes train and the newest test, and equal times stay together. Otherwise, if
/// a split that is not to be empty lacks a class, one node of that class moves into it, provided
/// that another split can spare one. With counts, some other node moves the opposite way.
void draw_split(std::vector<HashedNode> nodes, const NodeType& type, const Labels& labels,
                const SplitSizes& sizes, const Random& random, std::span<Split> splits);

}  // namespace rondo::gnn
