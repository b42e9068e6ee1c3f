#include "gnn/graph/features/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/parallel.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// Writes the sine and the cosine of a fraction of a turn, and returns the place after them.
float* write_angle(double turns, float* features) {
  const double angle = 2 * std::numbers::pi * turns;
  features[0] = static_cast<float>(std::sin(angle));
  features[1] = static_cast<float>(std::cos(angle));
  return features + 2;
}

/// `features` starts as zeros.
void encode_numbers(const Encoding& encoding, std::span<const double> numbers, float* features) {
  bool has_gap = false;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const bool is_gap = std::isnan(numbers[i]);
    if (is_gap && encoding.fills.empty()) {
      throw BadCell(
          ExitCode::bad_input,
          "a value is missing, and the model has none to put in its place; train it again");
    }
    const double x = is_gap ? encoding.fills[i] : numbers[i];
    *features++ = static_cast<float>(encoding.scales.empty() ? x : encoding.scales[i](x));
    has_gap |= is_gap;
  }
  if (encoding.marks_gaps) *features++ = has_gap ? 1 : 0;
  if (has_gap) return;
  if (encoding.has_hour) features = write_angle(table::hour_of(numbers[0]) / 24.0, features);
  if (encoding.has_weekday) write_angle(table::weekday_of(numbers[0]) / 7.0, features);
}

void encode_token(const Encoding& encoding, const Encoder::TokenNumbers& numbers,
                  std::string_view token, float* features) {
  float* shared = features + encoding.own_tokens;
  if (!encoding.scales.empty()) {
    const double x = io::is_number(token) ? io::parse_number(token).value : encoding.fills.front();
    shared[2 * encoding.base] = static_cast<float>(encoding.scales.front()(x));
  }
  auto found = numbers.find(token);
  // NA is a gap, unless the model knows it as a category.
  if (found == numbers.end() && io::looks_missing(token)) found = numbers.find("");
  if (found == numbers.end()) return;
  if (found->second < encoding.own_tokens) {
    features[found->second] = 1;
  } else {
    const std::size_t rest = found->second - encoding.own_tokens;
    shared[rest % encoding.base] = shared[encoding.base + rest / encoding.base] = 1;
  }
}

/// Numbers columns by their names in lower case. Several of one name count in their order.
std::vector<std::pair<std::string, std::size_t>> keys_of(const FeatureColumns& columns) {
  std::map<std::string, std::size_t> counts;
  std::vector<std::pair<std::string, std::size_t>> keys;
  for (const FeatureColumn& column : columns.all) {
    const std::string name = to_lower(column.name);
    keys.emplace_back(name, counts[name]++);
  }
  return keys;
}

}  // namespace

Encoder::Encoder(FeatureColumns columns, const FeatureColumns& stored)
    : columns_(std::move(columns)), places_(columns_.all.size()) {
  const bool have_names = columns_.has_names() && stored.has_names();
  const bool is_one_matrix = columns_.all.size() == 1 && !columns_.all.front().has_text;
  const bool are_alike = columns_.all.size() == stored.all.size() && !is_one_matrix;
  const std::vector<bool> gaps =
      have_names || are_alike ? match_columns(stored) : match_matrix(stored);
  for (std::size_t column = 0; column < gaps.size(); ++column) add_step(column, gaps[column]);
  is_identity_ = steps_.size() == 1 && steps_.front().is_copy && width_ == stored.layout().numbers;
}

