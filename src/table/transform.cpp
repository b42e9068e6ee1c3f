#include "table/transform.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace rondo::table {
namespace {

/// Throws unless the second schema has each column of the first that a model depends on.
void require_columns(const Schema& first, std::string_view whose, const Schema& second) {
  const Columns others = second.columns();
  for (const Column& column : first.columns()) {
    if (column.kind == Kind::id || column.kind == Kind::ignored) continue;
    const auto found = std::ranges::find(others, column.name, &Column::name);
    if (found != others.end() && found->kind == column.kind) continue;
    throw bad_input(
        "column {} is {} in the {} transform, but {} in the other; fit both with the same --schema",
        quote(column.name), name_of(column.kind), whose,
        found == others.end() ? "absent" : name_of(found->kind));
  }
}

/// Returns the older schema, made to read all that either of the two does.
Schema united(Schema schema, const Schema& newer) {
  require_columns(schema, "older", newer);
  require_columns(newer, "newer", schema);
  schema.add_missing_values(newer.missing_values);
  schema.add_missing_numbers(newer.missing_numbers);
  // The rows that were written with the newer transform have its spellings.
  schema.unifies_spellings |= newer.unifies_spellings;
  for (const std::size_t theirs : newer.booleans) {
    const std::size_t slot =
        std::ranges::find(schema.tokens, newer.tokens[theirs]) - schema.tokens.begin();
    std::erase(schema.codes, slot);
    if (std::ranges::count(schema.booleans, slot) == 0) schema.booleans.push_back(slot);
  }
  for (Bag& bag : schema.bags) {
    const Bag& theirs = *std::ranges::find(newer.bags, bag.name, &Bag::name);
    if (theirs.separator != bag.separator || theirs.holds_words != bag.holds_words) {
      throw bad_input("the transforms split column {} at different separators", quote(bag.name));
    }
    bag.max_values = std::max(bag.max_values, theirs.max_values);
    bag.width = std::max(bag.width, theirs.width);
  }
  for (Time& time : schema.times) {
    const TimeFormat theirs = std::ranges::find(newer.times, time.name, &Time::name)->format;
    if (theirs != TimeFormat::automatic) time.format = theirs;
  }
  for (const Vector& vector : schema.vectors) {
    const std::size_t theirs = std::ranges::find(newer.vectors, vector.name, &Vector::name)->length;
    if (theirs == vector.length) continue;
    throw bad_input("column {} has {} in the older transform, but {} in the other",
                    quote(vector.name), count_of(vector.length, "number"), theirs);
  }
  return schema;
}

}  // namespace

Transform::Transform(Schema schema, Encodings encodings)
    : schema_(std::move(schema)),
      encodings_(std::move(encodings)),
      fields_(fields_of(schema_, encodings_)) {
  shape_.singles = fields_.size() - schema_.bags.size();
  shape_.numbers = number_names().size();
  for (const Bag& bag : schema_.bags) shape_.bags.push_back(bag.width);
}

Transform Transform::hashing(Schema schema, std::vector<NumberEncoding> numbers,
                             std::size_t table_rows) {
  Encodings encodings = Encodings::unfitted(schema, std::move(numbers));
  Transform transform(std::move(schema), std::move(encodings));
  transform.table_rows_ = table_rows;
  return transform;
}

Transform Transform::with_vocabularies(Schema schema, Encodings encodings,
                                       std::vector<std::vector<TokenKey>> vocabularies) {
  Transform transform(std::move(schema), std::move(encodings));
  for (const auto& keys : vocabularies) {
    transform.first_rows_.push_back(static_cast<RowId>(transform.table_rows_));
    transform.table_rows_ += 1 + keys.size();
  }
  if (transform.table_rows_ > kMaxTableRows) {
    throw bad_input("the vocabularies hold more than {} tokens; raise --min-count", kMaxTableRows);
  }
  std::vector<Slot>& slots = transform.slots_;
  slots.resize(std::bit_ceil(transform.table_rows_ * 3 / 2));
  for (std::size_t field = 0; field < vocabularies.size(); ++field) {
    RowId row = transform.first_rows_[field];
    for (const TokenKey key : vocabularies[field]) {
      std::size_t at = key & (slots.size() - 1);
      while (slots[at].row != 0) at = (at + 1) & (slots.size() - 1);
      slots[at] = {key, ++row};
    }
  }
  transform.vocabularies_ = std::move(vocabularies);
  return transform;
}

std::vector<std::string> Transform::field_names() const {
  std::vector<std::string> names(fields_.size());
  std::ranges::transform(fields_, names.begin(), &Field::name);
  return names;
}

std::vector<std::string> Transform::number_names() const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < schema_.numbers.size(); ++i) {
    const NumberEncoding& encoding = encodings_.numbers[i];
    const std::string& name = schema_.numbers[i];
    for (std::size_t piece = 0; piece < encoding.width(); ++piece)
      names.push_back(encoding.has_buckets() ? fmt::format("{}[{}]", name, piece) : name);
  }
  for (const Vector& vector : schema_.vectors) {
    for (std::size_t i = 0; i < vector.length; ++i)
      names.push_back(fmt::format("{}[{}]", vector.name, i));
  }
  return names;
}

