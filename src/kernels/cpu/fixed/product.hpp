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

/// A thread's.
struct Workspace {
  Packed left;
  Packed right;
  Packed unturned;
  Buffer<float> partial_sums;
  Buffer<float> bias;
};

// Each computes these rows of a product of bf16 factors, on the calling thread.
void multiply_with_avx2(const Product& product, Range rows, Workspace& space);
void multiply_with_avx512_vnni(const Product& product, Range rows, Workspace& space);

}  // namespace rondo::kernels::fixed
