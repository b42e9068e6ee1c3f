#include "gnn/analyze/lists.hpp"

#include <array>

#include "core/run_context.hpp"

namespace rondo::gnn {

void Lists::Stored::append(std::span<const std::byte> bytes) {
  pending.insert(pending.end(), bytes.begin(), bytes.end());
  if (pending.size() >= kSliceEntries) flush();
}

void Lists::Stored::flush() {
  file.buffered.write(std::exchange(written, written + pending.size()), pending);
  pending.clear();
}

const void* Lists::Stored::read(Range values, Buffer<std::byte>& storage) const {
  // A direct read takes whole pages, of the file and of memory.
  const std::size_t first = sizeof(NodeId) * values.begin / io::kPageBytes * io::kPageBytes;
  const std::size_t size = round_up(sizeof(NodeId) * values.end, io::kPageBytes) - first;
  storage.reset(size + io::kPageBytes);
  void* start = storage.data();
  std::size_t room = storage.size();
  auto* const bytes = static_cast<std::byte*>(std::align(io::kPageBytes, size, start, room));
  file.direct.read(first, {bytes, size});
  return bytes + (sizeof(NodeId) * values.begin - first);
}

Lists::Lists(std::size_t nodes, std::size_t most_entries, bool has_weights, io::Disk* disk)
    : disk_(disk), has_weights_(has_weights) {
  offsets_.reserve(nodes + 1);
  if (disk == nullptr) {
    ids_.reset(most_entries);
    weights_.reset(has_weights ? most_entries : 0);
    return;
  }
  heads_.reset(kHeadEntries * nodes);
  stored_ids_.emplace(Stored{disk->scratch()});
  if (has_weights) stored_weights_.emplace(Stored{disk->scratch()});
  reader_ = std::make_unique<io::ExtentReader>(*disk);
}

void Lists::append(const NeighbourList& list) {
  const std::span weights(list.weights, has_weights_ ? list.size() : 0);
  if (stored_ids_) {
    std::copy_n(list.sources.begin(), std::min(list.size(), kHeadEntries),
                &heads_[kHeadEntries * nodes()]);
    stored_ids_->append(std::as_bytes(list.sources));
    if (stored_weights_) stored_weights_->append(std::as_bytes(weights));
  } else {
    std::ranges::copy(list.sources, ids_.data() + entries());
    if (has_weights_) std::ranges::copy(weights, weights_.data() + entries());
  }
  offsets_.push_back(entries() + list.size());
}

void Lists::finish() {
  for (std::optional<Stored>* stored : {&stored_ids_, &stored_weights_}) {
    if (!*stored) continue;
    Stored& array = **stored;
    array.pending.resize(round_up(array.written + array.pending.size(), io::kPageBytes) -
                         array.written);
    array.flush();
    array.pending = {};
    array.file.write_back();
  }
}

void Lists::for_each_slice(std::size_t most_entries,
                           const std::function<void(const Slice&)>& visit) const {
  std::array<std::array<Buffer<std::byte>, 2>, 2> storage;
  const auto slice_from = [&](std::size_t first, std::size_t turn) {
    const std::size_t end =
        std::upper_bound(&offsets_[first + 1], offsets_.data() + offsets_.size(),
                         offsets_[first] + most_entries) -
        offsets_.data() - 1;
    Slice slice{{first, std::max(end, first + 1)}, offsets_.data(), nullptr, nullptr};
    const Range values{offsets_[first], offsets_[slice.nodes.end]};
    if (!stored_ids_) {
      slice.ids = ids_.data() + values.begin;
      if (has_weights_) slice.weights = weights_.data() + values.begin;
      return slice;
    }
    slice.ids = static_cast<const NodeId*>(stored_ids_->read(values, storage[turn % 2][0]));
    if (stored_weights_)
      slice.weights =
          static_cast<const float*>(stored_weights_->read(values, storage[turn % 2][1]));
    return slice;
  };
  std::future<Slice> next;
  for (std::size_t first = 0, turn = 0; first < nodes(); ++turn) {
    stop::check();
    const Slice slice = next.valid() ? next.get() : slice_from(first, turn);
    first = slice.nodes.end;
    if (disk_ != nullptr && first < nodes())
      next = in_background([=] { return slice_from(first, turn + 1); });
    visit(slice);
  }
}

void Lists::read_lists_of(
    std::vector<NodeId>& nodes,
    const std::function<void(std::span<const NodeId>, const Slice&)>& visit) const {
  std::ranges::sort(nodes);
  std::vector<NodeId> group;
  std::vector<std::uint64_t> offsets;
  Buffer<NodeId> ids;
  for (std::size_t next = 0; next < nodes.size(); group.clear()) {
    for (offsets = {0}; next < nodes.size() && offsets.back() + 4 * group.size() < kSliceEntries;
         ++next) {
      if (degree(nodes[next]) > 0)
        offsets.push_back(offsets.back() + degree(group.emplace_back(nodes[next])));
    }
    ids.reset(offsets.back());
    reader_->read(
        stored_ids_.value().file, group.size(),
        [&](std::size_t i) {
          return io::Extent{sizeof(NodeId) * offsets_[group[i]], sizeof(NodeId) * degree(group[i])};
        },
        [&](std::size_t i, std::span<const std::byte> list) {
          std::memcpy(&ids[offsets[i]], list.data(), list.size());
        },
        {});
    visit(group, {{0, group.size()}, offsets.data(), ids.data(), nullptr});
  }
}

}  // namespace rondo::gnn
