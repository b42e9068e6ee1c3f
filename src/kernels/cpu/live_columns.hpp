// The columns of a bf16 matrix that are not all zeros, and moves that leave the others out. Needs
// AVX-512.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/buffer.hpp"

namespace rondo::kernels {

class LiveColumns {
 public:
  /// Their number is rounded up to a multiple of this, with some of the others, so that few shapes
  /// arise.
  static constexpr std::size_t kBlock = 32;

  /// All of them, unless enough are empty to pay for leaving them out.
  void find(const Tensor& matrix);
  void take_all(std::size_t columns);

  std::size_t count() const { return count_; }
  bool are_all() const { return count_ == columns_; }
  bool contains(std::size_t column) const {
    return are_all() || (blocks_[column / kBlock].mask >> column % kBlock & 1U) != 0;
  }

  /// Room for rows of the live columns, with the slack that the next two need.
  Tensor matrix_in(Buffer<std::byte>& storage, Precision precision, std::size_t rows) const;
  /// One bf16 row.
  void gather(const void* whole, void* live) const;
  /// One row, with zeros in the other columns.
  void scatter(const void* live, void* whole, Precision precision) const;

  struct Block {
    std::uint32_t mask = 0;
    std::uint32_t inside = 0;                     ///< The columns that the matrix has.
    std::array<std::uint16_t, kBlock> sources{};  ///< Of its live columns.
    std::array<std::uint16_t, kBlock> places{};   ///< Of its columns, among those.
  };

 private:
  std::size_t count_live() const;

  std::size_t columns_ = 0;
  std::size_t count_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace rondo::kernels
