// Forecasts the memory and the traffic of a training job for `--dry-run`. It runs on one rank, and
// takes the sizes of batches from the nodes' probabilities of being sampled
// (gnn/sample/inclusion.hpp).
#include "gnn/train/dry_run.hpp"

#include "core/text.hpp"
#include "gnn/storage/footprint.hpp"
#include "gnn/storage/inference_chunks.hpp"

namespace rondo::gnn {
namespace {

/// The memory of the program itself, MPI and the libraries' buffers.
constexpr double kProgramBytes = 48 * kMebibyte;

/// The forecast for one host, in bytes.
struct Needs {
  double graph = 0;        ///< The graph's structure, which the host's ranks share.
  double features = 0;     ///< The features, which they share too.
  double training = 0;     ///< What each rank holds for training.
  double validation = 0;   ///< The layer outputs that validation keeps.
  double remote_rows = 0;  ///< What the whole host receives from others in a step.
};

class Forecast {
 public:
  Forecast(GraphFile& file, const TrainOptions& options, Precision precision,
           const std::vector<int>& rank_hosts)
      : file_(file),
        options_(options),
        rank_hosts_(rank_hosts),
        value_bytes_(double(size_of(precision))),
        graph_(Graph::load_without_lists(file)),
        footprint_(options.model, options.dropouts, graph_.schema, precision),
        hops_(plan_hops(graph_.schema, options.batches)) {
    if (graph_.placement.is_partitioned())
      graph_.placement.assign(graph_.placement.ranks.size(), rank_hosts);
  }

  Needs of_host(int host) {
    graph_.placement.host = host;
    const bool is_spread = graph_.placement.is_spread;
    // This many ranks divide the host's share of a batch among them.
    const auto sharers =
        double(is_spread ? std::ranges::count(rank_hosts_, host) : std::ssize(rank_hosts_));
    Replicas replicas(graph_.schema);
    if (is_spread && !options_.full_batch) {
      const Workload workload{options_.batches, options_.loop.batch_size, 0, Random(0)};
      replicas = choose_replicas(graph_, lists(), workload, options_.replicas);
    }
    const std::size_t ranks = rank_hosts_.size();
    const double average = options_.loop.averages_weights ? footprint_.average_bytes(ranks) : 0;
    Needs needs{graph_bytes(replicas), feature_bytes(replicas),
                kProgramBytes + footprint_.model_bytes(ranks, /*trains=*/true) + average};
    if (options_.full_batch) {
      add_full_batch(needs, sharers);
    } else {
      add_sampled(needs, replicas, sharers);
    }
    if (!options_.loop.skips_validation) needs.validation = validation_bytes();
    return needs;
  }

  /// Returns what each host sends in a step for the all-reduce of the dense weights.
  double dense_bytes_sent() const {
    const double hosts = std::ranges::max(rank_hosts_) + 1;
    const double bytes_per_weight = double(size_of(options_.loop.reduce.wire)) + value_bytes_;
    return footprint_.weights() * bytes_per_weight * (hosts - 1) / hosts;
  }

 private:
  std::size_t types() const { return graph_.schema.types.size(); }
  bool is_own(std::size_t type, NodeId node) const { return graph_.placement.is_own(type, node); }

  /// Returns a source of neighbour lists that streams them from the file on each call.
  ListSource lists() const {
    return [this](std::size_t relation, std::span<const NodeId> targets, const ListVisitor& visit) {
      RankedSet wanted(graph_.edges[relation].offsets.nodes());
      wanted.insert(targets);
      file_.read_lists(relation, [&](NodeId node, std::span<const NodeId> sources) {
        if (wanted.contains(node)) visit(node, sources);
      });
    };
  }

  /// Returns the expected number of a type's nodes in a sample, among this host's or the others'.
  double expected_nodes(const InclusionProbabilities& inclusion, std::size_t type, bool own) const {
    const std::span<const float> probabilities = inclusion.probabilities(type);
    double sum = 0;
    for (NodeId node = 0; node < probabilities.size(); ++node)
      sum += is_own(type, node) == own ? double{probabilities[node]} : 0;
    return sum;
  }

