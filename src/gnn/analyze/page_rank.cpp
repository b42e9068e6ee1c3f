// PageRank by pulling along in-edges. It is a block Gauss-Seidel iteration: a slice of nodes is
// computed in parallel, and later slices of the same sweep already read its new ranks. The slices
// are fixed, so the result is as repeatable as the power method's.
#include <cmath>
#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/analyze/algorithms.hpp"

namespace rondo::gnn {
namespace {

/// The iteration ends when a sweep changes the ranks by this much in all.
constexpr double kTolerance = 1e-6;
constexpr std::size_t kMostSweeps = 10'000;

/// Returns 1 over the weight that leaves each node, or 0 if none does.
std::vector<double> invert_out_weights(const Lists& in, bool is_undirected) {
  std::vector<double> sums(in.nodes());
  if (is_undirected && !in.has_weights()) {
    for (std::size_t node = 0; node < sums.size(); ++node) sums[node] = double(in.degree(node));
  } else {
    in.for_each_slice(Lists::kSliceEntries, [&](const Slice& slice) {
      for (std::size_t i = 0, count = slice.start(slice.nodes.end); i < count; ++i)
        sums[slice.ids[i]] += slice.weights != nullptr ? double{slice.weights[i]} : 1;
    });
  }
  for (double& sum : sums) sum = sum > 0 ? 1 / sum : 0;
  return sums;
}

float pull(const Slice& slice, std::size_t node, const float* shares) {
  const std::span<const NodeId> sources = slice.of(node);
  double sum = 0;
  if (slice.weights == nullptr) {
    // Four shares are added as floats first, which shortens the chain of dependent additions.
    std::size_t i = 0;
    for (; i + 4 <= sources.size(); i += 4)
      sum += double{(shares[sources[i]] + shares[sources[i + 1]]) +
                    (shares[sources[i + 2]] + shares[sources[i + 3]])};
    for (; i < sources.size(); ++i) sum += double{shares[sources[i]]};
  } else {
    const float* const weights = slice.weights + slice.start(node);
    for (std::size_t i = 0; i < sources.size(); ++i)
      sum += double{weights[i]} * double{shares[sources[i]]};
  }
  return static_cast<float>(sum);
}

/// The sums over all nodes that a sweep needs from the one before. They are kept in fixed point, so
/// that their order does not matter.
struct Totals {
  static constexpr double kUnit = 0x1p28;

  std::int64_t rank = 0;
  std::int64_t dangling = 0;  ///< It is the rank of the nodes without out-edges.
  std::int64_t change = 0;
};

}  // namespace

std::vector<float> page_rank(const Lists& in, bool is_undirected, double damping) {
  const std::size_t nodes = in.nodes();
  const std::vector<double> inverses = invert_out_weights(in, is_undirected);
  // Until the end, the ranks have a mean near 1. A node's share goes along each unit of weight.
  std::vector<float> ranks(nodes, 1);
  const Buffer<float> shares(nodes);
  std::ranges::transform(inverses, shares.begin(),
                         [](double inverse) { return static_cast<float>(inverse); });
  auto total = static_cast<double>(nodes);
  auto dangling = static_cast<double>(std::ranges::count(inverses, 0));
  std::vector<float> pulled;
  for (std::size_t sweep = 1;; ++sweep) {
    // Scaling the jumps by the current total keeps its drift from slowing the convergence.
    const auto jump =
        static_cast<float>((damping * dangling + (1 - damping) * total) / double(nodes));
    std::vector<Totals> by_thread(thread_count());
    in.for_each_slice(std::min(Lists::kSliceEntries, in.entries() / 16), [&](const Slice& slice) {
      pulled.resize(slice.nodes.size());
      share_dynamically(slice.nodes, [&](std::size_t, Range range) {
        for (std::size_t node = range.begin; node < range.end; ++node)
          pulled[node - slice.nodes.begin] =
              jump + static_cast<float>(damping) * pull(slice, node, shares.data());
      });
      on_threads(by_thread.size(), [&](std::size_t thread) {
        Totals sums = by_thread[thread];
        const Range own = slice.nodes.share(thread, by_thread.size());
        for (std::size_t node = own.begin; node < own.end; ++node) {
          const double rank = pulled[node - slice.nodes.begin];
          sums.change +=
              static_cast<std::int64_t>(Totals::kUnit * std::abs(rank - double{ranks[node]}));
          sums.rank += static_cast<std::int64_t>(Totals::kUnit * rank);
          sums.dangling +=
              inverses[node] == 0 ? static_cast<std::int64_t>(Totals::kUnit * rank) : 0;
          ranks[node] = static_cast<float>(rank);
          shares[node] = static_cast<float>(rank * inverses[node]);
        }
        by_thread[thread] = sums;
      });
    });
    const auto sum_of = [&](std::int64_t Totals::*member) {
      std::int64_t sum = 0;
      for (const Totals& sums : by_thread) sum += sums.*member;
      return static_cast<double>(sum) / Totals::kUnit;
    };
    total = sum_of(&Totals::rank);
    dangling = sum_of(&Totals::dangling);
    if (sum_of(&Totals::change) <= kTolerance * total) {
      log::info("PageRank has converged in {}", count_of(sweep, "sweep"));
      break;
    }
    if (sweep == kMostSweeps)
      throw failure("PageRank has not converged in {} sweeps; lower --damping", sweep);
  }
  for (float& rank : ranks) rank = static_cast<float>(double{rank} / total);
  return ranks;
}

}  // namespace rondo::gnn
