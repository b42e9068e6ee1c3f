#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include <fmt/format.h>

#include "io/text_output.hpp"

namespace rondo::io {

/// What precedes the rows of a matrix in a .npy file. `T` is `float` or `std::int64_t`.
template <class T>
std::string npy_header(std::size_t rows, std::size_t columns) {
  using namespace std::string_view_literals;
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, std::int64_t>);
  const std::string fields =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {})}}",
                  std::is_same_v<T, float> ? "<f4" : "<i8", rows, columns);
  // Version 1.0, then 118 bytes of text: 128 in all.
  return fmt::format("{}{:117}\n", "\x93NUMPY\x01\x00\x76\x00"sv, fields);
}

}  // namespace rondo::io
