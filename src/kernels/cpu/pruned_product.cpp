// Products of bf16 matrices without their all-zero columns. In a trained network, many ReLU units
// output zero for a whole batch: two in five, in the later layers of the default click model. Their
// columns are zero in the activations and in the gradients alike. The other, "live" columns are
// gathered into smaller matrices, and their product is scattered into the result.
#ifdef __x86_64__

#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include <immintrin.h>

#include "core/parallel.hpp"
#include "kernels/cpu/special_products.hpp"
#include "kernels/elementwise.hpp"

#define RONDO_AVX512 [[gnu::target("avx512f,avx512bw,popcnt")]]

namespace rondo::kernels {
namespace {

constexpr std::size_t kBlockColumns = 32;  // A vector holds this many bf16 values.

/// Says which of 32 consecutive columns are live, and holds the permutations that move them.
struct ColumnBlock {
  std::uint32_t mask = 0;    ///< Has a bit for each live column.
  std::uint32_t inside = 0;  ///< Has a bit for each column that lies within the matrix.
  std::array<std::uint16_t, kBlockColumns> sources{};  ///< Entry i is the i-th live column.
  std::array<std::uint16_t, kBlockColumns> places{};   ///< This is the inverse of `sources`.
};

/// Sets the bit of each column of `matrix` that holds a non-zero. Several threads may mark the same
/// blocks at once.
RONDO_AVX512 void mark_non_zeros(MatrixView<const BFloat16> matrix, std::span<ColumnBlock> blocks) {
  constexpr std::size_t rows_at_once = 32;
  for (std::size_t first = 0; first < matrix.rows; first += rows_at_once) {
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      const std::atomic_ref mask(blocks[b].mask);
      const std::uint32_t unknown = blocks[b].inside & ~mask.load(std::memory_order_relaxed);
      if (unknown == 0) continue;
      __m512i bits = _mm512_setzero_si512();
      for (std::size_t i = first; i < std::min(first + rows_at_once, matrix.rows); ++i)
        bits |= _mm512_maskz_loadu_epi16(unknown, &matrix(i, b * kBlockColumns));
      const std::uint32_t found = _mm512_test_epi16_mask(bits, _mm512_set1_epi16(0x7FFF));
      if (found != 0) mask.fetch_or(found, std::memory_order_relaxed);
    }
  }
}

RONDO_AVX512 void gather_columns(std::span<const ColumnBlock> blocks, const BFloat16* whole,
                                 BFloat16* live) {
  for (const ColumnBlock& block : blocks) {
    _mm512_storeu_si512(live,
                        _mm512_permutexvar_epi16(_mm512_loadu_si512(block.sources.data()),
                                                 _mm512_maskz_loadu_epi16(block.inside, whole)));
    whole += kBlockColumns;
    live += std::popcount(block.mask);
  }
}

RONDO_AVX512 void scatter_columns(std::span<const ColumnBlock> blocks, const BFloat16* live,
                                  BFloat16* whole) {
  for (const ColumnBlock& block : blocks) {
    _mm512_mask_storeu_epi16(
        whole, block.inside,
        _mm512_maskz_permutexvar_epi16(block.mask, _mm512_loadu_si512(block.places.data()),
                                       _mm512_loadu_si512(live)));
    whole += kBlockColumns;
    live += std::popcount(block.mask);
  }
}

RONDO_AVX512 void scatter_columns(std::span<const ColumnBlock> blocks, const float* live,
                                  float* whole) {
  for (const ColumnBlock& block : blocks) {
    for (const unsigned half : {0U, 16U}) {
      const auto mask = static_cast<__mmask16>(block.mask >> half);
      _mm512_mask_storeu_ps(whole + half, static_cast<__mmask16>(block.inside >> half),
                            _mm512_maskz_expand_ps(mask, _mm512_loadu_ps(live)));
      live += std::popcount(mask);
    }
    whole += kBlockColumns;
  }
}

/// The subset of one dimension of a product that is kept. It starts as the whole dimension.
class LiveColumns {
 public:
  explicit LiveColumns(std::size_t columns) : columns_(columns), count_(columns) {}

