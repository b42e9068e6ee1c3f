#include "table/source.hpp"

#include <cmath>

#include "core/hash.hpp"

// These headers have the formats. Each but text, which accepts any file, registers itself.
#include "table/sources/text.hpp"

namespace rondo::table {

std::unique_ptr<Source> open_source(const InputFile& input, const OpenOptions& options) {
  for (const Format& format : Registration<Format>::all()) {
    if (std::unique_ptr<Source> source = format.open(input, options)) return source;
  }
  return open_text(input, options);
}

std::unique_ptr<Reader> Source::sample(std::size_t part, std::size_t parts) const {
  return read(Range{0, info_.chunks}.share(part, parts));
}

std::string Source::place(std::size_t record) const {
  return record == 0 ? info_.name : fmt::format("{}: row {}", info_.name, record);
}

std::uint64_t Cursor::hash() {
  if (note().bytes.data() != nullptr) return hash_text(note().bytes);
  decode();
  std::uint64_t hash = 0;
  for (std::size_t column = 0; column < width(); ++column) hash = hash_text(text(column), hash);
  return hash;
}

io::Number Cursor::typed_number(std::size_t column) const {
  constexpr io::Number null{std::numeric_limits<double>::quiet_NaN(), {}};
  if (column >= width()) return null;
  const ColumnData& data = batch_.columns[column];
  if (data.validity != nullptr && ((data.validity[row_ / 8] >> (row_ % 8)) & 1) == 0) return null;
  if (data.integers != nullptr) return {static_cast<double>(data.integers[row_]), {}};
  const double value = data.reals[row_];
  return {value, std::abs(value) > std::numeric_limits<float>::max() ? "is out of range" : ""};
}

std::string_view Cursor::format_number(std::size_t column) {
  const double value = typed_number(column).value;
  if (std::isnan(value)) return {};
  digits_.resize(width());
  // An integer is not taken from `value`, since a double cannot hold every 64-bit id.
  const std::int64_t* const integers = batch_.columns[column].integers;
  std::string& digits = digits_[column];
  digits.clear();
  if (integers != nullptr) {
    fmt::format_to(std::back_inserter(digits), "{}", integers[row_]);
  } else {
    fmt::format_to(std::back_inserter(digits), "{}", value);
  }
  return digits;
}

}  // namespace rondo::table
