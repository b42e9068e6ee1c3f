// Products of bf16 matrices on AVX2, which has no bf16 but multiplies 16-bit integers in pairs.
//
// Each row of the left factor and each column of the right one is cut into runs of 256. A run is
// scaled to a length of 32,000 and rounded to integers; by Cauchy-Schwarz, the dot product of two
// such runs cannot overflow 32 bits. The runs' products are scaled back and added in fp32.
//
// Rounding adds an error of about 1e-4 of a run's root mean square to each value, a tenth of what
// bf16 does to a value of that size. Values far smaller than the rest of their run lose more.
#pragma once

#include <cstdint>
#include <vector>

#include "rondo/core/buffer.hpp"
#include "rondo/kernels/matmul.hpp"

namespace rondo::kernels {

/// Needs AVX2 and FMA.
class FixedMultiplier {
 public:
  /// On the calling thread's team. The factors are bf16; the bias and the result are fp32.
  void run(const Product& product);

  /// Runs as integers, two to a word, and what to multiply each run by.
  struct Packed {
    static constexpr std::size_t kPanel = 32;  ///< Runs that the kernel takes together.

    /// The words from one panel, run or pair to the next.
    struct Layout {
      std::size_t panel, run, pair;

      std::size_t place(std::size_t of_run, std::size_t of_pair) const {
        return of_run / kPanel * panel + of_run % kPanel * run + of_pair * pair;
      }
    };

    Layout layout{};
    Buffer<std::int32_t> pairs;
    Buffer<float> scales;
  };
  struct Workspace {
    Packed left;
    Packed right;
    Packed unturned;
  };

 private:
  std::vector<Workspace> workspaces_;  // One a thread.
};

}  // namespace rondo::kernels