  // These three drop the columns that are all zeros in a bf16 matrix, unless they are under a sixth
  // of it, which would not repay the copies. A multiple of 32 columns is kept, with some empty ones
  // if necessary, so that oneDNN has few shapes to compile.

  /// Looks at the first few rows, which are enough to show that a matrix is dense.
  void begin_search(const Tensor& matrix);
  /// Looks at one thread's share of the other rows.
  void search(std::size_t thread, std::size_t threads) {
    mark_non_zeros(unseen_.slice_rows(Range{0, unseen_.rows}.share(thread, threads)), blocks_);
  }
  void end_search();
  std::size_t unseen_rows() const { return unseen_.rows; }

  std::size_t count() const { return count_; }
  bool are_all() const { return count_ == columns_; }
  bool contains(std::size_t column) const {
    return are_all() || (blocks_[column / kBlockColumns].mask >> column % kBlockColumns & 1U) != 0;
  }

  /// Returns a [rows × count()] matrix in `storage`. Its rows are padded, because `gather` and
  /// `scatter` move whole vectors.
  Tensor matrix_in(Buffer<std::byte>& storage, Precision precision, std::size_t rows) const {
    return tensor_in(storage, precision, rows, round_up(count_, kBlockColumns) + kBlockColumns)
        .slice_columns({0, count_});
  }

  /// Copies the live columns of the bf16 row `whole` to `live`.
  void gather(const void* whole, void* live) const {
    if (are_all()) return void(std::memcpy(live, whole, columns_ * sizeof(BFloat16)));
    gather_columns(blocks_, static_cast<const BFloat16*>(whole), static_cast<BFloat16*>(live));
  }

  /// Copies the row `live` to the live columns of `whole`, and zeroes the others.
  void scatter(const void* live, void* whole, Precision precision) const {
    if (are_all()) return void(std::memcpy(whole, live, columns_ * size_of(precision)));
    if (precision == Precision::fp32)
      return scatter_columns(blocks_, static_cast<const float*>(live), static_cast<float*>(whole));
    scatter_columns(blocks_, static_cast<const BFloat16*>(live), static_cast<BFloat16*>(whole));
  }

 private:
  std::size_t count_live() const {
    std::size_t count = 0;
    for (const ColumnBlock& block : blocks_) count += std::popcount(block.mask);
    return round_up(std::max<std::size_t>(count, 1), kBlockColumns);
  }

  bool are_too_many() const { return 6 * count_live() > 5 * columns_; }

  std::size_t columns_;
  std::size_t count_;
  MatrixView<const BFloat16> unseen_;
  std::vector<ColumnBlock> blocks_;
};

void LiveColumns::begin_search(const Tensor& matrix) {
  blocks_.resize(ceil_div(columns_, kBlockColumns));
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b].inside =
        ~0U >> (kBlockColumns - std::min(kBlockColumns, columns_ - b * kBlockColumns));
  }
  const MatrixView<const BFloat16> values = matrix.as<const BFloat16>();
  const std::size_t few = std::min<std::size_t>(values.rows, 24);
  mark_non_zeros(values.slice_rows({0, few}), blocks_);
  if (!are_too_many()) unseen_ = values.slice_rows({few, values.rows});
}

void LiveColumns::end_search() {
  if (blocks_.empty() || are_too_many()) return;
  // Empty columns fill up the count, and then each block gets its permutations.
  std::size_t spare = count_ = count_live();
  for (const ColumnBlock& block : blocks_) spare -= std::popcount(block.mask);
  for (ColumnBlock& block : blocks_) {
    for (; spare > 0 && block.mask != block.inside; --spare) block.mask |= block.mask + 1;
    std::uint16_t place = 0;
    for (std::uint16_t column = 0; column < kBlockColumns; ++column) {
      block.sources[place] = column;
      block.places[column] = place;
      place = static_cast<std::uint16_t>(place + (block.mask >> column & 1U));
    }
  }
}

/// Calls `body(thread, threads)` on as many threads as this many rows can keep busy.
template <class Body>
void share_rows(std::size_t rows, const Body& body) {
  const std::size_t threads = std::min(thread_count(), rows / (2 * kRowGrain));
  if (threads <= 1) return body(0, 1);
  on_threads(threads, [&](std::size_t thread) { body(thread, threads); });
}

