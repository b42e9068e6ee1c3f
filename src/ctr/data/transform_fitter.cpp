#include "ctr/data/transform_fitter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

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

/// All later times fall in the last bucket, which must have enough rows to stand for them.
constexpr std::size_t kTimeBuckets = 16;

table::Encodings unfitted_encodings(const table::SchemaFile& plan) {
  std::vector<NumberEncoding> numbers;
  numbers.reserve(plan.schema.numbers.size());
  for (const std::string& name : plan.schema.numbers) {
    numbers.push_back({plan.rules_of(name).encoding});
  }
  return table::Encodings::unfitted(plan.schema, std::move(numbers));
}

/// Returns how many pieces a piecewise column may have. More fit better, but each is a dense
/// feature of every row, which wide and long logs pay for in time and scratch space.
std::size_t most_pieces(std::size_t columns, std::size_t rows) {
  return std::clamp<std::size_t>(1024 / columns, 2, rows < 1'000'000 ? 24 : 8);
}

/// Returns the mean and the deviation of a label, or of one of a vector's numbers.
std::pair<float, float> moments_of(std::vector<double> values) {
  // Sorting makes the sums independent of the order in which the rows were seen.
  std::ranges::sort(values);
  if (values.empty()) return {0.0F, 1.0F};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double x : values) squares += (x - mean) * (x - mean);
  const auto deviation = static_cast<float>(std::sqrt(squares / count));
  const bool varies = values.front() < values.back() && std::isnormal(deviation);
  return {static_cast<float>(mean), varies ? deviation : 1.0F};
}

/// Returns a test of whether a token of these fields has its own row in `older`, which may be null.
TokenCounter::IsKnown has_row_in(const table::Transform* older,
                                 std::span<const table::Field> fields) {
  if (older == nullptr || older->is_hashing()) return {};
  const std::vector<std::string> names = older->field_names();
  std::vector<std::size_t> theirs;
  for (const table::Field& field : fields)
    theirs.push_back(std::ranges::find(names, field.name()) - names.begin());
  return [older, theirs](std::size_t field, table::TokenKey key) {
    const std::size_t other = theirs[field];
    return other < older->fields().size() &&
           older->row_of(other, key + (other - field) * table::kFieldStride) !=
               older->rare_row(other);
  };
}

}  // namespace

TransformFitter::TransformFitter(const comm::Communicator& comm, const table::SchemaFile& plan,
                                 std::size_t rows, io::File scratch)
    : comm_(comm),
      plan_(plan),
      encodings_(unfitted_encodings(plan)),
      fields_(table::fields_of(plan.schema, encodings_)),
      owners_(table::vocabulary_owners(plan.schema, fields_)),
      rows_(rows),
      seen_(thread_count()),
      tokens_(comm, rows * fields_.size(), std::move(scratch)),
      sampler_(plan.schema) {
  const table::Schema& schema = plan.schema;
  for (std::size_t field = schema.tokens.size(); field < fields_.size() - schema.bags.size();
       ++field) {
    const NumberEncoding* const buckets = fields_[field].buckets_in(encodings_);
    const auto is = [&](Rule rule) { return buckets != nullptr && buckets->rule == rule; };
    if (is(Rule::quantiles) || is(Rule::piecewise)) quantile_fields_.push_back(field);
    if (!is(Rule::quantiles)) derived_fields_.push_back(field);
  }
  if (!quantile_fields_.empty()) {
    quantile_rows_ = std::min(kQuantileRows, kQuantileValues / quantile_fields_.size());
  }
  std::size_t lengths = 0;
  for (const table::Vector& vector : schema.vectors) lengths += vector.length;
  if (lengths > 0) vector_rows_ = std::min(kVectorRows, ceil_div(kVectorValues, lengths));
  for (Seen& seen : seen_) {
    seen.numbers.resize(schema.numbers.size());
    seen.labels.resize(schema.labels.size());
    seen.label_samples.resize(schema.labels.size());
    seen.bag_lengths.resize(schema.bags.size());
    seen.quantile_samples.resize(quantile_fields_.size());
    seen.vector_samples.resize(schema.vectors.size());
  }
}

