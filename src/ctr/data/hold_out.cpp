#include "ctr/data/hold_out.hpp"

#include <algorithm>

#include "core/log.hpp"

namespace rondo::ctr {
namespace {

/// The numbers of rows and clicks in the two parts of a log.
struct Parts {
  Parts(const LogScanner& log, const RowSelection& held_out)
      : validation{.rows = held_out.count_before(log.rows()), .clicks = log.clicks_in(held_out)},
        training{.rows = log.rows() - validation.rows,
                 .clicks = log.counts().clicks - validation.clicks} {}

  bool have_both_labels() const { return !training.has_one_class() && !validation.has_one_class(); }

  RowCounts validation;
  RowCounts training;
};

/// Whether one label is several times as common in one part as in the other, beyond what chance or
/// a change over time would explain.
bool is_lopsided(const Parts& parts) {
  constexpr double most_times = 5;
  constexpr double fewest_rows = 30;
  const RowCounts& training = parts.training;
  const RowCounts& validation = parts.validation;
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

RowSelection first_sample(std::size_t count, std::size_t rows) {
  return RowSelection::stratified(count, rows, 0);
}

std::optional<RowSelection> hold_out_sample(const LogScanner& log, std::size_t count) {
  // With only two clicks and a tenth held out, a draw still succeeds one time in six.
  constexpr std::size_t most_draws = 40;
  const RowCounts& all = log.counts();
  if (std::min(count, all.rows - count) < 2) return std::nullopt;
  if (!all.has_clicks) return first_sample(count, all.rows);
  if (std::min(all.clicks, all.rows - all.clicks) < 2) return std::nullopt;
  for (std::size_t draw = 0; draw < most_draws; ++draw) {
    const RowSelection sample = RowSelection::stratified(count, all.rows, draw);
    if (Parts(log, sample).have_both_labels()) return sample;
  }
  return std::nullopt;
}

std::optional<RowSelection> hold_out_last(const LogScanner& log, std::size_t count) {
  if (!log.counts().has_clicks) return hold_out_sample(log, count);
  const RowSelection last = RowSelection::last(count, log.rows());
  if (const Parts parts(log, last); parts.have_both_labels() && !is_lopsided(parts)) return last;
  std::optional<RowSelection> sample = hold_out_sample(log, count);
  if (sample) {
    log::info(
        "the labels of the last rows are unlike those of the others, so the validation rows come "
        "from all over the log");
  }
  return sample;
}

}  // namespace rondo::ctr
