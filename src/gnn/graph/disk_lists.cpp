#include "gnn/graph/disk_lists.hpp"

namespace rondo::gnn {

void DiskLists::spill(GraphFile& file, Graph& graph, io::Disk& disk, io::DiskFile scratch,
                      const io::ReadPolicy& policy) {
  constexpr std::size_t chunk_edges = 1U << 18U;
  const auto lists = std::make_shared<DiskLists>(disk, std::move(scratch), policy);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    lists->starts_.push_back(lists->starts_.back() + sizeof(NodeId) *
                                                         graph.edges[r].layout.width() *
                                                         graph.count_own_edges(r));
  }
  comm::on_each_host(file.cluster(), [&] { lists->file_.reserve(lists->bytes()); });

  std::uint64_t offset = 0;
  std::vector<NodeId> chunk;
  const auto flush = [&] {
    lists->file_.buffered.write(offset, std::as_bytes(std::span(chunk)));
    offset += sizeof(NodeId) * chunk.size();
    chunk.clear();
  };
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    graph.read_own_lists(file, r, [&, layout = graph.edges[r].layout](const NeighbourList& list) {
      const std::size_t before = chunk.size();
      chunk.resize(before + layout.width() * list.size());
      layout.pack(list, chunk.data() + before);
      if (chunk.size() >= chunk_edges) flush();
    });
  }
  comm::on_each_host(file.cluster(), [&] {
    flush();
    lists->file_.write_back();
  });
  graph.disk_lists = lists;
}

void DiskLists::load_into_memory(GraphFile& file, Graph& graph, double share) {
  const DiskLists& lists = *graph.disk_lists;
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const std::size_t all = (lists.starts_[r + 1] - lists.starts_[r]) / sizeof(NodeId);
    const std::span<std::uint32_t> words =
        file.allocate<NodeId>(static_cast<std::size_t>(share * static_cast<double>(all)));
    comm::on_each_host(file.cluster(), [&] {
      lists.file_.buffered.read(lists.starts_[r], std::as_writable_bytes(words));
      lists.file_.write_back();
    });
    graph.edges[r].words = words;
  }
  if (share == 1) graph.disk_lists.reset();
}

void DiskLists::visit(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                      const std::function<void(std::size_t, const NeighbourList&)>& visit) {
  struct Wanted {
    std::uint64_t first;
    std::uint32_t degree;
    std::uint32_t index;
  };
  const InEdges& edges = graph.edges[relation];
  const std::size_t edge_bytes = sizeof(NodeId) * edges.layout.width();
  std::vector<Wanted> wanted;
  for (std::size_t next = 0; next < targets.size(); wanted.clear()) {
    for (; next < targets.size() && wanted.size() < kListsAtOnce; ++next) {
      if (edges.is_elsewhere(targets[next]) || edges.has(targets[next])) continue;
      wanted.push_back({edges.first_of(targets[next]),
                        static_cast<std::uint32_t>(edges.degree(targets[next])),
                        static_cast<std::uint32_t>(next)});
    }
    std::ranges::sort(wanted, {}, &Wanted::first);
    reader_.read(
        file_, wanted.size(),
        [&](std::size_t i) {
          return io::Extent{starts_[relation] + edge_bytes * wanted[i].first,
                            edge_bytes * wanted[i].degree};
        },
        [&](std::size_t i, std::span<const std::byte> list) {
          visit(wanted[i].index,
                edges.layout.view(reinterpret_cast<const NodeId*>(list.data()), wanted[i].degree));
        },
        policy_);
  }
}

}  // namespace rondo::gnn