void TransformFitter::add(std::size_t thread, std::size_t number, const table::Row& row) {
  Seen& seen = seen_[thread];
  for (std::size_t i = 0; i < row.numbers.size(); ++i) seen.numbers[i].add(row.numbers[i]);
  const std::size_t draw = Random(0).below(number, rows_);
  for (std::size_t i = 0; draw < quantile_rows_ && i < quantile_fields_.size(); ++i) {
    const table::Column& column = fields_[quantile_fields_[i]].column;
    const double x = (column.kind == Kind::time ? row.times : row.numbers)[column.slot];
    if (!std::isnan(x)) seen.quantile_samples[i].push_back(x);
  }
  for (std::size_t i = 0; draw < vector_rows_ && i < row.vectors.size(); ++i) {
    std::ranges::copy(row.vectors[i], std::back_inserter(seen.vector_samples[i]));
  }
  for (std::size_t i = 0; i < row.labels.size() && !plan_.schema.has_clicks(); ++i) {
    seen.labels[i].add(row.labels[i]);
    if (draw < kQuantileRows) seen.label_samples[i].push_back(row.labels[i]);
  }
  sampler_.add(thread, number, row);

  for (std::size_t field = 0; field < row.tokens.size(); ++field) {
    tokens_.add(thread, field, table::key_of(field, row.tokens[field]));
  }
  for (const std::size_t field : derived_fields_) {
    tokens_.add(thread, field, table::key_in(row, field, fields_[field], encodings_));
  }
  for (std::size_t bag = 0; bag < row.bags.size(); ++bag) {
    const std::size_t field = fields_.size() - row.bags.size() + bag;
    const std::size_t owner = owners_[field];
    for (const std::string_view value : plan_.schema.bags[bag].kept(row.bags[bag])) {
      if (owner == field || !value.empty()) tokens_.add(thread, owner, table::key_of(owner, value));
    }
  }
}

void TransformFitter::make_room(std::size_t thread, const table::Row& row) {
  for (std::size_t bag = 0; bag < row.bags.size(); ++bag) {
    seen_[thread].bag_lengths[bag].add(static_cast<double>(row.bags[bag].size()));
  }
}

TransformFitter::Extremes TransformFitter::merged(std::vector<Extremes> Seen::*member,
                                                  std::size_t column) const {
  std::array ends{-Extremes().least, Extremes().most};
  for (const Seen& seen : seen_) {
    const Extremes& own = (seen.*member)[column];
    ends = {std::max(ends[0], -own.least), std::max(ends[1], own.most)};
  }
  comm_.max(ends);
  return {-ends[0], ends[1]};
}

void TransformFitter::fit_quantiles(std::size_t index, TokenCounter::Vocabularies& vocabularies) {
  const std::size_t field = quantile_fields_[index];
  const table::Column& column = fields_[field].column;
  const table::FitRules& rules = plan_.rules_of(column.name);
  const bool is_time = column.kind == Kind::time;
  std::vector<double> sample = merged(&Seen::quantile_samples, index);
  std::ranges::sort(sample);
  if (!is_time && rules.encoding == Rule::piecewise) {
    encodings_.numbers[column.slot] =
        NumberEncoding::in_pieces(sample, most_pieces(encodings_.numbers.size(), rows_));
    return;
  }
  const std::size_t sampled = std::min(quantile_rows_, rows_);
  std::vector<double>& edges = (is_time ? encodings_.times : encodings_.numbers)[column.slot].edges;
  edges = table::quantile_edges(sample, is_time ? kTimeBuckets : rules.buckets,
                                ceil_div(rules.min_count_for(column.kind, rows_) * sampled, rows_));

  // The vocabulary has every bucket, and empty cells get the row for rare tokens. The counts are
  // estimated from the sample.
  const auto count_of_all = [&](std::size_t count) {
    return multiply_divide(count, rows_, sampled);
  };
  std::map<table::TokenKey, std::uint64_t> counts;
  auto first = sample.begin();
  for (std::size_t bucket = 0; bucket <= edges.size(); ++bucket) {
    const auto last =
        bucket < edges.size() ? std::ranges::lower_bound(sample, edges[bucket]) : sample.end();
    counts[table::key_of_bucket(field, bucket)] = count_of_all(last - first);
    first = last;
  }
  for (const auto& [key, count] : counts) {
    vocabularies.keys[field].push_back(key);
    vocabularies.counts[field].push_back(TokenCounter::saturated(count));
  }
  vocabularies.rare_counts[field] =
      TokenCounter::saturated(count_of_all(sampled - std::min(sampled, sample.size())));
}

std::vector<double> TransformFitter::values_at(std::span<const float> vectors, std::size_t place,
                                               std::size_t length) {
  std::vector<double> values;
  for (std::size_t at = place; at < vectors.size(); at += length) {
    if (!std::isnan(vectors[at])) values.push_back(vectors[at]);
  }
  return values;
}

