#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "comm/communicator.hpp"

namespace rondo::nn {

/// The exact AUC within each group, such as a user's rows, and its mean over the groups that have
/// both classes, each counting by its examples. Those take 16 bytes each, and stay spread over the
/// ranks even if one group has most of them.
class GroupAuc {
 public:
  struct Result {
    double auc = 0;  ///< NaN if no group has both classes.
    std::size_t groups = 0;
    std::size_t scored_groups = 0;
  };

  /// Each rank adds its own examples. Without `weights`, each counts once.
  void add(std::span<const std::uint64_t> groups, std::span<const float> probabilities,
           std::span<const float> labels, std::span<const float> weights = {});
  /// Collective. Over all ranks.
  Result finish(const comm::Communicator& comm) &&;

 private:
  struct Example {
    std::uint64_t group;
    std::uint32_t key;
    float weight;

    /// Its place in the order by group and score, which ties share.
    auto place() const { return std::pair(group, key / 2); }
  };

  /// Collective. Gives each rank one range of that order, of about equal numbers, and sorts it.
  void sort_over_ranks(const comm::Communicator& comm);

  std::vector<Example> examples_;
};

}  // namespace rondo::nn
