// Registers a source with native numbers and nulls, as Parquet has, and checks that the click log,
// the schema proposal and graph import give the same results from it as from text.
#include <cmath>
#include <map>

#include "ctr/data/batch_reader.hpp"
#include "gnn/graph/import/import.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/world.hpp"
#include "table/proposal/proposal.hpp"
#include "table/transform.hpp"

namespace rondo::test {
namespace {

constexpr std::size_t kTypedRows = 200;
constexpr std::size_t kChunkRows = 64;  // A whole number of bytes of the validity bitmap.
constexpr std::size_t kBatchRows = 16;

struct TypedColumn {
  std::string name;
  std::vector<std::string_view> texts{};
  std::vector<double> reals{};
  std::vector<std::int64_t> integers{};
  std::vector<std::uint8_t> validity = std::vector<std::uint8_t>(kTypedRows / 8, 0xFF);

  table::ColumnData from(std::size_t row) const {
    if (!texts.empty()) return {.texts = &texts[row]};
    if (!reals.empty()) return {.reals = &reals[row]};
    return {.integers = &integers[row], .validity = &validity[row / 8]};
  }
  /// Spells a cell as pandas would.
  std::string cell(std::size_t row) const {
    if (!texts.empty()) return std::string(texts[row]);
    if (!reals.empty()) return std::isnan(reals[row]) ? "" : fmt::to_string(reals[row]);
    return ((validity[row / 8] >> (row % 8)) & 1) != 0 ? fmt::to_string(integers[row]) : "";
  }
};
using TypedTable = std::vector<TypedColumn>;

class MemoryReader final : public table::Reader {
 public:
  MemoryReader(const TypedTable& columns, Range rows) : columns_(columns), rows_(rows) {}

  bool next(table::Batch& batch) override {
    if (rows_.empty()) return false;
    batch = {rows_.begin / kChunkRows, std::min(rows_.size(), kBatchRows), {}, {}};
    for (const TypedColumn& column : columns_) batch.columns.push_back(column.from(rows_.begin));
    rows_.begin += batch.rows;
    return true;
  }

 private:
  const TypedTable& columns_;
  Range rows_;
};

class MemorySource final : public table::Source {
 public:
  MemorySource(const std::string& name, const TypedTable& columns)
      : Source({name, "in memory", {}, ceil_div(kTypedRows, kChunkRows)}), columns_(columns) {
    for (const TypedColumn& column : columns) info_.column_names.push_back(column.name);
  }

  std::unique_ptr<table::Reader> read(Range chunks) const override {
    const Range rows{chunks.begin * kChunkRows, chunks.end * kChunkRows};
    return std::make_unique<MemoryReader>(columns_, rows.intersection({0, kTypedRows}));
  }

 private:
  const TypedTable& columns_;
};

/// The tables that stand in for the files with these names.
std::map<std::string, TypedTable> typed_tables;

std::unique_ptr<table::Source> open_memory(const table::InputFile& input,
                                           const table::OpenOptions& /*options*/) {
  const auto found = typed_tables.find(io::Path(input.name).filename());
  if (found == typed_tables.end()) return nullptr;
  return std::make_unique<MemorySource>(input.name, found->second);
}

const Registration<table::Format> kMemory{{"memory", open_memory}};

/// Holds each table twice: as NAME.csv, and in memory behind an empty file NAME.memory.
class TwoForms {
 public:
  void add(const std::string& name, const TypedTable& columns) const {
    std::string text;
    for (std::size_t line = 0; line <= kTypedRows; ++line) {
      for (const TypedColumn& column : columns) {
        text += (line == 0 ? column.name : column.cell(line - 1)) + ',';
      }
      text.back() = '\n';
    }
    folder_.write(name + ".csv", text);
    folder_.write(name + ".memory", "");
    typed_tables[name + ".memory"] = columns;
  }
  io::Path path(const std::string& name) const { return folder_.path() / name; }
  table::InputFile open(const std::string& name) const {
    return {name, io::File::open(path(name))};
  }

