// Logs with other columns than Criteo's: the schema file, and reading by a schema.
#include <filesystem>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/labels.hpp"
#include "support/text_log.hpp"
#include "table/row_writer.hpp"
#include "table/schema_file.hpp"
#include "table/sources/text.hpp"

namespace rondo::test {
namespace {

using table::SchemaFile;

const std::string kShop = R"(separator = ","
missing_values = ["NA"]
min-count = 3
columns = [
  { name = "id", kind = "id" },
  { name = "price", kind = "numeric", encoding = "log-square", min-count = 7 },
  { name = "bought", kind = "label", positive = ["yes", 2], negative = "no" },
  { name = "tags", kind = "multi-valued", max-values = 2 },
  { name = "w", kind = "weight" },
  { name = "note", kind = "ignored" },
  { name = "home town", kind = "categorical" },
])";
const std::string kShopHeader = "id,price,bought,tags,w,note,home town\n";

table::Schema shop() { return SchemaFile::parse(kShop, "shop").schema; }

/// Returns a log's rows in the standard form, with commas for tabs, each followed by its carried
/// cell.
std::string reread(const std::string& text, const table::LayoutOptions& options = {},
                   const table::Schema& schema = shop()) {
  const table::RowWriter writer(schema, options.needs_label);
  std::string rows;
  for_each_row(text, schema, options, [&](const table::Row& row) {
    writer.append(rows, row);
    for (const std::string_view cell : row.carried) rows += cell;
  });
  return replace_all(rows, "\t", ",");
}

}  // namespace

TEST_CASE("a schema file sets kinds, order and each column's rules", "[clicks]") {
  const SchemaFile file = SchemaFile::parse(kShop, "shop");
  CHECK(table::RowWriter(file.schema).header() == "id\tprice\tbought\ttags\tw\thome town\n");
  CHECK(file.schema.id == "id");
  CHECK(file.rules_of("price").encoding == table::NumberEncoding::Rule::log_square);
  CHECK(file.rules_of("price").min_count == 7);
  CHECK(file.rules_of("tags").min_count == 3);

  for (const char* name : {"adult.toml", "avazu.toml", "criteo.toml"}) {
    const auto path = std::filesystem::path(RONDO_FIXTURES) / "../../datasets" / name;
    const table::Schema schema = SchemaFile::parse(SchemaFile::read(path), name).schema;
    CHECK(schema.is_criteo() == (path.stem() == "criteo"));
  }
}

TEST_CASE("a faulty schema file is refused by line and column", "[clicks]") {
  const std::vector<std::array<std::string, 3>> edits{
      {"\"ignored\"", "\"text\"", "shop:10: column 'note': 'text' is none of label, numeric"},
      {"\"ignored\"", "\"id\"", "shop:10: column 'note': an earlier column is the id already"},
      {"\"note\"", "\"w\"", "shop:10: column 'w': is listed twice"},
      {"log-square", "log1p", "column 'price': 'min-count' does not go with the encoding log1p"},
      {"log-square", "cubic", "column 'price': encoding must be one of"},
      {"values = 2", "values = 65537", "max-values must be a whole number from 1 to 65536"},
      {"\"ignored\"", "\"vector\"", "column 'note': length is missing"},
      {"\"ignored\"", R"("time", parts = ["year"])", "column 'note': parts lists some of hour"},
      {"count = 3", "count = -3", "shop:3: min-count must be a whole number"},
      {"min-count = 3", "mincount = 3", "shop:3: 'mincount' is no key of a schema"},
      {"\"no\"", "\"YES\"", "column 'bought': 'YES' is both positive and negative"},
      {"\"no\"", "[]", "under both positive and negative"},
      {"\"no\"", "\"NA\"", "'NA' is both a missing value and one of column 'bought'"},
      {R"("label", positive = ["yes", 2], negative = "no")", "\"ignored\"",
       "no column is the label"},
      {"columns = [", "columns = ", "shop:4: "}};
  for (const auto& edit : edits) {
    CHECK_THROWS_WITH(SchemaFile::parse(replace_all(kShop, edit[0], edit[1]), "shop"),
                      says(edit[2]));
  }
  CHECK_THROWS_WITH(SchemaFile::parse(R"(columns = [{ name = "y", kind = "label" }])", "s"),
                    says("no column is a feature"));
}