RowId Transform::row_of(std::size_t field, TokenKey key) const {
  if (slots_.empty()) return static_cast<RowId>(scale_below(key, table_rows_));
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = key & mask; slots_[at].row != 0; at = (at + 1) & mask) {
    if (slots_[at].key == key) return slots_[at].row;
  }
  return first_rows_[field];
}

void Transform::encode_singles(const Row& row, std::span<float> numbers,
                               std::span<RowId> ids) const {
  scale_numbers(encodings_.numbers, row.numbers, numbers);
  // The vectors come last among the dense features.
  std::size_t end = shape_.numbers;
  for (std::size_t i = row.vectors.size(); i-- > 0;) {
    const std::size_t length = schema_.vectors[i].length;
    end -= length;
    encodings_.vectors[i].scale(row.vectors[i], numbers.subspan(end, length));
  }
  std::size_t field = 0;
  for (const std::string_view token : row.tokens) {
    ids[field] = row_of(field, key_of(field, token));
    ++field;
  }
  for (; field < shape_.singles; ++field) {
    ids[field] = row_of(field, key_in(row, field, fields_[field], encodings_));
  }
}

void Transform::encode_bag(const Row& row, std::size_t bag, std::vector<RowId>& ids) const {
  const std::size_t field = shape_.singles + bag;
  const std::size_t count = std::min(row.bags[bag].size(), schema_.bags[bag].max_values);
  for (std::size_t i = 0; i < count; ++i)
    ids.push_back(row_of(field, key_of(field, row.bags[bag][i])));
}

std::optional<std::size_t> Transform::counterpart(std::size_t field, const Transform& other) const {
  const Field& mine = fields_[field];
  const auto theirs = std::ranges::find_if(other.fields_, [&](const Field& one) {
    return one.column.name == mine.column.name && one.column.kind == mine.column.kind &&
           one.part == mine.part;
  });
  if (theirs == other.fields_.end()) return std::nullopt;
  if (const NumberEncoding* const own = mine.buckets_in(encodings_)) {
    const NumberEncoding& others = *theirs->buckets_in(other.encodings_);
    const bool uses_edges = own->rule == NumberEncoding::Rule::quantiles;
    if (own->rule != others.rule || (uses_edges && own->edges != others.edges)) return std::nullopt;
  }
  return theirs - other.fields_.begin();
}

std::vector<std::uint32_t> Transform::counts_from(const Transform& older,
                                                  const Transform& newer) const {
  if (older.token_counts_.empty() && newer.token_counts_.empty()) return {};
  std::vector<std::uint32_t> counts(table_rows_);
  for (const Transform* const source : {&older, &newer}) {
    for (std::size_t field = 0; field < fields_.size() && !source->token_counts_.empty(); ++field) {
      const std::optional<std::size_t> theirs = counterpart(field, *source);
      if (!theirs) continue;
      const std::uint32_t* count = &source->token_counts_[source->first_rows_[*theirs]];
      const auto add_to = [&](RowId row) { counts[row] += std::min(*count++, ~counts[row]); };
      add_to(first_rows_[field]);
      for (const TokenKey key : source->vocabularies_[*theirs]) {
        add_to(row_of(field, key + (field - *theirs) * kFieldStride));
      }
    }
  }
  return counts;
}

Transform Transform::extended_by(const Transform& newer) const {
  Schema schema = united(schema_, newer.schema_);
  if (vocabularies_.empty()) return hashing(std::move(schema), encodings_.numbers, table_rows_);

  std::vector<std::vector<TokenKey>> vocabularies = vocabularies_;
  for (std::size_t field = 0; field < fields_.size() && !newer.vocabularies_.empty(); ++field) {
    const std::optional<std::size_t> theirs = counterpart(field, newer);
    if (!theirs) continue;
    std::vector<TokenKey>& keys = vocabularies[field];
    for (const TokenKey key : newer.vocabularies_[*theirs]) {
      keys.push_back(key + (field - *theirs) * kFieldStride);
    }
    std::ranges::sort(keys);
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  }
  Transform extended = with_vocabularies(std::move(schema), encodings_, std::move(vocabularies));
  extended.set_training_record(extended.counts_from(*this, newer),
                               newer.statistics_.empty() ? statistics_ : newer.statistics_);
  return extended;
}

std::vector<RowId> Transform::rows_in(const Transform& older) const {
  if (vocabularies_.empty() || older.vocabularies_.empty()) {
    if (vocabularies_.size() != older.vocabularies_.size() || table_rows_ != older.table_rows_ ||
        fields_ != older.fields_) {
      throw bad_input("a hashed embedding table can be reused only with the same size and fields");
    }
    std::vector<RowId> rows(table_rows_);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }
  std::vector<RowId> rows;
  rows.reserve(table_rows_);
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::optional<std::size_t> theirs = counterpart(field, older);
    if (!theirs) {
      throw bad_input("the older transform lacks column {}, or encodes it in another way",
                      quote(fields_[field].column.name));
    }
    rows.push_back(older.first_rows_[*theirs]);
    for (const TokenKey key : vocabularies_[field]) {
      rows.push_back(older.row_of(*theirs, key + (*theirs - field) * kFieldStride));
    }
  }
  return rows;
}

}  // namespace rondo::table