std::vector<bool> Encoder::match_columns(const FeatureColumns& stored) {
  const bool have_names = columns_.has_names() && stored.has_names();
  const std::vector<ColumnPlace> stored_places = stored.places();
  std::map<std::pair<std::string, std::size_t>, std::size_t> indices;
  for (auto& key : keys_of(stored)) indices.emplace(std::move(key), indices.size());
  const auto keys = keys_of(columns_);
  std::vector<bool> gaps(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    Encoding& encoding = columns_.all[i].encoding;
    if (encoding.kind == FeatureKind::none) continue;
    const std::string name = columns_.all[i].describe(i);
    if (have_names && !indices.contains(keys[i])) throw bad_input("lacks the feature {}", name);
    const std::size_t index = have_names ? indices.at(keys[i]) : i;
    const FeatureColumn& given = stored.all[index];
    if (given.is_dropped) {
      throw bad_input(
          "was imported without its {}, in which no value recurs; import it with --keep-columns",
          name);
    }
    if (encoding.kind == FeatureKind::numbers && given.width > 1 && given.width != encoding.size)
      throw bad_input("has {} in {}, not {}", count_of(given.width, "value"), name, encoding.size);
    // A later graph may have words for a gap that the training graph lacked.
    for (const std::string& word : given.encoding.gap_words) {
      if (std::ranges::count(encoding.gap_words, word) == 0) encoding.gap_words.push_back(word);
    }
    places_[i] = stored_places[index];
    gaps[i] = given.has_gaps;
  }
  return gaps;
}

std::vector<bool> Encoder::match_matrix(const FeatureColumns& stored) {
  places_ = columns_.places();
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const FeatureColumn& column = columns_.all[i];
    if (column.has_text && column.encoding.kind != FeatureKind::numbers &&
        column.encoding.kind != FeatureKind::none) {
      throw bad_input("has no column that is known to be the model's {}", column.describe(i));
    }
    places_[i].text.reset();
  }
  const std::size_t width = stored.layout().numbers;
  if (columns_.features() > 0 && width != columns_.layout().numbers)
    throw bad_input("has {}, not {}", count_of(width, "feature"), columns_.layout().numbers);
  std::vector<bool> gaps(places_.size(), std::ranges::any_of(stored.all, &FeatureColumn::has_gaps));
  return gaps;
}

void Encoder::add_step(std::size_t column, bool has_gaps) {
  const Encoding& encoding = columns_.all[column].encoding;
  if (encoding.kind == FeatureKind::none) return;
  const ColumnPlace& place = places_[column];
  const Range features{width_, width_ + encoding.width()};
  width_ = features.end;
  const bool is_copy = encoding.kind == FeatureKind::numbers && encoding.scales.empty() &&
                       !encoding.marks_gaps && !has_gaps && !place.text &&
                       place.numbers.size() == encoding.size;
  if (is_copy && !steps_.empty() && steps_.back().is_copy &&
      steps_.back().place.numbers.end == place.numbers.begin) {
    steps_.back().place.numbers.end = place.numbers.end;
    steps_.back().features.end = features.end;
    return;
  }
  Step& step = steps_.emplace_back(Step{column, place, features, is_copy});
  for (std::size_t i = 0; i < encoding.tokens.size(); ++i)
    step.token_numbers.emplace(encoding.tokens[i], i);
}

MatrixView<float> Encoder::encode(const StoredRows& rows, Buffer<float>& storage) const {
  if (is_identity_) return rows.numbers;
  const MatrixView<float> features = matrix_in(storage, rows.numbers.rows, width_);
  parallel_for(features.rows, 16, [&](Range range) {
    std::fill(features.row(range.begin), features.row(range.end), 0.0F);
    for (const Step& step : steps_) run(step, rows, range, features);
  });
  return features;
}

void Encoder::run(const Step& step, const StoredRows& rows, Range range,
                  MatrixView<float> features) const {
  const Encoding& encoding = columns_.all[step.column].encoding;
  CellReader reader;
  std::size_t row = range.begin;
  try {
    for (; row < range.end; ++row) {
      const Cell cell = rows.cell(row, step.place);
      float* target = features.row(row) + step.features.begin;
      if (step.is_copy) {
        std::ranges::copy(cell.numbers, target);
      } else if (!encoding.has_tokens()) {
        encode_numbers(encoding, reader.numbers(encoding, cell), target);
      } else {
        for (const std::string_view token : reader.tokens(encoding, cell))
          encode_token(encoding, step.token_numbers, token, target);
      }
    }
  } catch (BadCell& error) {
    error.row = row;
    error.column = columns_.all[step.column].describe(step.column);
    throw;
  }
}

}  // namespace rondo::gnn
