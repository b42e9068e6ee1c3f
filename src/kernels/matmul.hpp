// Matrix products, on oneDNN. Rondo's own kernels take those in bf16 where 16-bit integers are
// faster, and those in fp32 that have few rows or a mostly zero factor.
#pragma once

#include <memory>
#include <string_view>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// How this processor multiplies bf16, from the worst way to the best.
enum class Bf16Support {
  widened,      ///< In fp32, which is slower than to use that throughout.
  fixed_point,  ///< In 16-bit integers, with AVX2. It beats fp32 unless a factor is mostly zeros.
  wide_fixed_point,  ///< The same with AVX-512 VNNI.
  native,            ///< With AMX, or AMD's AVX512_BF16.
};
Bf16Support bf16_support();

/// The widest instruction set in use, for the log.
std::string_view instruction_set();

/// c = activation(a · b + bias), with sums in fp32.
struct Product {
  Tensor a{};
  Tensor b{};  ///< In the precision of `a`.
  Tensor c{};
  bool transpose_a = false;
  bool transpose_b = false;
  Tensor bias{};  ///< One row in the precision of `a`, or none.
  bool relu = false;
  /// Shaped like `c`, or none. Where it is zero, `c` may be left zero too.
  Tensor mask{};
  /// Whether the product is added to `c`, which is then fp32, and takes no bias or ReLU.
  bool adds = false;
};

/// Runs products on the calling thread's team, and keeps a primitive for each shape that it met.
/// Each thread that calls needs its own.
class Multiplier {
 public:
  Multiplier();
  Multiplier(Multiplier&&) noexcept;
  ~Multiplier();

  void run(const Product& product);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rondo::kernels
