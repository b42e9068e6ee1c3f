#include "gnn/graph/import/edge_sorter.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

// An entry is an edge in its target's list. Its key is twice the source, plus 1 if the edge is an
// added reverse.

struct PlainEntry {
  static constexpr Time time = 0;
  static constexpr float weight = 1;
  std::uint32_t key;

  static PlainEntry of(std::uint32_t key, Time /*time*/, float /*weight*/) { return {key}; }
  bool operator<(const PlainEntry& other) const { return key < other.key; }
};

struct FullEntry {
  std::uint32_t key;
  Time time;
  float weight;

  static FullEntry of(std::uint32_t key, Time time, float weight) { return {key, time, weight}; }
  /// The weight takes part so that a sum does not depend on the order of the rows.
  bool operator<(const FullEntry& other) const {
    return std::tuple(key / 2, time, key, weight) <
           std::tuple(other.key / 2, other.time, other.key, other.weight);
  }
};

template <class Entry>
class EdgeSorter {
 public:
  EdgeSorter(const EdgeDraft& relation, const SortOptions& options, const io::Path& scratch_dir)
      : relation_(relation),
        options_(options),
        scratch_dir_(scratch_dir),
        result_{{},
                io::Spool<NodeId>(scratch_dir),
                io::Spool<float>(scratch_dir),
                io::Spool<Time>(scratch_dir),
                {}} {
    const bool is_reversed = options.direction == Direction::reverse;
    result_.offsets.resize((is_reversed ? relation.source : relation.target)->type.nodes + 1);
    result_.out_degrees.resize((is_reversed ? relation.target : relation.source)->type.nodes);
  }

  SortedEdges sort() && {
    const std::size_t targets = result_.offsets.size() - 1;
    // This first holds the end of each target's entries. They are filled in backwards from there,
    // which leaves their start.
    std::vector<std::uint64_t> places(targets + 1);
    for_each_entry([&](NodeId target, const Entry&) { ++places[target]; });
    std::inclusive_scan(places.begin(), places.end(), places.begin());

    Buffer<Entry> entries;
    const std::size_t room = options_.window_bytes / sizeof(Entry);
    for (std::size_t first = 0, base = 0; first < targets; base += entries.size()) {
      Range window{first, first + 1};
      while (window.end < targets && places[window.end] - base <= room) ++window.end;
      entries.reset(places[window.end - 1] - base);
      for_each_entry([&](NodeId target, const Entry& entry) {
        if (window.contains(target)) entries[--places[target] - base] = entry;
      });
      const auto entries_of = [&](std::size_t target) {
        const std::size_t end =
            target + 1 < window.end ? places[target + 1] - base : entries.size();
        return Range{places[target] - base, end}.of(entries.span());
      };
      parallel_for(window.size(), 1024, [&](Range share) {
        for (std::size_t i = share.begin; i < share.end; ++i) {
          const std::span<Entry> list = entries_of(window.begin + i);
          std::sort(list.begin(), list.end());
        }
      });
      for (; first < window.end; ++first)
        append_list(entries_of(first), static_cast<NodeId>(first));
    }
    const bool are_counts = !relation_.has_weights && result_.weights.size() > 0;
    const std::size_t words = relation_.has_times ? 2 : 1;
    if (are_counts && total_weight_ * double(words) <= double(result_.sources.size() * (words + 1)))
      copy_repeats();
    return std::move(result_);
  }

