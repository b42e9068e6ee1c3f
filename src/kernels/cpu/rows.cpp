#include "kernels/rows.hpp"

#include <algorithm>
#include <vector>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

/// A thread is given at least this many look-ups, or table rows.
constexpr std::size_t kLookUpGrain = 1024;

template <class T>
RONDO_VECTORIZED void gather(MatrixView<const float> table, std::span<const std::uint32_t> index,
                             std::size_t per_row, MatrixView<T> target) {
  const std::size_t width = table.columns;
  for (std::size_t i = 0; i < target.rows; ++i) {
    std::size_t next = i * per_row;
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

/// Computes the rows of `sums` in `owned`. `all` holds `per_row` indices for each row of `source`.
template <class T>
RONDO_VECTORIZED void scatter_add(MatrixView<T> source, const std::uint32_t* all,
                                  std::size_t per_row, MatrixView<float> sums, Range owned) {
  const std::size_t width = sums.columns;
  for (std::size_t row = owned.begin; row < owned.end; ++row) {
    float* to = sums.row(row);
    for_short_row(width, [&](std::size_t j) { to[j] = 0; });
  }
  for (std::size_t i = 0; i < source.rows; ++i) {
    const std::uint32_t* index = all + i * per_row;
    for (std::size_t column = 0; column < source.columns; column += width, ++index) {
      if (!owned.contains(*index)) continue;
      const T* from = source.row(i) + column;
      float* to = sums.row(*index);
      for_short_row(width, [&](std::size_t j) { to[j] += float(from[j]); });
    }
  }
}

/// Returns the weight of each of a list's rows in their mean.
float weight_in(std::span<const std::uint32_t> bag) {
  return 1.0F / static_cast<float>(std::max<std::size_t>(bag.size(), 1));
}

template <class T>
RONDO_VECTORIZED void pool(MatrixView<const float> table, const Bags& bags, Range rows,
                           MatrixView<T> target) {
  std::vector<float> storage(table.columns);
  float* const sum = storage.data();
  for (std::size_t i = rows.begin; i < rows.end; ++i) {
    std::ranges::fill(storage, 0.0F);
    const std::span<const std::uint32_t> bag = bags.of(i);
    const float weight = weight_in(bag);
    for (const std::uint32_t row : bag) {
      const float* from = table.row(row);
      for_short_row(table.columns, [&](std::size_t j) { sum[j] += weight * from[j]; });
    }
    T* to = target.row(i);
    for_short_row(table.columns, [&](std::size_t j) { to[j] = T(sum[j]); });
  }
}

template <class T>
RONDO_VECTORIZED void unpool(MatrixView<T> source, const Bags& bags, MatrixView<float> sums,
                             Range owned) {
  for (std::size_t i = 0; i < source.rows; ++i) {
    const T* from = source.row(i);
    const std::span<const std::uint32_t> bag = bags.of(i);
    const float weight = weight_in(bag);
    for (const std::uint32_t row : bag) {
      if (!owned.contains(row)) continue;
      float* to = sums.row(row);
      for_short_row(sums.columns, [&](std::size_t j) { to[j] += weight * float(from[j]); });
    }
  }
}

}  // namespace

void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target) {
  if (index.empty()) return;
  const std::size_t per_row = index.size() / target.rows;
  parallel_for(target.rows, ceil_div(kLookUpGrain, per_row), [&](Range rows) {
    const auto share = index.subspan(rows.begin * per_row, rows.size() * per_row);
    target.slice_rows(rows).visit([&](auto to) { gather(table, share, per_row, to); });
  });
}

void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums) {
  const std::size_t per_row = index.empty() ? 0 : index.size() / source.rows;
  parallel_for(sums.rows, kLookUpGrain, [&](Range owned) {
    source.visit([&](auto from) { scatter_add(from, index.data(), per_row, sums, owned); });
  });
}

void pool_rows(MatrixView<const float> table, const Bags& bags, const Tensor& target) {
  if (target.rows == 0) return;
  const std::size_t mean_length =
      1 + (bags.offsets.back() - bags.offsets.front()) / (target.rows * bags.fields);
  parallel_for(target.rows, ceil_div(kLookUpGrain, mean_length),
               [&](Range rows) { target.visit([&](auto to) { pool(table, bags, rows, to); }); });
}

void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums) {
  parallel_for(sums.rows, kLookUpGrain, [&](Range owned) {
    source.visit([&](auto from) { unpool(from, bags, sums, owned); });
  });
}

}  // namespace rondo::kernels
