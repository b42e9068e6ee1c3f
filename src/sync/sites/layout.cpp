#include "sync/sites/layout.hpp"

namespace rondo::sync {

void LocalUpdate::Rows::add_to(store::ShardedTable& table, float factor) const {
  constexpr std::size_t look_ahead = 8;
  const MatrixView<float> weights = table.own_weights();
  for (std::size_t i = 0; i < slots.size(); ++i) {
    __builtin_prefetch(weights.row(slots[std::min(i + look_ahead, slots.size() - 1)]));
    for (std::size_t j = 0; j < width; ++j) weights(slots[i], j) += factor * values[i * width + j];
  }
}

void LocalUpdate::keep_dense_of(const LocalUpdate& outcome) {
  if (outcome.dense_ids.empty()) return;
  std::vector<float> kept(dense.size());
  for (const RowId id : outcome.dense_ids) kept[id] = dense[id];
  dense = std::move(kept);
}

std::vector<PartShape> Layout::parts() const {
  std::vector<PartShape> shapes{{dense, 1}};
  for (const store::ShardedTable* table : tables)
    shapes.push_back({table->shape().rows, table->shape().width});
  return shapes;
}

LocalUpdate Layout::decode(const Bytes& message, const Codec& codec) const {
  LocalUpdate result{std::vector<float>(dense), {}, {}};
  for (const store::ShardedTable* table : tables)
    result.tables.push_back({{}, {}, table->shape().width});
  for_each_update(message, parts(), codec, [&](SparseUpdate& update) {
    if (update.part == SparseUpdate::kDense) {
      for (std::size_t row = 0; row < update.rows(); ++row)
        result.dense[update.id(row)] = update.values[row];
      result.dense_ids = std::move(update.ids);
      return;
    }
    const store::ShardedTable& table = *tables[update.part - 1];
    LocalUpdate::Rows& rows = result.tables[update.part - 1];
    for (std::size_t row = 0; row < update.rows(); ++row) {
      if (!table.owns(update.id(row))) continue;
      rows.slots.push_back(table.slot_of(update.id(row)));
      const float* const first = &update.values[row * update.width];
      rows.values.insert(rows.values.end(), first, first + update.width);
    }
  });
  return result;
}

}  // namespace rondo::sync
