#include "sync/link/sparse_update.hpp"

#include <cmath>
#include <numeric>

#include "core/matrix_view.hpp"

namespace rondo::sync {
namespace {

SparseUpdate read_update(wire::Reader& reader, std::span<const PartShape> parts,
                         const Codec& codec) {
  // These bounds keep the sizes below from overflowing.
  constexpr std::size_t most_rows = std::size_t{1} << 32U;
  constexpr std::size_t most_width = std::size_t{1} << 24U;
  wire::require_well_formed(!parts.empty());
  const std::size_t part = reader.read_number(parts.size() - 1);
  const PartShape shape = parts[part];
  wire::require_well_formed(shape.rows <= most_rows && shape.width > 0 &&
                            shape.width <= most_width);

  SparseUpdate update{part, shape.width};
  const std::size_t rows = reader.read_number(shape.rows);
  const std::span<const std::byte> values = reader.read_raw(codec.bytes_for(rows * shape.width));
  update.values.resize(rows * shape.width);
  codec.decode(values.data(), update.values);
  update.ids.resize(reader.read_number(rows));
  wire::require_well_formed(update.ids.empty() || update.ids.size() == rows);
  for (std::size_t least = 0; RowId & id : update.ids) {
    wire::require_well_formed(least < shape.rows);
    id = static_cast<RowId>(least + reader.read_number(shape.rows - least - 1));
    least = std::size_t{id} + 1;
  }
  return update;
}

}  // namespace

std::size_t top_count(std::size_t rows, double share) {
  return static_cast<std::size_t>(std::ceil(share * static_cast<double>(rows)));
}

void keep_largest(SparseUpdate& update, std::size_t count) {
  if (count >= update.rows()) return;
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

void pack(const SparseUpdate& update, const Codec& codec, Bytes& message) {
  if (update.values.empty()) return;
  wire::Writer writer(message);
  writer.write(update.part);
  writer.write(update.rows());
  const std::size_t start = message.size();
  message.resize(start + codec.bytes_for(update.values.size()));
  codec.encode(update.values, &message[start]);
  writer.write(update.ids.size());
  for (std::size_t least = 0; const RowId id : update.ids)
    writer.write(id - std::exchange(least, std::size_t{id} + 1));
}

void pack_largest(SparseUpdate update, const Codec& codec, double top_share, Bytes& message) {
  if (codec.keeps_largest) keep_largest(update, top_count(update.rows(), top_share));
  pack(update, codec, message);
}

void for_each_update(std::span<const std::byte> message, std::span<const PartShape> parts,
                     const Codec& codec, const std::function<void(SparseUpdate&)>& visit) {
  for (wire::Reader reader(message); !reader.is_at_end();) {
    SparseUpdate update = read_update(reader, parts, codec);
    visit(update);
  }
}

}  // namespace rondo::sync
