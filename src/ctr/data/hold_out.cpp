#include "ctr/data/hold_out.hpp"

#include <algorithm>

#include "core/log.hpp"

namespace rondo::ctr {
namespace {

bool has_both_labels(const ClickLog::Split& split) {
  return !split.training.counts().has_one_class() && !split.validation.counts().has_one_class();
}

/// Whether one label is several times as common in one part as in the other, beyond what chance or
/// a change over time would explain.
bool is_lopsided(const ClickLog::Split& split) {
  constexpr double most_times = 5;
  constexpr double fewest_rows = 30;
  const RowCounts& training = split.training.counts();
  const RowCounts& validation = split.validation.counts();
  const double scale = static_cast<double>(validation.rows) / static_cast<double>(training.rows);
  const auto differs = [&](std::size_t in_training, std::size_t in_validation) {
    const double expected = static_cast<double>(in_training) * scale;
    const auto found = static_cast<double>(in_validation);
    return std::max(expected, found) >
           std::max(fewest_rows, most_times * std::min(expected, found));
  };
  return differs(training.clicks, validation.clicks) ||
         differs(training.rows - training.clicks, validation.rows - validation.clicks);
}

}  // namespace

std::optional<ClickLog::Split> hold_out_sample(const ClickLog& log, std::size_t count) {
  // With only two clicks and a tenth held out, a draw still succeeds one time in six.
  constexpr std::size_t most_draws = 40;
  const RowCounts& all = log.counts();
  if (std::min({count, all.rows - count, all.clicks, all.rows - all.clicks}) < 2)
    return std::nullopt;
  for (std::size_t draw = 0; draw < most_draws; ++draw) {
    ClickLog::Split split = log.split(RowSelection::stratified(count, all.rows, Random(draw)));
    if (has_both_labels(split)) return split;
  }
  return std::nullopt;
}

std::optional<ClickLog::Split> hold_out_last(const ClickLog& log, std::size_t count) {
  ClickLog::Split last = log.split(RowSelection::last(count, log.counts().rows));
  if (has_both_labels(last) && !is_lopsided(last)) return last;
  std::optional<ClickLog::Split> sample = hold_out_sample(log, count);
  if (sample) {
    log::info(
        "the labels of the last rows are unlike those of the others, so the validation rows come "
        "from all over the log");
  }
  return sample;
}

}  // namespace rondo::ctr
