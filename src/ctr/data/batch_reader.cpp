#include "ctr/data/batch_reader.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

/// Collective. Returns the order for the group of ranks that share this rank's files. Groups are
/// numbered in the order of their first ranks.
DataOrder order_of(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites) {
  const comm::Communicator& all =
      sites == nullptr || log.is_at_all_sites() ? log.world() : sites->job.world;
  const std::vector<std::size_t> rows = comm::all_gather(all, log.rows());
  const std::vector<int> leaders =
      comm::all_gather(all, comm::broadcast(log.readers(), all.rank()));
  std::vector<std::size_t> group_rows;
  std::size_t group = 0;
  for (int rank = 0; rank < all.size(); ++rank) {
    if (rank == leaders[all.rank()]) group = group_rows.size();
    if (rank == leaders[rank]) group_rows.push_back(rows[rank]);
  }
  return {std::move(group_rows), group, options};
}

}  // namespace

BatchReader::BatchReader(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites)
    : log_(log),
      order_(order_of(log, options, sites)),
      history_{{0, order_.group_rows()}},
      portion_(sites != nullptr && log.is_at_all_sites() ? sites->portion() : Portion{}),
      transfers_(log.readers()) {}

void BatchReader::resume(std::size_t step, std::vector<RowDistribution> history) {
  const auto total_of = [](const std::vector<std::size_t>& rows) {
    return std::reduce(rows.begin(), rows.end());
  };
  const std::vector<std::size_t>& now = order_.group_rows();
  // If a site has left or joined, the number of rows differs, and the stored order does not apply.
  const bool is_same_log = std::ranges::all_of(history, [&](const RowDistribution& division) {
    return total_of(division.group_rows) == total_of(now) && division.first_step <= step;
  });
  if (history.empty() || !is_same_log) history = {{0, now}};
  if (history.back().group_rows != now) history.push_back({step, now});
  const std::size_t pass_begin = step - step % steps_per_pass();
  while (history.size() > 1 && history[1].first_step <= pass_begin) history.erase(history.begin());

  history_ = std::move(history);
  window_ = {};
  rest_.reset();
  if (history_.size() > 1) rest_ = RestOfPass::plan(history_, order_.group(), order_.options());
}

void BatchReader::read(std::size_t step, Batch& batch) {
  const bool is_in_rest = rest_ && rest_->steps.contains(step);
  if (std::exchange(is_in_rest_, is_in_rest) != is_in_rest) window_ = {};
  if (is_in_rest) step -= rest_->steps.begin;
  if (!window_.contains(step)) load_window(order().window_of(step));
  const std::size_t first = step_starts_[step - window_.begin];
  const std::size_t count = step_starts_[step - window_.begin + 1] - first;
  log_.format().decode(std::span(examples_).subspan(first, count), batch);
  const Range share = portion_.of({0, order().positions({step, step + 1}).size()})
                          .share(log_.readers().rank(), log_.readers().size());
  batch.positions.resize(count);
  std::iota(batch.positions.begin(), batch.positions.end(),
            static_cast<std::uint32_t>(order().examples_before(step) + share.begin));
  batch.examples_in_step = order().examples(step);
}

void BatchReader::load_window(Range steps) {
  window_ = steps;
  Plan plan;
  comm::together(log_.world(), [&] { plan = shuffle_window(); });
  exchange(plan);
}

/// Reads the runs that this rank holds. Returns their records, in order.
std::vector<const std::byte*> BatchReader::read_own_rows(std::span<const ClickLog::Run> runs) {
  std::vector<ClickLog::Run> own_runs;
  std::vector<std::size_t> rows_before{0};
  for (const ClickLog::Run& run : runs) {
    if (run.rank != log_.readers().rank()) continue;
    own_runs.push_back(run);
    rows_before.push_back(rows_before.back() + run.rows.size());
  }
  std::vector<const std::byte*> records(rows_before.back());
  own_.resize(thread_count());
  on_threads(own_.size(), [&](std::size_t thread) {
    const Range share = Range{0, own_runs.size()}.share(thread, own_.size());
    const Range rows{rows_before[share.begin], rows_before[share.end]};
    // The threads' vectors share cache lines, so each is filled as a local one.
    std::vector<std::byte> bytes = std::move(own_[thread]);
    bytes.clear();
    if (const std::size_t size = rows.size() * log_.row_bytes(); size > bytes.capacity())
      bytes.reserve(size + size / 4);
    log_.read(share.of(std::span(own_runs)), bytes);
    const std::byte* next = bytes.data();
    for (const std::byte*& record : rows.of(std::span(records)))
      record = std::exchange(next, next + record_at(next).size());
    own_[thread] = std::move(bytes);
  });
  return records;
}