void TransformFitter::fit_scales() {
  for (std::size_t i = 0; i < encodings_.numbers.size(); ++i) {
    if (encodings_.numbers[i].rule != Rule::minmax) continue;
    const Extremes range = merged(&Seen::numbers, i);
    if (std::isfinite(range.most)) encodings_.numbers[i] = {Rule::minmax, range.least, range.most};
  }
  for (std::size_t i = 0; i < encodings_.vectors.size(); ++i) {
    table::VectorEncoding& encoding = encodings_.vectors[i];
    const std::vector<float> sample = merged(&Seen::vector_samples, i);
    for (std::size_t place = 0; place < encoding.means.size(); ++place) {
      std::tie(encoding.means[place], encoding.deviations[place]) =
          moments_of(values_at(sample, place, encoding.means.size()));
    }
  }
}

void TransformFitter::fit_labels() {
  for (std::size_t i = 0; i < encodings_.labels.size() && !plan_.schema.has_clicks(); ++i) {
    const table::Label& label = plan_.schema.labels[i];
    const Extremes range = merged(&Seen::labels, i);
    std::vector<double> sample = merged(&Seen::label_samples, i);
    if (range.least >= range.most) {
      throw bad_input("label {} is {} in every training row, so there is nothing to learn",
                      quote(label.name), range.least > range.most ? "missing" : "the same");
    }
    table::LabelEncoding& encoding = encodings_.labels[i];
    const auto drawn = static_cast<double>(sample.size());
    std::erase_if(sample, [](double value) { return std::isnan(value); });
    encoding.present = static_cast<double>(sample.size()) / drawn;
    // The sample of a label that is seldom present, or seldom differs, may not vary.
    if (std::ranges::adjacent_find(sample, std::not_equal_to()) == sample.end())
      sample.insert(sample.end(), {range.least, range.most});
    encoding.class_sizes.resize(label.classes.all().size());
    if (encoding.class_sizes.empty()) {
      std::tie(encoding.mean, encoding.deviation) = moments_of(std::move(sample));
    } else {
      for (const double one : sample) ++encoding.class_sizes[static_cast<std::size_t>(one)];
    }
  }
}

table::Transform TransformFitter::finish(const table::Transform* older,
                                         const comm::Sites* sites) && {
  if (sites != nullptr) add_other_sites(*sites);
  table::Schema schema = plan_.schema;
  for (std::size_t bag = 0; bag < schema.bags.size(); ++bag) {
    const auto longest = static_cast<std::size_t>(merged(&Seen::bag_lengths, bag).most);
    // A size that the user chose may leave room for longer rows than this log has.
    if (!plan_.rules_of(schema.bags[bag].name).has_max_values) {
      schema.bags[bag].width = std::min(longest, table::kMaxPaddedValues);
    }
  }
  std::vector<std::size_t> min_counts;
  for (const table::Field& field : fields_) {
    min_counts.push_back(plan_.rules_of(field.column.name).min_count_for(field.column.kind, rows_));
  }
  TokenCounter::Vocabularies vocabularies =
      std::move(tokens_).finish(min_counts, has_row_in(older, fields_), sites);
  for (std::size_t i = 0; i < quantile_fields_.size(); ++i) fit_quantiles(i, vocabularies);
  fit_scales();
  // A later log may lack a label for a day. It keeps the older encodings of the labels anyway.
  if (older == nullptr) fit_labels();

  std::vector<std::uint32_t> counts;
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    counts.push_back(vocabularies.rare_counts[field]);
    std::ranges::copy(vocabularies.counts[field], std::back_inserter(counts));
    const NumberEncoding* const number = fields_[field].buckets_in(encodings_);
    if (!vocabularies.keys[field].empty() || !fields_[field].suffix().empty()) continue;
    if ((number != nullptr && number->width() > 0) || owners_[field] != field || older != nullptr)
      continue;
    log::warning(
        "column {} has no token as frequent as its min-count, so a model learns nothing from it",
        quote(fields_[field].column.name));
  }
  std::optional<table::Transform> fitted;
  comm::together(comm_, [&] {
    fitted = table::Transform::with_vocabularies(schema, encodings_, std::move(vocabularies.keys));
  });
  table::Transform& transform = fitted.value();
  // A new row's token is unknown about as often as a training row's would be without that row.
  const auto is_unknown = [&](std::size_t field, RowId row) {
    return row == transform.rare_row(field) || counts[row] == min_counts[field];
  };
  table::StatisticsByColumn statistics = std::move(sampler_).finish(comm_, transform, is_unknown);
  if (sites != nullptr) statistics = common_statistics(*sites, statistics);
  transform.set_record({std::move(counts), std::move(statistics), std::move(min_counts),
                        std::move(vocabularies.rare_tokens)});
  return std::move(transform);
}

}  // namespace rondo::ctr