  double graph_bytes(const Replicas& replicas) const {
    std::size_t bytes = 0;
    for (const auto& [name, shape] : file_.source().arrays()) {
      if (is_bulk_array(name) || name.find("/id_") != std::string::npos) continue;
      bytes += shape.rows() * shape.row_bytes();
    }
    for (std::size_t r = 0; r < graph_.edges.size(); ++r) {
      const InEdges& edges = graph_.edges[r];
      if (graph_.placement.is_partitioned()) bytes += sizeof(std::uint64_t) * edges.offsets.nodes();
      const std::size_t edge_bytes = sizeof(NodeId) * edges.layout.width();
      bytes += edge_bytes * graph_.count_own_edges(r);
      for (const NodeId node : replicas.lists[graph_.schema.relations[r].target])
        bytes += edge_bytes * edges.degree(node);
    }
    return double(bytes);
  }

  double feature_bytes(const Replicas& replicas) const {
    double bytes = 0;
    for (std::size_t type = 0; type < types(); ++type) {
      const std::size_t rows = graph_.count_own_nodes(type) + replicas.features[type].size();
      bytes += footprint_.feature_row(type) * double(rows);
    }
    return bytes;
  }

  /// Expands `reach` over all hops, and returns each stage's size, with `count(type)` rows of a
  /// type.
  template <class Count>
  StageSizes expand_all(InclusionProbabilities& inclusion, const std::vector<Hop>& hops,
                        const Count& count) const {
    StageSizes sizes(hops.size() + 1);
    for (std::size_t stage = sizes.size(); stage-- > 0;) {
      sizes[stage].rows = graph_.schema.per_type(count);
      if (stage > 0) sizes[stage].edges = inclusion.expand(hops[hops.size() - stage]);
    }
    return sizes;
  }

  void add_sampled(Needs& needs, const Replicas& replicas, double sharers) {
    const auto batch =
        double(std::min(options_.loop.batch_size, graph_.schema.size_of(Split::train)));
    const auto expand = [&](InclusionProbabilities& inclusion) {
      return expand_all(inclusion, hops_,
                        [&](std::size_t type) { return inclusion.expected_nodes(type); });
    };
    InclusionProbabilities inclusion = batch_probabilities(graph_, lists(), batch / sharers);
    needs.training += footprint_.network_bytes(
        expand(inclusion), Footprint::sampler_bytes_per_edge(graph_.placement.is_spread));
    if (!graph_.placement.is_spread) return;

    // A host fetches a row once for all its ranks, so the traffic follows the host's whole sample.
    InclusionProbabilities hosts =
        sharers > 1 ? batch_probabilities(graph_, lists(), batch) : inclusion;
    if (sharers > 1) expand(hosts);
    for (std::size_t type = 0; type < types(); ++type) {
      double rows = expected_nodes(hosts, type, /*own=*/false);
      for (const NodeId node : replicas.features[type]) rows -= hosts.probabilities(type)[node];
      needs.remote_rows += std::max(rows, 0.0) * footprint_.feature_row(type);
    }
    // The buffers hold the incoming rows of two steps, and about as many outgoing ones.
    needs.training += needs.remote_rows * (2 + 2 / sharers);
  }

  /// Returns this host's share of each stage, when a whole split is computed with all neighbours.
  StageSizes own_share_of(Split split) const {
    const NodeVectors seeds =
        graph_.schema.per_type([&](std::size_t type) { return graph_.nodes_in(split, type); });
    InclusionProbabilities inclusion(graph_, lists(), {seeds.begin(), seeds.end()}, 1);
    const std::vector hops(hops_.size(), Hop{std::vector(graph_.edges.size(), kAllNeighbours)});
    double own = 0;
    double all = 0;
    StageSizes sizes = expand_all(inclusion, hops, [&](std::size_t type) {
      const double rows = expected_nodes(inclusion, type, /*own=*/true);
      own += rows;
      all += inclusion.expected_nodes(type);
      return rows;
    });
    for (StageSize& size : sizes) {
      for (double& count : size.edges) count *= all > 0 ? own / all : 0;
    }
    return sizes;
  }

