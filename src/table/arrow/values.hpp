// Reads single values from Arrow's arrays, as the numbers or the text that a CSV file of the same
// table would have (docs/tables.md).
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "table/arrow/c_data.hpp"
#include "table/spelling.hpp"

namespace rondo::table {

/// A parsed `ArrowSchema`.
struct ArrowType {
  enum class Kind {
    null,
    boolean,
    integer,
    natural,  ///< An unsigned integer.
    real,
    decimal,
    string,  ///< The kinds from here to `time` stand in quotes in JSON.
    binary,
    date,
    timestamp,
    time,
    list,
    map,
    record,  ///< A struct.
    dictionary,
  };
  /// How the array says where each string or list starts and ends.
  enum class Extent { offsets, fixed, views };

  /// Throws bad input for a type that has no values as text, such as a union.
  static ArrowType parse(const ArrowSchema& schema, const std::string& source);

  Kind kind = Kind::null;
  /// The bytes of a value, an offset or a dictionary's code, or else the fixed length of a value.
  std::size_t width = 0;
  Extent extent = Extent::offsets;
  /// The digits after a decimal's point, or the ticks in a second, or for a date in a day.
  std::int64_t scale = 0;
  std::string name{};
  std::vector<ArrowType>
      children{};  ///< A dictionary has two: the type of its values, and that of its codes.
};

/// An array with its type. An index counts from the array's own offset.
struct ArrowValues {
  /// Only the array's own bitmap counts, and not that of its parent or its dictionary.
  bool is_null(std::size_t index) const {
    if (type.kind == ArrowType::Kind::null) return true;
    return array.null_count != 0 && array.buffers[0] != nullptr && !bit(0, index);
  }
  /// Returns an integer of any width. An unsigned one beyond the signed range comes out negative.
  std::int64_t integer(std::size_t index) const;
  /// Returns a float of any width. A narrow one is widened by way of its shortest decimal form, so
  /// that the float32 0.1 is the same double as the text 0.1.
  double real(std::size_t index) const;
  /// Returns the bytes of a string or a binary value.
  std::string_view bytes(std::size_t index) const;
  /// Appends any value as text, which is empty for a null, and JSON for a nested value.
  void append_text(std::size_t index, std::string& text) const;

  const ArrowType& type;
  const ArrowArray& array;

 private:
  /// A buffer need not be aligned.
  template <class T>
  static T load(const char* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof(T));
    return value;
  }
  bool bit(std::size_t buffer, std::size_t index) const {
    const std::size_t at = index + array.offset;
    return ((static_cast<const std::uint8_t*>(array.buffers[buffer])[at / 8] >> (at % 8)) & 1) != 0;
  }
  ArrowValues dictionary() const { return {type.children[0], *array.dictionary}; }
  std::size_t code(std::size_t index) const {
    return ArrowValues{type.children[1], array}.integer(index);
  }
  const char* slot(std::size_t index) const;
  void append_json(std::size_t index, std::string& text) const;
  void append_list(std::size_t index, std::string& text) const;
  void append_record(std::size_t index, std::string& text) const;
};

// These are inline, since a whole column is read with one of them in a loop.

inline const char* ArrowValues::slot(std::size_t index) const {
  return static_cast<const char*>(array.buffers[1]) + (index + array.offset) * type.width;
}

inline std::int64_t ArrowValues::integer(std::size_t index) const {
  const char* const at = slot(index);
  if (type.width == 8) return load<std::int64_t>(at);
  const std::int64_t bits = type.width == 4   ? load<std::uint32_t>(at)
                            : type.width == 2 ? load<std::uint16_t>(at)
                                              : load<std::uint8_t>(at);
  const std::int64_t sign = std::int64_t{1} << (8 * type.width - 1);
  return type.kind == ArrowType::Kind::natural ? bits : (bits ^ sign) - sign;
}

inline double ArrowValues::real(std::size_t index) const {
  const char* const at = slot(index);
  if (type.width == 8) return load<double>(at);
  return type.width == 4 ? widen_float(load<float>(at)) : widen_half(load<std::uint16_t>(at));
}

inline std::string_view ArrowValues::bytes(std::size_t index) const {
  const char* const at = slot(index);
  if (type.extent == ArrowType::Extent::fixed) return {at, type.width};
  if (type.extent == ArrowType::Extent::views) {
    // A view holds a length, and then a short value itself, or a prefix, a buffer and an offset.
    const auto size = load<std::uint32_t>(at);
    if (size <= 12) return {at + 4, size};
    const void* const buffer = array.buffers[2 + load<std::uint32_t>(at + 8)];
    return {static_cast<const char*>(buffer) + load<std::uint32_t>(at + 12), size};
  }
  const bool is_large = type.width == 8;
  const std::size_t begin = is_large ? load<std::uint64_t>(at) : load<std::uint32_t>(at);
  const std::size_t end = is_large ? load<std::uint64_t>(at + 8) : load<std::uint32_t>(at + 4);
  return {static_cast<const char*>(array.buffers[2]) + begin, end - begin};
}

}  // namespace rondo::table
