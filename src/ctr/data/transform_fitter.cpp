#include "ctr/data/transform_fitter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace rondo::ctr {
namespace {

using table::Kind;
using table::NumberEncoding;
using Rule = NumberEncoding::Rule;

// Quantiles come from a sample of the rows, chosen by row number, so that ranks do not matter.
constexpr std::size_t kQuantileRows = 1U << 17U;
constexpr std::size_t kQuantileValues = 1U << 23U;  // Over all columns.

std::vector<NumberEncoding> unfitted_numbers(const table::SchemaFile& plan) {
  std::vector<NumberEncoding> numbers;
  numbers.reserve(plan.schema.numbers.size());
  for (const std::string& name : plan.schema.numbers) {
    numbers.push_back({plan.rules_of(name).encoding});
  }
  return numbers;
}

std::size_t sample_size(std::span<const NumberEncoding> numbers) {
  const std::size_t columns = std::ranges::count(numbers, Rule::quantiles, &NumberEncoding::rule);
  return columns == 0 ? 0 : std::min(kQuantileRows, kQuantileValues / columns);
}

/// Returns a vocabulary with every bucket. Empty cells get the row for rare tokens.
std::vector<table::TokenKey> keys_of_buckets(std::size_t field, const NumberEncoding& encoding) {
  std::vector<table::TokenKey> keys;
  for (std::int64_t bucket = 0; bucket <= std::ssize(encoding.edges); ++bucket) {
    keys.push_back(table::key_of_bucket(field, bucket));
  }
  std::ranges::sort(keys);
  return keys;
}

}  // namespace

TransformFitter::TransformFitter(const comm::Communicator& comm, const table::SchemaFile& plan,
                                 std::size_t rows, io::File scratch)
    : comm_(comm),
      plan_(plan),
      numbers_(unfitted_numbers(plan)),
      fields_(table::fields_of(plan.schema, numbers_)),
      rows_(rows),
      sample_rows_(sample_size(numbers_)),
      columns_(numbers_.size() + plan.schema.bags.size()),
      seen_(thread_count() * columns_),
      tokens_(comm, rows * fields_.size(), std::move(scratch)) {}

void TransformFitter::add(std::size_t thread, std::size_t number, const table::Row& row) {
  Seen* const seen = seen_by(thread);
  for (std::size_t i = 0; i < numbers_.size(); ++i) seen[i].add(row.numbers[i]);
  if (sample_rows_ > 0 && Random(0).below(number, rows_) < sample_rows_) {
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const double x = row.numbers[i];
      if (numbers_[i].rule == Rule::quantiles && !std::isnan(x)) seen[i].sample.push_back(x);
    }
  }
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const auto count = [&](table::TokenKey key) { tokens_.add(thread, field, key); };
    const std::size_t slot = fields_[field].slot;
    if (fields_[field].kind == Kind::token) {
      count(table::key_of(field, row.tokens[slot]));
    } else if (fields_[field].kind == Kind::bag) {
      const std::size_t kept = std::min(row.bags[slot].size(), plan_.schema.bags[slot].max_values);
      for (std::size_t i = 0; i < kept; ++i) count(table::key_of(field, row.bags[slot][i]));
    } else if (numbers_[slot].rule == Rule::log_square) {
      count(table::key_of_bucket(field, numbers_[slot].bucket_of(row.numbers[slot])));
    }
  }
}

void TransformFitter::make_room(std::size_t thread, const table::Row& row) {
  for (std::size_t bag = 0; bag < row.bags.size(); ++bag) {
    seen_by(thread)[numbers_.size() + bag].add(static_cast<double>(row.bags[bag].size()));
  }
}

TransformFitter::Seen TransformFitter::merged(std::size_t column) {
  Seen all;
  for (std::size_t i = column; i < seen_.size(); i += columns_) {
    all.least = std::min(all.least, seen_[i].least);
    all.most = std::max(all.most, seen_[i].most);
    all.sample.insert(all.sample.end(), seen_[i].sample.begin(), seen_[i].sample.end());
  }
  std::array extremes{-all.least, all.most};
  comm_.max(extremes);
  return {-extremes[0], extremes[1], comm::concatenate(comm_, all.sample)};
}

table::Transform TransformFitter::finish() && {
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    Seen seen = merged(i);
    NumberEncoding& encoding = numbers_[i];
    if (encoding.rule == Rule::minmax && std::isfinite(seen.most)) {
      encoding = {Rule::minmax, seen.least, seen.most};
    }
    if (encoding.rule == Rule::quantiles) {
      const table::FitRules& rules = plan_.rules_of(plan_.schema.numbers[i]);
      const std::size_t fewest = ceil_div(rules.min_count * std::min(sample_rows_, rows_), rows_);
      std::ranges::sort(seen.sample);
      encoding.edges = table::quantile_edges(seen.sample, rules.buckets, fewest);
    }
  }
  table::Schema schema = plan_.schema;
  for (std::size_t bag = 0; bag < schema.bags.size(); ++bag) {
    const auto longest = static_cast<std::size_t>(merged(numbers_.size() + bag).most);
    // A size that the user chose may leave room for longer rows than this log has.
    if (!plan_.rules_of(schema.bags[bag].name).has_max_values) {
      schema.bags[bag].max_values = std::min(longest, table::kMaxBagValues);
    }
  }

  std::vector<std::size_t> min_counts;
  for (const table::Column& field : fields_) {
    min_counts.push_back(plan_.rules_of(field.name).min_count);
  }
  TokenCounter::Vocabularies vocabularies = std::move(tokens_).finish(min_counts);
  std::optional<table::Transform> transform;
  comm::together(comm_, [&] {
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      const table::Column& column = fields_[field];
      std::vector<table::TokenKey>& keys = vocabularies.keys[field];
      if (column.kind == Kind::number && numbers_[column.slot].rule == Rule::quantiles)
        keys = keys_of_buckets(field, numbers_[column.slot]);
      if (keys.empty())
        log::warning(
            "column {} has no token as frequent as its min-count, so a model learns nothing from "
            "it",
            quote(column.name));
    }
    transform = table::Transform::with_vocabularies(schema, numbers_, std::move(vocabularies.keys));
    transform->set_rare_shares(vocabularies.rare_shares);
  });
  return std::move(transform).value();
}

}  // namespace rondo::ctr
