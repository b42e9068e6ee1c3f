#include "store/sharded_table.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "store/device_memory.hpp"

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
                           std::optional<kernels::Optimizer> optimizer, TableUpdates updates,
                           kernels::Device& device)
    : device_(device),
      transfers_(comm.duplicate()),
      rank_(comm.rank()),
      ranks_(comm.size()),
      shape_(std::move(shape)),
      updates_(updates),
      array_names_(array_names(shape_.name, optimizer)),
      slot_stride_(slot_stride(array_names_.size() * shape_.width)) {
  const std::size_t floats = slots().rows * slot_stride_;
  const std::size_t places = updates.covers_all_rows ? slots().rows : 0;
  require_memory(comm, device, (floats + places) * sizeof(float),
                 fmt::format("a table of {} × {}", shape_.rows, shape_.width),
                 device.is_cpu() ? "make it smaller, or use more memory or more hosts"
                                 : "make it smaller, or use more GPUs");
  comm::together(comm, [&] {
    slots_.reset(floats);
    gradient_places_.reset(places);
  });
}

std::unique_ptr<ShardedTable> ShardedTable::companion(std::string array) const {
  auto table = std::make_unique<ShardedTable>(transfers_.comm(), shape_, std::nullopt,
                                              TableUpdates{}, device_);
  table->array_names_ = {std::move(array)};
  device_.fill_zero(Tensor::of(table->slots_.span()));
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

void ShardedTable::edit_slots(std::size_t part,
                              const std::function<void(Range, MatrixView<float>)>& edit) {
  constexpr std::size_t chunk_floats = 1U << 22U;
  const std::size_t count = slots().rows;
  const std::size_t chunk_rows = device_.is_cpu() ? count : ceil_div(chunk_floats, slot_stride_);
  for (std::size_t first = 0; first < count; first += chunk_rows) {
    const Range rows{first, std::min(count, first + chunk_rows)};
    kernels::edit_on_host(device_, floats_of(rows),
                          [&](std::span<float> floats) { edit(rows, part_of(floats, part)); });
  }
}

void ShardedTable::edit_part(std::size_t part, const std::function<void(MatrixView<float>)>& edit) {
  if (device_.is_cpu()) return edit(part_of(slots_.span(), part));
  Buffer<float> storage;
  const MatrixView<float> copy = matrix_in(storage, slots().rows, shape_.width);
  edit_slots(part, [&](Range rows, MatrixView<float> weights) {
    kernels::convert(Tensor::of(weights), Tensor::of(copy.slice_rows(rows)));
  });
  edit(copy);
  edit_slots(part, [&](Range rows, MatrixView<float> weights) {
    kernels::convert(Tensor::of(copy.slice_rows(rows)), Tensor::of(weights));
  });
}

void ShardedTable::initialize(const Random& random, float deviation) {
  const Random stream = random.fork(shape_.name);
  // The host draws the weights, so that they have the same bits on every device.
  edit_slots(0, [&](Range rows, MatrixView<float> chunk) {
    parallel_for(chunk.rows, 1024, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) {
        std::fill_n(chunk.row(i), chunk.stride, 0.0F);
        stream.fork((rows.begin + i) * ranks_ + rank_)
            .fill_normal({chunk.row(i), shape_.width}, deviation);
      }
    });
  });
}

void ShardedTable::plan_route(Route& route, std::span<const RowId> ids) {
  route.index.reset(ids.size());
  const std::span<const RowId> wanted =
      route.wanted->run(route.ids.to_device(ids), route.index.span());
  if (ranks_ == 1) {
    route.merged_slots = route.served_slots = wanted;
    return;
  }
  const std::span<const RowId> distinct = route.ids.to_host(wanted);
  wanted_slots_.reset(distinct.size());
  std::ranges::transform(distinct, wanted_slots_.begin(), [&](RowId id) { return slot_of(id); });
  // The owner is id mod N, which this computes without a second division.
  route.requests.send(transfers_, wanted_slots_.span(),
                      [&](std::size_t i) { return distinct[i] - wanted_slots_[i] * ranks_; });
  device_.renumber(route.places.to_device(route.requests.places()), route.index.span());
  route.served_slots = route.received.to_device(route.requests.received());
  route.merged_slots.reset();
}

void ShardedTable::merge_requests(Route& route) {
  if (route.merged_slots) return;
  route.served_places.reset(route.served_slots.size());
  route.merged_slots = route.merged->run(route.served_slots, route.served_places.span());
}

void ShardedTable::exchange(MatrixView<const float> source, const comm::Pieces& source_pieces,
                            MatrixView<float> target, const comm::Pieces& target_pieces,
                            const std::function<void()>& meanwhile) {
  const auto piece_of = [&]<class T>(MatrixView<T> rows, Range piece) {
    return std::span<T>(rows.slice_rows(piece).data, piece.size() * shape_.width);
  };
  if (kernels::GpuGroup* group = device_.is_cpu() ? nullptr : device_.gpu()->group()) {
    std::vector<std::span<const float>> outgoing;
    std::vector<std::span<float>> incoming;
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      outgoing.push_back(piece_of(source, source_pieces[rank]));
      incoming.push_back(piece_of(target, target_pieces[rank]));
    }
    return group->all_to_all(outgoing, incoming);
  }
  const float* const outgoing = outgoing_.to_host(source).data;
  kernels::write_on_host(device_, piece_of(target, {0, target.rows}),
                         [&](std::span<float> incoming) {
                           comm::exchange(transfers_, outgoing, source_pieces, incoming.data(),
                                          target_pieces, shape_.width, meanwhile);
                         });
}

