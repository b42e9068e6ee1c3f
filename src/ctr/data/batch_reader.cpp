#include "ctr/data/batch_reader.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

/// Marks a row that this site does not send anywhere, since another site trains on it.
constexpr std::uint32_t kNoPlace = ~std::uint32_t{0};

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

BatchReader::BatchReader(const ClickLog& log, const table::Transform& transform,
                         const OrderOptions& options, const comm::Sites* sites)
    : log_(log),
      transform_(transform),
      has_weights_(!transform.schema().weight.empty()),
      marks_bad_rows_(log.counts().bad_rows > 0),
      targets_(1 + (has_weights_ ? 1 : 0) + (marks_bad_rows_ ? 1 : 0)),
      floats_(targets_ + transform.shape().floats()),
      ids_per_row_(transform.shape().ids()),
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
  const std::size_t numbers = batch.floats_per_row = floats_ - targets_;
  batch.labels.reset(count);
  batch.weights.reset(has_weights_ ? count : 0);
  batch.bad_rows.resize(marks_bad_rows_ ? count : 0);
  batch.floats.reset(count * numbers);
  batch.ids.reset(count * ids_per_row_);
  parallel_for(count, 256, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      const std::size_t place = incoming_place_[first + i];
      const float* const floats = &incoming_.floats[place * floats_];
      batch.labels[i] = floats[0];
      if (has_weights_) batch.weights[i] = floats[1];
      if (marks_bad_rows_) batch.bad_rows[i] = floats[targets_ - 1] != 0 ? 1 : 0;
      std::copy_n(floats + targets_, numbers, batch.floats.data() + i * numbers);
      std::copy_n(&incoming_.ids[place * ids_per_row_], ids_per_row_, &batch.ids[i * ids_per_row_]);
    }
  });
  const Range share = portion_.of({0, order().positions({step, step + 1}).size()})
                          .share(log_.readers().rank(), log_.readers().size());
  batch.positions.resize(count);
  std::iota(batch.positions.begin(), batch.positions.end(),
            static_cast<std::uint32_t>(order().examples_before(step) + share.begin));
  batch.examples_in_step = order().examples(step);
}

void BatchReader::resize(EncodedRows& examples, std::size_t count) const {
  examples.floats.reset(count * floats_);
  examples.ids.reset(count * ids_per_row_);
}

void BatchReader::load_window(Range steps) {
  window_ = steps;
  const comm::Routes routes = plan_routes();
  comm::together(log_.world(), [&] {
    resize(outgoing_, routes.outgoing.total());
    resize(incoming_, routes.incoming.total());
    parse_own_rows();
  });
  comm::exchange(transfers_, outgoing_.floats.data(), routes.outgoing, incoming_.floats.data(),
                 routes.incoming, floats_);
  comm::exchange(transfers_, outgoing_.ids.data(), routes.outgoing, incoming_.ids.data(),
                 routes.incoming, ids_per_row_);
}

/// Works out which rank sends which of the window's examples to which. Every rank knows the whole
/// shuffle, so this takes no messages.
comm::Routes BatchReader::plan_routes() {
  const std::size_t self = log_.readers().rank();
  const std::size_t ranks = log_.readers().size();
  const std::vector<std::uint32_t> shuffle = order().shuffle(window_);
  const Range all{0, shuffle.size()};
  const Range parsed_here = all.share(self, ranks);
  const std::size_t first_position = order().positions(window_).begin;

  // Calls `send(row, trainer)` and `receive(parser)` for this rank's examples, in training order.
  const auto for_each_example = [&](const auto& send, const auto& receive, const auto& end_step) {
    for (std::size_t step = window_.begin; step < window_.end; ++step) {
      const Range positions = order().positions({step, step + 1});
      const Range examples =
          portion_.of({positions.begin - first_position, positions.end - first_position});
      for (std::size_t trainer = 0; trainer < ranks; ++trainer) {
        const Range share = examples.share(trainer, ranks);
        for (const std::uint32_t row : share.of(std::span(shuffle))) {
          if (parsed_here.contains(row)) send(row - parsed_here.begin, trainer);
          if (trainer == self) receive(all.part_of(row, ranks));
        }
      }
      end_step();
    }
  };

  std::vector<std::uint64_t> sent(ranks);
  std::vector<std::uint64_t> received(ranks);
  for_each_example([&](std::size_t, std::size_t trainer) { ++sent[trainer]; },
                   [&](std::size_t parser) { ++received[parser]; }, [] {});
  comm::Routes routes{comm::Pieces(sent), comm::Pieces(received)};

  for (std::size_t rank = 0; rank < ranks; ++rank) {
    sent[rank] = routes.outgoing[rank].begin;
    received[rank] = routes.incoming[rank].begin;
  }
  outgoing_place_.assign(parsed_here.size(), kNoPlace);
  incoming_place_.clear();
  step_starts_.assign(1, 0);
  const auto next = [](std::uint64_t& cursor) { return static_cast<std::uint32_t>(cursor++); };
  for_each_example(
      [&](std::size_t row, std::size_t trainer) { outgoing_place_[row] = next(sent[trainer]); },
      [&](std::size_t parser) { incoming_place_.push_back(next(received[parser])); },
      [&] { step_starts_.push_back(incoming_place_.size()); });
  return routes;
}

void BatchReader::parse_own_rows() {
  const Range positions =
      order().positions(window_).share(log_.readers().rank(), log_.readers().size());
  const std::size_t threads = thread_count();
  std::vector<std::vector<Range>> runs(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    runs[thread] = order().rows_at(window_.begin, positions.share(thread, threads));
    if (is_in_rest_) runs[thread] = rest_->rows.at(runs[thread]);
  }
  on_threads(threads, [&](std::size_t thread) {
    std::size_t next = positions.share(thread, threads).begin - positions.begin;
    const auto encode = [&](const table::Row* row) {
      const std::size_t place = outgoing_place_[next++];
      if (place == kNoPlace) return;
      const auto floats = outgoing_.floats.span().subspan(place * floats_, floats_);
      const auto ids = outgoing_.ids.span().subspan(place * ids_per_row_, ids_per_row_);
      if (row != nullptr) {
        floats[0] = row->label;
        if (has_weights_) floats[1] = row->weight;
        transform_.encode(*row, floats.subspan(targets_), ids);
      } else {
        std::ranges::fill(floats, 0.0F);
        std::ranges::fill(ids, 0);
      }
      if (marks_bad_rows_) floats[targets_ - 1] = row == nullptr ? 1 : 0;
    };
    for (const Range rows : runs[thread]) log_.read(rows, encode);
  });
}

}  // namespace rondo::ctr
