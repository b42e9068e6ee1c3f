#include "ctr/data/batch_reader.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

/// Collective. Returns the order for the group of ranks that share this rank's files. Groups are
/// numbered in the order of their first ranks.
DataOrder order_of(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites,
                   std::string_view purpose) {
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
  if (sites == nullptr || !sites->are_separate_jobs || log.is_at_all_sites())
    return {std::move(group_rows), group, options};

  std::vector<std::size_t> of_all_sites;
  const auto by_site = sites->gather({fmt::format("the division of {}", purpose)}, group_rows);
  for (std::size_t site = 0; site < by_site.size(); ++site) {
    if (site == sites->index) group += of_all_sites.size();
    of_all_sites.insert(of_all_sites.end(), by_site[site].begin(), by_site[site].end());
  }
  return {std::move(of_all_sites), group, options};
}

}  // namespace

BatchReader::BatchReader(const ClickLog& log, const OrderOptions& options, const comm::Sites* sites,
                         std::string_view purpose)
    : log_(log),
      order_(order_of(log, options, sites, purpose)),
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
  loaded_ = {};
  rest_.reset();
  if (history_.size() > 1) rest_ = RestOfPass::plan(history_, order_.group(), order_.options());
}

Range BatchReader::load(std::size_t step, std::size_t most) {
  if (!loaded_.contains(step)) {
    loaded_ = {};
    is_in_rest_ = rest_ && rest_->steps.contains(step);
    const std::size_t offset = is_in_rest_ ? rest_->steps.begin : 0;
    const std::size_t first = step - offset;
    const bool is_shuffled = order().steps_per_window() > 1;
    const std::size_t left = order().steps_per_pass() - first % order().steps_per_pass();
    const Range steps =
        is_shuffled ? order().window_of(first) : Range{first, first + std::min(most, left)};
    exchange(is_shuffled ? shuffle_window(steps) : request_runs(steps));
    loaded_steps_.clear();
    for (std::size_t next = steps.begin, records = 0; next < steps.end; ++next) {
      const Range share = own_share({0, order().positions({next, next + 1}).size()});
      loaded_steps_.push_back({Range{0, share.size()}.moved_by(records),
                               order().examples_before(next) + share.begin,
                               order().examples(next)});
      records += share.size();
    }
    loaded_ = steps.moved_by(offset);
  }
  return {step, std::min(step + most, loaded_.end)};
}

void BatchReader::decode(std::size_t step, Batch& batch) const {
  const LoadedStep& loaded = loaded_steps_.at(step - loaded_.begin);
  log_.format().decode(loaded.records.of(std::span(examples_)), batch);
  batch.positions.resize(loaded.records.size());
  std::iota(batch.positions.begin(), batch.positions.end(),
            static_cast<std::uint32_t>(loaded.first_position));
  batch.examples_in_step = loaded.examples;
}

void BatchReader::locate(std::size_t step, Range positions, std::vector<ClickLog::Run>& runs) {
  std::vector<Range> rows = order().rows_at(step, positions);
  if (is_in_rest_) rows = rest_->rows.at(rows);
  for (const Range some : rows) log_.locate(some, runs);
}

/// Collective. Reads the runs that this rank holds. Returns their records, in order.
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
  const auto read_share = [&](std::size_t thread) {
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
  };
  comm::together(log_.world(), [&] { on_threads(own_.size(), read_share); });
  return records;
}

BatchReader::Plan BatchReader::shuffle_window(Range steps) {
  const auto self = static_cast<std::uint32_t>(log_.readers().rank());
  const auto ranks = static_cast<std::uint32_t>(log_.readers().size());
  const Range window = order().positions(steps);
  std::vector<ClickLog::Run> runs;
  locate(steps.begin, window, runs);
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
  const std::vector<std::uint32_t> shuffle = order().shuffle(steps);
  examples_.clear();
  for (std::size_t step = steps.begin; step < steps.end; ++step) {
    const Range positions = order().positions({step, step + 1});
    const Range examples =
        portion_.of({positions.begin - window.begin, positions.end - window.begin});
    for (std::size_t trainer = 0; trainer < ranks; ++trainer) {
      for (const std::uint32_t position : examples.share(trainer, ranks).of(std::span(shuffle)))
        assign(holders[position], trainer);
    }
  }
  return plan;
}

BatchReader::Plan BatchReader::request_runs(Range steps) {
  struct Request {
    ClickLog::Run run;
    int trainer;
  };
  const int self = log_.readers().rank();
  std::vector<ClickLog::Run> wanted;
  for (std::size_t step = steps.begin; step < steps.end; ++step)
    locate(step, own_share(order().positions({step, step + 1})), wanted);
  std::vector<Request> requests;
  requests.reserve(wanted.size());
  for (const ClickLog::Run& run : wanted) requests.push_back({run, self});
  requests = comm::deliver(transfers_, std::move(requests),
                           [](const Request& request) { return request.run.rank; });

  std::vector<ClickLog::Run> runs(requests.size());
  std::ranges::transform(requests, runs.begin(), &Request::run);
  const std::vector<const std::byte*> records = read_own_rows(runs);
  Plan plan{std::vector<std::vector<const std::byte*>>(log_.readers().size()), {}};
  for (auto next = records.begin(); const Request& request : requests) {
    std::vector<const std::byte*>& outgoing = plan.outgoing[request.trainer];
    const auto first = std::exchange(next, next + request.run.rows.size());
    outgoing.insert(outgoing.end(), first, next);
  }

  const std::vector<const std::byte*> kept = std::exchange(plan.outgoing[self], {});
  examples_.clear();
  for (auto next = kept.begin(); const ClickLog::Run& run : wanted) {
    if (run.rank == self) {
      const auto first = std::exchange(next, next + run.rows.size());
      examples_.insert(examples_.end(), first, next);
    } else {
      examples_.resize(examples_.size() + run.rows.size());
      plan.senders.insert(plan.senders.end(), run.rows.size(), run.rank);
    }
  }
  return plan;
}

/// Collective. Sends the records that other ranks train on, and fills the gaps in `examples_`.
void BatchReader::exchange(const Plan& plan) {
  std::vector<bool> is_source(plan.outgoing.size());
  for (const std::uint32_t sender : plan.senders) is_source[sender] = true;
  std::vector<int> targets;
  std::vector<int> sources;
  for (int rank = 0; rank < log_.readers().size(); ++rank) {
    if (!plan.outgoing[rank].empty()) targets.push_back(rank);
    if (is_source[rank]) sources.push_back(rank);
  }
  const auto for_each_target = [&](const auto& visit) {
    parallel_for(targets.size(), 1,
                 [&](Range share) { std::ranges::for_each(share.of(std::span(targets)), visit); });
  };

  std::vector<std::uint64_t> bytes(plan.outgoing.size());
  for_each_target([&](int rank) {
    std::uint64_t sum = 0;
    for (const std::byte* record : plan.outgoing[rank]) sum += record_at(record).size();
    bytes[rank] = sum;
  });
  const comm::Routes routes = comm::Routes::among(transfers_, bytes, targets, sources);
  comm::together(log_.world(), [&] {
    outgoing_.reset(routes.outgoing.total());
    incoming_.reset(routes.incoming.total());
    for_each_target([&](int rank) {
      std::byte* to = outgoing_.data() + routes.outgoing[rank].begin;
      for (const std::byte* record : plan.outgoing[rank])
        to = std::ranges::copy(record_at(record), to).out;
    });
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
