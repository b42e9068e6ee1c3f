#pragma once

#include "kernels/matmul.hpp"

namespace rondo::kernels {

/// Up to so many rows, reading the right factor once a row beats packing it.
inline constexpr std::size_t kThinRows = 8;

/// An fp32 product without transposes, a row at a time on the calling thread. It skips the left
/// factor's zeros.
void multiply_thin(const Product& product);

}  // namespace rondo::kernels
