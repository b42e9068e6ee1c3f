// Checks `CpuMultiplier` against a plain loop in double, on operands that reach each of its
// kernels.
#include "kernels/matmul.hpp"

#include "core/parallel.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

/// A matrix with three columns of padding after each row, which no product may write.
class Matrix {
 public:
  Matrix(std::size_t rows, std::size_t columns, Precision precision)
      : storage_((rows + 1) * (columns + 3)), all_{storage_.data(), precision, rows, columns + 3} {
    assign(all_, std::vector(storage_.size(), kFiller));
  }

  Tensor tensor() const { return all_.slice_columns({0, all_.columns - 3}); }

  /// Fills the matrix like a ReLU's output, with scattered zeros and some columns of only zeros.
  void draw(Dice& dice, float density, float live_columns) const {
    const std::size_t columns = tensor().columns;
    std::vector<float> values = dice.normal(all_.rows * columns);
    for (std::size_t j = 0; j < columns; ++j) {
      const bool is_live = dice.chance(live_columns);
      for (std::size_t i = 0; i < all_.rows; ++i) {
        if (!is_live || !dice.chance(density)) values[i * columns + j] = 0;
      }
    }
    assign(tensor(), values);
  }

  void draw_any(Dice& dice) const {
    constexpr std::array<float, 6> shares{1, 1, 0.5F, 0.5F, 0.1F, 0.004F};
    const float density = shares.at(dice.below(shares.size()));
    draw(dice, density, shares.at(dice.below(shares.size() - 1)));
  }

  bool keeps_its_margin() const {
    const auto margin = values_of(all_.slice_columns({tensor().columns, all_.columns}));
    return std::ranges::all_of(margin, [](double value) { return value == kFiller; });
  }

 private:
  static constexpr float kFiller = 77;
  std::vector<float> storage_;
  Tensor all_;
};

std::vector<double> reference(const kernels::Product& p, std::size_t depth) {
  const auto a = values_of(p.a);
  const auto b = values_of(p.b);
  const auto bias = values_of(p.bias);
  std::vector<double> c;
  for (std::size_t i = 0; i < p.c.rows; ++i) {
    for (std::size_t j = 0; j < p.c.columns; ++j) {
      double sum = bias.empty() ? 0 : bias[j];
      for (std::size_t k = 0; k < depth; ++k) {
        sum += a[p.transpose_a ? k * p.c.rows + i : i * depth + k] *
               b[p.transpose_b ? j * depth + k : k * p.c.columns + j];
      }
      c.push_back(p.relu ? std::max(sum, 0.0) : sum);
    }
  }
  return c;
}

/// Returns the product's result, with the expected values in place of the zeros that its mask
/// allows.
std::vector<double> result_of(const kernels::Product& product,
                              const std::vector<double>& expected) {
  std::vector<double> result = values_of(product.c);
  const std::vector<double> mask = values_of(product.mask);
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] == 0 && result[i] == 0) result[i] = expected[i];
  }
  return result;
}

/// Returns random rows, depth and columns. Some seeds give a thin, a tall or a deep product.
std::array<std::size_t, 3> draw_sizes(std::uint64_t seed, Dice& dice) {
  const std::size_t most = seed % 5 == 0 ? 9 : 230;
  return {seed % 31 == 1 ? 1100 : 1 + dice.below(most),
          seed % 7 == 1 ? 513 + seed : 1 + dice.below(most), 1 + dice.below(most)};
}

void make_it_add(kernels::Product& product, std::vector<double>& expected, Dice& dice) {
  product.adds = true;
  assign(product.c, dice.normal(expected.size()));
  std::ranges::transform(expected, values_of(product.c), expected.begin(), std::plus());
}

}  // namespace

