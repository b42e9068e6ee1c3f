#include "table/source.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/hash.hpp"
#include "table/parts.hpp"
#include "table/sources/frame.hpp"

// These headers have the formats. Each but text, which accepts any file, registers itself.
#include "table/sources/parquet.hpp"
#include "table/sources/text.hpp"

namespace rondo::table {
namespace {

std::unique_ptr<Source> open_format(const InputFile& input, const OpenOptions& options) {
  for (const Format& format : Registration<Format>::all()) {
    if (std::unique_ptr<Source> source = format.open(input, options)) return source;
  }
  return open_text(input, options);
}

/// Most cells fit into a word, which is quicker to use as it is than to hash.
std::uint64_t cell_hash(std::string_view cell) {
  const std::size_t size = cell.size();
  if (size > 8) return hash_text(cell);
  const auto load = [&]<class Word>(Word word, std::size_t at) -> std::uint64_t {
    std::memcpy(&word, cell.data() + at, sizeof word);
    return word;
  };
  // The loads overlap where the cell is shorter than they are together.
  std::uint64_t word = 0;
  if (size >= 4) {
    word = load(std::uint32_t{}, 0) | load(std::uint32_t{}, size - 4) << 32U;
  } else if (size > 0) {
    word = load(char8_t{}, 0) | load(char8_t{}, size / 2) << 8U | load(char8_t{}, size - 1) << 16U;
  }
  return word + size * 0xD6E8FEB86659FD93U;
}

}  // namespace

std::uint64_t InputFile::size() const { return frame ? frame->bytes() : file.size(); }

std::unique_ptr<Source> open_source(const InputFile& input, const OpenOptions& options) {
  if (input.frame) return input.frame->open(options);
  if (input.keys.empty()) return open_format(input, options);
  OpenOptions of_file = options;
  if (of_file.hints.width > input.keys.size()) of_file.hints.width -= input.keys.size();
  return with_keys(open_format(input, of_file), input.keys);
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
  // The cells' hashes do not depend on each other, so the processor computes several at once.
  std::uint64_t hash = 0;
  for (const ColumnData& data : batch_.columns) {
    std::uint64_t cell = 0x6E756C6C;  // This stands for a null.
    if (data.texts != nullptr) {
      cell = cell_hash(data.texts[row_]);
    } else if (data.is_valid(row_)) {
      cell = data.integers != nullptr ? static_cast<std::uint64_t>(data.integers[row_])
                                      : std::bit_cast<std::uint64_t>(data.reals[row_]);
    }
    hash = (hash ^ cell) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29U;
  }
  return hash;
}

io::Number Cursor::typed_number(std::size_t column) const {
  constexpr io::Number null{std::numeric_limits<double>::quiet_NaN(), {}};
  if (column >= width()) return null;
  const ColumnData& data = batch_.columns[column];
  if (!data.is_valid(row_)) return null;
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
  return integers != nullptr ? spell_number(integers[row_], digits_[column])
                             : spell_number(value, digits_[column]);
}

}  // namespace rondo::table
