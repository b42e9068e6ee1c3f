#include "store/sharded_table.hpp"

#include <algorithm>
#include <array>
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

std::unique_ptr<ShardedTable::Route> ShardedTable::take_idle_route() {
  if (idle_routes_.empty()) return std::make_unique<Route>(device_, hops_.size());
  std::unique_ptr<Route> route = std::move(idle_routes_.back());
  idle_routes_.pop_back();
  return route;
}

void ShardedTable::plan_routes(std::span<Route* const> routes,
                               std::span<const std::span<const RowId>> lists,
                               bool merges_last_leg) {
  // Each round does all that lies between two hops' messages.
  for (std::size_t round = 0; round <= hops_.size(); ++round) {
    const bool is_last = round == hops_.size();
    parallel_for(routes.size(), 1, [&](Range share) {
      for (std::size_t i = share.begin; i < share.end; ++i) {
        Route& route = *routes[i];
        route.is_merged = round == 0 || !is_last || merges_last_leg;
        if (round == 0) {
          route.index.reset(lists[i].size());
          route.distinct = route.wanted->run(route.ids.to_device(lists[i]), route.index.span());
        } else if (route.is_merged) {
          merge_requests(route, round - 1);
        }
        if (!is_last) group_requests(route, round);
      }
    });
    for (Route* route : routes.first(is_last ? 0 : routes.size())) {
      Leg& leg = route->legs[round];
      leg.requests.send_grouped(transfers_, hops_[round]);
      leg.served = leg.received.to_device(leg.requests.received());
    }
  }
}

void ShardedTable::group_requests(Route& route, std::size_t hop) {
  Leg& leg = route.legs[hop];
  const std::span<const RowId> ids = leg.asked.to_host(route.distinct);
  route.slots.reset(ids.size());
  std::ranges::transform(ids, route.slots.begin(), [&](RowId id) { return slot_of(id); });
  // The owner is id mod N, which this computes without a second division.
  leg.requests.group(
      ranks_, hop + 1 == hops_.size() ? route.slots.span() : ids,
      [&](std::size_t i) { return hops_[hop].next(ids[i] - route.slots[i] * ranks_); });
  // The rows will come back in the order of the grouped requests.
  Buffer<std::uint32_t>& index = hop == 0 ? route.index : route.legs[hop - 1].served_places;
  device_.renumber(leg.places.to_device(leg.requests.places()), index.span());
}

void ShardedTable::merge_requests(Route& route, std::size_t hop) {
  Leg& leg = route.legs[hop];
  leg.served_places.reset(leg.served.size());
  route.distinct = leg.merged->run(leg.served, leg.served_places.span());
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
  const Route& route = *route_;
  const auto serve = [&](MatrixView<const float> table, std::span<const std::uint32_t> rows) {
    const MatrixView<float> served = matrix_in(served_, rows.size(), shape_.width);
    device_.gather_rows(table, rows, Tensor::of(served));
    return served;
  };
  MatrixView<float> rows =
      serve(own_weights(), hops_.empty() ? route.distinct : route.legs.back().served);
  for (std::size_t hop = hops_.size(); hop-- > 0;) {
    const comm::Dispatch<std::uint32_t>& requests = route.legs[hop].requests;
    const MatrixView<float> fetched = matrix_in(fetched_, requests.sent().size(), shape_.width);
    exchange(rows, requests.routes().incoming, fetched, requests.routes().outgoing);
    rows = hop == 0 ? fetched : serve(fetched, route.legs[hop - 1].served_places.span());
  }
  return {Tensor::of(rows), route.index.data(), route.index.size()};
}

IndexedRows ShardedTable::gather(std::span<const RowId> ids) {
  // Only gradients need the owner's requests merged, and a gather for scoring has none.
  plan_routes(std::array{route_.get()}, {&ids, 1}, /*merges_last_leg=*/false);
  return fetch();
}

void ShardedTable::prefetch_all(std::span<const std::span<const RowId>> lists) {
  std::ranges::move(planned_routes_, std::back_inserter(idle_routes_));
  planned_routes_.clear();
  std::vector<Route*> routes;
  while (routes.size() < lists.size())
    routes.push_back(planned_routes_.emplace_back(take_idle_route()).get());
  plan_routes(routes, lists, /*merges_last_leg=*/true);
}

IndexedRows ShardedTable::gather_prefetched(std::span<const RowId> /*ids*/) {
  idle_routes_.push_back(std::exchange(route_, std::move(planned_routes_.at(0))));
  planned_routes_.pop_front();
  return fetch();
}

OwnRows ShardedTable::sum_gradients(MatrixView<const float> gradients,
                                    const std::function<void()>& meanwhile) {
  Route& route = *route_;
  for (std::size_t hop = 0; hop < hops_.size(); ++hop) {
    const Leg& leg = route.legs[hop];
    const MatrixView<float> received = matrix_in(served_, leg.served.size(), shape_.width);
    exchange(gradients, leg.requests.routes().outgoing, received, leg.requests.routes().incoming,
             meanwhile);

    // Several ranks may have used a row. Their gradients are summed in rank order.
    const bool is_last = hop + 1 == hops_.size();
    if (is_last && !std::exchange(route.is_merged, true)) merge_requests(route, hop);
    const std::size_t rows =
        is_last ? route.distinct.size() : route.legs[hop + 1].requests.sent().size();
    const MatrixView<float> summed = matrix_in(summed_, rows, shape_.width);
    device_.sum_rows(Tensor::of(received), leg.served_places.span(), summed);
    gradients = summed;
  }
  return {route.distinct, gradients};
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
