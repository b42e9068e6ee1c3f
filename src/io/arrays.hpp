// Named arrays plus JSON metadata: the shape of everything that Rondo stores. Whatever has state
// saves it to an `ArraySink` and loads it from an `ArraySource`, and knows nothing of HDF5 or
// ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "io/json.hpp"

namespace rondo::io {

enum class ElementType { float32, uint16, uint64, uint8, uint32 };

template <class T>
constexpr ElementType element_type_of() {
  if constexpr (std::is_same_v<T, float>) {
    return ElementType::float32;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return ElementType::uint8;
  } else if constexpr (std::is_same_v<T, std::uint32_t>) {
    return ElementType::uint32;
  } else if constexpr (std::is_same_v<T, std::uint16_t>) {
    return ElementType::uint16;
  } else {
    static_assert(std::is_same_v<T, std::uint64_t>);
    return ElementType::uint64;
  }
}

struct ArrayShape {
  ElementType type = ElementType::float32;
  std::vector<std::size_t> dimensions;  ///< One or two.

  std::size_t rows() const { return dimensions.front(); }
  std::size_t row_bytes() const;
  /// How many rows to move at a time, to keep memory bounded.
  std::size_t rows_per_chunk() const;
  /// "float32[273,400]"
  std::string describe() const;

  bool operator==(const ArrayShape&) const = default;
};

using ArrayShapes = std::map<std::string, ArrayShape>;

// Where a parameter's weights, and each kind of optimiser state for it, are stored.
std::string weights_array(std::string_view parameter);
std::string optimizer_array(std::string_view state, std::string_view parameter);

class ArraySink {
 public:
  virtual ~ArraySink() = default;

  virtual Json& metadata() = 0;
  /// Starts an array. `append` must supply all its rows, in order, before the next one starts.
  virtual void begin(const std::string& name, const ArrayShape& shape) = 0;
  virtual void append(std::span<const std::byte> rows) = 0;

  template <class T>
  void write(const std::string& name, std::span<T> values, std::vector<std::size_t> dimensions) {
    begin(name, {element_type_of<std::remove_const_t<T>>(), std::move(dimensions)});
    append(std::as_bytes(values));
  }

  template <class T>
  void write(const std::string& name, const std::vector<T>& values) {
    write(name, std::span(values), {values.size()});
  }
};

class ArraySource {
 public:
  virtual ~ArraySource() = default;

  /// The file, for messages.
  virtual const std::string& origin() const = 0;
  virtual const Json& metadata() const = 0;
  virtual const ArrayShapes& arrays() const = 0;
  virtual void read_rows(const std::string& name, std::size_t first_row,
                         std::span<std::byte> rows) = 0;

  /// Throws unless the array exists.
  const ArrayShape& shape_of(const std::string& name) const;
  /// Throws unless the array exists with this shape.
  void expect(const std::string& name, const ArrayShape& shape) const;

  /// Returns `function(section)` for a section of the metadata. If that, or a value that the
  /// function asks it for, is missing or of another type, the error names the file.
  template <class Function>
  auto interpret(const std::string& section, const Function& function) const {
    std::optional<std::invoke_result_t<Function, const Json&>> result;
    visit_section(section, [&](const Json& json) { result.emplace(function(json)); });
    return std::move(result).value();
  }
  void visit_section(const std::string& section,
                     const std::function<void(const Json&)>& visit) const;

  /// Calls `visit(first_row, rows)` on consecutive chunks of an array.
  void for_each_chunk(const std::string& name,
                      const std::function<void(std::size_t, std::span<const std::byte>)>& visit);

  template <class T>
  void read(const std::string& name, std::span<T> values, std::vector<std::size_t> dimensions) {
    expect(name, {element_type_of<T>(), std::move(dimensions)});
    read_rows(name, 0, std::as_writable_bytes(values));
  }

  template <class T>
  std::vector<T> read_vector(const std::string& name) {
    std::vector<T> values(shape_of(name).rows());
    read(name, std::span(values), {values.size()});
    return values;
  }
};

}  // namespace rondo::io
