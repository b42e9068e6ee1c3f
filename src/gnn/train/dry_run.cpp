// Works out what a job would hold and move from the graph's inclusion probabilities
// (graph/reach.hpp).
#include "gnn/train/dry_run.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/storage/footprint.hpp"

namespace rondo::gnn {
namespace {

/// The program, MPI and the libraries' buffers.
constexpr double kProgramBytes = 48 * kMebibyte;

/// Bytes. The first two are shared by a host's ranks.
struct Needs {
  double graph = 0;
  double features = 0;
  double training = 0;
  double validation = 0;
  double remote_rows = 0;  // A step, for the whole host.
};

class Forecast {
 public:
  Forecast(GraphFile& file, const TrainOptions& options, Precision precision,
           const std::vector<int>& rank_hosts)
      : file_(file),
        options_(options),
        rank_hosts_(rank_hosts),
        value_bytes_(static_cast<double>(size_of(precision))),
        graph_(Graph::load_without_lists(file)),
        footprint_(options.model, options.dropouts, graph_.schema, precision),
        hops_(plan_hops(graph_.schema, options.batches)) {
    if (graph_.placement.is_partitioned())
      graph_.placement.assign(graph_.placement.ranks.size(), rank_hosts);
  }

  Needs of_host(int host) {
    graph_.placement.host = host;
    const bool is_spread = graph_.placement.is_spread;
    const auto sharers = static_cast<double>(is_spread ? std::ranges::count(rank_hosts_, host)
                                                       : std::ssize(rank_hosts_));
    Replicas replicas{NodeVectors(types()), NodeVectors(types())};
    if (is_spread && !options_.full_batch) {
      replicas = choose_replicas(graph_, lists(),
                                 {options_.batches, options_.loop.batch_size, 0, Random(0)},
                                 options_.replicas);
    }
    Needs needs{graph_bytes(replicas), feature_bytes(replicas),
                kProgramBytes + footprint_.model_bytes(rank_hosts_.size(), /*trains=*/true)};
    if (options_.full_batch) {
      add_full_batch(needs, sharers);
    } else {
      add_sampled(needs, replicas, sharers);
    }
    if (!options_.loop.skips_validation) needs.validation = validation_bytes();
    return needs;
  }

  double dense_bytes_sent() const {
    const double hosts = std::ranges::max(rank_hosts_) + 1;
    return footprint_.weights() *
           (static_cast<double>(size_of(options_.loop.reduce.wire)) + value_bytes_) * (hosts - 1) /
           hosts;
  }

 private:
  std::size_t types() const { return graph_.schema.types.size(); }
  bool is_own(std::size_t type, NodeId node) const { return graph_.placement.is_own(type, node); }

  ListSource lists() const {
    return [this](std::size_t relation, std::span<const NodeId> targets, const ListVisitor& visit) {
      RankedSet wanted(graph_.edges[relation].offsets.nodes());
      wanted.insert(targets);
      file_.read_lists(relation, graph_.edges[relation].offsets,
                       [&](NodeId node, std::span<const NodeId> sources) {
                         if (wanted.contains(node)) visit(node, sources);
                       });
    };
  }

  /// The sum of `value(node)` over a type's nodes.
  template <class Value>
  double sum_over(std::size_t type, const Value& value) const {
    double sum = 0;
    for (NodeId node = 0; node < graph_.schema.types[type].nodes; ++node)
      sum += static_cast<double>(value(node));
    return sum;
  }

  double graph_bytes(const Replicas& replicas) const {
    double bytes = 0;
    for (const auto& [name, shape] : file_.source().arrays()) {
      if (is_bulk_array(name) || name.find("/id_") != std::string::npos) continue;
      bytes += static_cast<double>(shape.rows() * shape.row_bytes());
    }
    for (std::size_t r = 0; r < graph_.edges.size(); ++r) {
      const std::size_t type = graph_.schema.relations[r].target;
      const InEdges& edges = graph_.edges[r];
      const std::size_t first_bytes = graph_.placement.is_partitioned() ? sizeof(std::uint64_t) : 0;
      bytes += sum_over(type, [&](NodeId node) {
        return first_bytes + (is_own(type, node) ? sizeof(NodeId) * edges.degree(node) : 0);
      });
      for (const NodeId node : replicas.lists[type])
        bytes += static_cast<double>(sizeof(NodeId) * edges.degree(node));
    }
    return bytes;
  }

  double feature_bytes(const Replicas& replicas) const {
    double bytes = 0;
    for (std::size_t type = 0; type < types(); ++type) {
      bytes += footprint_.feature_row(type) *
               (sum_over(type, [&](NodeId node) { return is_own(type, node); }) +
                static_cast<double>(replicas.features[type].size()));
    }
    return bytes;
  }

  /// Expands `reach` over all layers, and counts a stage's rows by `count(type)`.
  template <class Count>
  Shape shape_of(Reach& reach, const std::vector<Hop>& hops, const Count& count) const {
    Shape shape{std::vector<std::vector<double>>(hops.size() + 1),
                std::vector<std::vector<double>>(hops.size() + 1)};
    for (std::size_t stage = hops.size() + 1; stage-- > 0;) {
      for (std::size_t type = 0; type < types(); ++type) shape.rows[stage].push_back(count(type));
      if (stage > 0) shape.edges[stage] = reach.expand(hops[hops.size() - stage]);
    }
    return shape;
  }

