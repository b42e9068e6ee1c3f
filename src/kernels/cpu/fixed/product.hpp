// Products of bf16 matrices in 16-bit integers, for processors that multiply those twice as fast as
// floats and have no faster bf16.
//
// Each row of the left factor and each column of the right one is cut into runs of up to 512. A run
// is scaled to a length between 16,000 and 32,000, and rounded to integers; by Cauchy-Schwarz, the
// dot product of two such runs cannot overflow 32 bits. The runs' products are scaled back and
// added in fp32.
//
// Which values share a run depends on how a batch is divided among ranks and threads. To keep that
// from mattering, the scale is a power of two. A bf16 value has 8 significant bits, so it then
// becomes an integer without any rounding, unless it is far smaller than the rest of its run. Such
// a value is off by at most 1/32,000 of the run's length.
#pragma once

#include <cstdint>

#include "core/buffer.hpp"
#include "kernels/matmul.hpp"

namespace rondo::kernels::fixed {

/// Holds runs as 16-bit integers, a pair in each 32-bit word, and the scale that restores each run.
struct Packed {
  static constexpr std::size_t kPanel = 32;  ///< The kernel takes this many runs together.

  /// Holds the distances, in words, from one panel, run or pair to the next.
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

/// The scratch memory of one thread.
struct Workspace {
  Packed left;
  Packed right;
  Packed right_by_rows;  ///< Holds a transposed right factor before it is cut into panels.
  Buffer<float> partial_sums;
  Buffer<float> bias;
};

/// Computes `rows` of the result of a product of bf16 factors, on the calling thread.
using MultiplyRows = void(const Product& product, Range rows, Workspace& space);

namespace avx2 {
MultiplyRows multiply_rows;
}
namespace avx512 {
MultiplyRows multiply_rows;  // This one needs VNNI too.
}

}  // namespace rondo::kernels::fixed
