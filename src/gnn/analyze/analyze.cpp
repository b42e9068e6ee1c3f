#include "gnn/analyze/analyze.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/memory_budget.hpp"
#include "core/text.hpp"
#include "core/timer.hpp"
#include "gnn/analyze/algorithms.hpp"
#include "gnn/analyze/node_values.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

template <class T>
NodeValues values_of(std::string name, std::vector<T> values) {
  return {std::move(name), std::is_integral_v<T>, [values = std::move(values)](std::size_t node) {
            const bool is_missing =
                std::same_as<T, std::uint32_t> && double(values[node]) == kUnreached;
            return is_missing ? std::nan("") : double(values[node]);
          }};
}

class Analyzer {
 public:
  Analyzer(const comm::Cluster& alone, const AnalyzeOptions& options)
      : options_(options), analysis_(options.analysis.value()), file_(alone, options.graph_path) {
    if (file_.placement().is_partitioned())
      throw bad_input("{}: is a partition; name the graph file that it was made from",
                      file_.name());
    file_.drop_edge_rows();
    if (schema_.total_nodes() == 0 || schema_.total_nodes() > kMaxNodes)
      throw bad_input("{}: must have from 1 to {} nodes in all", file_.name(), kMaxNodes);
    written_types(schema_, options);
    if (analysis_ == Analysis::bfs) source_ = find_source();
    plan_space();
  }

  void run() && {
    const Stopwatch watch;
    const NodeValues values = compute();
    log::info("{} in {:.4f} s, after {:.2f} s to read the edges", values.name,
              watch.seconds() - reading_seconds_, reading_seconds_);
    write_values(file_, values, options_);
  }

 private:
  NodeId find_source() const {
    if (options_.source_type.empty() && schema_.types.size() > 1)
      throw bad_input("the graph has {} node types; name that of --source with --source-type",
                      schema_.types.size());
    const std::size_t type =
        options_.source_type.empty() ? 0 : schema_.find_type(options_.source_type);
    const std::size_t first = schema_.first_nodes()[type];
    const std::uint64_t wanted = hash_id(options_.source);
    std::optional<NodeId> source;
    file_.read_ids(type, [&](NodeId node, std::string_view id) {
      if (id == options_.source || (!source && hash_id(id) == wanted))
        source = static_cast<NodeId>(first + node);
    });
    if (source) return *source;
    throw bad_input("--source: the graph has no {} {}", schema_.types[type].name,
                    quote(options_.source));
  }

  ListKind main_kind() const {
    return analysis_ == Analysis::pagerank ? ListKind::weighted_in
           : analysis_ == Analysis::bfs    ? ListKind::out
                                           : ListKind::undirected;
  }

  /// Puts the lists on disk unless they fit in the budget, or without one in half of the memory.
  void plan_space() {
    constexpr std::size_t buffer_bytes = 48 * kMebibyte;
    constexpr std::size_t most_sweeps = 64;
    const bool sorts = needs_sorting(schema_, main_kind());
    // A node has offsets in the file and in up to two sets of lists, and the analysis's own
    // numbers.
    const std::size_t node_bytes =
        (sorts ? 56 : 44) + thread_count() / 8 + (options_.nodes_path.empty() ? 0 : 40);
    const std::size_t fixed =
        MemoryBudget::held() + buffer_bytes + node_bytes * schema_.total_nodes();
    const bool has_weights = analysis_ == Analysis::pagerank &&
                             std::ranges::any_of(schema_.relations, &Relation::has_weights);
    const std::size_t copies = (schema_.undirected || analysis_ == Analysis::pagerank ? 1 : 2) *
                               (has_weights || analysis_ == Analysis::triangles ? 2 : 1);
    const std::size_t lists = sizeof(NodeId) * copies * schema_.total_edges();
    const std::size_t least_window =
        sorts || analysis_ == Analysis::triangles ? std::max(lists / most_sweeps, kMebibyte) : 0;
    std::size_t limit = machine::memory_bytes() / 2;
    if (options_.memory_budget > 0) {
      limit = options_.memory_budget;
      MemoryBudget(limit).require(std::max(MemoryBudget::peak(), fixed + least_window),
                                  "this graph's nodes");
    }
    const std::size_t room = std::max(limit, fixed + least_window) - fixed;
    const bool fits = lists + least_window <= room;
    space_.scratch_dir = options_.scratch_dir.empty()
                             ? std::filesystem::absolute(file_.name()).parent_path()
                             : options_.scratch_dir;
    space_.window_bytes = fits ? room - lists : room;
    if (fits) return;
    space_.disk = &disk_.emplace(space_.scratch_dir, io::Engine::automatic);
    log::info("the edges stay on disk in {}{}", space_.scratch_dir.string(),
              space_.disk->is_direct() ? ", and are read directly" : "");
  }

