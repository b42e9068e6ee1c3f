// A rank's share of a mini-batch: its examples, and the blocks that lead to them.
#pragma once

#include <vector>

#include "gnn/graph/link_split.hpp"
#include "gnn/sample/sampler.hpp"

namespace rondo::gnn {

/// Training links and their negatives. Each node is given as its index in `Sample::nodes`.
struct LinkSample {
  /// Consecutive links whose targets have one type, and the negatives that they share.
  struct Group {
    std::size_t type;
    Range links;
    Range negatives;  ///< They ascend.
  };

  std::vector<Link> links;
  std::vector<std::uint32_t> negatives;
  std::vector<Group> groups;
};

/// What all ranks' shares of a batch have in common.
struct BatchFacts {
  std::size_t examples = 0;  ///< It counts those of all ranks and sites.
  std::size_t period = Periods::kAfterAll;
};

struct Sample {
  BatchFacts facts;
  NodeVectors nodes;  ///< The model's outputs are computed for these, by type.
  LinkSample links;
  std::vector<Block> blocks;  ///< There is one for each hop outward from the nodes.

  NodeLists targets_of(std::size_t hop) const {
    return hop == 0 ? NodeLists(nodes.begin(), nodes.end()) : blocks[hop - 1].sources();
  }
  /// Returns the nodes whose features or embeddings the sample needs.
  NodeLists inputs() const { return targets_of(blocks.size()); }
};

}  // namespace rondo::gnn
