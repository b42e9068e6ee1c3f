// Matrix products, on oneDNN. With AVX2, those with a mostly zero factor skip the zeros instead.
#pragma once

#include <memory>
#include <string_view>

#include "rondo/core/matrix_view.hpp"

namespace rondo::kernels {

/// Whether the processor multiplies bf16 itself (AVX512_BF16 or AMX). Elsewhere bf16 products are
/// emulated: they round as the native ones do, and are slower than fp32.
bool has_native_bf16();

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
