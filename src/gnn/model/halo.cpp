#include "gnn/model/halo.hpp"

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::gnn {
namespace {

/// Fills `rows` of `target` in parallel. `compute(strip, values)` gives each strip of them in fp32,
/// which is then converted to the target's precision.
template <class Compute>
void fill_rows(const Tensor& target, Range rows, const Compute& compute) {
  constexpr std::size_t strip_rows = 64;
  parallel_for(rows.size(), strip_rows, [&](Range share) {
    Buffer<float> storage;
    for (std::size_t first = share.begin; first < share.end; first += strip_rows) {
      const Range strip =
          Range{first, std::min(share.end, first + strip_rows)}.moved_by(rows.begin);
      const MatrixView<float> values = matrix_in(storage, strip.size(), target.columns);
      compute(strip, values);
      kernels::convert(Tensor::of(values), target.slice_rows(strip));
    }
  });
}

}  // namespace

Halo::~Halo() {
  if (transfers_) transfers_->drain();
}

void Halo::connect(const comm::Cluster& cluster, std::shared_ptr<const HaloPlan> plan) {
  plan_ = std::move(plan);
  transfers_.emplace(cluster.world);
  for (const int host : comm::all_gather(cluster.world, cluster.host_index))
    is_remote_.push_back(host != cluster.host_index);
  value_.reserve_spare(plan_->received.total());
}

Tensor Halo::view_of(Buffer<std::byte>& storage, const comm::Pieces& pieces) const {
  return tensor_in(storage, value_.precision(), pieces.total(), value_.columns());
}

void Halo::start(const Tensor& source, const comm::Pieces& source_pieces, const Tensor& target,
                 const comm::Pieces& target_pieces, std::size_t chunk, std::size_t chunks) {
  for (int rank = 0; rank < transfers_->comm().size(); ++rank) {
    const std::span<std::byte> incoming =
        target.slice_rows(target_pieces[rank].share(chunk, chunks)).bytes();
    transfers_->receive(incoming, rank);
    transfers_->send(source.slice_rows(source_pieces[rank].share(chunk, chunks)).bytes(), rank);
    if (is_remote_[rank]) remote_bytes_ += incoming.size();
  }
}

void Halo::start_ghosts(const Tensor& target, std::size_t chunk, std::size_t chunks) {
  const Tensor sent = view_of(outgoing_, plan_->sent);
  for (int rank = 0; rank < transfers_->comm().size(); ++rank) {
    fill_rows(sent, plan_->sent[rank].share(chunk, chunks),
              [&](Range rows, MatrixView<float> sums) {
                kernels::aggregate(plan_->ghosts.view(), rows, value_.rows(), sums,
                                   kernels::Store::overwrite);
              });
  }
  start(sent, plan_->sent, target, plan_->received, chunk, chunks);
}

void Halo::forward(nn::Context& context) {
  if (!context.noise) return;
  const Tensor ghosts = value_.append_spare();
  if (plan_->delay == 0 && !is_constant_) {
    start_ghosts(ghosts);
    return transfers_.value().wait();
  }
  const Tensor held = view_of(held_, plan_->received);
  const bool is_first = !std::exchange(holds_ghosts_, true);
  if (is_first) start_ghosts(held);
  transfers_.value().wait();
  kernels::convert(held, ghosts);
  if (is_first || is_constant_) return;
  start_ghosts(held, context.batch<nn::GraphBatch>().step % plan_->delay, plan_->delay);
  transfers_->continue_in_background();
}

void Halo::backward(nn::Context& /*context*/) {
  if (plan_->delay > 0 || !value_.wants_gradient()) return;
  const Tensor gradient = view_of(held_, plan_->received);
  const std::size_t own_rows = value_.rows().table.rows - gradient.rows;
  fill_rows(gradient, {0, gradient.rows}, [&](Range rows, MatrixView<float> values) {
    value_.read_gradient(rows.moved_by(own_rows), values);
  });
  const Tensor returned = view_of(outgoing_, plan_->sent);
  start(gradient, plan_->received, returned, plan_->sent);
  transfers_.value().wait();
  value_.add_gradient(plan_->ghosts, returned);
}

void Halo::save(io::ArraySink& sink, const std::string& array) {
  if (is_constant_) return;
  transfers_.value().wait();
  const comm::Communicator& world = transfers_->comm();
  const Tensor held = view_of(held_, plan_->received);
  const comm::Pieces rows_by_rank(comm::all_gather<std::uint64_t>(world, held.rows));
  const io::ArrayShape shape{io::ElementType::float32, {rows_by_rank.total(), held.columns}};
  sink.begin(array, shape);
  const Range mine = rows_by_rank[world.rank()];
  Buffer<float> storage;
  for (std::size_t first = 0; first < shape.rows(); first += shape.rows_per_chunk()) {
    const Range rows = mine.intersection({first, first + shape.rows_per_chunk()});
    const Tensor wide = Tensor::of(matrix_in(storage, rows.size(), held.columns));
    if (!rows.empty())
      kernels::convert(held.slice_rows({rows.begin - mine.begin, rows.end - mine.begin}), wide);
    comm::stream_to_root(world, wide.bytes(), [&](std::span<const std::byte> bytes) {
      if (!bytes.empty()) sink.append(bytes);
    });
  }
}

void Halo::restore(io::ArraySource& source, const std::string& array) {
  if (is_constant_) return;
  const comm::Communicator& world = transfers_.value().comm();
  const Tensor held = view_of(held_, plan_->received);
  const comm::Pieces rows_by_rank(comm::all_gather<std::uint64_t>(world, held.rows));
  source.expect(array, {io::ElementType::float32, {rows_by_rank.total(), held.columns}});
  const Range mine = rows_by_rank[world.rank()];
  source.for_each_chunk(array, [&](std::size_t first, std::span<const std::byte> bytes) {
    const Tensor chunk = Tensor::of({reinterpret_cast<const float*>(bytes.data()),
                                     bytes.size() / sizeof(float) / held.columns, held.columns});
    const Range rows = mine.intersection({first, first + chunk.rows});
    if (rows.empty()) return;
    kernels::convert(chunk.slice_rows({rows.begin - first, rows.end - first}),
                     held.slice_rows({rows.begin - mine.begin, rows.end - mine.begin}));
  });
  holds_ghosts_ = true;
}

}  // namespace rondo::gnn