/// Reads this rank's rows of the window, and lists its examples, with null for those to come.
BatchReader::Plan BatchReader::shuffle_window() {
  const auto self = static_cast<std::uint32_t>(log_.readers().rank());
  const auto ranks = static_cast<std::uint32_t>(log_.readers().size());
  const Range window = order().positions(window_);
  std::vector<Range> rows = order().rows_at(window_.begin, window);
  if (is_in_rest_) rows = rest_->rows.at(rows);
  std::vector<ClickLog::Run> runs;
  for (const Range some : rows) log_.locate(some, runs);
  const std::vector<const std::byte*> records = read_own_rows(runs);

  // For each position, this has the other rank that holds it, or `ranks` plus its own index.
  std::vector<std::uint32_t> holders;
  holders.reserve(window.size());
  for (std::uint32_t next = ranks; const ClickLog::Run& run : runs) {
    const auto holder = static_cast<std::uint32_t>(run.rank);
    for (std::size_t i = 0; i < run.rows.size(); ++i)
      holders.push_back(holder == self ? next++ : holder);
  }

  Plan plan{std::vector<std::vector<const std::byte*>>(ranks), {}};
  const auto assign = [&](std::uint32_t holder, std::size_t trainer) {
    if (holder >= ranks) {
      (trainer == self ? examples_ : plan.outgoing[trainer]).push_back(records[holder - ranks]);
    } else if (trainer == self) {
      examples_.push_back(nullptr);
      plan.senders.push_back(holder);
    }
  };
  const std::vector<std::uint32_t> shuffle = order().shuffle(window_);
  examples_.clear();
  step_starts_.assign(1, 0);
  for (std::size_t step = window_.begin; step < window_.end; ++step) {
    const Range positions = order().positions({step, step + 1});
    const Range examples =
        portion_.of({positions.begin - window.begin, positions.end - window.begin});
    for (std::size_t trainer = 0; trainer < ranks; ++trainer) {
      for (const std::uint32_t position : examples.share(trainer, ranks).of(std::span(shuffle)))
        assign(holders[position], trainer);
    }
    step_starts_.push_back(examples_.size());
  }
  return plan;
}

/// Collective. Sends the records that other ranks train on, and fills the gaps in `examples_`.
void BatchReader::exchange(const Plan& plan) {
  std::vector<std::uint64_t> bytes(plan.outgoing.size());
  for (std::size_t rank = 0; rank < bytes.size(); ++rank) {
    for (const std::byte* record : plan.outgoing[rank]) bytes[rank] += record_at(record).size();
  }
  const comm::Routes routes = comm::Routes::from_counts(log_.readers(), bytes);
  comm::together(log_.world(), [&] {
    outgoing_.reset(routes.outgoing.total());
    incoming_.reset(routes.incoming.total());
    std::byte* to = outgoing_.data();
    for (const auto& records : plan.outgoing) {
      for (const std::byte* record : records) to = std::ranges::copy(record_at(record), to).out;
    }
  });
  comm::exchange(transfers_, outgoing_.data(), routes.outgoing, incoming_.data(), routes.incoming);

  std::vector<const std::byte*> next(bytes.size());
  for (std::size_t rank = 0; rank < next.size(); ++rank)
    next[rank] = incoming_.data() + routes.incoming[rank].begin;
  auto sender = plan.senders.begin();
  for (const std::byte*& example : examples_) {
    if (example != nullptr) continue;
    example = next[*sender];
    next[*sender++] += record_at(example).size();
  }
}

}  // namespace rondo::ctr
