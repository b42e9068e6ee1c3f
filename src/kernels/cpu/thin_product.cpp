// Products with only a few rows, as in serving. oneDNN first repacks the weights, which costs more
// than such a product itself. Here each non-zero of a row scales one row of the weights where they
// lie, so the zeros that a ReLU leaves are skipped too.
#include <array>

#include "core/vectorize.hpp"
#include "kernels/cpu/special_products.hpp"

namespace rondo::kernels {
namespace {

/// Adds x[k] · b[k, :] to `sums` for the `Count` values of k at `indices`, in one sweep.
template <std::size_t Count>
[[gnu::always_inline]] inline void add_scaled_rows(const float* x, const std::uint32_t* indices,
                                                   MatrixView<const float> b, float* sums) {
  std::array<float, Count> factors;
  std::array<const float*, Count> rows;
  for (std::size_t i = 0; i < Count; ++i) {
    factors[i] = x[indices[i]];
    rows[i] = b.row(indices[i]);
  }
#pragma omp simd
  for (std::size_t j = 0; j < b.columns; ++j) {
    float sum = sums[j];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count; ++i) sum += factors[i] * rows[i][j];
    sums[j] = sum;
  }
}

/// Sets sums[n] = activation(x[k] · b[k × n] + bias[n]). `bias` may be null.
RONDO_VECTORIZED void multiply_row(const float* x, MatrixView<const float> b, const float* bias,
                                   bool relu, float* sums) {
  constexpr std::size_t group = 8;
  std::array<std::uint32_t, 256 + group> non_zeros;
  for (std::size_t j = 0; j < b.columns; ++j) sums[j] = bias != nullptr ? bias[j] : 0;
  // The indices of the non-zeros are collected without a branch, and used a group at a time.
  std::size_t count = 0;
  for (std::uint32_t k = 0; k < b.rows;) {
    for (; k < b.rows && count < non_zeros.size(); ++k) {
      non_zeros[count] = k;
      count += x[k] != 0 ? 1 : 0;
    }
    for (; count >= group; count -= group)
      add_scaled_rows<group>(x, &non_zeros[count - group], b, sums);
  }
  while (count > 0) add_scaled_rows<1>(x, &non_zeros[--count], b, sums);
  for (std::size_t j = 0; relu && j < b.columns; ++j) sums[j] = sums[j] < 0 ? 0 : sums[j];
}

}  // namespace

void multiply_thin(const Product& product) {
  for (std::size_t i = 0; i < product.c.rows; ++i) {
    multiply_row(product.a.as<float>().row(i), product.b.as<const float>(),
                 static_cast<const float*>(product.bias.data), product.relu,
                 product.c.as<float>().row(i));
  }
}

}  // namespace rondo::kernels
