#include "nn/objectives/metrics/group_auc.hpp"

#include <algorithm>
#include <limits>

#include "comm/collectives.hpp"
#include "nn/objectives/metrics/ranking.hpp"

namespace rondo::nn {
namespace {

/// With this many samples, the sizes of the ranks' ranges differ by about a tenth.
constexpr std::size_t kSamplesPerRank = 128;

/// Counts the pairs among those of a group's examples that lie on one rank.
struct GroupPiece {
  std::uint64_t group = 0;
  PairCount pairs;
};

/// Accumulates the AUCs of complete groups.
struct GroupSums {
  void add(const PairCount& group) {
    ++groups;
    if (!group.has_pairs()) return;
    ++scored_groups;
    weight += group.negatives + group.positives;
    weighted_auc += (group.negatives + group.positives) * group.auc();
  }

  std::uint64_t groups = 0;
  std::uint64_t scored_groups = 0;
  double weight = 0;
  double weighted_auc = 0;
};

}  // namespace

void GroupAuc::add(std::span<const std::uint64_t> groups, std::span<const float> probabilities,
                   std::span<const float> labels, std::span<const float> weights) {
  for (std::size_t i = 0; i < labels.size(); ++i) {
    examples_.push_back(
        {groups[i], ranking_key(probabilities[i], labels[i]), weights.empty() ? 1 : weights[i]});
  }
}

void GroupAuc::sort_over_ranks(const comm::Communicator& comm) {
  if (const std::size_t ranks = comm.size(); ranks > 1) {
    const std::size_t stride = comm::sum(comm, examples_.size()) / (kSamplesPerRank * ranks) + 1;
    std::vector<Example> sample;
    for (std::size_t i = 0; i < examples_.size(); i += stride) sample.push_back(examples_[i]);
    sample = comm::concatenate(comm, sample);
    std::ranges::sort(sample, {}, &Example::sort_key);
    examples_ = comm::route(comm, std::move(examples_), [&](const Example& example) {
      const std::size_t below =
          std::ranges::lower_bound(sample, example.sort_key(), {}, &Example::sort_key) -
          sample.begin();
      return below * ranks / (sample.size() + 1);
    });
  }
  std::ranges::sort(examples_, {}, &Example::sort_key);
}

GroupAuc::Result GroupAuc::finish(const comm::Communicator& comm) && {
  sort_over_ranks(comm);
  GroupSums sums;
  // A rank's first and last group may continue on its neighbours, so rank 0 joins those.
  std::vector<GroupPiece> ends;
  for (std::span<const Example> rest = examples_; !rest.empty();) {
    const std::uint64_t group = rest.front().group;
    const std::size_t size =
        std::ranges::find_if(rest, [&](const Example& next) { return next.group != group; }) -
        rest.begin();
    const PairCount pairs = count_pairs(rest.first(size));
    rest = rest.subspan(size);
    if (ends.empty() || rest.empty()) {
      ends.push_back({group, pairs});
    } else {
      sums.add(pairs);
    }
  }

  ends = comm::concatenate(comm, ends);
  for (std::size_t i = 0; comm.is_root() && i < ends.size();) {
    PairCount whole;
    for (const std::uint64_t group = ends[i].group; i < ends.size() && ends[i].group == group;
         ++i) {
      whole.append(ends[i].pairs);
    }
    sums.add(whole);
  }
  const double weight = comm::sum(comm, sums.weight);
  const double weighted_auc = comm::sum(comm, sums.weighted_auc);
  return {weight > 0 ? weighted_auc / weight : std::numeric_limits<double>::quiet_NaN(),
          comm::sum(comm, sums.groups), comm::sum(comm, sums.scored_groups)};
}

}  // namespace rondo::nn