  void add_full_batch(Needs& needs, double sharers) {
    const StageSizes sizes = own_share_of(Split::train);
    // Each rank also has some tables with an entry for every node of the graph.
    needs.training +=
        footprint_.network_bytes(sizes, 0) / sharers + 20 * double(graph_.schema.total_nodes());
    if (!graph_.placement.is_spread || options_.full.exchange == Exchange::none) return;
    // A layer needs at most a copy of each remote source, or a partial sum for each target and
    // host.
    for (std::size_t r = 0; r < graph_.edges.size(); ++r) {
      const auto [copies, partial_sums] = count_split_nodes(r);
      const std::size_t type = graph_.schema.relations[r].target;
      const auto own = double(graph_.count_own_nodes(type));
      for (std::size_t stage = 2; own > 0 && stage < sizes.size(); ++stage) {
        const double rows = std::min(copies, partial_sums * sizes[stage].rows[type] / own);
        const double bytes = rows * value_bytes_ * double(options_.model.hidden);
        needs.training += 3 * bytes / sharers;
        const bool is_exact = options_.full.exchange == Exchange::exact;
        needs.remote_rows += is_exact ? 2 * bytes : bytes / double(options_.full.delay);
      }
    }
  }

  /// Counts, for a relation's edges from other hosts into this one, the distinct sources and the
  /// distinct pairs of a target and a source's rank.
  std::pair<double, double> count_split_nodes(std::size_t r) const {
    const Relation& relation = graph_.schema.relations[r];
    RankedSet copies(graph_.schema.types[relation.source].nodes);
    std::size_t partial_sums = 0;
    std::vector<NodeId> last_target(rank_hosts_.size(), ~NodeId{0});
    const auto count = [&](NodeId target, std::span<const NodeId> sources) {
      if (!is_own(relation.target, target)) return;
      for (const NodeId source : sources) {
        if (is_own(relation.source, source)) continue;
        copies.insert(source);
        const int rank = graph_.placement.rank_of(relation.source, source);
        if (std::exchange(last_target[rank], target) != target) ++partial_sums;
      }
    };
    file_.read_lists(r, count);
    return {copies.number(), partial_sums};
  }

  /// Returns the memory of validation, which holds the outputs of two stages at a time.
  double validation_bytes() {
    const StageSizes sizes = own_share_of(Split::valid);
    double most = 0;
    double before = 0;
    for (std::size_t stage = 0; stage + 1 < sizes.size(); ++stage) {
      double bytes = 0;
      for (const Activation* kept : footprint_.stages()[stage + 1].inputs) {
        if (!kept->stage) continue;
        bytes += sizes[stage].rows[kept->type] * double(shape_of_rows(*kept, 1).bytes());
      }
      most = std::max(most, bytes + std::exchange(before, bytes));
    }
    return most;
  }

  GraphFile& file_;
  const TrainOptions& options_;
  const std::vector<int>& rank_hosts_;
  double value_bytes_;
  Graph graph_;
  Footprint footprint_;
  std::vector<Hop> hops_;
};

}  // namespace

std::string forecast(GraphFile& file, const TrainOptions& options, Precision precision,
                     const std::vector<int>& rank_hosts) {
  Forecast job(file, options, precision, rank_hosts);
  const int hosts = std::ranges::max(rank_hosts) + 1;
  std::vector<Needs> by_host;
  by_host.reserve(hosts);
  for (int host = 0; host < hosts; ++host) {
    by_host.push_back(host == 0 || file.placement().is_partitioned() ? job.of_host(host)
                                                                     : by_host.front());
  }

  std::string text = fmt::format(
      "{} on {}, in {}. Memory is in MiB; a host's ranks share the graph, the features and "
      "validation.\n",
      count_of(rank_hosts.size(), "rank"), count_of(hosts, "host"), name_of(precision));
  text +=
      fmt::format("{:>5} {:>5} {:>9} {:>9} {:>9} {:>11} {:>9} {:>22}\n", "rank", "host", "graph",
                  "features", "training", "validation", "peak", "remote_feature_bytes");
  double remote = 0;
  for (std::size_t rank = 0; rank < rank_hosts.size(); ++rank) {
    const Needs& needs = by_host[rank_hosts[rank]];
    const double share =
        needs.remote_rows / double(std::ranges::count(rank_hosts, rank_hosts[rank]));
    remote += share;
    text += fmt::format(
        "{:5} {:5} {:9.0f} {:9.0f} {:9.0f} {:11.0f} {:9.0f} {:22.0f}\n", rank, rank_hosts[rank],
        needs.graph / kMebibyte, needs.features / kMebibyte, needs.training / kMebibyte,
        needs.validation / kMebibyte,
        (needs.graph + needs.features + needs.training + needs.validation) / kMebibyte, share);
  }
  return text + fmt::format(
                    "In a step, all hosts together receive {:.0f} bytes of rows, and each sends "
                    "{:.0f} for the all-reduce.\n",
                    remote, job.dense_bytes_sent());
}

}  // namespace rondo::gnn
