#include "store/sharded_table.hpp"

#include <algorithm>
#include <numeric>

#include "comm/memory_limit.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/rows.hpp"

namespace rondo::store {
namespace {

std::vector<std::string> array_names(const std::string& table,
                                     std::optional<kernels::Optimizer> optimizer) {
  std::vector<std::string> names{io::weights_array(table)};
  if (!optimizer) return names;
  for (const std::string_view state : kernels::state_names(*optimizer))
    names.push_back(io::optimizer_array(state, table));
  return names;
}

/// A row and its state share a slot, so that an update misses the cache once. A slot is padded to
/// whole cache lines if that costs at most a quarter more: 3 × 10 floats take 128 bytes.
std::size_t slot_stride(std::size_t floats) {
  const std::size_t padded = round_up(floats, 16);
  return padded * 4 <= floats * 5 ? padded : floats;
}

/// Calls `visit(ids, chunk)` on consecutive chunks of a stored table. Throws unless that table is
/// [rows × width].
template <class Visit>
void for_each_chunk(io::ArraySource& source, const std::string& array, std::size_t rows,
                    std::size_t width, const Visit& visit) {
  source.expect(array, {io::ElementType::float32, {rows, width}});
  source.for_each_chunk(array, [&](std::size_t first, std::span<const std::byte> bytes) {
    const MatrixView<const float> chunk{reinterpret_cast<const float*>(bytes.data()),
                                        bytes.size() / (width * sizeof(float)), width};
    visit(Range{0, chunk.rows}.moved_by(first), chunk);
  });
}

}  // namespace

ShardedTable::ShardedTable(const comm::Communicator& comm, TableShape shape,
                           std::optional<kernels::Optimizer> optimizer, TableUpdates updates)
    : transfers_(comm.duplicate()),
      rank_(comm.rank()),
      ranks_(comm.size()),
      shape_(std::move(shape)),
      updates_(updates),
      array_names_(array_names(shape_.name, optimizer)),
      slot_stride_(slot_stride(array_names_.size() * shape_.width)) {
  const std::size_t floats = slots().rows * slot_stride_;
  comm::require_memory(comm, comm.split_by_host(), floats * sizeof(float),
                       fmt::format("a table of {} × {}", shape_.rows, shape_.width),
                       "make it smaller, or use more memory or more hosts");
  comm::together(comm, [&] { slots_.reset(floats); });
}

std::unique_ptr<ShardedTable> ShardedTable::companion(std::string array) const {
  auto table = std::make_unique<ShardedTable>(transfers_.comm(), shape_, std::nullopt);
  table->array_names_ = {std::move(array)};
  std::ranges::fill(table->slots_, 0.0F);
  return table;
}

Range ShardedTable::slots_of(Range ids, std::size_t rank) const {
  const auto owned_below = [&](std::size_t id) { return (id + ranks_ - 1 - rank) / ranks_; };
  return {owned_below(ids.begin), owned_below(ids.end)};
}

MatrixView<float> ShardedTable::slots() const {
  return {slots_.data(), slots_of({0, shape_.rows}, rank_).size(),
          array_names_.size() * shape_.width, slot_stride_};
}

MatrixView<float> ShardedTable::slot_part(std::size_t part) const {
  return slots().slice_columns({part * shape_.width, (part + 1) * shape_.width});
}

void ShardedTable::initialize(const Random& random, float deviation) {
  const Random stream = random.fork(shape_.name);
  const MatrixView<float> all = slots();
  parallel_for(all.rows, 1024, [&](Range range) {
    for (std::size_t slot = range.begin; slot < range.end; ++slot) {
      std::fill_n(all.row(slot), all.stride, 0.0F);
      stream.fork(slot * ranks_ + rank_).fill_normal({all.row(slot), shape_.width}, deviation);
    }
  });
}

IndexedRows ShardedTable::gather(std::span<const RowId> ids) {
  index_.reset(ids.size());
  distinct_.assign(ids, index_.span());
  const std::span<const RowId> distinct = distinct_.distinct();
  wanted_slots_.reset(distinct.size());
  std::ranges::transform(distinct, wanted_slots_.begin(), [&](RowId id) { return slot_of(id); });
  // The owner is id mod N, which this computes without a second division.
  requests_.send(transfers_, wanted_slots_.span(),
                 [&](std::size_t i) { return distinct[i] - wanted_slots_[i] * ranks_; });
  for (std::uint32_t& position : index_) position = requests_.place_of(position);

  const comm::Routes& routes = requests_.routes();
  const MatrixView<float> served = matrix_in(served_, requests_.received().size(), shape_.width);
  kernels::gather_rows(slot_part(0), requests_.received(), Tensor::of(served));
  const MatrixView<float> fetched = matrix_in(fetched_, requests_.sent().size(), shape_.width);
  comm::exchange(transfers_, served.data, routes.incoming, fetched.data, routes.outgoing,
                 shape_.width);
  return {Tensor::of(fetched), index_.data(), ids.size()};
}

OwnRows ShardedTable::sum_gradients(MatrixView<const float> gradients,
                                    const std::function<void()>& meanwhile) {
  const comm::Routes& routes = requests_.routes();
  const std::span<const std::uint32_t> served_slots = requests_.received();
  const MatrixView<float> received = matrix_in(served_, served_slots.size(), shape_.width);
  comm::exchange(transfers_, gradients.data, routes.outgoing, received.data, routes.incoming,
                 shape_.width, meanwhile);

  // Several ranks may have used a row. Their gradients are summed in rank order.
  served_position_.reset(served_slots.size());
  distinct_.assign(served_slots, served_position_.span());
  const MatrixView<float> summed = matrix_in(summed_, distinct_.distinct().size(), shape_.width);
  kernels::sum_rows(Tensor::of(received), served_position_.span(), summed);
  return {distinct_.distinct(), summed};
}

void ShardedTable::apply(const OwnRows& gradients, kernels::Update update) {
  update.weight_decay += static_cast<float>(updates_.decay);
  if (!updates_.covers_all_rows)
    return kernels::update_rows(update, slots(), gradients.slots, gradients.values);
  gradient_places_.assign(slots().rows, ~std::uint32_t{0});
  std::uint32_t place = 0;
  for (const std::uint32_t slot : gradients.slots) gradient_places_[slot] = place++;
  kernels::update_all_rows(update, slots(), gradient_places_, gradients.values);
}

void ShardedTable::save(io::ArraySink& sink) {
  const io::ArrayShape shape{io::ElementType::float32, {shape_.rows, shape_.width}};
  for (std::size_t part = 0; part < array_names_.size(); ++part) {
    sink.begin(array_names_[part], shape);
    for (std::size_t first = 0; first < shape_.rows; first += shape.rows_per_chunk()) {
      save_chunk(sink, part, {first, std::min(shape_.rows, first + shape.rows_per_chunk())});
    }
  }
}

void ShardedTable::save_chunk(io::ArraySink& sink, std::size_t part, Range ids) {
  const MatrixView<float> mine = slot_part(part).slice_rows(slots_of(ids, rank_));
  Buffer<float> packed;
  kernels::convert(Tensor::of(mine), Tensor::of(matrix_in(packed, mine.rows, shape_.width)));

  Buffer<float> storage;
  const MatrixView<float> chunk = matrix_in(storage, rank_ == 0 ? ids.size() : 0, shape_.width);
  std::size_t owner = 0;
  const auto interleave = [&](std::span<const std::byte> bytes) {
    const Range theirs = slots_of(ids, owner);
    const auto* row = reinterpret_cast<const float*>(bytes.data());
    for (std::size_t slot = theirs.begin; slot < theirs.end; ++slot, row += shape_.width) {
      std::copy_n(row, shape_.width, chunk.row(slot * ranks_ + owner - ids.begin));
    }
    ++owner;
  };
  comm::stream_to_root(transfers_.comm(), std::as_bytes(packed.span()), interleave);
  sink.append(std::as_bytes(storage.span()));
}

void ShardedTable::load(io::ArraySource& source) {
  for (std::size_t part = 0; part < array_names_.size(); ++part) load_part(source, part);
}

void ShardedTable::load_part(io::ArraySource& source, std::size_t part) {
  const MatrixView<float> target = slot_part(part);
  const auto keep_own_rows = [&](Range ids, MatrixView<const float> chunk) {
    const Range mine = slots_of(ids, rank_);
    for (std::size_t slot = mine.begin; slot < mine.end; ++slot)
      std::copy_n(chunk.row(slot * ranks_ + rank_ - ids.begin), shape_.width, target.row(slot));
  };
  for_each_chunk(source, array_names_[part], shape_.rows, shape_.width, keep_own_rows);
}

void ShardedTable::adopt_weights(io::ArraySource& source, std::span<const RowId> origins) {
  if (origins.empty()) return load_part(source, 0);
  const auto origin_of = [&](std::uint32_t slot) { return origins[id_in(slot)]; };
  std::vector<std::uint32_t> order(slots().rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, origin_of);
  auto next = order.begin();
  const std::string& array = array_names_.front();
  const auto keep_own_rows = [&](Range ids, MatrixView<const float> chunk) {
    for (; next != order.end() && origin_of(*next) < ids.end; ++next)
      std::copy_n(chunk.row(origin_of(*next) - ids.begin), shape_.width, slots().row(*next));
  };
  for_each_chunk(source, array, source.shape_of(array).rows(), shape_.width, keep_own_rows);
  if (next != order.end())
    throw bad_input("{}: its array {} has too few rows", source.origin(), array);
}

}  // namespace rondo::store
