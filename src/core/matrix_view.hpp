// Non-owning views of row-major matrices, with an element type that is fixed at compile time
// (`MatrixView`) or chosen at run time (`Tensor`).
#pragma once

#include <cassert>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "core/bfloat16.hpp"
#include "core/range.hpp"

namespace rondo {

template <class T>
struct MatrixView {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// The number of elements from the start of one row to that of the next.
  std::size_t stride = columns;

  RONDO_HOST_DEVICE T* row(std::size_t index) const { return data + index * stride; }
  RONDO_HOST_DEVICE T& operator()(std::size_t index, std::size_t column) const {
    return row(index)[column];
  }

  MatrixView slice_rows(Range range) const {
    return {at(range.begin * stride), range.size(), columns, stride};
  }
  MatrixView slice_columns(Range range) const {
    return {at(range.begin), rows, range.size(), stride};
  }

  template <std::same_as<const T> Const>
  operator MatrixView<Const>() const {
    return {data, rows, columns, stride};
  }

 private:
  /// An empty matrix may have no storage, and adding an offset to a null pointer is undefined.
  T* at(std::size_t element) const { return data == nullptr ? nullptr : data + element; }
};

/// A matrix view whose precision is chosen at run time, so that only kernels need to be templates.
struct Tensor {
  void* data = nullptr;
  Precision precision = Precision::fp32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = columns;

  /// A tensor does not track constness: a kernel's comment says which arguments it writes.
  static Tensor of(MatrixView<const float> view) {
    return {const_cast<float*>(view.data), Precision::fp32, view.rows, view.columns, view.stride};
  }
  /// Returns the values as one row.
  static Tensor of(std::span<const float> values) { return of({values.data(), 1, values.size()}); }

  template <class T>
  MatrixView<T> as() const {
    assert(sizeof(T) == size_of(precision));
    return {static_cast<T*>(data), rows, columns, stride};
  }

  /// Returns all elements. The tensor must be fp32 and contiguous.
  std::span<float> floats() const {
    assert(stride == columns);
    return {as<float>().data, rows * columns};
  }

  /// Returns the bytes of all elements. The tensor must be contiguous.
  std::span<std::byte> bytes() const {
    assert(stride == columns);
    return {static_cast<std::byte*>(data), rows * columns * size_of(precision)};
  }

  Tensor slice_rows(Range range) const {
    return {at(range.begin * stride), precision, range.size(), columns, stride};
  }
  Tensor slice_columns(Range range) const {
    return {at(range.begin), precision, rows, range.size(), stride};
  }

  /// Calls `function` with this as a `MatrixView<float>` or a `MatrixView<BFloat16>`.
  template <class Function>
  void visit(Function&& function) const {
    if (precision == Precision::fp32) {
      function(as<float>());
    } else {
      function(as<BFloat16>());
    }
  }

 private:
  /// An empty tensor may have no storage, and adding an offset to a null pointer is undefined.
  void* at(std::size_t element) const {
    if (data == nullptr) return nullptr;
    return static_cast<std::byte*>(data) + element * size_of(precision);
  }
};

/// A gather that copies nothing: row i is table[index[i]], or table[i] if `index` is null.
struct IndexedRows {
  Tensor table{};
  const std::uint32_t* index = nullptr;
  std::size_t count = table.rows;
  /// A second array with the table's precision and stride. An index of `table.rows + k` means row k
  /// of it.
  void* overflow = nullptr;

  RONDO_HOST_DEVICE std::size_t place_of(std::size_t row) const {
    return index != nullptr ? index[row] : row;
  }

  /// Returns row i. `T` must be the table's element type.
  template <class T>
  RONDO_HOST_DEVICE const T* row(std::size_t i) const {
    const std::size_t place = place_of(i);
    const bool is_beyond = place >= table.rows;
    return static_cast<const T*>(is_beyond ? overflow : table.data) +
           (is_beyond ? place - table.rows : place) * table.stride;
  }
};

}  // namespace rondo
