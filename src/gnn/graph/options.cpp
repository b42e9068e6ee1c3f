#include "gnn/graph/options.hpp"

#include "core/error.hpp"
#include "gnn/graph/placement.hpp"

namespace rondo::gnn {
namespace {

using options::Condition;
using options::kMaxCount;
using options::OptionSet;

void declare_writing(OptionSet& options, WriteOptions& write) {
  options.output("output", write.output, io::FileKind::graph, "The graph file to write").required();
  options.toggle("keep-duplicates", write.keeps_duplicates,
                 "Keep each copy of a repeated edge, as DGL does");
  options.numbers("split", write.split, {0.0, double{kMaxNodes}},
                  "Draw a random split: three shares or counts, for train, valid and test");
  options.number("seed", write.seed, {0, kMaxCount}, "Seeds the split and all other randomness");
  options.path(
      "scratch-dir", write.scratch_dir,
      "The folder for temporary files, about as large as the graph (default: the output's)");
  options.add_check([&] {
    if (!write.split.empty() && write.split.size() != kSplits.size())
      throw bad_input("--split takes three values, as in 0.6,0.2,0.2 or 1000,500,1000");
  });
}

options::Option& declare_header(OptionSet& options, const std::string& table,
                                std::optional<bool>& has_header) {
  return options.choice(table + "-header", has_header,
                        {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
                        "Whether the table of " + table + " has a header");
}

void declare_node_table(OptionSet& options, ImportOptions& import) {
  NodeColumns& nodes = import.node_columns;
  const Condition no_table = options.without("nodes");
  const Condition no_nodes{[&] { return import.nodes.empty() && !is_directory(import.source); },
                           no_table.text};
  options.group("The node table");
  options.text("id-column", nodes.id, "The ids: a column's name, its position from 1, or last")
      .ineffective(no_table);
  options
      .words("label-column", nodes.labels,
             "The column of labels, several columns of 0 and 1, or none")
      .ineffective(no_nodes);
  options
      .text("label-separator", nodes.label_separator, "What separates several labels in one cell")
      .ineffective({[&] { return nodes.labels.size() > 1; }, "on several columns"})
      .ineffective(no_nodes);
  options.words("missing-values", nodes.missing_values, "Labels that mean no label, such as NA")
      .ineffective(no_nodes);
  options
      .words("feature-columns", nodes.features,
             "The columns of features, or none (default: all other columns)")
      .ineffective(no_nodes);
  options.words("ignore-columns", nodes.ignored, "Columns to leave out")
      .ineffective(options.with("feature-columns"))
      .ineffective(no_nodes);
  declare_header(options, "nodes", nodes.has_header).ineffective(no_table);
  options::Option& split_column =
      options.text("split-column", nodes.split, "The column that says train, valid or test")
          .ineffective(no_nodes);
  for (std::size_t i = 0; i < kSplits.size(); ++i) {
    const std::string split(name_of(kSplits[i]));
    options
        .path(split + "-nodes", import.split_files[i],
              "A file with the ids of the " + split + " split, one on each line")
        .ineffective(no_table)
        .ineffective(options.with("split"));
    split_column.ineffective({options.with(split + "-nodes").holds, "with lists of nodes"});
  }
  split_column.ineffective(options.with("split"));
}

void declare_edge_table(OptionSet& options, ImportOptions& import) {
  EdgeColumns& edges = import.edge_columns;
  const Condition is_folder{[&] { return is_directory(import.source); },
                            "on a folder, whose layout says so"};
  options.group("The edge table");
  options.text("source-column", edges.source, "The column with the node where an edge starts")
      .ineffective(is_folder);
  options.text("target-column", edges.target, "The column with the node where an edge ends");
  declare_header(options, "edges", edges.has_header).ineffective(is_folder);
  options
      .toggle("skip-dangling-edges", import.skips_dangling_edges,
              "Leave out edges to unknown nodes even if they are more than 5% of all")
      .ineffective({[&] { return import.nodes.empty() && !is_directory(import.source); },
                    "without --nodes"});
  options.add_check([&] {
    if (options.has("source-column") != options.has("target-column"))
      throw bad_input("--source-column and --target-column go together");
  });
}

}  // namespace

void declare(OptionSet& options, ImportCommandOptions& import) {
  import.write.undirected = true;
  options.path("source", import.source, "An OGB, NumPy, DGL CSVDataset or LINQS folder")
      .positional();
  options.path("edges", import.edges, "A table with two node ids in each row");
  options.path("nodes", import.nodes, "A table with each node's id, label and features")
      .ineffective({options.with("source").holds, "with a source; use --edges"});
  options.toggle("directed", import.is_directed,
                 "Add no reverse edges, so that a node learns only from the edges that end at it");
  options.toggle("undirected", import.write.undirected,
                 "Add the reverse of each edge, or of each relation");
  declare_writing(options, import.write);
  options.text("split-name", import.split_name, "Which of an OGB folder's splits to take")
      .ineffective({[&] { return !is_directory(import.source); }, "on tables"})
      .ineffective(options.with("split"));
  options.bytes("memory-budget", import.write.memory_budget,
                "The most memory that the import may use, as in 2GiB");
  options.add_check([&] {
    if (import.source.empty() == import.edges.empty())
      throw bad_input("name either a source folder, or tables with --edges and --nodes");
    if (options.has("directed") && options.has("undirected"))
      throw bad_input("choose --directed or --undirected");
    if (import.is_directed) import.write.undirected = false;
  });
  declare_node_table(options, import);
  declare_edge_table(options, import);
}

void declare(OptionSet& options, GenerateOptions& generate) {
  SyntheticGraph& shape = generate.shape;
  options.toggle("heterogeneous", shape.is_heterogeneous,
                 "Make 1,000 users who follow users, and click and dislike 500 items");
  options.number("nodes", shape.nodes, {2, kMaxNodes}, "The number of nodes");
  options.number("edges", shape.edges, {0, kMaxCount}, "The number of edges, without reverse ones");
  options.number("features", shape.features, {0, kMaxFeatures}, "The number of features of a node");
  options.number("classes", shape.classes, {2, kMaxClasses}, "The number of classes");
  declare_writing(options, generate.write);
  for (const char* name : {"nodes", "edges", "features", "classes", "keep-duplicates"})
    options[name].ineffective(options.with("heterogeneous"));
}

void declare(OptionSet& options, PartitionOptions& partition) {
  options.path("graph", partition.graph_path, "A graph file from import").required();
  options
      .number("parts", partition.parts, {1, kMaxParts},
              "The number of parts, which is the most ranks that a job may then have")
      .required();
  options
      .output_folder(
          "output", partition.output, [&] { return outputs_of(partition); }, "The folder to write")
      .required();
  options.choice("method", partition.method,
                 {{"auto", std::nullopt},
                  {"metis", Partitioner::metis},
                  {"stream", Partitioner::stream},
                  {"hash", Partitioner::hash}},
                 "auto is metis up to 10 million edges, and stream beyond");
  options.number("seed", partition.seed, {0, kMaxCount}, "Seeds the partitioner");
  options.toggle("overwrite", partition.overwrite, "Replace an earlier partition");
}

}  // namespace rondo::gnn
