// The neighbour lists that an analysis works on. Their offsets are always in memory. The lists are
// too, or else in a scratch file that is read with direct I/O, as in FlashGraph (Zheng et al.,
// 2015). An algorithm sees no difference: it sweeps over all lists, or visits those of some nodes.
#pragma once

#include <atomic>
#include <optional>

#include "core/parallel.hpp"
#include "core/stop.hpp"
#include "gnn/graph/neighbour_list.hpp"
#include "io/disk.hpp"

namespace rondo::gnn {

/// The lists of consecutive nodes, in memory.
struct Slice {
  Range nodes;
  const std::uint64_t* offsets;  ///< They are those of all nodes.
  const NodeId* ids;             ///< They start with the list of `nodes.begin`, as do the weights.
  const float* weights;          ///< It is null if all are 1.

  std::size_t start(std::size_t node) const { return offsets[node] - offsets[nodes.begin]; }
  std::span<const NodeId> of(std::size_t node) const {
    return {ids + start(node), offsets[node + 1] - offsets[node]};
  }
};

/// Calls `body(thread, range)` for short pieces of `all`, which the threads take as they are free.
/// Degrees differ too much for equal shares.
template <class Body>
void share_dynamically(Range all, const Body& body) {
  constexpr std::size_t piece = 64;
  if (all.size() <= piece) return body(0, all);
  std::atomic<std::size_t> next = all.begin;
  const std::size_t step = std::max(piece, all.size() / thread_count() / 256);
  on_threads(thread_count(), [&](std::size_t thread) {
    for (std::size_t begin = 0;
         (begin = next.fetch_add(step, std::memory_order_relaxed)) < all.end;)
      body(thread, Range{begin, std::min(all.end, begin + step)});
  });
}

class Lists {
 public:
  /// A slice has at most this many entries, unless it is one list.
  static constexpr std::size_t kSliceEntries = std::size_t{1} << 20U;
  static constexpr std::size_t kHeadEntries = 2;

  /// With a `disk`, the lists are kept there. Otherwise room is made for `most_entries`.
  Lists(std::size_t nodes, std::size_t most_entries, bool has_weights, io::Disk* disk);

  // Append each node's list in order, and then finish.
  void append(const NeighbourList& list);
  void finish();

  std::size_t nodes() const { return offsets_.size() - 1; }
  std::size_t entries() const { return offsets_.back(); }
  std::size_t degree(std::size_t node) const { return offsets_[node + 1] - offsets_[node]; }
  bool has_weights() const { return has_weights_; }
  io::Disk* disk() const { return disk_; }
  /// Returns a node's first `kHeadEntries` neighbours, which are in memory even if its list is not.
  std::span<const NodeId> head_of(std::size_t node) const {
    return {disk_ != nullptr ? &heads_[kHeadEntries * node] : ids_.data() + offsets_[node],
            std::min(degree(node), kHeadEntries)};
  }

  /// Calls `visit` for consecutive slices, and reads each next one meanwhile. They are the same
  /// whether or not the lists are on disk.
  void for_each_slice(std::size_t most_entries,
                      const std::function<void(const Slice&)>& visit) const;

  /// Calls `visit(thread, node, list)` for each node, in parallel.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_slice(disk_ != nullptr ? kSliceEntries : entries(), [&](const Slice& slice) {
      share_dynamically(slice.nodes, [&](std::size_t thread, Range range) {
        for (std::size_t node = range.begin; node < range.end; ++node)
          visit(thread, static_cast<NodeId>(node), slice.of(node));
      });
    });
  }

  /// Does the same for some distinct nodes, which it may reorder. It may skip empty lists.
  template <class Visit>
  void for_each_of(std::vector<NodeId>& nodes, const Visit& visit) const {
    stop::check();
    if (disk_ == nullptr) {
      return share_dynamically({0, nodes.size()}, [&](std::size_t thread, Range range) {
        for (const NodeId node : range.of(std::span(nodes)))
          visit(thread, node, std::span<const NodeId>(ids_.data() + offsets_[node], degree(node)));
      });
    }
    read_lists_of(nodes, [&](std::span<const NodeId> read, const Slice& packed) {
      share_dynamically(packed.nodes, [&](std::size_t thread, Range range) {
        for (std::size_t i = range.begin; i < range.end; ++i) visit(thread, read[i], packed.of(i));
      });
    });
  }

 private:
  /// An array of 32-bit values in a scratch file.
  struct Stored {
    io::DiskFile file;
    std::vector<std::byte> pending{};
    std::uint64_t written = 0;

    void append(std::span<const std::byte> bytes);
    void flush();
    /// Returns the address of some values, which it reads into `storage`.
    const void* read(Range values, Buffer<std::byte>& storage) const;
  };

  /// Calls `visit(nodes, lists)` for groups of the nodes. List i of the slice is that of node i.
  void read_lists_of(std::vector<NodeId>& nodes,
                     const std::function<void(std::span<const NodeId>, const Slice&)>& visit) const;

  io::Disk* disk_;
  bool has_weights_;
  std::vector<std::uint64_t> offsets_{0};
  Buffer<NodeId> ids_;
  Buffer<float> weights_;
  Buffer<NodeId> heads_;
  std::optional<Stored> stored_ids_;
  std::optional<Stored> stored_weights_;
  std::unique_ptr<io::ExtentReader> reader_;
};

/// Collects nodes from several threads, such as the next frontier of a search.
class Frontier {
 public:
  void add(std::size_t thread, NodeId node) { parts_[thread].nodes.push_back(node); }
  /// Moves the nodes into `nodes`, in place of its own.
  void move_to(std::vector<NodeId>& nodes) {
    nodes.clear();
    for (Part& part : parts_) {
      nodes.insert(nodes.end(), part.nodes.begin(), part.nodes.end());
      part.nodes.clear();
    }
  }

 private:
  struct alignas(64) Part {
    std::vector<NodeId> nodes;
  };
  std::vector<Part> parts_{thread_count()};
};

}  // namespace rondo::gnn
