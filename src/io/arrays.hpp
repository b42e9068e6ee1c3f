// The interface through which all state is saved and loaded: named arrays plus JSON metadata, much
// like a PyTorch state_dict. An object saves itself to an `ArraySink` and loads itself from an
// `ArraySource`, and so needs to know nothing about HDF5 or about which rank holds the file.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.hpp"

namespace rondo::io {

enum class ElementType { float32, uint16, uint64, uint8, uint32 };

template <class T>
constexpr ElementType element_type_of() {
  static_assert(std::same_as<T, float> || (JsonInteger<T> && std::is_unsigned_v<T>));
  if (std::same_as<T, float>) return ElementType::float32;
  if (sizeof(T) == 1) return ElementType::uint8;
  if (sizeof(T) == 2) return ElementType::uint16;
  return sizeof(T) == 4 ? ElementType::uint32 : ElementType::uint64;
}

struct ArrayShape {
  ElementType type = ElementType::float32;
  std::vector<std::size_t> dimensions;  ///< {rows} or {rows, columns}, in row-major order.

  std::size_t rows() const { return dimensions.front(); }
  std::size_t row_bytes() const;
  /// Returns how many rows make about 1 MiB. Arrays move in such chunks, which bounds memory use.
  std::size_t rows_per_chunk() const;
  /// Returns a text such as "float32[273,400]".
  std::string describe() const;

  bool operator==(const ArrayShape&) const = default;
};

using ArrayShapes = std::map<std::string, ArrayShape>;

// These return the names of the arrays that hold a parameter's weights and its optimiser state.
std::string weights_array(std::string_view parameter);
std::string optimizer_array(std::string_view state, std::string_view parameter);

/// Receives arrays one after another, each in as many pieces as the caller likes.
class ArraySink {
 public:
  virtual ~ArraySink() = default;

  virtual Json& metadata() = 0;
  /// Starts an array. `append` must supply all its rows, in order, before the next one starts.
  virtual void begin(const std::string& name, const ArrayShape& shape) = 0;
  virtual void append(std::span<const std::byte> rows) = 0;

  /// Writes a whole array at once.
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

/// Gives access to stored arrays by name and row. A missing or mismatched array is bad input.
class ArraySource {
 public:
  virtual ~ArraySource() = default;

  /// Returns the name of the file, for messages.
  virtual const std::string& origin() const = 0;
  virtual const Json& metadata() const = 0;
  virtual const ArrayShapes& arrays() const = 0;
  /// Fills `rows`, which holds a whole number of rows, with those from `first_row` on.
  virtual void read_rows(const std::string& name, std::size_t first_row,
                         std::span<std::byte> rows) = 0;

  /// Throws unless the array exists.
  const ArrayShape& shape_of(const std::string& name) const;
  /// Throws unless the array exists with this shape.
  void expect(const std::string& name, const ArrayShape& shape) const;

  /// Returns `function(json)` for one top-level section of the metadata. If the section, or a value
  /// that the function reads from it, is missing or has the wrong type, the error names the file.
  template <class Function>
  auto parse_section(const std::string& section, const Function& function) const {
    std::optional<std::invoke_result_t<Function, const Json&>> result;
    visit_section(section, [&](const Json& json) { result.emplace(function(json)); });
    return std::move(result).value();
  }
  /// Does the same as `parse_section`, for a function that returns nothing.
  void visit_section(const std::string& section,
                     const std::function<void(const Json&)>& visit) const;

  /// Calls `visit(first_row, rows)` on consecutive chunks of an array.
  void for_each_chunk(const std::string& name,
                      const std::function<void(std::size_t, std::span<const std::byte>)>& visit);

  /// Reads a whole array, and throws unless it has this type and these dimensions.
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
