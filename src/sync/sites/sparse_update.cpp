#include "sync/sites/sparse_update.hpp"

#include <cmath>
#include <numeric>

#include "core/error.hpp"

namespace rondo::sync {
namespace {

/// Seven bits a byte, the lowest first.
void append_number(comm::Message& message, std::size_t number) {
  for (; number >= 0x80; number >>= 7U) message.push_back(static_cast<std::byte>(number | 0x80U));
  message.push_back(static_cast<std::byte>(number));
}

/// A message may come from a checkpoint, so nothing in it is trusted.
class UpdateReader {
 public:
  UpdateReader(const Layout& layout, std::span<const std::byte> bytes)
      : layout_(layout), rest_(bytes) {}

  bool next(const Codec& codec, SparseUpdate& update) {
    if (rest_.empty()) return false;
    update.part = number_below(layout_.tables.size() + 1);
    const store::TableShape shape = update.part == SparseUpdate::kDense
                                        ? store::TableShape{"", layout_.dense, 1}
                                        : layout_.tables[update.part - 1]->shape();
    update.width = shape.width;
    const std::size_t rows = number_below(shape.rows + 1);
    const std::byte* const values = take(codec.bytes_for(rows * shape.width));
    update.values.resize(rows * shape.width);
    codec.decode(values, update.values);
    update.ids.resize(number_below(rows + 1));
    require(update.ids.empty() || update.ids.size() == rows);
    for (std::size_t least = 0; RowId & id : update.ids) {
      id = static_cast<RowId>(least + number_below(shape.rows - least));
      least = std::size_t{id} + 1;
    }
    return true;
  }

 private:
  static void require(bool holds) {
    if (!holds) throw bad_input("a message between sites is malformed");
  }

  const std::byte* take(std::size_t size) {
    require(size <= rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).data();
  }

  std::size_t number_below(std::size_t bound) {
    std::size_t number = 0;
    for (std::size_t shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      require(shift < 64);
      byte = static_cast<std::size_t>(*take(1));
      number |= (byte & 0x7FU) << shift;
    }
    require(number < bound);
    return number;
  }

  const Layout& layout_;
  std::span<const std::byte> rest_;
};

/// The rows that messages have for one rank's share of a table, in their order.
struct Arrivals {
  std::vector<std::uint32_t> slots;
  std::vector<float> weights;
  std::vector<float> values;

  void add(const SparseUpdate& update, const store::ShardedTable& table, float weight) {
    for (std::size_t row = 0; row < update.rows(); ++row) {
      if (!table.owns(update.id(row))) continue;
      slots.push_back(table.slot_of(update.id(row)));
      weights.push_back(weight);
      const float* const first = &update.values[row * update.width];
      values.insert(values.end(), first, first + update.width);
    }
  }

  Blend::Rows sum(std::size_t width, bool averages) const {
    IdSet distinct;
    std::vector<std::uint32_t> places(slots.size());
    distinct.assign(slots, places);
    const std::span<const std::uint32_t> kept = distinct.distinct();
    Blend::Rows rows{{kept.begin(), kept.end()}, std::vector<float>(kept.size() * width), width};
    std::vector<float> totals(kept.size());
    for (std::size_t i = 0; i < slots.size(); ++i) totals[places[i]] += weights[i];
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const float weight = averages ? weights[i] / totals[places[i]] : 1;
      for (std::size_t j = 0; j < width; ++j)
        rows.values[places[i] * width + j] += weight * values[i * width + j];
    }
    return rows;
  }
};

}  // namespace

void SparseUpdate::keep_largest(double share) {
  const auto count = static_cast<std::size_t>(std::ceil(share * static_cast<double>(rows())));
  if (count >= rows()) return;
  // A squared norm compares as its bits do. The row below them breaks ties.
  std::vector<std::uint64_t> keys(rows());
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const float* const first = &values[row * width];
    keys[row] = std::uint64_t{std::bit_cast<std::uint32_t>(
                    std::inner_product(first, first + width, first, 0.0F))}
                    << 32U |
                row;
  }
  std::ranges::nth_element(keys, keys.begin() + static_cast<std::ptrdiff_t>(count), std::greater());
  std::vector<RowId> kept(count);
  std::ranges::transform(std::span(keys).first(count), kept.begin(),
                         [](std::uint64_t key) { return static_cast<RowId>(key); });
  std::ranges::sort(kept);
  for (std::size_t i = 0; i < count; ++i) {
    std::copy_n(&values[kept[i] * width], width, &values[i * width]);
    kept[i] = id(kept[i]);
  }
  ids = std::move(kept);
  values.resize(count * width);
}

void SparseUpdate::append_to(comm::Message& message, const Codec& codec) const {
  if (values.empty()) return;
  append_number(message, part);
  append_number(message, rows());
  const std::size_t start = message.size();
  message.resize(start + codec.bytes_for(values.size()));
  codec.encode(values, &message[start]);
  append_number(message, ids.size());
  for (std::size_t least = 0; const RowId id : ids)
    append_number(message, id - std::exchange(least, std::size_t{id} + 1));
}

void pack(SparseUpdate update, const Codec& codec, double top_share, comm::Message& message) {
  if (codec.keeps_largest) update.keep_largest(top_share);
  update.append_to(message, codec);
}

void Blend::Rows::add_to(store::ShardedTable& table, float factor) const {
  constexpr std::size_t look_ahead = 8;
  const MatrixView<float> weights = table.own_weights();
  for (std::size_t i = 0; i < slots.size(); ++i) {
    __builtin_prefetch(weights.row(slots[std::min(i + look_ahead, slots.size() - 1)]));
    for (std::size_t j = 0; j < width; ++j) weights(slots[i], j) += factor * values[i * width + j];
  }
}

Blend Layout::blend(std::span<const comm::Message> messages, const Codec& codec,
                    std::span<const double> weights) const {
  Blend result{std::vector<float>(dense), {}};
  std::vector<Arrivals> arrivals(tables.size());
  SparseUpdate update;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const float weight = weights.empty() ? 1 : static_cast<float>(weights[i]);
    for (UpdateReader reader(*this, messages[i]); reader.next(codec, update);) {
      if (update.part != SparseUpdate::kDense) {
        arrivals[update.part - 1].add(update, *tables[update.part - 1], weight);
        continue;
      }
      for (std::size_t row = 0; row < update.values.size(); ++row)
        result.dense[update.id(row)] += weight * update.values[row];
    }
  }
  for (std::size_t t = 0; t < tables.size(); ++t)
    result.tables.push_back(arrivals[t].sum(tables[t]->shape().width, !weights.empty()));
  return result;
}

}  // namespace rondo::sync
