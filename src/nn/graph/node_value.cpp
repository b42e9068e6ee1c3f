#include "nn/graph/node_value.hpp"

namespace rondo::nn {

Tensor NodeValue::allocate(std::size_t rows, std::size_t padding) {
  borrow({tensor_in(storage_, precision_, round_up(rows + spare_rows_, padding), columns_)
              .slice_rows({0, rows})});
  return rows_.table;
}

Tensor NodeValue::append_spare() {
  rows_.count = rows_.table.rows += spare_rows_;
  return rows_.table.slice_rows({rows_.count - spare_rows_, rows_.count});
}

void NodeValue::borrow(const IndexedRows& rows) {
  rows_ = rows;
  part_count_ = 0;
}

void NodeValue::add_gradient(const Edges& edges, const Tensor& gradient) {
  if (!wants_gradient_) return;
  if (part_count_ == parts_.size()) parts_.push_back({Edges(*device_), {}});
  Part& part = parts_[part_count_++];
  part.reversed.assign_reverse(edges, rows_);
  part.gradient = gradient;
}

void NodeValue::read_gradient(Range rows, MatrixView<float> gradient) const {
  if (part_count_ == 0) device_->fill_zero(Tensor::of(gradient));
  for (std::size_t i = 0; i < part_count_; ++i) {
    device_->aggregate(parts_[i].reversed.view(), rows, {parts_[i].gradient}, gradient,
                       i == 0 ? kernels::Store::overwrite : kernels::Store::add);
  }
}

}  // namespace rondo::nn
