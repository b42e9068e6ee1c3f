#include "ctr/data/column_shuffler.hpp"

#include <algorithm>

namespace rondo::ctr {
namespace {

/// A window has at most this many bytes of rows, over all ranks.
constexpr std::size_t kShuffledBytes = std::size_t{32} << 20U;

}  // namespace

ColumnShuffler::ColumnShuffler(const ClickLog& log, const table::Transform& transform,
                               table::Column column, std::size_t batch_size)
    : transform_(transform),
      column_(std::move(column)),
      reader_(log, {batch_size, kShuffledBytes / log.row_bytes(), Random(0)}) {}

void ColumnShuffler::apply(std::size_t step, Batch& batch) {
  reader_.read(step, others_);
  const Range numbers = transform_.numbers_of(column_);
  for (std::size_t i = 0; i < batch.size() && !numbers.empty(); ++i) {
    const std::size_t first = i * batch.floats_per_row + numbers.begin;
    std::copy_n(&others_.floats[first], numbers.size(), &batch.floats[first]);
  }
  const std::size_t singles = transform_.shape().singles;
  for (std::size_t field = 0; field < singles; ++field) {
    if (transform_.fields()[field].column != column_) continue;
    for (std::size_t place = field; place < batch.size() * singles; place += singles)
      batch.ids[place] = others_.ids[place];
  }
  if (column_.kind == table::Kind::bag) replace_bag(column_.slot, batch);
}

void ColumnShuffler::replace_bag(std::size_t bag, Batch& batch) const {
  std::vector<RowId> ids(batch.ids.begin(), batch.ids.begin() + batch.bag_offsets.front());
  std::vector<std::size_t> offsets{ids.size()};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    for (std::size_t each = 0; each < batch.bags_per_row; ++each) {
      const std::span<const RowId> values = (each == bag ? others_ : batch).bag(i, each);
      ids.insert(ids.end(), values.begin(), values.end());
      offsets.push_back(ids.size());
    }
  }
  batch.ids.reset(ids.size());
  std::ranges::copy(ids, batch.ids.begin());
  batch.bag_offsets = std::move(offsets);
}

}  // namespace rondo::ctr