  void add_sampled(Needs& needs, const Replicas& replicas, double sharers) {
    const auto batch = static_cast<double>(
        std::min(options_.loop.batch_size, graph_.schema.size_of(Split::train)));
    const auto expand = [&](Reach& reach) {
      return shape_of(reach, hops_, [&](std::size_t type) { return reach.expected_nodes(type); });
    };
    Reach reach = reach_of_batch(graph_, lists(), batch / sharers);
    needs.training += footprint_.network_bytes(
        expand(reach), Footprint::sampler_bytes_an_edge(graph_.placement.is_spread));
    if (!graph_.placement.is_spread) return;

    Reach hosts = sharers > 1 ? reach_of_batch(graph_, lists(), batch) : reach;
    if (sharers > 1) expand(hosts);
    for (std::size_t type = 0; type < types(); ++type) {
      const std::span<const float> chances = hosts.chances(type);
      double rows =
          sum_over(type, [&](NodeId node) { return is_own(type, node) ? 0 : chances[node]; });
      for (const NodeId node : replicas.features[type]) rows -= chances[node];
      needs.remote_rows += std::max(rows, 0.0) * footprint_.feature_row(type);
    }
    // Two steps' rows arrive, and about as many are served.
    needs.training += needs.remote_rows * (2 + 2 / sharers);
  }

  /// The whole graph's reach from a split, with each stage's rows counted on this host.
  Shape own_share_of(Split split) const {
    NodeVectors seeds;
    for (std::size_t type = 0; type < types(); ++type)
      seeds.push_back(graph_.nodes_in(split, type));
    Reach reach(graph_, lists(), {seeds.begin(), seeds.end()}, 1);
    const std::vector hops(hops_.size(), Hop{std::vector(graph_.edges.size(), kAllNeighbours)});
    double own = 0;
    double all = 0;
    Shape shape = shape_of(reach, hops, [&](std::size_t type) {
      const double rows = sum_over(
          type, [&](NodeId node) { return is_own(type, node) ? reach.chances(type)[node] : 0; });
      own += rows;
      all += reach.expected_nodes(type);
      return rows;
    });
    for (std::vector<double>& edges : shape.edges) {
      for (double& count : edges) count *= all > 0 ? own / all : 0;
    }
    return shape;
  }

  void add_full_batch(Needs& needs, double sharers) {
    const Shape shape = own_share_of(Split::train);
    needs.training +=
        footprint_.network_bytes(shape, 0) / sharers +
        20 * static_cast<double>(graph_.schema.first_nodes().back());  // Maps of all nodes.
    if (!graph_.placement.is_spread || options_.full.exchange == Exchange::none) return;
    // A layer needs at most a copy of each foreign source, or a partial sum for each target and
    // host.
    for (std::size_t r = 0; r < graph_.edges.size(); ++r) {
      const auto [copies, partial_sums] = count_split_nodes(r);
      const Relation& relation = graph_.schema.relations[r];
      const double own =
          sum_over(relation.target, [&](NodeId node) { return is_own(relation.target, node); });
      for (std::size_t stage = 2; own > 0 && stage < shape.rows.size(); ++stage) {
        const double rows =
            std::min(copies, partial_sums * shape.rows[stage][relation.target] / own);
        const double bytes = rows * value_bytes_ * static_cast<double>(options_.model.hidden);
        needs.training += 3 * bytes / sharers;
        needs.remote_rows += options_.full.exchange == Exchange::exact
                                 ? 2 * bytes
                                 : bytes / static_cast<double>(options_.full.delay);
      }
    }
  }

  std::pair<double, double> count_split_nodes(std::size_t r) const {
    const Relation& relation = graph_.schema.relations[r];
    RankedSet copies(graph_.schema.types[relation.source].nodes);
    std::size_t partial_sums = 0;
    std::vector<NodeId> last_target(rank_hosts_.size(), ~NodeId{0});
    file_.read_lists(
        r, graph_.edges[r].offsets, [&](NodeId target, std::span<const NodeId> sources) {
          for (const NodeId source :
               sources.first(is_own(relation.target, target) ? sources.size() : 0)) {
            if (is_own(relation.source, source)) continue;
            copies.insert(source);
            partial_sums +=
                std::exchange(last_target[graph_.placement.rank_of(relation.source, source)],
                              target) != target
                    ? 1
                    : 0;
          }
        });
    return {copies.number(), partial_sums};
  }

  /// Validation holds the rows of two stages at a time.
  double validation_bytes() {
    const Shape shape = own_share_of(Split::valid);
    double most = 0;
    for (std::size_t stage = 0, before = 0; stage + 1 < shape.rows.size(); ++stage) {
      double bytes = 0;
      for (const Activation* kept : footprint_.stages()[stage + 1].inputs) {
        if (kept->stage)
          bytes += shape.rows[stage][kept->type] *
                   static_cast<double>(kept->value.columns() * size_of(kept->value.precision()));
      }
      most = std::max(most, bytes + static_cast<double>(
                                        std::exchange(before, static_cast<std::size_t>(bytes))));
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
        needs.remote_rows / static_cast<double>(std::ranges::count(rank_hosts, rank_hosts[rank]));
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