TEST_CASE("each form of a log gives the same rows by its schema", "[clicks]") {
  const std::string rows = "a,2.5,yes,x|y,0.5,NA,Oslo\nb,,no,,1,,\n";
  const std::string written = "a,2.5,yes,x|y,0.5,Oslo\nb,,no,,1,\n";
  const std::string titled = "Sales, by day\n\n" + kShopHeader + ",,,,,,\n" + rows;
  for (const std::string& text :
       {rows, kShopHeader + rows, titled, "0,1,2,3,4,5,6\n" + rows,
        std::string("a;2,5;YES.;\"x | y|\";0,5;NA;Oslo\r\nb;NA;No;|;1;;NA\r\n"),
        std::string("Home_Town\tmore\tw\tTags\tnote\tbought\tprice\tID\n"
                    "Oslo\t9\t.5\tx|y\tNA\t2.0\t25e-1\ta\n\t9\t1\t\t\tno\t\tb\n")}) {
    CAPTURE(text);
    CHECK(reread(text) == written);
  }
  const std::string shard = replace_all(kShopHeader + rows, ",", "\t");
  CHECK(reread(shard + shard) == written + written);

  const std::string bare = "a,2.5,x|y,NA,Oslo\nb,,,,\n";
  const std::string bare_written = "a,2.5,x|y,Oslo\nb,,,\n";
  CHECK(reread(bare, {.needs_label = false}) == bare_written);
  CHECK(reread("a,2.5,,x|y,,NA,Oslo\nb,,,,,,\n", {.needs_label = false}) == bare_written);
  CHECK(reread("tags,price,home town\nx,1,Oslo\n", {.needs_label = false}) == ",1,x,Oslo\n");
}

TEST_CASE("a file that disagrees with its schema is refused by the column's name", "[clicks]") {
  const std::string row = "a,2.5,yes,x|y,0.5,,Oslo\n";
  const std::vector<std::array<std::string, 3>> edits{
      {"home town", "city", "log:1: the header has no column 'home town'"},
      {"note", "price", "log:1: the header has column price twice"},
      {",w,", ",v,", "no column w, which the schema lists as weight"},
      {"bought", "click", "the label is missing: the header has no column 'bought'"},
      {kShopHeader, "a,b,c,d,e,f,g\n", "log:1: the header has no column id"},
      {kShopHeader + row, "a,2.5,yes\n", "3 columns, not 7 (id to 'home town')"},
      {"2.5", "cheap", "column 2 (price): 'cheap' is not a number; list it in --missing-values"},
      {"yes", "maybe", "column 3 (bought): 'maybe' is none of the label's values"},
      {"0.5", "-1", "column 5 (w): '-1' is no weight"},
      {"0.5", "", "column 5 (w): '' is no weight"},
      {"0.5", "inf", "column 5 (w): 'inf' is out of range"}};
  for (const auto& edit : edits) {
    CHECK_THROWS_WITH(reread(replace_all(kShopHeader + row, edit[0], edit[1])), says(edit[2]));
  }
  CHECK_NOTHROW(reread(replace_all(kShopHeader, "note", "n") + row, {.needs_all_columns = true}));

  table::Schema label_last{labels("y"), {"n"}, {"a", "b"}};
  label_last.labels[0].values = {{"yes"}, {"no"}};
  label_last.order = {table::Kind::number, table::Kind::token, table::Kind::token,
                      table::Kind::label};
  CHECK_THROWS_WITH(reread("1,a,no\n", {.needs_label = false}, label_last), says("add a header"));
}

TEST_CASE("names that differ in punctuation alone stay apart", "[clicks]") {
  const table::Schema schema{labels("y"), {"f_1_1", "f_11"}, {"t"}};
  CHECK(reread("t,f_11,y,f_1_1\na,2,0,1\n", {}, schema) == "0,1,2,a\n");
}

TEST_CASE("codes keep their tokens when a file gives them decimals", "[clicks]") {
  const table::Schema schema = SchemaFile::parse(R"(columns = [
    { name = "ad_id", kind = "categorical", codes = true }, { name = "y", kind = "label" }])",
                                                 "s")
                                   .schema;
  CHECK(reread("7.0;0\n-1,00;1\n07;1\nnew;1\n", {}, schema) == "7,0\n-1,1\n07,1\nnew,1\n");
  for (const std::string code : {"1,000", "1.5", "(1)"}) {
    CHECK_THROWS_WITH(reread("7;0\n" + code + ";0\n", {}, schema), says("(ad_id): '" + code));
  }
}

TEST_CASE("a numeric column takes amounts", "[clicks]") {
  const std::string row = "a,2.5,yes,x|y,0.5,,Oslo\n";
  for (const char* amount : {"$2.50", "2.5%"})
    CHECK(reread(kShopHeader + replace_all(row, "2.5", amount)) == reread(kShopHeader + row));
}