/// Holds a matrix, and a copy of its live rows (`down`) and columns (`across`). If those are all of
/// it, `live` is the matrix itself.
struct Pruned {
  Pruned(const Tensor& matrix, const LiveColumns& rows, const LiveColumns& columns,
         Buffer<std::byte>& storage)
      : whole(matrix),
        down(rows),
        across(columns),
        copied_rows(down.are_all() && across.are_all() ? 0 : whole.rows),
        live(copied_rows == 0 ? whole : across.matrix_in(storage, whole.precision, down.count())) {}

  /// Calls `visit(row, place)` for one thread's share of the rows. Both arguments are ranges of one
  /// row: `place` is where the row goes among the live ones.
  template <class Visit>
  void for_each_row(std::size_t thread, std::size_t threads, const Visit& visit) const {
    const Range share = Range{0, copied_rows}.share(thread, threads);
    std::size_t place = 0;
    for (std::size_t row = 0; row < share.end; place += down.contains(row++) ? 1 : 0) {
      if (row >= share.begin) visit(Range{row, row + 1}, Range{place, place + 1});
    }
  }

  void gather(std::size_t thread, std::size_t threads) const {
    for_each_row(thread, threads, [&](Range row, Range place) {
      if (down.contains(row.begin))
        across.gather(whole.slice_rows(row).data, live.slice_rows(place).data);
    });
  }

  void scatter(std::size_t thread, std::size_t threads) const {
    for_each_row(thread, threads, [&](Range row, Range place) {
      if (!down.contains(row.begin)) return fill_zero(whole.slice_rows(row));
      across.scatter(live.slice_rows(place).data, whole.slice_rows(row).data, whole.precision);
    });
  }

  Tensor whole;
  const LiveColumns& down;
  const LiveColumns& across;
  std::size_t copied_rows;
  Tensor live;
};

}  // namespace

void multiply_pruned(const Product& product, PrunedWorkspace& space,
                     const std::function<void(const Product&)>& multiply) {
  // The product is c[rows × columns] = a[rows × depth] · b[depth × columns].
  LiveColumns rows(product.c.rows);
  LiveColumns depth(product.transpose_a ? product.a.rows : product.a.columns);
  LiveColumns columns(product.c.columns);
  // What is left out of the result becomes zero, which is wrong with a bias or an earlier value.
  const bool is_plain = product.bias.data == nullptr && !product.adds;
  LiveColumns& of_a = product.transpose_a ? rows : depth;
  if (is_plain || !product.transpose_a) of_a.begin_search(product.a);
  if (is_plain && product.mask.data != nullptr) {
    columns.begin_search(product.mask);
  } else if (is_plain && !product.transpose_b) {
    columns.begin_search(product.b);
  }
  // Both factors are searched in one parallel region, and copied in another, to save barriers.
  share_rows(of_a.unseen_rows() + columns.unseen_rows(),
             [&](std::size_t thread, std::size_t threads) {
               of_a.search(thread, threads);
               columns.search(thread, threads);
             });
  of_a.end_search();
  columns.end_search();

  const Pruned a = product.transpose_a ? Pruned(product.a, depth, rows, space.a)
                                       : Pruned(product.a, rows, depth, space.a);
  const Pruned b = product.transpose_b ? Pruned(product.b, columns, depth, space.b)
                                       : Pruned(product.b, depth, columns, space.b);
  const Pruned c(product.c, rows, columns, space.c);
  share_rows(a.copied_rows + b.copied_rows, [&](std::size_t thread, std::size_t threads) {
    a.gather(thread, threads);
    b.gather(thread, threads);
  });
  Product live = product;
  live.a = a.live;
  live.b = b.live;
  live.c = c.live;
  if (c.copied_rows > 0) live.mask = {};
  multiply(live);
  share_rows(c.copied_rows,
             [&](std::size_t thread, std::size_t threads) { c.scatter(thread, threads); });
}

}  // namespace rondo::kernels

#endif
