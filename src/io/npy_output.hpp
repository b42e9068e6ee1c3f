// The header of NumPy's .npy format, for commands that write a matrix row by row.
#pragma once

#include <optional>

#include "io/text_output.hpp"

namespace rondo::io {

/// Returns the bytes that precede the rows of a matrix, or of a vector if `columns` is not given.
/// `T` is `float` or `std::int64_t`.
template <class T>
std::string npy_header(std::size_t rows, std::optional<std::size_t> columns) {
  using namespace std::string_view_literals;
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, std::int64_t>);
  const std::string fields = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({},{})}}",
      std::is_same_v<T, float> ? "<f4" : "<i8", rows, columns ? fmt::format(" {}", *columns) : "");
  // The magic string, version 1.0 and a length of 118 take 10 bytes, so the header has 128 in all.
  return fmt::format("{}{:117}\n", "\x93NUMPY\x01\x00\x76\x00"sv, fields);
}

}  // namespace rondo::io