 private:
  /// Calls `visit(target, entry)` for each edge.
  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    relation_.for_each([&](Edge edge, const EdgeValues& values) {
      const Time time = relation_.has_times ? options_.time_scale.stored(values.time) : 0;
      if (options_.direction == Direction::reverse) std::swap(edge.source, edge.target);
      visit(edge.target, Entry::of(2 * edge.source, time, values.weight));
      if (options_.direction == Direction::both && edge.source != edge.target)
        visit(edge.source, Entry::of(2 * edge.target + 1, time, values.weight));
    });
  }

  /// Merges a target's sorted entries, and appends them to the result.
  void append_list(std::span<const Entry> entries, NodeId target) {
    for (std::size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
      const NodeId source = entries[begin].key / 2;
      const Time time = entries[begin].time;
      std::size_t listed = 0;
      std::array<double, 2> sums{};
      for (; end < entries.size() && entries[end].key / 2 == source && entries[end].time == time;
           ++end) {
        listed += 1 - entries[end].key % 2;
        sums[entries[end].key % 2] += double{entries[end].weight};
      }
      result_.duplicates += listed > 1 ? listed - 1 : 0;
      result_.listed_both_ways += listed > 0 && listed < end - begin && source < target ? 1 : 0;
      if (options_.repeats == Repeats::kept) {
        for (std::size_t i = begin; i < end; ++i)
          append_edge(source, target, time, entries[i].weight);
      } else {
        append_edge(source, target, time,
                    options_.repeats == Repeats::ignored ? 1 : std::max(sums[0], sums[1]));
      }
    }
    if (sources_.size() > kMaxNodes) throw bad_input("a node has more than {} edges", kMaxNodes);
    result_.sources.append(sources_);
    sources_.clear();
    result_.offsets[target + 1] = result_.sources.size();
  }

  void append_edge(NodeId source, NodeId target, Time time, double weight) {
    if (weight > double{kMaxWeight})
      throw bad_input("the weights of an edge add up to more than {}", kMaxWeight);
    if (weight != 1 || result_.weights.size() > 0) {
      while (result_.weights.size() < result_.sources.size() + sources_.size())
        result_.weights.push_back(1);
      result_.weights.push_back(static_cast<float>(weight));
    }
    total_weight_ += weight;
    sources_.push_back(source);
    if (relation_.has_times) result_.times.push_back(time);
    result_.self_loops += relation_.source == relation_.target && source == target ? 1 : 0;
    ++result_.out_degrees[source];
  }

  /// Replaces each edge by as many copies as its weight says.
  void copy_repeats() {
    const io::Spool<NodeId> sources =
        std::exchange(result_.sources, io::Spool<NodeId>(scratch_dir_));
    const io::Spool<float> weights = std::exchange(result_.weights, io::Spool<float>(scratch_dir_));
    const io::Spool<Time> times = std::exchange(result_.times, io::Spool<Time>(scratch_dir_));
    std::vector<float> counts;
    std::vector<Time> ages;
    std::size_t edge = 0;
    std::size_t next_list = 0;
    const auto begin_lists = [&] {
      for (; next_list < result_.offsets.size() && result_.offsets[next_list] == edge; ++next_list)
        result_.offsets[next_list] = result_.sources.size() + sources_.size();
    };
    sources.for_each_chunk([&](std::span<const NodeId> chunk) {
      weights.read(Range{edge, edge + chunk.size()}, counts);
      if (relation_.has_times) times.read(Range{edge, edge + chunk.size()}, ages);
      for (std::size_t i = 0; i < chunk.size(); ++i, ++edge) {
        begin_lists();
        const auto copies = static_cast<std::uint32_t>(counts[i]);
        result_.out_degrees[chunk[i]] += copies - 1;
        sources_.insert(sources_.end(), copies, chunk[i]);
        for (std::uint32_t copy = 0; relation_.has_times && copy < copies; ++copy)
          result_.times.push_back(ages[i]);
      }
      result_.sources.append(sources_);
      sources_.clear();
    });
    begin_lists();
  }

  const EdgeDraft& relation_;
  const SortOptions& options_;
  const io::Path& scratch_dir_;
  SortedEdges result_;
  std::vector<NodeId> sources_;  // These are yet to be appended to the result.
  double total_weight_ = 0;
};

}  // namespace

std::size_t fit_window(const GraphBuilder& builder) {
  const std::size_t usual = SortOptions().window_bytes;
  // Without a budget, the window takes at most a quarter of the memory that the process may use.
  if (!builder.budget) return std::min(usual, machine::memory_bytes() / 4);
  constexpr std::size_t bytes_a_node = 21;
  constexpr std::size_t buffer_bytes = 24 * kMebibyte;
  constexpr std::size_t most_sweeps = 64;  // Each reads all edges.
  std::size_t nodes = 0;
  std::size_t entries = 0;
  std::size_t entry_bytes = sizeof(PlainEntry);
  for (const NodeDraft& type : builder.types) nodes = std::max(nodes, type.type.nodes);
  for (const EdgeDraft& relation : builder.relations) {
    entries = std::max(entries, 2 * relation.edges.size());
    if (relation.values) entry_bytes = sizeof(FullEntry);
  }
  const std::size_t fixed = MemoryBudget::held() + bytes_a_node * nodes + buffer_bytes;
  const std::size_t least = (entries / most_sweeps + 1) * entry_bytes;
  builder.budget->require(std::max(MemoryBudget::peak(), fixed + least), "this graph's nodes");
  const std::size_t window = std::min(builder.budget->bytes() - fixed, std::max(usual, least));
  log::info("features and edges wait on disk, and {} are sorted at a time",
            count_of(std::min(window / entry_bytes, entries), "edge"));
  return window;
}

SortedEdges sort_edges(const EdgeDraft& relation, const SortOptions& options,
                       const io::Path& scratch_dir) {
  if (relation.values) return EdgeSorter<FullEntry>(relation, options, scratch_dir).sort();
  return EdgeSorter<PlainEntry>(relation, options, scratch_dir).sort();
}

}  // namespace rondo::gnn