  Lists load(ListKind kind) {
    const Stopwatch watch;
    Lists lists = load_lists(file_, kind, space_);
    reading_seconds_ += watch.seconds();
    return lists;
  }

  NodeValues compute() {
    Lists lists = load(main_kind());
    switch (analysis_) {
      case Analysis::pagerank:
        return values_of("pagerank", page_rank(lists, schema_.is_symmetric(), options_.damping));
      case Analysis::components:
        return values_of("component", find_components(lists));
      case Analysis::triangles:
        return values_of("triangles", count_triangles(std::move(lists), space_));
      case Analysis::cores:
        return values_of("core", find_cores(lists));
      case Analysis::bfs:
        break;
    }
    return values_of("hops", schema_.undirected
                                 ? search_breadth_first(lists, lists, source_)
                                 : search_breadth_first(lists, load(ListKind::in), source_));
  }

  const AnalyzeOptions& options_;
  Analysis analysis_;
  GraphFile file_;
  const Schema& schema_ = file_.schema();
  NodeId source_ = 0;
  std::optional<io::Disk> disk_;
  ListSpace space_;
  double reading_seconds_ = 0;
};

}  // namespace

void declare(options::OptionSet& options, AnalyzeOptions& analyze) {
  using enum Analysis;
  const auto is_not = [&](Analysis analysis, const std::string& name) {
    return options::Condition{[&, analysis] { return analyze.analysis != analysis; },
                              "except on " + name};
  };
  options
      .choice("analysis", analyze.analysis,
              {{"pagerank", pagerank},
               {"components", components},
               {"bfs", bfs},
               {"triangles", triangles},
               {"cores", cores}},
              "What to compute for each node")
      .required()
      .positional();
  options.path("graph", analyze.graph_path, "A file from import").required();
  options.output(
      "output", analyze.output_path, io::FileKind::table,
      "The file to write; .csv, .parquet and .npy give those formats (default: standard output)");
  options.path("nodes", analyze.nodes_path,
               "A node table, to write again with the result as one more column");
  options.text("id-column", analyze.id_column, "That table's column of ids, as for import")
      .ineffective(options.without("nodes"));
  options.text("node-type", analyze.node_type, "The type of the nodes to write (default: all)");
  options.text("source", analyze.source, "For bfs: the id of the node to start from")
      .ineffective(is_not(bfs, "bfs"));
  options.text("source-type", analyze.source_type, "That node's type, if the graph has several")
      .ineffective(is_not(bfs, "bfs"));
  options
      .number("damping", analyze.damping, {0.0, 0.99},
              "For pagerank: the chance of following an edge")
      .ineffective(is_not(pagerank, "pagerank"));
  options.bytes("memory-budget", analyze.memory_budget,
                "The most memory to use, as in 2GiB; edges that do not fit are read from disk");
  options.path("scratch-dir", analyze.scratch_dir,
               "A folder on an SSD for those edges (default: the graph's folder)");
  options.add_check([&] {
    if (analyze.analysis == bfs && analyze.source.empty())
      throw bad_input("bfs needs --source, the id of the node to start from");
  });
}

void analyze(const comm::Cluster& cluster, const AnalyzeOptions& options) {
  if (cluster.world.size() > 1)
    log::warning("an analysis runs on the threads of one rank, so it needs no launcher");
  const comm::Cluster alone = cluster.alone();
  comm::on_root(cluster.world, [&] { Analyzer(alone, options).run(); });
}

}  // namespace rondo::gnn