TEST_CASE("products match a plain loop, dense or mostly zero", "[kernels]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  kernels::CpuMultiplier multiplier;
  for (std::uint64_t seed = 0; seed < (precision == Precision::fp32 ? 180 : 90);
       seed += kThinning) {
    Dice dice(seed);
    set_thread_count(static_cast<int>(1 + dice.below(3)));
    const auto [rows, depth, columns] = draw_sizes(seed, dice);
    // The seeds cycle through a layer's products: its output, and its weight and input gradients.
    const bool is_forward = seed % 3 == 0;
    const bool transpose_a = seed % 3 == 1;
    const bool transpose_b = seed % 3 == 2;
    CAPTURE(name_of(precision), seed, rows, depth, columns);

    const Matrix a(transpose_a ? depth : rows, transpose_a ? rows : depth, precision);
    const Matrix b(transpose_b ? columns : depth, transpose_b ? depth : columns, precision);
    const Matrix c(rows, columns, transpose_a ? Precision::fp32 : precision);
    const Matrix bias(1, columns, precision);
    const Matrix mask(rows, columns, precision);
    for (const Matrix* matrix : {&a, &b, &bias, &mask}) matrix->draw_any(dice);
    kernels::Product product{a.tensor(), b.tensor(), c.tensor(), transpose_a, transpose_b};
    if (is_forward && dice.chance(0.7F)) product.bias = bias.tensor();
    if (transpose_b && dice.chance(0.7F)) product.mask = mask.tensor();
    product.relu = is_forward && dice.chance(0.5);
    std::vector<double> expected = reference(product, depth);
    if (transpose_a && dice.chance(0.5)) make_it_add(product, expected, dice);

    multiplier.run(product);
    const std::vector<double> actual = result_of(product, expected);
    const double of_wide_result = precision == Precision::fp32 ? 1e-5 : 1e-3;
    REQUIRE(relative_error(actual, expected) <
            (c.tensor().precision == Precision::fp32 ? of_wide_result : 1e-2));
    REQUIRE(c.keeps_its_margin());
  }
}

TEST_CASE("bf16 products of parallel vectors do not overflow, at any magnitude", "[kernels]") {
  const float magnitude = GENERATE(0x1p-40F, 1.0F, 0x1p40F);
  const std::size_t depth = GENERATE(1, 256, 1000);
  const Matrix a(5, depth, Precision::bf16);
  const Matrix b(depth, 40, Precision::bf16);
  const Matrix c(5, 40, Precision::fp32);
  assign(a.tensor(), std::vector(5 * depth, -magnitude));
  assign(b.tensor(), std::vector(40 * depth, 3.0F));
  kernels::CpuMultiplier().run({a.tensor(), b.tensor(), c.tensor()});
  CHECK(relative_error(values_of(c.tensor()), std::vector(200, -3.0 * magnitude * double(depth))) <
        1e-3);
}

TEST_CASE("a bf16 weight gradient is the same however the batch is divided", "[kernels]") {
  // Values of similar size become 16-bit integers without rounding, whichever others share their
  // run.
  constexpr std::size_t examples = 300;
  constexpr std::size_t width = 40;
  const Matrix inputs(examples, width, Precision::bf16);
  const Matrix gradients(examples, width, Precision::bf16);
  Dice dice(0);
  for (const Matrix* matrix : {&inputs, &gradients}) {
    std::vector<float> values = dice.normal(examples * width);
    for (float& value : values) value += std::copysign(0.5F, value);
    assign(matrix->tensor(), values);
  }
  const auto summed_over = [&](std::size_t shares) {
    const Matrix sum(width, width, Precision::fp32);
    assign(sum.tensor(), std::vector(width * width, 0.0F));
    for (std::size_t share = 0; share < shares; ++share) {
      const Range rows = Range{0, examples}.share(share, shares);
      kernels::CpuMultiplier().run({.a = inputs.tensor().slice_rows(rows),
                                    .b = gradients.tensor().slice_rows(rows),
                                    .c = sum.tensor(),
                                    .transpose_a = true,
                                    .adds = true});
    }
    return values_of(sum.tensor());
  };
  for (const std::size_t shares : {3, 5})
    CHECK(relative_error(summed_over(shares), summed_over(1)) < 5e-6);
}

TEST_CASE("a NaN among zeros reaches the result", "[kernels]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const Matrix a(200, 100, precision);
  const Matrix b(100, 80, precision);
  const Matrix c(200, 80, Precision::fp32);
  Dice dice(0);
  a.draw(dice, 0.1F, 1);
  assign(a.tensor().slice_rows({7, 8}).slice_columns({9, 10}), std::array{std::nan("")});
  kernels::CpuMultiplier().run({a.tensor(), b.tensor(), c.tensor()});
  CHECK(std::isnan(c.tensor().as<float>()(7, 79)));
}

}  // namespace rondo::test
