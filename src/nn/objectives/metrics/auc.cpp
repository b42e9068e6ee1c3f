#include "nn/objectives/metrics/auc.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/random.hpp"
#include "nn/objectives/metrics/ranking.hpp"

namespace rondo::nn {
namespace {

constexpr std::size_t kBins = 4096;
constexpr std::size_t kRocSegments = 100;

/// Collective. Sends each example to the rank that owns its range of scores. A histogram of the
/// keys' high bits balances the ranges, and tied examples land on the same rank.
template <class Example>
std::vector<Example> partition_by_score(const comm::Communicator& comm,
                                        std::vector<Example> examples) {
  if (comm.size() == 1) return examples;
  constexpr unsigned low_bits = 15;  // A key has 31 bits.
  std::vector<std::uint64_t> histogram(std::size_t{1} << (31 - low_bits));
  for (const Example& example : examples) ++histogram[example.key >> low_bits];
  comm.sum(histogram);
  const std::uint64_t total = std::reduce(histogram.begin(), histogram.end());
  std::exclusive_scan(histogram.begin(), histogram.end(), histogram.begin(), std::uint64_t{0});
  std::vector<std::uint64_t>& owners = histogram;
  for (std::uint64_t& below : owners) below = multiply_divide(below, comm.size(), total + 1);
  return comm::route(comm, std::move(examples),
                     [&](const Example& example) { return owners[example.key >> low_bits]; });
}

/// Collective. Returns a thinned ROC curve. The curve runs from (1, 1) to (0, 0) as the threshold
/// rises, and this keeps its last point in each of `kRocSegments` equal segments. `below` counts
/// the examples of the lower ranks.
template <class Example>
std::vector<RocPoint> trace_roc(const comm::Communicator& comm, std::span<const Example> sorted,
                                PairCount below, const PairCount& all) {
  // For each segment, this has the fractions of the negatives and of the positives that lie below
  // the threshold. They only grow, so the maximum over the ranks is the segment's last point.
  std::vector<double> passed(2 * kRocSegments);
  for_each_tie(sorted.begin(), sorted.end(), [&](double negatives, double positives) {
    below.add_tie(negatives, positives);
    const double of_negatives = std::min(below.negatives / all.negatives, 1.0);
    const double of_positives = std::min(below.positives / all.positives, 1.0);
    const auto segment = static_cast<std::size_t>((of_negatives + of_positives) / 2 * kRocSegments);
    if (segment == kRocSegments) return;
    passed[2 * segment] = of_negatives;
    passed[2 * segment + 1] = of_positives;
  });
  comm.max(passed);
  std::vector<RocPoint> roc{{0, 0}};
  for (std::size_t segment = kRocSegments; segment-- > 0;) {
    const RocPoint point{1 - passed[2 * segment], 1 - passed[2 * segment + 1]};
    if (point != RocPoint{1, 1}) roc.push_back(point);
  }
  roc.push_back({1, 1});
  return roc;
}

/// Lowers the threshold through this rank's examples, and sums the precision at each positive one.
/// `above` counts the examples of the higher ranks.
template <class Example>
double sum_precisions(std::span<const Example> sorted, PairCount above) {
  double sum = 0;
  for_each_tie(sorted.rbegin(), sorted.rend(), [&](double negatives, double positives) {
    above.negatives += negatives;
    above.positives += positives;
    if (positives > 0) sum += positives * above.positives / (above.positives + above.negatives);
  });
  return sum;
}

template <class Example>
ExactAuc::Result rank_examples(const comm::Communicator& comm, std::vector<Example> examples) {
  examples = partition_by_score(comm, std::move(examples));
  std::ranges::sort(examples, {}, [](const Example& example) { return example.key; });
  const std::vector<PairCount> by_rank = comm::all_gather(comm, count_pairs<Example>(examples));
  PairCount below;
  PairCount above;
  PairCount all;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank == comm.rank()) below = all;
    if (rank > comm.rank()) above.append(by_rank[rank]);
    all.append(by_rank[rank]);
  }
  if (!all.has_pairs()) return {all.auc(), all.auc(), {}};
  const double precisions = comm::sum(comm, sum_precisions<Example>(examples, above));
  return {all.auc(), precisions / all.positives, trace_roc<Example>(comm, examples, below, all)};
}

/// `counts` has the negative and then the positive examples of each bin, from the lowest bin up.
double auc_of_bins(std::span<const std::uint64_t> counts) {
  PairCount pairs;
  for (std::size_t bin = 0; bin < counts.size() / 2; ++bin) {
    pairs.add_tie(static_cast<double>(counts[2 * bin]), static_cast<double>(counts[2 * bin + 1]));
  }
  return pairs.auc();
}

