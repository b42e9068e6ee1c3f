// The loops from which the GPU's kernels are built: over the elements of a matrix, and sums along
// its rows or columns. A sum takes several launches instead of atomics, so its order is fixed and
// runs repeat bit for bit. Neighbouring threads always read neighbouring elements.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/launch.cuh"

namespace rondo::cuda {

// These two test the precision at run time. All threads take the same branch, and the kernels wait
// for memory in any case.

inline RONDO_DEVICE float load(const Tensor& tensor, std::size_t i, std::size_t j) {
  const std::size_t at = i * tensor.stride + j;
  return tensor.precision == Precision::fp32 ? static_cast<const float*>(tensor.data)[at]
                                             : float(static_cast<const BFloat16*>(tensor.data)[at]);
}

inline RONDO_DEVICE void store(const Tensor& tensor, std::size_t i, std::size_t j, float value) {
  const std::size_t at = i * tensor.stride + j;
  if (tensor.precision == Precision::fp32) {
    static_cast<float*>(tensor.data)[at] = value;
  } else {
    static_cast<BFloat16*>(tensor.data)[at] = BFloat16(value);
  }
}

/// Returns the factor by which dropout multiplies an element.
inline RONDO_DEVICE float kept_share(const Dropout& dropout, std::size_t i, std::size_t j) {
  return dropout.rate == 0 ? 1 : kernels::DropoutMask(dropout, i)[static_cast<std::uint32_t>(j)];
}

/// Returns max(value, 0), but lets a NaN through, so that a diverged run is noticed.
inline RONDO_DEVICE float rectify(float value) { return value < 0 ? 0 : value; }

/// Returns how many of the ascending `values` are less than `value`.
template <class T>
RONDO_DEVICE std::size_t count_below(std::span<const T> values, std::size_t value) {
  Range open{0, values.size()};
  while (open.size() > 0) {
    const std::size_t middle = open.begin + open.size() / 2;
    open = values[middle] < value ? Range{middle + 1, open.end} : Range{open.begin, middle};
  }
  return open.begin;
}

/// Queues `body(i, j)` for each element of a matrix.
template <class Body>
void for_each_element(std::size_t rows, std::size_t columns, const Body body) {
  launch(rows * columns, [=] RONDO_DEVICE(std::size_t at) { body(at / columns, at % columns); });
}

/// Two sums that are taken in one sweep.
template <class T>
struct Two {
  RONDO_DEVICE void operator+=(const Two& other) {
    first += other.first;
    second += other.second;
  }

  T first;
  T second;
};

/// Queues `finish(i, Σ_j term(i, j))` for each row. `term` is called once for each element, and may
/// write to it.
template <class Sum, class Term, class Finish>
void sum_each_row(std::size_t rows, std::size_t columns, const Term term, const Finish finish) {
  const std::size_t lanes = std::min<std::size_t>(columns, 32);
  Scratch scratch;
  const MatrixView<Sum> partial = scratch.take<Sum>(rows, lanes);
  for_each_element(rows, lanes, [=] RONDO_DEVICE(std::size_t i, std::size_t lane) {
    Sum sum{};
    for (std::size_t j = lane; j < columns; j += lanes) sum += term(i, j);
    partial(i, lane) = sum;
  });
  launch(rows, [=] RONDO_DEVICE(std::size_t i) {
    Sum sum{};
    for (std::size_t lane = 0; lane < lanes; ++lane) sum += partial(i, lane);
    finish(i, sum);
  });
}

/// Queues `finish(j, Σ_i term(i, j))` for each column, under the same terms. Each launch leaves a
/// 32nd of the rows.
template <class Sum, class Term, class Finish>
void sum_each_column(std::size_t rows, std::size_t columns, const Term term, const Finish finish) {
  constexpr std::size_t fan_in = 32;
  Scratch scratch;
  const std::size_t groups = ceil_div(rows, fan_in);
  const MatrixView<Sum> partial = scratch.take<Sum>(groups, columns);
  for_each_element(groups, columns, [=] RONDO_DEVICE(std::size_t group, std::size_t j) {
    Sum sum{};
    for (std::size_t i = group; i < rows; i += groups) sum += term(i, j);
    partial(group, j) = sum;
  });
  std::size_t left = groups;
  while (left > fan_in) {
    const std::size_t before = left;
    left = ceil_div(before, fan_in);
    // A thread writes the first of the rows that it reads, and no other thread reads those.
    for_each_element(left, columns, [=] RONDO_DEVICE(std::size_t group, std::size_t j) {
      Sum sum{};
      for (std::size_t i = group; i < before; i += left) sum += partial(i, j);
      partial(group, j) = sum;
    });
  }
  launch(columns, [=] RONDO_DEVICE(std::size_t j) {
    Sum sum{};
    for (std::size_t i = 0; i < left; ++i) sum += partial(i, j);
    finish(j, sum);
  });
}

}  // namespace rondo::cuda