TEST_CASE("any column can be carried", "[clicks]") {
  const std::string row = "a,2.50,yes,x,1,n,Oslo";
  const auto carried = [&](const std::string& text, const std::string& column) {
    const std::string rows = reread(text, {.carried_columns = {column}});
    return rows.substr(rows.find('\n') + 1);
  };
  CHECK(carried(row, "id") == "a");
  CHECK(carried(row, "2") == "2.50");
  CHECK(carried(row, "Note") == "n");
  CHECK(carried("user," + kShopHeader + "u7," + row, "user") == "u7");
  CHECK_THROWS_WITH(carried(row, "user"), says("log: has no column 'user'"));
  CHECK_THROWS_WITH(carried(row, "8"), says("log: has no column '8'"));
}

TEST_CASE("rows that come from no file have a layout too", "[clicks]") {
  const auto price_in = [](const table::Layout& layout, std::string_view line,
                           char separator = ',') {
    table::RowParser parser(layout);
    table::Cursor cursor = table::read_lines(&line, {separator}, layout.columns.size());
    cursor.next();
    REQUIRE(parser.parse(cursor) == table::RowParser::Outcome::row);
    CHECK(parser.row().tokens.front() == "Oslo");
    CHECK(parser.row().surplus_values == 1);
    return parser.row().numbers.front();
  };
  CHECK(price_in(table::layout_of_rows(shop(), true), "a,1,,x|y|z,,,Oslo") == 1);
  CHECK(price_in(table::layout_of_rows(shop(), false), "a,2,x|y|z,,Oslo") == 2);

  const table::Schema schema = shop();
  const table::LayoutOptions options{.needs_label = false};
  const auto open = [&](std::string_view header) {
    return table::open_header(header, table::expecting(schema, options));
  };
  const auto source = open("home town;tags;price");
  CHECK(price_in(table::detect_layout(*source, schema, options), "Oslo;x|y|z;3",
                 source->info().dialect.separator) == 3);
  CHECK_THROWS_WITH(table::detect_layout(*open("tags,price"), schema, options),
                    says("no column 'home town'"));
  CHECK_FALSE(open("a,b")->info().has_names());
}

TEST_CASE("every spelling of a row is written, and read again, as the same row", "[clicks]") {
  const table::Schema schema = SchemaFile::parse(R"(columns = [
    { name = "y", kind = "label" }, { name = "n", kind = "numeric" },
    { name = "os", kind = "categorical" }, { name = "new", kind = "categorical", boolean = true },
    { name = "at", kind = "time", format = "day-first" }, { name = "v", kind = "vector", length = 2 },
    { name = "tags", kind = "multi-valued" }, { name = "text", kind = "multi-valued", words = true },
  ])",
                                                 "s")
                                   .schema;
  const std::string standard = "1,,7,true,2024-02-01 13:45:00,[0.5,nan],['a|b','7'],none.\n";
  for (const std::string row :
       {"1\t\t7\ttrue\t2024-02-01 13:45:00\t[0.5,nan]\t['a|b','7']\tnone.\n",
        "t\tNaN\t7.0\tTrue\t01/02/2024 1:45 PM\t[0.5 nan]\t['a|b' '7']\tNone!\n",
        "1.0\tnull\t7.00\t1.0\t1706795100123\t{0.5,NULL}\t{a|b,7.0}\t(NONE) \n"}) {
    CHECK(reread("y\tn\tos\tnew\tat\tv\ttags\ttext\n" + row, {}, schema) == standard);
  }
  CHECK(reread("0\t1\tx\tNA\tNaT\tNaN\t[]\t\r\n", {}, schema) == "0,1,x,,,,,.\n");
  CHECK_THROWS_WITH(reread("0\t1\tx\t0\t\t[1,2,3]\ta\tb\n", {}, schema),
                    says("log:1: column 6 (v): '[1,2,3]' has 3 numbers, not 2"));
  CHECK_THROWS_WITH(reread("0\t1\tx\t0\tsoon\t[1,2]\ta\tb\n", {}, schema),
                    says("column 5 (at): 'soon' is not a date"));
}

TEST_CASE("a schema of an earlier transform keeps its tokens as they are spelled", "[clicks]") {
  const table::Schema schema{labels("y"), {}, {"os"}, {{"tags"}}};
  for_each_row("1\t7.0\t[a,b]|2.0\n", schema, {}, [](const table::Row& row) {
    CHECK(row.tokens[0] == "7.0");
    CHECK(row.bags[0] == std::vector<std::string_view>{"[a,b]", "2.0"});
  });
}

}  // namespace rondo::test