/// Returns a probability's bin, where the bins are about equally wide in log-odds. The bits of a
/// positive float grow almost as its logarithm does, so no logarithm has to be computed.
std::size_t bin_of_odds(float probability, std::size_t bins) {
  constexpr auto lowest = std::bit_cast<std::uint32_t>(0x1p-40F);
  constexpr auto highest = std::bit_cast<std::uint32_t>(0x1p24F);
  const float share = clamped(probability);
  const float odds = share / std::max(1 - share, 0x1p-24F);
  const std::uint32_t bits = std::clamp(std::bit_cast<std::uint32_t>(odds), lowest, highest - 1);
  return (bits - lowest) * bins / (highest - lowest);
}

}  // namespace

void ExactAuc::add(std::span<const float> probabilities, std::span<const float> labels,
                   std::span<const float> weights) {
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::uint32_t key = ranking_key(probabilities[i], labels[i]);
    if (weights.empty()) {
      plain_.push_back({key});
    } else {
      weighted_.push_back({key, weights[i]});
    }
  }
}

ExactAuc::Result ExactAuc::finish(const comm::Communicator& comm) && {
  // A rank without examples cannot tell by itself whether there are weights.
  const bool has_weights = comm::max(comm, !weighted_.empty());
  return has_weights ? rank_examples(comm, std::move(weighted_))
                     : rank_examples(comm, std::move(plain_));
}

OneVsRestAucs::OneVsRestAucs(std::size_t classes)
    : bins_(std::clamp<std::size_t>((std::size_t{1} << 18U) / classes, 16, 1024)),
      counts_(classes * bins_ * 2) {}

void OneVsRestAucs::add(std::span<const float> probabilities, std::span<const float> labels) {
  for (std::size_t c = 0; c < labels.size(); ++c) {
    ++counts_[2 * (c * bins_ + bin_of_odds(probabilities[c], bins_)) + (labels[c] > 0 ? 1 : 0)];
  }
}

std::vector<double> OneVsRestAucs::finish(const comm::Communicator& comm) && {
  comm.sum(counts_);
  std::vector<double> aucs(counts_.size() / (2 * bins_));
  for (std::size_t c = 0; c < aucs.size(); ++c) {
    aucs[c] = auc_of_bins(std::span(counts_).subspan(2 * c * bins_, 2 * bins_));
  }
  return aucs;
}

RunningAuc::RunningAuc() : counts_(2 * kBins) {}

void RunningAuc::add_step(std::span<const float> probabilities, std::span<const float> labels) {
  if (recent_cells_.size() == kRecentSteps) recent_cells_.pop_front();
  std::vector<std::uint16_t>& cells = recent_cells_.emplace_back(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto bin = static_cast<std::size_t>(clamped(probabilities[i]) * (kBins - 1));
    cells[i] = static_cast<std::uint16_t>(2 * bin + (labels[i] > 0 ? 1 : 0));
    ++counts_[cells[i]];
  }
}

double RunningAuc::overall(const comm::Communicator& comm) const {
  std::vector<std::uint64_t> counts = counts_;
  comm.sum(counts);
  return auc_of_bins(counts);
}

double RunningAuc::recent(const comm::Communicator& comm) const {
  std::vector<std::uint64_t> counts(counts_.size());
  for (const auto& cells : recent_cells_) {
    for (const std::uint16_t cell : cells) ++counts[cell];
  }
  comm.sum(counts);
  return auc_of_bins(counts);
}

void RunningAuc::save(const comm::Communicator& comm, io::ArraySink& sink,
                      const std::string& prefix) const {
  std::vector<std::uint64_t> counts = counts_;
  comm.sum(counts);
  sink.write(prefix + "counts", std::span(counts), {kBins, 2});

  std::vector<std::uint16_t> all_cells;
  std::vector<std::uint64_t> sizes;
  for (const auto& mine : recent_cells_) {
    std::vector<std::uint16_t> cells = comm::concatenate(comm, mine);
    std::ranges::sort(cells);  // The file must not depend on which rank had which example.
    all_cells.insert(all_cells.end(), cells.begin(), cells.end());
    sizes.push_back(cells.size());
  }
  sink.write(prefix + "recent_cells", all_cells);
  sink.write(prefix + "recent_sizes", sizes);
}

void RunningAuc::load(const comm::Communicator& comm, io::ArraySource& source,
                      const std::string& prefix) {
  source.read(prefix + "counts", std::span(counts_), {kBins, 2});
  if (!comm.is_root()) std::ranges::fill(counts_, 0);

  const auto all_cells = source.read_vector<std::uint16_t>(prefix + "recent_cells");
  const auto sizes = source.read_vector<std::uint64_t>(prefix + "recent_sizes");
  const bool are_cells = std::ranges::all_of(all_cells, [](auto cell) { return cell < 2 * kBins; });
  recent_cells_.clear();
  std::span<const std::uint16_t> rest = all_cells;
  for (const std::uint64_t size : sizes) {
    if (!are_cells || size > rest.size() || sizes.size() > kRecentSteps) {
      throw bad_input("{}: its running AUC is inconsistent", source.origin());
    }
    const auto mine = rest.first(comm.is_root() ? size : 0);
    recent_cells_.emplace_back(mine.begin(), mine.end());
    rest = rest.subspan(size);
  }
}

}  // namespace rondo::nn
