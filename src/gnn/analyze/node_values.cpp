#include "gnn/analyze/node_values.hpp"

#include <cmath>
#include <numeric>

#include "core/log.hpp"
#include "gnn/graph/graph.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/tables.hpp"
#include "io/cells.hpp"
#include "table/table_writer.hpp"

namespace rondo::gnn {
namespace {

/// Writes rows that consist of some text and then a value.
class ValueWriter {
 public:
  ValueWriter(const io::Path& path, std::vector<table::TextColumn> texts,
              const NodeValues& values) {
    const io::TableFormat format = io::table_format_of(path);
    // A whole number goes as text, since a float would round a large one.
    is_text_ =
        format == io::TableFormat::lines || (values.are_whole && format != io::TableFormat::npy);
    are_whole_ = values.are_whole;
    table::OutputColumns columns{std::move(texts), {}};
    if (is_text_) {
      columns.texts.push_back({values.name});
    } else {
      columns.values = {values.name};
    }
    if (format != io::TableFormat::lines) encoder_.emplace(path, std::move(columns));
    file_ = encoder_ ? table::TableWriter::open(*encoder_) : table::TableWriter::open_lines(path);
  }

  /// It may add to `texts`.
  void write(std::vector<std::string_view>& texts, double value) {
    const auto narrow = static_cast<float>(value);
    if (is_text_) {
      number_ = std::isnan(value) ? ""
                : are_whole_      ? fmt::to_string(static_cast<std::uint64_t>(value))
                                  : fmt::to_string(narrow);
      texts.emplace_back(number_);
    }
    if (encoder_) {
      encoder_->append(bytes_, texts, {&narrow, is_text_ ? 0U : 1U});
    } else {
      for (const std::string_view text : texts) bytes_ += io::as_cell(text) + '\t';
      bytes_.back() = '\n';
    }
    if (bytes_.size() >= kMebibyte) file_->write(std::exchange(bytes_, {}));
  }

  void commit() {
    file_->write(bytes_);
    file_->commit();
  }

 private:
  bool is_text_;
  bool are_whole_;
  std::optional<table::TableEncoder> encoder_;  // It is absent for lines.
  std::unique_ptr<table::TableWriter> file_;
  std::string number_;
  std::string bytes_;
};

void append_to_table(GraphFile& file, std::size_t type, const NodeValues& values,
                     const AnalyzeOptions& options) {
  const NodeType& kind = file.schema().types[type];
  NameIndex ids;
  file.read_ids(type, [&](NodeId, std::string_view id) { ids.add(id); });
  const auto is_header = [&](io::Cells cells) {
    return std::ranges::any_of(
               cells, [&](std::string_view cell) { return is_id_heading(cell, kind.name); }) ||
           !ids.find_id(cells[0]);
  };
  Table table({options.nodes_path}, {.is_header = is_header});
  if (!table.has_names())
    throw bad_input("{}: needs a header, so that the new column can have a name", table.name());
  if (table.find({values.name}))
    throw bad_input("{}: has a column called {} already", table.name(), values.name);
  const std::size_t id_column =
      !options.id_column.empty() ? table.require(options.id_column, "--id-column")
                                 : find_id_column(table, kind.name)
                                       .value_or(table.is_unnamed(0) && table.width() > 1 ? 1 : 0);
  std::vector<table::TextColumn> columns;
  for (const std::string& name : table.info().column_names) columns.push_back({name});
  ValueWriter writer(options.output_path, std::move(columns), values);

  const std::size_t first = file.schema().first_nodes()[type];
  std::size_t rows = 0;
  std::size_t unknown = 0;
  std::vector<std::string> cells(table.width());
  for (std::vector<std::string_view> texts; table.next(); ++rows) {
    for (std::size_t column = 0; column < cells.size(); ++column)
      cells[column] = table.row().text(column);
    const std::optional<NodeId> node = ids.find_id(cells[id_column]);
    unknown += node ? 0 : 1;
    texts.assign(cells.begin(), cells.end());
    writer.write(texts, node ? values.of(first + *node) : std::nan(""));
  }
  if (2 * unknown > rows)
    throw bad_input("{}: most ids in {} are no {} of {}; choose the ids with --id-column",
                    table.name(), table.describe(id_column), kind.name, file.name());
  if (unknown > 0)
    log::warning("{}: the graph lacks the ids of {}, whose {} is left empty", table.name(),
                 count_of(unknown, "row"), values.name);
  writer.commit();
}

}  // namespace

std::vector<std::size_t> written_types(const Schema& schema, const AnalyzeOptions& options) {
  const io::TableFormat format = io::table_format_of(options.output_path);
  if (!options.nodes_path.empty() && format != io::TableFormat::csv &&
      format != io::TableFormat::parquet)
    throw bad_input("with --nodes, --output must name a .csv or a .parquet file");
  if (!options.node_type.empty()) return {schema.find_type(options.node_type)};
  if (schema.types.size() > 1 && (!options.nodes_path.empty() || format == io::TableFormat::npy))
    throw bad_input(
        "that output holds one node type, and the graph has {}; choose one with --node-type",
        schema.types.size());
  return schema.per_type([](std::size_t type) { return type; });
}

void write_values(GraphFile& file, const NodeValues& values, const AnalyzeOptions& options) {
  const Schema& schema = file.schema();
  const std::vector<std::size_t> types = written_types(schema, options);
  if (!options.nodes_path.empty()) return append_to_table(file, types.front(), values, options);
  std::vector<table::TextColumn> columns{{"id"}};
  if (types.size() > 1) columns.push_back({"type", /*stays_text=*/true});
  ValueWriter writer(options.output_path, columns, values);
  std::vector<std::string_view> texts;
  for (const std::size_t type : types) {
    file.read_ids(type, [&, first = schema.first_nodes()[type]](NodeId node, std::string_view id) {
      texts = {id, schema.types[type].name};
      texts.resize(columns.size());
      writer.write(texts, values.of(first + node));
    });
  }
  writer.commit();
}

}  // namespace rondo::gnn
