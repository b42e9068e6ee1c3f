#include "sync/sites/sparse_update.hpp"

#include <cmath>
#include <numeric>

namespace rondo::sync {
namespace {

/// Appends a number as unsigned LEB128: seven bits in each byte, the lowest first.
void append_number(comm::Message& message, std::size_t number) {
  for (; number >= 0x80; number >>= 7U) message.push_back(static_cast<std::byte>(number | 0x80U));
  message.push_back(static_cast<std::byte>(number));
}

// The next functions read from the front of `rest`, and remove what they have read. A message may
// come from a damaged checkpoint, so they trust nothing in it.

void require_well_formed(bool condition) {
  if (!condition) throw bad_input("a message between sites is malformed");
}

const std::byte* read_bytes(std::span<const std::byte>& rest, std::size_t size) {
  require_well_formed(size <= rest.size());
  return std::exchange(rest, rest.subspan(size)).data();
}

std::size_t read_number_below(std::span<const std::byte>& rest, std::size_t bound) {
  std::size_t number = 0;
  for (std::size_t shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    require_well_formed(shift < 64);
    byte = static_cast<std::size_t>(*read_bytes(rest, 1));
    number |= (byte & 0x7FU) << shift;
  }
  require_well_formed(number < bound);
  return number;
}

void read_update(std::span<const std::byte>& rest, const Layout& layout, const Codec& codec,
                 SparseUpdate& update) {
  update.part = read_number_below(rest, layout.tables.size() + 1);
  const store::TableShape shape = update.part == SparseUpdate::kDense
                                      ? store::TableShape{"", layout.dense, 1}
                                      : layout.tables[update.part - 1]->shape();
  update.width = shape.width;
  const std::size_t rows = read_number_below(rest, shape.rows + 1);
  const std::byte* const values = read_bytes(rest, codec.bytes_for(rows * shape.width));
  update.values.resize(rows * shape.width);
  codec.decode(values, update.values);
  update.ids.resize(read_number_below(rest, rows + 1));
  require_well_formed(update.ids.empty() || update.ids.size() == rows);
  for (std::size_t least = 0; RowId & id : update.ids) {
    id = static_cast<RowId>(least + read_number_below(rest, shape.rows - least));
    least = std::size_t{id} + 1;
  }
}

/// Collects the rows that messages have for this rank's shard of one table. A slot appears once for
/// each message that has it.
struct ReceivedRows {
  std::vector<std::uint32_t> slots;
  std::vector<float> weights;  ///< Each row has the weight of its message.
  std::vector<float> values;   ///< The shape is [slots, width].

  void add(const SparseUpdate& update, const store::ShardedTable& table, float weight) {
    for (std::size_t row = 0; row < update.rows(); ++row) {
      if (!table.owns(update.id(row))) continue;
      slots.push_back(table.slot_of(update.id(row)));
      weights.push_back(weight);
      const float* const first = &update.values[row * update.width];
      values.insert(values.end(), first, first + update.width);
    }
  }

  /// Returns one row for each distinct slot: the sum of its rows, or their weighted mean.
  CombinedUpdate::Rows combine(std::size_t width, bool averages) const {
    IdSet distinct;
    std::vector<std::uint32_t> places(slots.size());
    distinct.assign(slots, places);
    const std::span<const std::uint32_t> kept = distinct.distinct();
    CombinedUpdate::Rows rows{
        {kept.begin(), kept.end()}, std::vector<float>(kept.size() * width), width};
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

/// Drops all rows of an update but the `count` with the largest norms.
void keep_largest(SparseUpdate& update, std::size_t count) {
  // A key has the bits of a row's squared norm, which compare as the float does, and below those
  // the row's index, which breaks ties.
  std::vector<std::uint64_t> keys(update.rows());
  const MatrixView<float> values{update.values.data(), keys.size(), update.width};
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const float squares =
        std::inner_product(values.row(row), values.row(row + 1), values.row(row), 0.0F);
    keys[row] = std::uint64_t{std::bit_cast<std::uint32_t>(squares)} << 32U | row;
  }
  const auto end_of_kept = keys.begin() + static_cast<std::ptrdiff_t>(count);
  std::ranges::nth_element(keys, end_of_kept, std::greater());
  std::vector<RowId> kept(keys.begin(), end_of_kept);  // The conversion leaves only the indices.
  std::ranges::sort(kept);
  for (std::size_t i = 0; i < count; ++i) {
    std::copy_n(values.row(kept[i]), update.width, values.row(i));
    kept[i] = update.id(kept[i]);
  }
  update.ids = std::move(kept);
  update.values.resize(count * update.width);
}

}  // namespace

void pack(SparseUpdate update, const Codec& codec, double top_share, comm::Message& message) {
  const auto top =
      static_cast<std::size_t>(std::ceil(top_share * static_cast<double>(update.rows())));
  if (codec.keeps_largest && top < update.rows()) keep_largest(update, top);
  if (update.values.empty()) return;
  append_number(message, update.part);
  append_number(message, update.rows());
  const std::size_t start = message.size();
  message.resize(start + codec.bytes_for(update.values.size()));
  codec.encode(update.values, &message[start]);
  append_number(message, update.ids.size());
  for (std::size_t least = 0; const RowId id : update.ids)
    append_number(message, id - std::exchange(least, std::size_t{id} + 1));
}

void CombinedUpdate::Rows::add_to(store::ShardedTable& table, float factor) const {
  constexpr std::size_t look_ahead = 8;
  const MatrixView<float> weights = table.own_weights();
  for (std::size_t i = 0; i < slots.size(); ++i) {
    __builtin_prefetch(weights.row(slots[std::min(i + look_ahead, slots.size() - 1)]));
    for (std::size_t j = 0; j < width; ++j) weights(slots[i], j) += factor * values[i * width + j];
  }
}

CombinedUpdate Layout::combine(std::span<const comm::Message> messages, const Codec& codec,
                               std::span<const double> weights) const {
  CombinedUpdate result{std::vector<float>(dense), {}};
  std::vector<ReceivedRows> received(tables.size());
  SparseUpdate update;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const float weight = weights.empty() ? 1 : static_cast<float>(weights[i]);
    for (std::span<const std::byte> rest = messages[i]; !rest.empty();) {
      read_update(rest, *this, codec, update);
      if (update.part != SparseUpdate::kDense) {
        received[update.part - 1].add(update, *tables[update.part - 1], weight);
        continue;
      }
      for (std::size_t row = 0; row < update.values.size(); ++row)
        result.dense[update.id(row)] += weight * update.values[row];
    }
  }
  for (std::size_t t = 0; t < tables.size(); ++t)
    result.tables.push_back(received[t].combine(tables[t]->shape().width, !weights.empty()));
  return result;
}

}  // namespace rondo::sync
