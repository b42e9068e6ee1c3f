#include "kernels/rows.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "core/thread_buckets.hpp"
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

RONDO_VECTORIZED void zero_rows(MatrixView<float> sums) {
  for (std::size_t row = 0; row < sums.rows; ++row) {
    float* to = sums.row(row);
    for_short_row(sums.columns, [&](std::size_t j) { to[j] = 0; });
  }
}

/// Adds to the rows of `sums` in `owned`. `index` holds a row for each piece of `source`.
template <class T>
RONDO_VECTORIZED void scatter_add(MatrixView<T> source, const std::uint32_t* index,
                                  MatrixView<float> sums, Range owned) {
  const std::size_t width = sums.columns;
  for (std::size_t i = 0; i < source.rows; ++i) {
    for (std::size_t column = 0; column < source.columns; column += width, ++index) {
      if (!owned.contains(*index)) continue;
      const T* from = source.row(i) + column;
      float* to = sums.row(*index);
      for_short_row(width, [&](std::size_t j) { to[j] += float(from[j]); });
    }
  }
}

/// The piece of `source` that starts at this offset belongs to this row of `sums`.
struct Addend {
  std::uint32_t offset;
  std::uint32_t row;
};

template <class T>
RONDO_VECTORIZED void add_pieces(const T* source, std::span<const Addend> addends,
                                 MatrixView<float> sums) {
  for (const Addend addend : addends) {
    const T* from = source + addend.offset;
    float* to = sums.row(addend.row);
    for_short_row(sums.columns, [&](std::size_t j) { to[j] += float(from[j]); });
  }
}

/// Threads own blocks of this many rows in turn, since the first rows are the most used ones. Even
/// a block of single floats fills a cache line.
constexpr std::size_t kOwnedRows = 16;

void sum_rows_on_threads(const Tensor& source, std::span<const std::uint32_t> index,
                         MatrixView<float> sums, std::size_t threads) {
  const std::size_t per_row = index.size() / source.rows;
  std::array<std::uint16_t, 1024> owners{};  // It saves a division for each look-up.
  for (std::size_t block = 0; block < owners.size(); ++block)
    owners[block] = static_cast<std::uint16_t>(block % threads);
  thread_local ThreadBuckets<Addend> storage;
  ThreadBuckets<Addend>& buckets = storage;
  buckets.fill(threads, source.rows,
               [&, stride = source.stride, width = sums.columns](Range examples, const auto& emit) {
                 const std::uint32_t* row = index.data() + examples.begin * per_row;
                 for (std::size_t i = examples.begin; i < examples.end; ++i) {
                   for (std::size_t field = 0; field < per_row; ++field, ++row) {
                     emit(owners[*row / kOwnedRows % owners.size()],
                          Addend{static_cast<std::uint32_t>(i * stride + field * width), *row});
                   }
                 }
               });
  on_threads(threads, [&](std::size_t owner) {
    for (std::size_t block = 0; block * kOwnedRows < sums.rows; ++block) {
      if (owners[block % owners.size()] != owner) continue;
      zero_rows(
          sums.slice_rows({block * kOwnedRows, std::min((block + 1) * kOwnedRows, sums.rows)}));
    }
    for (std::size_t share = 0; share < threads; ++share)
      source.visit([&](auto from) { add_pieces(from.data, buckets.of(owner, share), sums); });
  });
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
  const std::size_t threads = threads_for_buckets(index.size());
  const bool offsets_fit = source.rows * source.stride <= std::numeric_limits<std::uint32_t>::max();
  if (threads > 1 && offsets_fit) return sum_rows_on_threads(source, index, sums, threads);
  // A few threads each scan the whole index.
  parallel_for(sums.rows, kLookUpGrain, [&](Range owned) {
    zero_rows(sums.slice_rows(owned));
    if (!index.empty())
      source.visit([&](auto from) { scatter_add(from, index.data(), sums, owned); });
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
