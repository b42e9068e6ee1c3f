#include "rondo/clicks/transform.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "rondo/core/error.hpp"
#include "rondo/core/hash.hpp"
#include "rondo/core/random.hpp"

namespace rondo::clicks {
namespace {

/// Most numbers in a click log are small counts, whose logarithms are worth a table.
float log1p_of(double x) {
  const auto compute = [](double value) { return static_cast<float>(std::log1p(value)); };
  static const auto table = [&] {
    std::array<float, 4096> values{};
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = compute(static_cast<double>(i));
    return values;
  }();
  const auto count = static_cast<int>(std::min<double>(x, table.size() - 1));
  return count == x ? table[count] : compute(x);
}

float encode_number(const NumberEncoding& encoding, double x) {
  if (encoding.rule == NumberEncoding::Rule::log1p) return log1p_of(x > 0 ? x : 0);
  const double width = encoding.max > encoding.min ? encoding.max - encoding.min : 1;
  return std::isnan(x) ? 0.0F : static_cast<float>((x - encoding.min) / width);
}

}  // namespace

TokenKey key_of(std::size_t field, std::string_view token) {
  // The field is not the hash's seed: under small seeds, XXH3 gives "107" in one field the key of
  // "100" in the next.
  return hash_text(token) + field * 0x9E37'79B9'7F4A'7C15;
}

Transform::Transform(Schema schema, std::vector<NumberEncoding> numbers)
    : schema_(std::move(schema)), numbers_(std::move(numbers)) {}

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

void Transform::add_missing_values(std::span<const std::string> markers) {
  std::set<std::string> all(schema_.missing_values.begin(), schema_.missing_values.end());
  all.insert(markers.begin(), markers.end());
  schema_.missing_values.assign(all.begin(), all.end());
}

RowId Transform::look_up(std::size_t field, TokenKey key) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = key & mask; slots_[at].row != 0; at = (at + 1) & mask) {
    if (slots_[at].key == key) return slots_[at].row;
  }
  return first_rows_[field];
}

void Transform::encode(const Row& row, std::span<float> floats, std::span<RowId> ids) const {
  for (std::size_t i = 0; i < floats.size(); ++i) {
    floats[i] = encode_number(numbers_[i], row.numbers[i]);
  }
  for (std::size_t field = 0; field < ids.size(); ++field) {
    const TokenKey key = key_of(field, row.tokens[field]);
    ids[field] =
        slots_.empty() ? static_cast<RowId>(scale_below(key, table_rows_)) : look_up(field, key);
  }
}

}  // namespace rondo::clicks
