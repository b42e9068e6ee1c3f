#include "rondo/train/auc.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/random.hpp"

namespace rondo::train {
namespace {

constexpr std::size_t kBins = 4096;

/// Counts the pairs that are ranked right, from groups of tied examples in ascending order.
struct PairCount {
  void add_tie(std::uint64_t tied_negatives, std::uint64_t tied_positives) {
    const auto tied = static_cast<double>(tied_negatives);
    right_pairs += static_cast<double>(tied_positives) * (negatives + tied / 2);
    negatives += tied;
    positives += static_cast<double>(tied_positives);
  }

  /// Continues with examples that all score higher.
  void append(const PairCount& higher) {
    right_pairs += higher.right_pairs + higher.positives * negatives;
    negatives += higher.negatives;
    positives += higher.positives;
  }

  double auc() const {
    const double pairs = negatives * positives;
    return pairs > 0 ? right_pairs / pairs : std::numeric_limits<double>::quiet_NaN();
  }

  double negatives = 0;
  double positives = 0;
  double right_pairs = 0;
};

/// Maps NaN to 0: the caller learns of it from the loss.
float clamped(float probability) { return probability > 0 ? std::min(probability, 1.0F) : 0.0F; }

/// Gives each rank one range of scores, of about equal numbers. Tied examples stay together.
std::vector<std::uint32_t> spread_by_score(const comm::Communicator& comm,
                                           std::vector<std::uint32_t> keys) {
  if (comm.size() == 1) return keys;
  constexpr unsigned low_bits = 15;  // Of 31.
  std::vector<std::uint64_t> histogram(std::size_t{1} << (31 - low_bits));
  for (const std::uint32_t key : keys) ++histogram[key >> low_bits];
  comm.sum(histogram);
  const std::uint64_t total = std::reduce(histogram.begin(), histogram.end());
  std::exclusive_scan(histogram.begin(), histogram.end(), histogram.begin(), std::uint64_t{0});
  std::vector<std::uint64_t>& owners = histogram;
  for (std::uint64_t& below : owners) below = multiply_divide(below, comm.size(), total + 1);
  return comm::route(comm, std::move(keys),
                     [&](std::uint32_t key) { return owners[key >> low_bits]; });
}

double auc_of_cells(const comm::Communicator& comm, std::vector<std::uint64_t> counts) {
  comm.sum(counts);
  PairCount pairs;
  for (std::size_t bin = 0; bin < kBins; ++bin) pairs.add_tie(counts[2 * bin], counts[2 * bin + 1]);
  return pairs.auc();
}

}  // namespace

void ExactAuc::add(std::span<const float> probabilities, std::span<const float> labels) {
  // Floats in [0, 1] sort as their bits do, and leave the top two clear.
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(clamped(probabilities[i]));
    keys_.push_back(2 * bits + (labels[i] > 0 ? 1 : 0));
  }
}

double ExactAuc::finish(const comm::Communicator& comm) && {
  std::vector<std::uint32_t> keys = spread_by_score(comm, std::move(keys_));
  std::ranges::sort(keys);
  PairCount mine;
  for (std::size_t i = 0; i < keys.size();) {
    std::array<std::uint64_t, 2> tied{};
    for (const std::uint32_t score = keys[i] / 2; i < keys.size() && keys[i] / 2 == score; ++i) {
      ++tied[keys[i] % 2];
    }
    mine.add_tie(tied[0], tied[1]);
  }
  PairCount all;
  for (const PairCount& theirs : comm::all_gather(comm, mine)) all.append(theirs);
  return all.auc();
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
  return auc_of_cells(comm, counts_);
}

double RunningAuc::recent(const comm::Communicator& comm) const {
  std::vector<std::uint64_t> counts(counts_.size());
  for (const auto& cells : recent_cells_) {
    for (const std::uint16_t cell : cells) ++counts[cell];
  }
  return auc_of_cells(comm, std::move(counts));
}

void RunningAuc::save(const comm::Communicator& comm, io::ArraySink& sink) const {
  std::vector<std::uint64_t> counts = counts_;
  comm.sum(counts);
  sink.write("training/auc/counts", std::span(counts), {kBins, 2});

  std::vector<std::uint16_t> all_cells;
  std::vector<std::uint64_t> sizes;
  for (const auto& mine : recent_cells_) {
    std::vector<std::uint16_t> cells = comm::concatenate(comm, mine);
    std::ranges::sort(cells);  // So that the file does not show which rank had which.
    all_cells.insert(all_cells.end(), cells.begin(), cells.end());
    sizes.push_back(cells.size());
  }
  sink.write("training/auc/recent_cells", all_cells);
  sink.write("training/auc/recent_sizes", sizes);
}

void RunningAuc::load(const comm::Communicator& comm, io::ArraySource& source) {
  source.read("training/auc/counts", std::span(counts_), {kBins, 2});
  if (!comm.is_root()) std::ranges::fill(counts_, 0);

  const auto all_cells = source.read_vector<std::uint16_t>("training/auc/recent_cells");
  const auto sizes = source.read_vector<std::uint64_t>("training/auc/recent_sizes");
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

}  // namespace rondo::train
