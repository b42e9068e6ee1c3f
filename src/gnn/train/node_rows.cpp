#include "gnn/train/node_rows.hpp"

#include <numeric>

#include "kernels/elementwise.hpp"

namespace rondo::gnn {

NodeRows::NodeRows(const Storage& storage, std::size_t width)
    : world_(storage.file().cluster().world), width_(width) {
  if (storage.budget()) on_disk_.emplace(storage.scratch_folder());
}

void NodeRows::add(std::span<const NodeId> nodes, const Tensor& rows) {
  nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
  Buffer<float> values;
  kernels::convert(rows, Tensor::of(matrix_in(values, rows.rows, width_)));
  if (on_disk_) return on_disk_->append(values.span());
  in_memory_.insert(in_memory_.end(), values.begin(), values.end());
}

void NodeRows::finish() {
  places_.resize(nodes_.size());
  std::iota(places_.begin(), places_.end(), 0);
  if (!std::ranges::is_sorted(nodes_))
    std::ranges::sort(places_, {}, [&](std::uint32_t place) { return nodes_[place]; });
}

std::optional<std::uint32_t> NodeRows::place_of(NodeId node) const {
  const auto found = std::ranges::lower_bound(places_, node, {},
                                              [&](std::uint32_t place) { return nodes_[place]; });
  if (found == places_.end() || nodes_[*found] != node) return std::nullopt;
  return *found;
}

MatrixView<const float> NodeRows::read(Range places, Buffer<float>& storage) const {
  if (!on_disk_) return {in_memory_.data() + places.begin * width_, places.size(), width_};
  const MatrixView<float> rows = matrix_in(storage, places.size(), width_);
  on_disk_->read(places.begin * width_, storage.span());
  return rows;
}

MatrixView<float> NodeRows::fetch(std::span<const NodeId> nodes, Buffer<float>& storage) const {
  const MatrixView<float> rows = matrix_in(storage, nodes.size(), width_);
  std::ranges::fill(storage, 0.0F);
  Buffer<float> row;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const std::optional<std::uint32_t> place = place_of(nodes[i]))
      std::copy_n(read({*place, *place + 1}, row).data, width_, rows.row(i));
  }
  world_.all_reduce(storage.span(), comm::ReduceOp::sum);
  return rows;
}

}  // namespace rondo::gnn
