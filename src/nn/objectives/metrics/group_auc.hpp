// Computes the AUC within each group of examples, such as a user's rows, by a distributed sort.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "comm/communicator.hpp"

namespace rondo::nn {

/// Averages the exact AUCs of the groups that have both classes, weighted by their examples. It
/// keeps 16 bytes for each example, and balances them over the ranks even if one group has most of
/// them.
class GroupAuc {
 public:
  struct Result {
    double auc = 0;  ///< It is NaN if no group has both classes.
    std::size_t groups = 0;
    std::size_t scored_groups = 0;
  };

  /// Each rank adds its own examples. Without `weights`, each counts once.
  void add(std::span<const std::uint64_t> groups, std::span<const float> probabilities,
           std::span<const float> labels, std::span<const float> weights = {});
  /// Collective. Returns the result over all ranks' examples.
  Result finish(const comm::Communicator& comm) &&;

 private:
  struct Example {
    std::uint64_t group;
    std::uint32_t key;
    float weight;

    /// Orders examples by group and then by score. Tied examples have equal keys.
    auto sort_key() const { return std::pair(group, key / 2); }
  };

  /// Collective. Does a sample sort, after which each rank holds one range of that order.
  void sort_over_ranks(const comm::Communicator& comm);

  std::vector<Example> examples_;
};

}  // namespace rondo::nn
