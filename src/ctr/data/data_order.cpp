#include "ctr/data/data_order.hpp"

#include <algorithm>
#include <numeric>

namespace rondo::ctr {

DataOrder::DataOrder(std::vector<std::size_t> group_rows, std::size_t group,
                     const OrderOptions& options)
    : group_rows_(std::move(group_rows)),
      group_(group),
      total_rows_(std::reduce(group_rows_.begin(), group_rows_.end())),
      options_(options) {
  if (options.random) random_ = options.random->fork("data order").fork(group);
}

std::size_t DataOrder::examples(std::size_t step) const {
  return std::min(options_.batch_size, total_rows_ - step % steps_per_pass() * options_.batch_size);
}

Range DataOrder::window_of(std::size_t step) const {
  const std::size_t length = steps_per_window();
  const std::size_t pass_begin = step - step % steps_per_pass();
  const std::size_t begin = step - (step - pass_begin) % length;
  return {begin, std::min(begin + length, pass_begin + steps_per_pass())};
}

Range DataOrder::taken(std::size_t examples) const {
  for (const auto& [argument, result] : latest_taken_) {
    if (argument == examples) return result;
  }
  // Each group in turn takes its part of what is left. The parts add up exactly, and none shrinks
  // as `examples` grows.
  std::size_t rows_left = total_rows_;
  const std::size_t all = std::min(examples, total_rows_);
  std::size_t examples_left = all;
  for (std::size_t group = 0;; ++group) {
    const std::size_t part =
        rows_left == 0 ? 0 : multiply_divide(examples_left, group_rows_[group], rows_left);
    if (group == group_) {
      latest_taken_ = {latest_taken_[1], {examples, Range{0, part}.moved_by(all - examples_left)}};
      return latest_taken_[1].second;
    }
    examples_left -= part;
    rows_left -= group_rows_[group];
  }
}

Range DataOrder::positions(Range steps) const {
  const std::size_t first = steps.begin % steps_per_pass();
  return {taken(first * options_.batch_size).size(),
          taken((first + steps.size()) * options_.batch_size).size()};
}

std::size_t DataOrder::examples_before(std::size_t step) const {
  const std::size_t first = step % steps_per_pass() * options_.batch_size;
  const std::size_t before = taken(first).begin;
  return taken(first + options_.batch_size).begin - before;
}

void DataOrder::order_blocks(std::size_t pass) {
  ordered_pass_ = pass;
  blocks_.resize(ceil_div(group_rows_[group_], kBlockRows));
  random_.value().fork("blocks").fork(pass).fill_permutation(blocks_);
  last_block_place_ = std::ranges::max_element(blocks_) - blocks_.begin();
}

std::vector<Range> DataOrder::rows_at(std::size_t step, Range positions) {
  if (!random_) return {positions};
  if (ordered_pass_ != step / steps_per_pass()) order_blocks(step / steps_per_pass());
  const std::size_t rows = group_rows_[group_];
  const std::size_t gap = blocks_.size() * kBlockRows - rows;
  const std::size_t gap_position = (last_block_place_ + 1) * kBlockRows - gap;

  std::vector<Range> runs;
  while (!positions.empty()) {
    const std::size_t padded = positions.begin + (positions.begin >= gap_position ? gap : 0);
    const std::size_t block_begin = blocks_[padded / kBlockRows] * kBlockRows;
    const std::size_t begin = block_begin + padded % kBlockRows;
    runs.push_back({begin, std::min({begin + positions.size(), block_begin + kBlockRows, rows})});
    positions.begin += runs.back().size();
  }
  return runs;
}

std::vector<Range> DataOrder::rows_from(std::size_t step) {
  const Range window = window_of(step);
  const Range shuffled = positions(window);
  std::vector<Range> runs = rows_at(step, {shuffled.end, group_rows_[group_]});
  const std::vector<std::uint32_t> order = shuffle(window);
  for (std::size_t i = positions({step, step + 1}).begin; i < shuffled.end; ++i) {
    const std::size_t position = shuffled.begin + order[i - shuffled.begin];
    runs.push_back(rows_at(step, {position, position + 1}).front());
  }
  return runs;
}

std::vector<std::uint32_t> DataOrder::shuffle(Range window) const {
  std::vector<std::uint32_t> order(positions(window).size());
  if (random_ && steps_per_window() > 1) {
    random_->fork("windows").fork(window.begin).fill_permutation(order);
  } else {
    std::iota(order.begin(), order.end(), 0);
  }
  return order;
}

}  // namespace rondo::ctr
