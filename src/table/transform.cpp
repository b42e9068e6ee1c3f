#include "table/transform.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace rondo::table {
namespace {

constexpr TokenKey kFieldStride = 0x9E37'79B9'7F4A'7C15;

/// Throws unless the second schema has each column of the first that a model depends on.
void require_columns(const Schema& schema, std::string_view whose, const Schema& other) {
  const Columns others = other.columns();
  for (const Column& column : schema.columns()) {
    if (column.kind == Kind::id || column.kind == Kind::ignored) continue;
    const auto found = std::ranges::find(others, column.name, &Column::name);
    if (found != others.end() && found->kind == column.kind) continue;
    throw bad_input("column {} is {} in the {} transform, but {} in the other", quote(column.name),
                    name_of(column.kind), whose,
                    found == others.end() ? "absent" : name_of(found->kind));
  }
}

}  // namespace

Columns fields_of(const Schema& schema, std::span<const NumberEncoding> numbers) {
  Columns fields;
  for (std::size_t i = 0; i < schema.tokens.size(); ++i) {
    fields.push_back({Kind::token, i, schema.tokens[i]});
  }
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i].has_buckets()) fields.push_back({Kind::number, i, schema.numbers[i]});
  }
  for (std::size_t i = 0; i < schema.bags.size(); ++i) {
    fields.push_back({Kind::bag, i, schema.bags[i].name});
  }
  return fields;
}

TokenKey key_of(std::size_t field, std::string_view token) {
  // The field is not the hash's seed: under small seeds, XXH3 gives "107" in one field the key of
  // "100" in the next.
  return hash_text(token) + field * kFieldStride;
}

TokenKey key_of_bucket(std::size_t field, std::optional<std::int64_t> bucket) {
  if (!bucket) return key_of(field, "");
  const fmt::format_int digits(*bucket);
  return key_of(field, {digits.data(), digits.size()});
}

Transform::Transform(Schema schema, std::vector<NumberEncoding> numbers)
    : schema_(std::move(schema)),
      numbers_(std::move(numbers)),
      fields_(fields_of(schema_, numbers_)) {
  shape_.singles = fields_.size() - schema_.bags.size();
  shape_.numbers = numbers_.size() - std::ranges::count_if(numbers_, &NumberEncoding::has_buckets);
  for (const Bag& bag : schema_.bags) shape_.bags.push_back(bag.max_values);
}

Transform Transform::hashing(Schema schema, std::vector<NumberEncoding> numbers,
                             std::size_t table_rows) {
  Transform transform(std::move(schema), std::move(numbers));
  transform.table_rows_ = table_rows;
  return transform;
}

Transform Transform::with_vocabularies(Schema schema, std::vector<NumberEncoding> numbers,
                                       std::vector<std::vector<TokenKey>> vocabularies) {
  Transform transform(std::move(schema), std::move(numbers));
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
  std::ranges::transform(fields_, names.begin(), &Column::name);
  return names;
}

std::vector<std::string> Transform::number_names() const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    if (!numbers_[i].has_buckets()) names.push_back(schema_.numbers[i]);
  }
  return names;
}

inline RowId Transform::row_of(std::size_t field, TokenKey key) const {
  if (slots_.empty()) return static_cast<RowId>(scale_below(key, table_rows_));
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = key & mask; slots_[at].row != 0; at = (at + 1) & mask) {
    if (slots_[at].key == key) return slots_[at].row;
  }
  return first_rows_[field];
}

void Transform::encode_singles(const Row& row, std::span<float> numbers,
                               std::span<RowId> ids) const {
  scale_numbers(numbers_, row.numbers, numbers);
  std::size_t field = 0;
  for (const std::string_view token : row.tokens) {
    ids[field] = row_of(field, key_of(field, token));
    ++field;
  }
  for (; field < shape_.singles; ++field) {
    const std::size_t i = fields_[field].slot;
    ids[field] = row_of(field, key_of_bucket(field, numbers_[i].bucket_of(row.numbers[i])));
  }
}

void Transform::encode_bag(const Row& row, std::size_t bag, std::vector<RowId>& ids) const {
  const std::size_t field = shape_.singles + bag;
  const std::size_t count = std::min(row.bags[bag].size(), schema_.bags[bag].max_values);
  for (std::size_t i = 0; i < count; ++i)
    ids.push_back(row_of(field, key_of(field, row.bags[bag][i])));
}

void Transform::encode(const Row& row, std::span<float> floats, std::span<RowId> ids) const {
  encode_singles(row, floats, ids);
  std::size_t field = shape_.singles;
  float* next_float = floats.data() + shape_.numbers;
  RowId* next_id = ids.data() + field;
  for (std::size_t bag = 0; bag < shape_.bags.size(); ++bag, ++field) {
    const std::size_t places = shape_.bags[bag];
    const std::size_t count = std::min(row.bags[bag].size(), places);
    for (std::size_t i = 0; i < places; ++i) {
      next_id[i] = i < count ? row_of(field, key_of(field, row.bags[bag][i])) : next_id[0];
      next_float[i] = i < count ? 1.0F / static_cast<float>(count) : 0.0F;
    }
    next_id += places;
    next_float += places;
  }
}

std::optional<std::size_t> Transform::counterpart(std::size_t field, const Transform& other) const {
  const Column& mine = fields_[field];
  const auto theirs = std::ranges::find(other.fields_, mine.name, &Column::name);
  if (theirs == other.fields_.end() || theirs->kind != mine.kind) return std::nullopt;
  if (mine.kind == Kind::number) {
    const NumberEncoding& a = numbers_[mine.slot];
    const NumberEncoding& b = other.numbers_[theirs->slot];
    if (a.rule != b.rule || a.edges != b.edges) return std::nullopt;
  }
  return theirs - other.fields_.begin();
}

Transform Transform::extended_by(const Transform& newer) const {
  require_columns(schema_, "older", newer.schema_);
  require_columns(newer.schema_, "newer", schema_);
  Schema schema = schema_;
  schema.add_missing_values(newer.schema_.missing_values);
  schema.add_missing_numbers(newer.schema_.missing_numbers);
  for (Bag& bag : schema.bags) {
    const Bag& theirs = *std::ranges::find(newer.schema_.bags, bag.name, &Bag::name);
    if (theirs.separator != bag.separator) {
      throw bad_input("the transforms split column {} at different separators", quote(bag.name));
    }
    bag.max_values = std::max(bag.max_values, theirs.max_values);
  }
  if (vocabularies_.empty()) return hashing(std::move(schema), numbers_, table_rows_);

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
  Transform extended = with_vocabularies(std::move(schema), numbers_, std::move(vocabularies));
  extended.rare_shares_ = rare_shares_;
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
                      quote(fields_[field].name));
    }
    rows.push_back(older.first_rows_[*theirs]);
    for (const TokenKey key : vocabularies_[field]) {
      rows.push_back(older.row_of(*theirs, key + (*theirs - field) * kFieldStride));
    }
  }
  return rows;
}

}  // namespace rondo::table
