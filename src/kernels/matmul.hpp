// Matrix products. The CPU's run on oneDNN, except where one of Rondo's own kernels is faster: bf16
// in 16-bit integers, and fp32 with few rows or with a factor that is mostly zeros.
#pragma once

#include <memory>
#include <string_view>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// The ways in which a processor can multiply bf16, from the slowest to the fastest.
enum class Bf16Support {
  widened,           ///< It converts to fp32, which is slower than using fp32 throughout.
  fixed_point,       ///< It uses 16-bit integers on AVX2, which beats fp32 on dense factors.
  wide_fixed_point,  ///< It uses 16-bit integers on AVX-512 VNNI.
  native,            ///< It has AMX, or AMD's AVX512_BF16.
};
Bf16Support bf16_support();

/// Returns the name of the widest instruction set in use, for the log.
std::string_view instruction_set();

/// Describes c = activation(a · b + bias). The sums are taken in fp32, and only `c` is written.
struct Product {
  Tensor a{};  ///< [m × k], or [k × m] with `transpose_a`.
  Tensor b{};  ///< [k × n], or [n × k] with `transpose_b`, in the precision of `a`.
  Tensor c{};  ///< [m × n]
  bool transpose_a = false;
  bool transpose_b = false;
  Tensor bias{};  ///< [1 × n] in the precision of `a`, or absent.
  bool relu = false;
  /// [m × n], or absent. The caller will ignore `c` wherever this is zero, as a ReLU's backward
  /// pass does, so a kernel may write zeros there instead of the product.
  Tensor mask{};
  /// Whether the product is added to `c`. If so, `c` must be fp32, with no bias and no ReLU.
  bool adds = false;
};

/// Runs products on a device. It may keep state between them, so each calling thread needs its own.
class Multiplier {
 public:
  virtual ~Multiplier() = default;

  virtual void run(const Product& product) = 0;
};

/// Runs products on the calling thread's OpenMP team. It keeps scratch memory, and oneDNN's
/// compiled code for each shape that it has met.
class CpuMultiplier final : public Multiplier {
 public:
  CpuMultiplier();
  ~CpuMultiplier() override;

  void run(const Product& product) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rondo::kernels
