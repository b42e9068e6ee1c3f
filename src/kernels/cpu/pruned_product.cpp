#include "kernels/cpu/pruned_product.hpp"

#ifdef __x86_64__

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::kernels {
namespace {

/// Calls `visit(row, place)` for each of so many rows. Its place counts the live ones before it.
template <class Visit>
void for_each_row(const LiveColumns& rows, std::size_t count, const Visit& visit) {
  parallel_for(count, 2 * kRowGrain, [&](Range range) {
    std::size_t place = 0;
    for (std::size_t row = 0; row < range.end; place += rows.contains(row++) ? 1 : 0) {
      if (row >= range.begin) visit(Range{row, row + 1}, Range{place, place + 1});
    }
  });
}

Tensor pruned(const Tensor& whole, const LiveColumns& rows, const LiveColumns& columns,
              Buffer<std::byte>& storage) {
  if (rows.are_all() && columns.are_all()) return whole;
  const Tensor live = columns.matrix_in(storage, whole.precision, rows.count());
  for_each_row(rows, whole.rows, [&](Range row, Range place) {
    if (rows.contains(row.begin))
      columns.gather(whole.slice_rows(row).data, live.slice_rows(place).data);
  });
  return live;
}

}  // namespace

void Pruner::run(const Product& product, const std::function<void(const Product&)>& multiply) {
  const bool is_plain = product.bias.data == nullptr && !product.adds;
  rows_.take_all(product.c.rows);
  depth_.take_all(product.transpose_a ? product.a.rows : product.a.columns);
  columns_.take_all(product.c.columns);
  if (!product.transpose_a) {
    depth_.find(product.a);
  } else if (is_plain) {
    rows_.find(product.a);
  }
  if (is_plain && product.mask.data != nullptr) {
    columns_.find(product.mask);
  } else if (is_plain && !product.transpose_b) {
    columns_.find(product.b);
  }

  Product live = product;
  live.a = product.transpose_a ? pruned(product.a, depth_, rows_, a_)
                               : pruned(product.a, rows_, depth_, a_);
  live.b = product.transpose_b ? pruned(product.b, columns_, depth_, b_)
                               : pruned(product.b, depth_, columns_, b_);
  if (rows_.are_all() && columns_.are_all()) return multiply(live);
  live.c = columns_.matrix_in(c_, product.c.precision, rows_.count());
  live.mask = {};
  multiply(live);
  for_each_row(rows_, product.c.rows, [&](Range row, Range place) {
    if (!rows_.contains(row.begin)) return fill_zero(product.c.slice_rows(row));
    columns_.scatter(live.c.slice_rows(place).data, product.c.slice_rows(row).data,
                     product.c.precision);
  });
}

}  // namespace rondo::kernels

#else

void rondo::kernels::Pruner::run(const Product& product,
                                 const std::function<void(const Product&)>& multiply) {
  multiply(product);
}

#endif