IndexedRows ShardedTable::fetch() {
  const Route& route = routes_.current();
  const MatrixView<float> served = matrix_in(served_, route.served_slots.size(), shape_.width);
  device_.gather_rows(own_weights(), route.served_slots, Tensor::of(served));
  MatrixView<float> fetched = served;
  if (ranks_ > 1) {
    fetched = matrix_in(fetched_, route.requests.sent().size(), shape_.width);
    exchange(served, route.requests.routes().incoming, fetched, route.requests.routes().outgoing);
  }
  return {Tensor::of(fetched), route.index.data(), route.index.size()};
}

IndexedRows ShardedTable::gather(std::span<const RowId> ids) {
  plan_route(routes_.current(), ids);
  return fetch();
}

void ShardedTable::prefetch(std::span<const RowId> ids) {
  Route& route = routes_.next();
  plan_route(route, ids);
  merge_requests(route);  // It waits for a GPU, which would stall the step if it were done there.
}

IndexedRows ShardedTable::gather_prefetched(std::span<const RowId> /*ids*/) {
  routes_.advance();
  return fetch();
}

OwnRows ShardedTable::sum_gradients(MatrixView<const float> gradients,
                                    const std::function<void()>& meanwhile) {
  Route& route = routes_.current();
  if (ranks_ == 1) return {route.served_slots, gradients};
  const MatrixView<float> received = matrix_in(served_, route.served_slots.size(), shape_.width);
  exchange(gradients, route.requests.routes().outgoing, received, route.requests.routes().incoming,
           meanwhile);

  // Several ranks may have used a row. Their gradients are summed in rank order.
  merge_requests(route);
  const MatrixView<float> summed = matrix_in(summed_, route.merged_slots->size(), shape_.width);
  device_.sum_rows(Tensor::of(received), route.served_places.span(), summed);
  return {*route.merged_slots, summed};
}

void ShardedTable::apply(const OwnRows& gradients, kernels::Update update) {
  update.weight_decay += static_cast<float>(updates_.decay);
  const MatrixView<const float> values = adjust_ ? adjust_(gradients) : gradients.values;
  if (!updates_.covers_all_rows)
    return device_.update_rows(update, slots(), gradients.slots, values);
  device_.update_all_rows(update, slots(), gradients.slots, values, gradient_places_.span());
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
  // Whole slots come to the host, so that saving never depends on free memory on a GPU.
  const Range mine = slots_of(ids, rank_);
  kernels::Mirror mirror(device_);
  const std::span<const float> floats = mirror.to_host(floats_of(mine));
  Buffer<float> packed;
  kernels::convert(Tensor::of(part_of(floats, part)),
                   Tensor::of(matrix_in(packed, mine.size(), shape_.width)));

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
  const auto keep_own_rows = [&](Range ids, MatrixView<const float> chunk) {
    const Range mine = slots_of(ids, rank_);
    kernels::edit_on_host(device_, floats_of(mine), [&](std::span<float> floats) {
      const MatrixView<float> target = part_of(floats, part);
      for (std::size_t i = 0; i < target.rows; ++i)
        std::copy_n(chunk.row(id_in(static_cast<std::uint32_t>(mine.begin + i)) - ids.begin),
                    shape_.width, target.row(i));
    });
  };
  for_each_chunk(source, array_names_[part], shape_.rows, shape_.width, keep_own_rows);
}

void ShardedTable::adopt(io::ArraySource& source, std::span<const RowId> origins,
                         const std::vector<bool>& inherits_state) {
  const auto origin_of = [&](std::uint32_t slot) { return origins[id_in(slot)]; };
  std::vector<std::uint32_t> order(slots().rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, origin_of);
  const std::size_t stored_rows = source.shape_of(array_names_.front()).rows();
  if (std::ranges::max(origins) >= stored_rows)
    throw bad_input("{}: its array {} has too few rows", source.origin(), array_names_.front());
  const bool reads_state =
      std::find(inherits_state.begin(), inherits_state.end(), true) != inherits_state.end();

  device_.fill_zero(Tensor::of(slots_.span()));
  for (std::size_t part = 0; part < (reads_state ? array_names_.size() : 1); ++part) {
    auto next = order.begin();
    edit_part(part, [&](MatrixView<float> values) {
      const auto keep_own_rows = [&](Range ids, MatrixView<const float> chunk) {
        for (; next != order.end() && origin_of(*next) < ids.end; ++next) {
          if (part > 0 && !inherits_state[id_in(*next)]) continue;
          std::copy_n(chunk.row(origin_of(*next) - ids.begin), shape_.width, values.row(*next));
        }
      };
      for_each_chunk(source, array_names_[part], stored_rows, shape_.width, keep_own_rows);
    });
  }
}

}  // namespace rondo::store
