#include "rondo/kernels/rows.hpp"

#include <algorithm>

#include "rondo/core/parallel.hpp"
#include "rondo/core/vectorize.hpp"

#include "short_row.hpp"

namespace rondo::kernels {
namespace {

constexpr std::size_t kLookUpGrain = 1024;

template <class T>
RONDO_VECTORIZED void gather(MatrixView<const float> table, std::span<const std::uint32_t> index,
                             MatrixView<T> target) {
  const std::size_t width = table.columns;
  std::size_t next = 0;
  for (std::size_t i = 0; i < target.rows; ++i) {
    for (std::size_t column = 0; column < target.columns; column += width, ++next) {
      if (next + kPrefetchDistance < index.size()) {
        prefetch_row(table.row(index[next + kPrefetchDistance]), width);
      }
      const float* from = table.row(index[next]);
      T* to = target.row(i) + column;
      for_short_row(width, [&](std::size_t j) { to[j] = T(from[j]); });
    }
  }
}

/// Does the rows of `sums` in `owned`. Threads own rows, so none needs an atomic.
template <class T>
RONDO_VECTORIZED void scatter_add(MatrixView<T> source, const std::uint32_t* index,
                                  MatrixView<float> sums, Range owned) {
  const std::size_t width = sums.columns;
  for (std::size_t row = owned.begin; row < owned.end; ++row) {
    float* to = sums.row(row);
    for_short_row(width, [&](std::size_t j) { to[j] = 0; });
  }
  for (std::size_t i = 0; i < source.rows; ++i) {
    for (std::size_t column = 0; column < source.columns; column += width, ++index) {
      if (!owned.contains(*index)) continue;
      const T* from = source.row(i) + column;
      float* to = sums.row(*index);
      for_short_row(width, [&](std::size_t j) { to[j] += float(from[j]); });
    }
  }
}

}  // namespace

void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target) {
  const std::size_t per_row = target.columns / table.columns;
  parallel_for(target.rows, ceil_div(kLookUpGrain, per_row), [&](Range rows) {
    const auto share = index.subspan(rows.begin * per_row, rows.size() * per_row);
    target.slice_rows(rows).visit([&](auto to) { gather(table, share, to); });
  });
}

void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums) {
  parallel_for(sums.rows, kLookUpGrain, [&](Range owned) {
    source.visit([&](auto from) { scatter_add(from, index.data(), sums, owned); });
  });
}

}  // namespace rondo::kernels
