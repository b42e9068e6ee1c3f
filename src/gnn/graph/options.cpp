#include "gnn/graph/options.hpp"

#include "core/error.hpp"
#include "gnn/graph/import/table_flags.hpp"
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
                        "Whether the tables of " + table + " have a header");
}

/// Declares a list of tables, each of which may have a name in front of it.
options::Option& declare_tables(OptionSet& options, std::string name, options::Values& tables,
                                std::string placeholder, std::string help) {
  options::Option& option = options.paths(std::move(name), tables, std::move(help));
  option.placeholder = std::move(placeholder);
  option.inputs = [&tables] {
    options::Values paths;
    for (const NamedPath& table : parse_named_paths(tables)) paths.push_back(table.path);
    return paths;
  };
  return option;
}

void declare_node_tables(OptionSet& options, ImportOptions& import) {
  NodeFlags& nodes = import.node_flags;
  const Condition no_table = options.without("nodes");
  const Condition no_nodes{[&] { return import.nodes.empty() && !is_directory(import.source); },
                           no_table.text};
  const Condition no_rows{[&, no_nodes] {
                            return no_nodes.holds() && import.edge_flags.labels.empty() &&
                                   import.edge_flags.features.empty();
                          },
                          no_table.text};
  options.group("Node tables (COLUMN applies to each table that has it, and TYPE=COLUMN to one)");
  options.words("id-column", nodes.ids, "The ids: a column's name, its position from 1, or last")
      .ineffective(no_table);
  options
      .words("label-column", nodes.labels,
             "The column of labels, several columns of 0 and 1, or none")
      .ineffective(no_nodes);
  options
      .text("label-separator", nodes.label_separator, "What separates several labels in one cell")
      .ineffective(no_rows);
  options.choice("objective", import.label_kind,
                 {{"auto", LabelKind::automatic},
                  {"binary", LabelKind::classes},
                  {"multiclass", LabelKind::classes},
                  {"regression", LabelKind::quantities}},
                 "Whether labels that are numbers are classes or quantities");
  options
      .words("missing-values", nodes.missing_values,
             "Values that mean no label, or a gap in a feature, such as NA")
      .ineffective(no_rows);
  options
      .words("feature-columns", nodes.features,
             "The columns of features, or none (default: all other columns)")
      .ineffective(no_nodes);
  options.words("ignore-columns", nodes.ignored, "Columns to leave out");
  options
      .words("keep-columns", nodes.kept,
             "Columns to use as they are, although a check would leave them out or refuse them")
      .ineffective(no_rows);
  declare_header(options, "nodes", nodes.has_header).ineffective(no_table);
  options.words("split-column", nodes.splits, "The column that says train, valid or test")
      .ineffective(no_nodes)
      .ineffective(options.with("split"));
  for (std::size_t i = 0; i < kSplits.size(); ++i) {
    const std::string split(name_of(kSplits[i]));
    declare_tables(options, split + "-nodes", import.split_files[i], "[TYPE=]TABLE",
                   "The ids of the " + split + " split, one on each line or in a table")
        .ineffective(no_table)
        .ineffective(options.with("split"));
  }
}

void declare_edge_tables(OptionSet& options, ImportOptions& import) {
  EdgeFlags& edges = import.edge_flags;
  const Condition is_folder{[&] { return is_directory(import.source); },
                            "on a folder, whose layout says so"};
  options.group("Edge tables (COLUMN applies to each table that has it, RELATION=COLUMN to some)");
  options.words("source-column", edges.sources, "The column with the node where an edge starts")
      .ineffective(is_folder);
  options.words("target-column", edges.targets, "The column with the node where an edge ends")
      .ineffective(is_folder);
  options.words("weight-column", edges.weights,
                "The edges' weights, or none to give each distinct edge the weight 1 (default: a "
                "column called weight, and else the number of repeats)");
  options.words("time-column", edges.times,
                "The times of edges, or of nodes; splits and samples then respect time");
  options.words("relation-column", edges.relations, "The column that names each edge's relation");
  options.words("edge-label-column", edges.labels,
                "The edges' labels, or none for edges that a model of edge labels is to predict");
  options.words("edge-feature-columns", edges.features,
                "The edges' features, or none (default: with edge labels, all other columns)");
  for (std::size_t i = 0; i < import.held_out_edges.size(); ++i) {
    const std::string split(name_of(kSplits[i + 1]));
    declare_tables(options, split + "-edges", import.held_out_edges[i],
                   "[SOURCE:RELATION:TARGET=]TABLE",
                   "Further edges, which are the " + split + " split of links or of edge labels")
        .ineffective({is_folder.holds, "on a folder"});
  }
  declare_header(options, "edges", edges.has_header).ineffective(is_folder);
  options.toggle("skip-dangling-edges", import.skips_dangling_edges,
                 "Leave out edges with an empty id, and those to unknown nodes even if they are "
                 "more than 5% of all");
}

}  // namespace

void declare(OptionSet& options, ImportCommandOptions& import) {
  import.write.undirected = true;
  options.path("source", import.source, "An OGB, NumPy, DGL CSVDataset or LINQS folder")
      .positional();
  declare_tables(options, "edges", import.edges, "[SOURCE:RELATION:TARGET=]TABLE",
                 "Tables with two node ids in each row: text, Parquet or a folder of parts");
  declare_tables(options, "nodes", import.nodes, "[TYPE=]TABLE",
                 "Tables with each node's id, label and features")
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
      throw bad_input(
          "name either a source folder, ahead of the flags, or tables with --edges and --nodes");
    if (options.has("directed") && options.has("undirected"))
      throw bad_input("choose --directed or --undirected");
    if (options.has("split") && (options.has("valid-edges") || options.has("test-edges")) &&
        import.nodes.empty())
      throw bad_input("--split has no effect with --valid-edges or --test-edges");
    import.write.ignores_weights = import.edge_flags.weights == options::Values{"none"};
    if (import.is_directed) import.write.undirected = false;
  });
  declare_node_tables(options, import);
  declare_edge_tables(options, import);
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
