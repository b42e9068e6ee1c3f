#include "ctr/data/row_sampler.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/hash.hpp"
#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

table::Columns feature_columns(const table::Schema& schema) {
  table::Columns columns = schema.columns();
  std::erase_if(columns, [](const table::Column& column) { return !is_feature(column.kind); });
  return columns;
}

std::uint64_t word_of(const table::Row& row, std::uint64_t number, const table::Column& column) {
  using table::Kind;
  if (column.kind == Kind::token) return hash_text(row.tokens[column.slot]);
  if (column.kind == Kind::bag) {
    const std::vector<std::string_view>& values = row.bags[column.slot];
    return hash_text(values[Random(2).below(number, values.size())]);
  }
  if (column.kind == Kind::vector) {
    return std::bit_cast<std::uint64_t>(table::vector_summary(row.vectors[column.slot]));
  }
  return std::bit_cast<std::uint64_t>(
      (column.kind == Kind::time ? row.times : row.numbers)[column.slot]);
}

table::ColumnStatistics statistics_of(std::vector<std::uint64_t> words, const table::Column& column,
                                      const table::Transform& transform,
                                      const RowSampler::IsUnknown& is_unknown) {
  using table::ColumnStatistics;
  using table::Kind;
  if (column.kind != Kind::token && column.kind != Kind::bag) {
    std::vector<double> values(words.size());
    std::ranges::transform(words, values.begin(),
                           [](std::uint64_t word) { return std::bit_cast<double>(word); });
    if (column.kind == Kind::time) return ColumnStatistics::of_times(values);
    if (column.kind == Kind::vector) return ColumnStatistics::of_vectors(values);
    return ColumnStatistics::of_numbers(values);
  }
  const std::vector<table::Field>& fields = transform.fields();
  const std::size_t field =
      transform.owner_of(std::ranges::find(fields, column, &table::Field::column) - fields.begin());
  const auto unknown = std::ranges::count_if(words, [&](std::uint64_t hash) {
    return is_unknown(field, transform.row_of(field, hash + field * table::kFieldStride));
  });
  std::ranges::replace(words, hash_text(""), std::uint64_t{0});
  ColumnStatistics statistics = ColumnStatistics::of_tokens(words);
  statistics.unknown_share =
      static_cast<double>(unknown) / std::max(1.0, static_cast<double>(words.size()));
  return statistics;
}

}  // namespace

RowSampler::RowSampler(const table::Schema& schema)
    : columns_(feature_columns(schema)),
      rows_(std::clamp<std::size_t>((1U << 17U) / stride(), 1024, 8192)),
      shares_(thread_count()) {}

void RowSampler::keep(Share& share, std::uint64_t number, const table::Row& row) const {
  share.records.push_back(number);
  for (const table::Column& column : columns_)
    share.records.push_back(word_of(row, number, column));
  if (share.records.size() >= (rows_ + rows_ / 2) * stride()) shrink(share);
}

void RowSampler::shrink(Share& share) const {
  std::vector<std::uint64_t>& records = share.records;
  std::vector<std::uint64_t> draws;
  for (std::size_t at = 0; at < records.size(); at += stride())
    draws.push_back(draw_of(records[at]));
  if (draws.size() <= rows_) return;
  const auto last = draws.begin() + static_cast<std::ptrdiff_t>(rows_ - 1);
  std::ranges::nth_element(draws, last);
  share.limit = *last;
  std::size_t size = 0;
  for (std::size_t at = 0; at < records.size(); at += stride()) {
    if (draw_of(records[at]) > share.limit) continue;
    for (std::size_t i = 0; i < stride(); ++i) records[size++] = records[at + i];
  }
  records.resize(size);
}

table::StatisticsByColumn RowSampler::finish(const comm::Communicator& comm,
                                             const table::Transform& transform,
                                             const IsUnknown& is_unknown) && {
  Share all;
  for (const Share& share : shares_) {
    all.records.insert(all.records.end(), share.records.begin(), share.records.end());
    shrink(all);
  }
  all.records = comm::concatenate(comm, all.records);
  shrink(all);
  std::vector<std::size_t> in_order(all.records.size() / stride());
  std::iota(in_order.begin(), in_order.end(), 0);
  std::ranges::sort(in_order, {}, [&](std::size_t row) { return all.records[row * stride()]; });

  table::StatisticsByColumn statistics;
  std::vector<std::uint64_t> words(in_order.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    std::ranges::transform(in_order, words.begin(),
                           [&](std::size_t row) { return all.records[row * stride() + 1 + i]; });
    statistics[columns_[i].name] = statistics_of(words, columns_[i], transform, is_unknown);
  }
  return statistics;
}

}  // namespace rondo::ctr
