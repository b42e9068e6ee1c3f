#include "ctr/data/rest_of_pass.hpp"

#include <algorithm>
#include <numeric>

namespace rondo::ctr {
namespace {

/// The unused rows of the whole log, as the groups of one division hold them.
struct HeldRows {
  HeldRows(const RowRuns& unused, const RowDistribution& division) {
    for (std::size_t first = 0; const std::size_t count : division.group_rows) {
      first_rows.push_back(first);
      by_group.push_back(unused.within({first, first + count}));
      counts.push_back(by_group.back().size());
      first += count;
    }
  }

  std::vector<std::size_t> first_rows;
  std::vector<RowRuns> by_group;
  std::vector<std::size_t> counts;
};

/// Each new division shuffles with a random stream of its own.
OrderOptions options_from(const RowDistribution& division, OrderOptions options) {
  if (options.random)
    options.random = options.random->fork("rest of pass").fork(division.first_step);
  return options;
}

}  // namespace

RowRuns::RowRuns(std::vector<Range> runs) {
  std::ranges::sort(runs, {}, &Range::begin);
  for (const Range run : runs) {
    if (run.empty()) continue;
    if (!runs_.empty() && runs_.back().end == run.begin) {
      runs_.back().end = run.end;
      starts_.back() += run.size();
    } else {
      runs_.push_back(run);
      starts_.push_back(starts_.back() + run.size());
    }
  }
}

RowRuns RowRuns::within(Range rows) const {
  std::vector<Range> runs;
  for (auto run = std::ranges::upper_bound(runs_, rows.begin, {}, &Range::end);
       run != runs_.end() && run->begin < rows.end; ++run) {
    const Range common = run->intersection(rows);
    runs.push_back({common.begin - rows.begin, common.end - rows.begin});
  }
  return RowRuns(std::move(runs));
}

std::vector<Range> RowRuns::at(std::span<const Range> indices) const {
  std::vector<Range> rows;
  for (Range left : indices) {
    while (!left.empty()) {
      const std::size_t run = std::ranges::upper_bound(starts_, left.begin) - starts_.begin() - 1;
      const std::size_t first = runs_[run].begin + left.begin - starts_[run];
      rows.push_back({first, std::min(first + left.size(), runs_[run].end)});
      left.begin += rows.back().size();
    }
  }
  return rows;
}

RestOfPass RestOfPass::plan(std::span<const RowDistribution> history, std::size_t group,
                            const OrderOptions& options) {
  const std::vector<std::size_t>& first_rows = history.front().group_rows;
  RowRuns unused({{0, std::reduce(first_rows.begin(), first_rows.end())}});
  for (std::size_t i = 0; i + 1 < history.size(); ++i) {
    // The first division followed the usual order, whose steps count from the start of the run.
    const OrderOptions then = i == 0 ? options : options_from(history[i], options);
    const std::size_t step = history[i + 1].first_step - (i == 0 ? 0 : history[i].first_step);
    const HeldRows held(unused, history[i]);
    std::vector<Range> left;
    for (std::size_t holder = 0; holder < held.counts.size(); ++holder) {
      const std::vector<Range> indices = DataOrder(held.counts, holder, then).rows_from(step);
      for (const Range rows : held.by_group[holder].at(indices))
        left.push_back(rows.moved_by(held.first_rows[holder]));
    }
    unused = RowRuns(std::move(left));
  }
  const RowDistribution& now = history.back();
  HeldRows held(unused, now);
  DataOrder order(held.counts, group, options_from(now, options));
  return {Range{0, order.steps_per_pass()}.moved_by(now.first_step),
          std::move(held.by_group[group]), std::move(order)};
}

}  // namespace rondo::ctr
