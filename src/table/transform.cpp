#include "table/transform.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/random.hpp"

namespace rondo::table {

Transform::Transform(Schema schema, Encodings encodings)
    : schema_(std::move(schema)),
      encodings_(std::move(encodings)),
      fields_(fields_of(schema_, encodings_)),
      owners_(vocabulary_owners(schema_, fields_)) {
  encodings_.labels.resize(schema_.labels.size());
  shape_.singles = fields_.size() - schema_.bags.size();
  shape_.numbers = number_names().size();
  for (const Bag& bag : schema_.bags) {
    const std::size_t index = shape_.bags.size();
    if (bag.is_history()) shape_.histories.push_back({index, owners_[shape_.singles + index]});
    shape_.bags.push_back(bag.width);
  }
  for (const Field& field : fields_) shape_.columns.push_back(field.column.name);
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

Range Transform::numbers_of(const Column& column) const {
  Range numbers;
  for (std::size_t i = 0; i < schema_.numbers.size(); ++i) {
    numbers = {numbers.end, numbers.end + encodings_.numbers[i].width()};
    if (column.kind == Kind::number && column.slot == i) return numbers;
  }
  for (std::size_t i = 0; i < schema_.vectors.size(); ++i) {
    numbers = {numbers.end, numbers.end + schema_.vectors[i].length};
    if (column.kind == Kind::vector && column.slot == i) return numbers;
  }
  return {};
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
  for (const std::string_view value : schema_.bags[bag].kept(row.bags[bag])) {
    // An empty history differs from an empty cell of the column that it is a history of.
    const std::size_t owner = value.empty() ? field : owners_[field];
    ids.push_back(row_of(owner, key_of(owner, value)));
  }
}

}  // namespace rondo::table
