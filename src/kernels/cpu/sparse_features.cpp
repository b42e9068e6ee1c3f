#include "kernels/sparse_features.hpp"

#include <array>

#include "core/vectorize.hpp"
#include "kernels/switches.hpp"

namespace rondo::kernels {
namespace {

/// Writes the `entries` of the table's row `place`, times `weight`, to `columns` and `values`. It
/// leaves out those that dropout removes, and returns how many remain.
RONDO_VECTORIZED std::size_t append_scaled(const SparseSums& sums, std::uint32_t place,
                                           Range entries, float weight,
                                           std::uint32_t* __restrict columns,
                                           float* __restrict values) {
  const std::uint32_t* const from_columns = &sums.table.columns[entries.begin];
  const float* const from_values = &sums.table.values[entries.begin];
  if (sums.dropout_rate == 0) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      columns[i] = from_columns[i];
      values[i] = weight * from_values[i];
    }
    return entries.size();
  }
  const DropoutMask mask({sums.dropout_rate, sums.random, {&place, 1}}, 0);
  for (std::size_t i = 0; i < entries.size(); ++i)
    values[i] = weight * from_values[i] * mask[from_columns[i]];
  // This loop removes the zeros without a branch, so that the one above can vectorise.
  std::size_t count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const float value = values[count] = values[i];
    columns[count] = from_columns[i];
    count += (std::bit_cast<std::uint32_t>(value) << 1U) != 0 ? 1 : 0;
  }
  return count;
}

/// Calls `visit(entries)` on the non-zeros of all of a row's neighbours, up to 512 at a time.
/// `entries` is an adjacency of one row, whose sources are feature columns, and so rows of the
/// weight.
template <class Visit>
void for_each_run(const SparseSums& sums, std::size_t row, const Visit& visit) {
  constexpr std::size_t limit = 512;
  std::array<std::uint32_t, limit> columns;
  std::array<float, limit> values;
  std::size_t count = 0;
  const auto flush = [&] {
    const std::array starts{std::size_t{0}, count};
    if (count > 0) visit(Adjacency{starts.data(), columns.data(), values.data(), count});
    count = 0;
  };
  const NonZeros& table = sums.table;
  const Range edges = sums.edges.edges_of(row);
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    const auto place = static_cast<std::uint32_t>(sums.input.place_of(sums.edges.sources[edge]));
    for (Range rest{table.starts[place], table.starts[place + 1]}; !rest.empty();) {
      if (count > limit / 2) flush();
      const Range some{rest.begin, std::min(rest.end, rest.begin + limit - count)};
      count += append_scaled(sums, place, some, sums.edges.weights[edge], &columns[count],
                             &values[count]);
      rest.begin = some.end;
    }
  }
  flush();
}

/// Adds `row`, times each entry's weight, to the row of `sums` that the entry names.
RONDO_VECTORIZED void scatter_scaled(const Adjacency& entries, const float* __restrict row,
                                     MatrixView<float> sums) {
  for (std::size_t entry = 0; entry < entries.edges; ++entry) {
    float* __restrict to = sums.row(entries.sources[entry]);
    const float scale = entries.weights[entry];
    for (std::size_t j = 0; j < sums.columns; ++j) to[j] += scale * row[j];
  }
}

}  // namespace

bool NonZeros::assign(const Tensor& table, double share) {
  const auto limit =
      static_cast<std::size_t>(share * static_cast<double>(table.rows * table.columns));
  *this = {};
  if (!is_enabled(Special::sparse_features)) return false;
  table.visit([&](auto rows) {
    for (std::size_t i = 0; i < rows.rows && values.size() <= limit; ++i) {
      for (std::uint32_t j = 0; j < rows.columns; ++j) {
        if (float(rows(i, j)) == 0) continue;
        columns.push_back(j);
        values.push_back(float(rows(i, j)));
      }
      starts.push_back(values.size());
    }
  });
  return values.size() <= limit;
}

void SparseSums::multiply(Range rows, const Tensor& weight, MatrixView<float> result) const {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for_each_run(*this, rows.begin + i, [&](const Adjacency& entries) {
      aggregate(entries, {0, 1}, {weight}, result.slice_rows({i, i + 1}), Store::add);
    });
  }
}

void SparseSums::multiply_backward(Range rows, MatrixView<const float> result_gradient,
                                   MatrixView<float> weight_gradient) const {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for_each_run(*this, rows.begin + i, [&](const Adjacency& entries) {
      scatter_scaled(entries, result_gradient.row(i), weight_gradient);
    });
  }
}

}  // namespace rondo::kernels
