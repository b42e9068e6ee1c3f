// Fuzz targets whose input is the bytes that a parser reads.
#include "core/text.hpp"
#include "ctr/model/network_file.hpp"
#include "gnn/graph/graph.hpp"
#include "gnn/graph/import/import.hpp"
#include "io/number_rows.hpp"
#include "report/report.hpp"
#include "table/proposal/proposal.hpp"
#include "table/row_parser.hpp"
#include "table/row_writer.hpp"
#include "table/sources/text.hpp"
#include "table/transform.hpp"
#include "targets.hpp"

namespace rondo::fuzz {
namespace {

void read_clicks(const Bundle& bundle, const table::SchemaFile& file) {
  const table::Schema& schema = file.schema;
  const table::InputFile input{"input", io::File::open(bundle / "input")};
  const table::LayoutOptions options{.needs_label = !bundle.has("--no-label"),
                                     .ignored_columns = bundle.list("--ignore"),
                                     .carried_columns = bundle.list("--carry")};
  const auto source = table::open_source(input, table::expecting(schema, options));
  const table::Layout layout = table::detect_layout(*source, schema, options);
  layout.describe_ignored();

  std::vector<table::NumberEncoding> numbers;
  for (const std::string& name : schema.numbers)
    numbers.push_back({file.rules_of(name).encoding, 0, 1, {0, 5}});
  const auto transform = table::Transform::hashing(schema, numbers, 61);
  std::vector<float> floats(transform.shape().numbers);
  std::vector<RowId> ids;
  const table::RowWriter writer(schema);
  std::string written = writer.header();

  using Outcome = table::RowParser::Outcome;
  table::RowParser parser(layout);
  const std::string text = bundle.text("input");
  std::string_view line;
  table::Cursor cursor = table::read_lines(&line, source->info().dialect, layout.columns.size());
  for (const std::string_view original : split_at(text, "\n")) {
    // The line gets memory of its own, so that a read past its end shows.
    const std::vector<char> copy(original.begin(), original.end());
    line = {copy.data(), copy.size()};
    cursor.next();
    const Outcome outcome = parser.parse(cursor);
    if (outcome == Outcome::blank || outcome == Outcome::bad) continue;
    if (parser.row().surplus_values > 0) parser.describe_surplus();
    ids.resize(transform.shape().singles);
    transform.encode_singles(parser.row(), floats, ids);
    for (std::size_t bag = 0; bag < schema.bags.size(); ++bag)
      transform.encode_bag(parser.row(), bag, ids);
    writer.append(written, parser.row());
  }
}

void drain(io::NumberRows& rows) {
  while (!rows.next().empty()) rows.place();
}

}  // namespace

/// A click log, read by the schema that comes with it, or else as Criteo's and by a proposed one.
void run_clicks(std::string_view input) {
  const Bundle bundle(input);
  const auto read_by = [&](const std::string& schema) {
    const auto file = table::SchemaFile::parse(schema, "schema.toml");
    file.to_text({});
    read_clicks(bundle, file);
  };
  if (bundle.has("schema.toml")) {
    accepts([&] { read_by(bundle.text("schema.toml")); });
    accepts([&] {
      const auto file = table::SchemaFile::parse(bundle.text("schema.toml"), "schema.toml");
      const table::LayoutOptions options{.needs_label = false};
      const auto header = table::open_header(input.substr(0, input.find('\n')),
                                             table::expecting(file.schema, options));
      table::detect_layout(*header, file.schema, options);
    });
    return;
  }
  accepts([&] { read_clicks(bundle, {table::Schema::criteo(), {}}); });
  accepts([&] {
    const table::InputFile file{"input", io::File::open(bundle / "input")};
    read_by(table::propose_schema({&file, 1}, {.label_columns = bundle.list("--label"),
                                               .ignored_columns = bundle.list("--ignore"),
                                               .missing_values = bundle.list("--missing"),
                                               .min_count = 2,
                                               .objectives = bundle.list("--objective"),
                                               .histories = bundle.list("--history")}));
  });
}

/// Tables of nodes and edges, or a folder of any layout. What is imported must load.
void run_tables(std::string_view input) {
  const Bundle bundle(input);
  const test::TempFolder output;
  gnn::ImportOptions options;
  if (bundle.has("edges")) {
    options.edges = {bundle / "edges"};
    if (bundle.has("nodes")) options.nodes = {bundle / "nodes"};
    if (bundle.has("train")) options.split_files[0] = {bundle / "train"};
  } else {
    options.source = bundle.folder();
  }
  options.node_flags = {.ids = bundle.list("--id"),
                        .labels = bundle.list("--label"),
                        .label_separator = bundle.text("--label-separator"),
                        .splits = bundle.list("--split"),
                        .features = bundle.list("--features"),
                        .ignored = bundle.list("--ignore"),
                        .missing_values = bundle.list("--missing")};
  options.edge_flags = {{}, bundle.list("--source"), bundle.list("--target")};
  options.write.output = output.path() / "graph.h5";
  options.write.undirected = bundle.has("--undirected");
  if (!accepts([&] { gnn::import_graph(options); })) return;
  gnn::GraphFile file(cluster(), options.write.output);
  gnn::Graph::load(file);
}

/// An .npy file, an .npz file or numbers as text, any of which may be compressed.
void run_arrays(std::string_view input) {
  const test::TempFolder folder;
  const io::Path path = folder.write("input", input).path();
  for (const bool holds_pairs : {false, true})
    accepts([&] { drain(*io::open_npy(path, {"", holds_pairs, folder.path()})); });
  accepts([&] { drain(*io::open_number_text(path)); });
  accepts([&] {
    for (const std::string& key : io::npz_keys(path))
      drain(*io::open_npy(path, {key, true, folder.path()}));
  });
}

/// A network file, for a table with two columns, some numbers and a history.
void run_networks(std::string_view input) {
  accepts([&] {
    const ctr::ModelOptions options;
    ctr::ModelBuilder model(options);
    ctr::read_network(input, "network.toml", model);
    const InputShape shape{2, 3, {4}, {{0, 1}}, {"user", "item", "seen"}};
    nn::DenseNetwork(model.operations, shape, Precision::fp32).require_logits();
  });
}

/// A run's log, or the summary of a test.
void run_logs(std::string_view input) {
  const test::TempFolder folder;
  const std::string path = folder.write("input", input).path();
  accepts([&] { report::make_page({{path}, {}, {}}); });
  accepts([&] { report::make_page({{RONDO_FIXTURES "/log-format-1/labels"}, {path}, {}}); });
}

}  // namespace rondo::fuzz