 private:
  TempFolder folder_;
};

template <class T, class Make>
std::vector<T> column_of(const Make& make) {
  std::vector<T> values;
  for (std::size_t row = 0; row < kTypedRows; ++row) values.push_back(static_cast<T>(make(row)));
  return values;
}

/// Ids that differ only in bits that a double would lose.
std::int64_t wide_id(std::size_t row) { return (std::int64_t{1} << 62U) + std::int64_t(row); }

TypedTable click_table() {
  constexpr std::array<std::string_view, 3> cities{"Oslo", "", "Lima"};
  return {
      {.name = "price",
       .reals = column_of<double>([](auto i) { return i % 9 == 0 ? NAN : double(i % 31) / 4; })},
      {.name = "click", .integers = column_of<std::int64_t>([](auto i) { return i % 7 < 2; })},
      {.name = "city", .texts = column_of<std::string_view>([&](auto i) { return cities[i % 3]; })},
      {.name = "shop_id", .reals = column_of<double>([](auto i) { return 5001 + i % 5; })},
      {.name = "user_id",
       .integers = column_of<std::int64_t>([](auto i) { return wide_id(i % 13); }),
       .validity = std::vector<std::uint8_t>(kTypedRows / 8, 0b1111'1011)}};
}

ctr::ClickLog open_clicks(const TwoForms& forms, const std::string& name,
                          const table::Transform& transform) {
  ctr::InputFiles input{world(), {}};
  input.files.push_back(forms.open(name));
  ctr::LogScanner scanner(world(), std::move(input), transform.schema(), {});
  return {scanner, transform};
}

}  // namespace

TEST_CASE("a typed source gives the same schema and click rows as text", "[ctr]") {
  const TwoForms forms;
  forms.add("clicks", click_table());
  const auto schema_of = [&](const std::string& name) {
    const table::InputFile file = forms.open(name);
    return table::SchemaFile::parse(table::propose_schema({&file, 1}, {}), name).schema;
  };
  const table::Schema schema = schema_of("clicks.memory");
  CHECK(schema.columns() == schema_of("clicks.csv").columns());
  REQUIRE(schema.tokens == std::vector<std::string>{"city", "shop_id", "user_id"});

  const auto transform =
      table::Transform::hashing(schema, {{table::NumberEncoding::Rule::minmax, 0, 1}}, 1'000'003);
  const auto encoded = [&](const std::string& name) {
    const ctr::ClickLog log = open_clicks(forms, name, transform);
    ctr::Batch batch;
    ctr::BatchReader(log, {kTypedRows, kTypedRows, std::nullopt}).read(0, batch);
    std::vector<double> values;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      values.insert(values.end(), {batch.labels[i], batch.floats[i]});
      std::copy_n(&batch.ids[3 * i], 3, std::back_inserter(values));
    }
    return comm::concatenate(world(), values);
  };
  const std::vector<double> typed = encoded("clicks.memory");
  REQUIRE(typed.size() == 5 * kTypedRows);
  CHECK(typed[5 * 71 + 1] == double(71 % 31) / 4);
  CHECK(typed == encoded("clicks.csv"));

  TypedTable damaged = click_table();
  damaged[1].integers[149] = 2;
  forms.add("damaged", damaged);
  CHECK_THROWS_WITH(open_clicks(forms, "damaged.memory", transform),
                    says("damaged.memory: row 150: column 2 (click): '2' is neither 0 nor 1"));
}

TEST_CASE("a typed source gives the same graph as text", "[gnn]") {
  const TwoForms forms;
  forms.add("nodes",
            {{.name = "id", .integers = column_of<std::int64_t>(wide_id)},
             {.name = "size", .reals = column_of<double>([](auto i) { return double(i) / 3; })},
             {.name = "label", .reals = column_of<double>([](auto i) {
                                 return i % 10 == 0 ? NAN : double(i % 3);
                               })}});
  forms.add("edges", {{.name = "target", .integers = column_of<std::int64_t>([](auto i) {
                                           return wide_id(i * 7 % kTypedRows);
                                         })},
                      {.name = "source", .integers = column_of<std::int64_t>(wide_id)}});
  const auto imported = [&](const std::string& extension) {
    gnn::ImportOptions options;
    options.nodes = {forms.path("nodes" + extension)};
    options.edges = {forms.path("edges" + extension)};
    options.write.output = forms.path("graph.h5");
    CHECK_THAT(gnn::import_graph(options), says("200 nodes, 0 isolated, 1 feature, 3 classes"));
    const io::File file = io::File::open(options.write.output);
    return file.read_text(0, file.size());
  };
  CHECK((imported(".memory") == imported(".csv")));
}

}  // namespace rondo::test
