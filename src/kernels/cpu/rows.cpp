#include "kernels/rows.hpp"

#include <algorithm>
#include <cstring>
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

template <class T>
RONDO_VECTORIZED void pool(MatrixView<const float> table, const Bags& bags, std::size_t field,
                           Range rows, MatrixView<T> target) {
  std::vector<float> storage(table.columns);
  float* const sum = storage.data();
  for (std::size_t i = rows.begin; i < rows.end; ++i) {
    std::ranges::fill(storage, 0.0F);
    const Range bag = bags.of(i, field);
    const float weight = Bags::weight_in(bag);
    for (const std::uint32_t row : bag.of(bags.index)) {
      const float* from = table.row(row);
      for_short_row(table.columns, [&](std::size_t j) { sum[j] += weight * from[j]; });
    }
    T* to = target.row(i);
    for_short_row(table.columns, [&](std::size_t j) { to[j] = T(sum[j]); });
  }
}

template <class T>
RONDO_VECTORIZED void unpool(MatrixView<T> source, const Bags& bags, std::size_t field,
                             MatrixView<float> sums, Range owned) {
  for (std::size_t i = 0; i < source.rows; ++i) {
    const T* from = source.row(i);
    const Range bag = bags.of(i, field);
    const float weight = Bags::weight_in(bag);
    for (const std::uint32_t row : bag.of(bags.index)) {
      if (!owned.contains(row)) continue;
      float* to = sums.row(row);
      for_short_row(sums.columns, [&](std::size_t j) { to[j] += weight * float(from[j]); });
    }
  }
}

/// Returns the columns of one field, in a tensor that has `width` of them for each.
Tensor columns_of_field(const Tensor& tensor, std::size_t field, std::size_t width) {
  return tensor.slice_columns({field * width, (field + 1) * width});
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
  if (target.rows == 0 || bags.fields == 0) return;
  const std::size_t mean_length =
      1 + (bags.offsets.back() - bags.offsets.front()) / (target.rows * bags.fields);
  parallel_for(target.rows, ceil_div(kLookUpGrain, mean_length), [&](Range rows) {
    for (std::size_t field = 0; field < bags.fields; ++field) {
      columns_of_field(target, field, table.columns).visit([&](auto to) {
        pool(table, bags, field, rows, to);
      });
    }
  });
}

void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums) {
  if (bags.fields == 0) return;
  parallel_for(sums.rows, kLookUpGrain, [&](Range owned) {
    for (std::size_t field = 0; field < bags.fields; ++field) {
      columns_of_field(source, field, sums.columns).visit([&](auto from) {
        unpool(from, bags, field, sums, owned);
      });
    }
  });
}

void copy_rows(const IndexedRows& rows, const Tensor& target) {
  target.visit([&]<class T>(MatrixView<T> to) {
    parallel_for(to.rows, kLookUpGrain, [&](Range share) {
      for (std::size_t i = share.begin; i < share.end; ++i)
        std::memcpy(to.row(i), rows.row<T>(i), to.columns * sizeof(T));
    });
  });
}

void renumber(std::span<const std::uint32_t> numbers, std::span<std::uint32_t> index) {
  for (std::uint32_t& value : index) value = numbers[value];
}

}  // namespace rondo::kernels
