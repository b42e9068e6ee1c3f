// The commands that make a graph file or a partition.
#include "cli/common_flags.hpp"
#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "gnn/graph/import/import.hpp"
#include "gnn/graph/partition/partition.hpp"
#include "gnn/graph/placement.hpp"
#include "io/text_output.hpp"

namespace rondo::cli {
namespace {

void add_writing_flags(Command& command, gnn::WriteOptions& options) {
  command
      .output("output", options.output, io::FileKind::graph,
              "The graph file; it replaces only a graph file")
      .is_required = true;
  command.toggle("keep-duplicates", options.keeps_duplicates,
                 "Keep each copy of a repeated edge, as DGL does");
  command.numbers("split", options.split, {0.0, double{gnn::kMaxNodes}},
                  "Draw a split: three shares or counts, for train, valid and test");
  command.number("seed", options.seed, {0, kMaxCount}, "Of what is drawn");
  command.path("scratch-dir", options.scratch_dir,
               "For temporary files, about as large as the graph (default: the output's folder)");
}

void check_split(const gnn::WriteOptions& options) {
  if (options.split.empty() || options.split.size() == gnn::kSplits.size()) return;
  throw bad_input("--split takes three values, as in 0.6,0.2,0.2 or 1000,500,1000");
}

void add_header_flag(Command& command, const std::string& table, std::optional<bool>& variable) {
  command.choice(table + "-header", variable,
                 {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
                 "Whether the table of " + table + " has a header");
}

void add_column_flags(Command& command, gnn::ImportOptions& options) {
  gnn::NodeColumns& nodes = options.node_columns;
  command.text("id-column", nodes.id, "A column's name, its position from 1, or last");
  command.words("label-column", nodes.labels, "The labels; several columns of 0 and 1; or none");
  command.text("label-separator", nodes.label_separator, "Between several labels in one cell");
  command.words("missing-values", nodes.missing_values, "Labels that mean none, such as NA");
  command.text("split-column", nodes.split, "The column that says train, valid or test");
  command.words("feature-columns", nodes.features,
                "The features, or none (default: all other columns)");
  command.words("ignore-columns", nodes.ignored, "Columns of the node table to leave out");
  add_header_flag(command, "nodes", nodes.has_header);
  command.text("source-column", options.edge_columns.source, "Where an edge starts");
  command.text("target-column", options.edge_columns.target, "Where an edge ends");
  add_header_flag(command, "edges", options.edge_columns.has_header);
}

void check_import_flags(const Command& command, const gnn::ImportOptions& options) {
  check_split(options.write);
  if (options.source.empty() == options.edges.empty()) {
    throw bad_input("name either a source folder, or tables with --edges and --nodes");
  }
  if (command.has("directed") && command.has("undirected")) {
    throw bad_input("choose --directed or --undirected");
  }
  if (command.has("source-column") != command.has("target-column")) {
    throw bad_input("--source-column and --target-column go together");
  }
  const bool has_node_table = command.has("nodes");
  const bool is_folder = is_directory(options.source);
  command.refuse_if(!options.source.empty(), "nodes", "with a source; use --edges");
  command.refuse_if(!is_folder, "split-name", "on tables");
  command.refuse_if(command.has("split"), "split-name", "with --split");
  command.refuse_if(command.has("feature-columns"), "ignore-columns", "with --feature-columns");
  command.refuse_if(options.node_columns.labels.size() > 1, "label-separator",
                    "on several columns");
  for (const char* name :
       {"id-column", "nodes-header", "train-nodes", "valid-nodes", "test-nodes"}) {
    command.refuse_if(!has_node_table, name, "without --nodes");
  }
  for (const char* name : {"label-column", "label-separator", "missing-values", "split-column",
                           "feature-columns", "ignore-columns", "skip-dangling-edges"}) {
    command.refuse_if(!has_node_table && !is_folder, name, "without --nodes");
  }
  for (const char* name : {"source-column", "edges-header"}) {
    command.refuse_if(is_folder, name, "on a folder, whose layout says so");
  }
  for (const char* name : {"train-nodes", "valid-nodes", "test-nodes"}) {
    command.refuse_if(command.has("split"), name, "with --split");
    command.refuse_if(command.has(name), "split-column", "with lists of nodes");
  }
  command.refuse_if(command.has("split"), "split-column", "with --split");
}

void add_import(Command& command) {
  const auto options = std::make_shared<gnn::ImportOptions>();
  command.path("source", options->source, "An OGB, NumPy, DGL CSVDataset or LINQS folder")
      .is_positional = true;
  command.path("edges", options->edges, "A table with two ids a row");
  command.path("nodes", options->nodes, "A table with each node's id, label and features");
  const auto is_directed = std::make_shared<bool>(false);
  options->write.undirected = true;
  command.toggle("directed", *is_directed, "Let a node learn only from the edges that end at it");
  command.toggle("undirected", options->write.undirected,
                 "Add each edge's reverse, or each relation's, as is the default");
  command.toggle("skip-dangling-edges", options->skips_dangling_edges,
                 "Leave out edges to unknown nodes even if they are more than 5% of all");
  add_writing_flags(command, options->write);
  command.text("split-name", options->split_name, "Which of an OGB folder's splits to take");
  for (std::size_t i = 0; i < gnn::kSplits.size(); ++i) {
    const std::string name(name_of(gnn::kSplits[i]));
    command.path(name + "-nodes", options->split_files[i], "The " + name + " split: one id a line");
  }
  add_column_flags(command, *options);
  command.bytes("memory-budget", options->write.memory_budget,
                "What the import may hold, as in 2GiB");
  const auto check = [&command, options, is_directed] {
    check_import_flags(command, *options);
    if (*is_directed) options->write.undirected = false;
  };
  run_on_cluster(command, check, [options](const comm::Cluster& cluster) {
    comm::on_root(cluster.world, [&] { io::write_text("-", gnn::import_graph(*options)); });
  });
}

void add_generate_graph(Command& command) {
  const auto shape = std::make_shared<gnn::SyntheticGraph>();
  const auto options = std::make_shared<gnn::WriteOptions>();
  command.toggle("heterogeneous", shape->is_heterogeneous,
                 "1,000 users who follow users, and click and dislike 500 items");
  command.number("nodes", shape->nodes, {2, gnn::kMaxNodes}, "How many to make");
  command.number("edges", shape->edges, {0, kMaxCount}, "Before the reverse ones are added");
  command.number("features", shape->features, {0, gnn::kMaxFeatures}, "For each node");
  command.number("classes", shape->classes, {2, gnn::kMaxClasses}, "Each node has one");
  add_writing_flags(command, *options);
  const auto check = [&command, shape, options] {
    check_split(*options);
    for (const char* name : {"nodes", "edges", "features", "classes", "keep-duplicates"}) {
      command.refuse_if(shape->is_heterogeneous, name, "with --heterogeneous");
    }
  };
  run_on_cluster(command, check, [shape, options](const comm::Cluster& cluster) {
    comm::on_root(cluster.world,
                  [&] { io::write_text("-", gnn::generate_graph(*shape, *options)); });
  });
}

void add_partition(Command& command) {
  using gnn::Partitioner;
  const auto options = std::make_shared<gnn::PartitionOptions>();
  command.path("graph", options->graph_path, "A file from import").is_required = true;
  command
      .number("parts", options->parts, {1, gnn::kMaxParts},
              "How many; a job may have up to as many ranks")
      .is_required = true;
  command
      .output_folder(
          "output", options->output, [options] { return gnn::outputs_of(*options); },
          "The folder to write")
      .is_required = true;
  command.choice("method", options->method,
                 {{"auto", std::nullopt},
                  {"metis", Partitioner::metis},
                  {"stream", Partitioner::stream},
                  {"hash", Partitioner::hash}},
                 "auto is metis up to 10 million edges, and stream beyond");
  command.number("seed", options->seed, {0, kMaxCount}, "Of what is drawn");
  command.toggle("overwrite", options->overwrite, "Replace an earlier partition");
  run_on_cluster(command, {}, [options](const comm::Cluster& cluster) {
    const comm::Cluster alone = cluster.alone();
    comm::on_root(cluster.world,
                  [&] { io::write_text("-", gnn::partition_graph(alone, *options)); });
  });
}

}  // namespace

void add_graph_file_commands(Commands& commands) {
  add_import(commands.emplace_back("gnn", "import", "Turn a folder or tables into a graph file"));
  add_partition(commands.emplace_back("gnn", "partition", "Split a graph file for several hosts"));
  add_generate_graph(commands.emplace_back("gnn", "generate", "Write a synthetic graph file"));
}

}  // namespace rondo::cli
