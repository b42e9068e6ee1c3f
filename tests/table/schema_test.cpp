// Logs with other columns than Criteo's: the schema file, the proposal, and reading by a schema.
#include <filesystem>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/synthetic.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/text_log.hpp"
#include "table/proposal/proposal.hpp"
#include "table/row_writer.hpp"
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
    rows += row.carried;
  });
  return replace_all(rows, "\t", ",");
}

std::string proposal(const std::string& text, const table::ProposalOptions& options = {}) {
  log::set_enabled(false);
  return table::propose_schema({"log", TempFolder().write("log", text)}, options);
}

table::Schema proposed(const std::string& text, const table::ProposalOptions& options = {}) {
  return SchemaFile::parse(proposal(text, options), "proposal").schema;
}

template <class Line>
std::string lines(const Line& line) {
  std::string text;
  for (int row = 0; row < 200; ++row) text += line(row) + '\n';
  return text;
}

/// Returns what a column of this name is taken for, if its cells cycle through these. In them, N is
/// the row's number and R a number that is unique but in no order. Every third row is a click.
std::string_view guessed(const std::string& name, const std::vector<std::string>& cells) {
  const table::Schema schema =
      proposed(name + "\tsite\tclick\n" + lines([&](int row) {
                 const std::string cell =
                     replace_all(cells[row % cells.size()], "{N}", std::to_string(row));
                 return fmt::format("{}\ts{}\t{:d}",
                                    replace_all(cell, "{R}", std::to_string(row * 77 % 200)),
                                    row % 5, row % 3 == 0);
               }));
  return table::name_of(schema.order.front());
}

}  // namespace

TEST_CASE("a schema file sets kinds, order and each column's rules", "[clicks]") {
  const SchemaFile file = SchemaFile::parse(kShop, "shop");
  CHECK(table::RowWriter(file.schema).header() == replace_all(kShopHeader, ",", "\t"));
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
      {"values = 2", "values = 1025", "max-values must be a whole number from 1 to 1024"},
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
  CHECK_THROWS_WITH(
      proposed("x,y\n1.5,0\n2.5,1\n", {.encoding = table::NumberEncoding::Rule::log1p}),
      says("no field is left"));
}

TEST_CASE("each form of a log gives the same rows by its schema", "[clicks]") {
  const std::string rows = "a,2.5,yes,x|y,0.5,NA,Oslo\nb,,no,,1,,\n";
  const std::string titled = "Sales, by day\n\n" + kShopHeader + ",,,,,,\n" + rows;
  for (const std::string& text :
       {rows, kShopHeader + rows, titled, "0,1,2,3,4,5,6\n" + rows,
        std::string("a;2,5;YES.;\"x | y|\";0,5;NA;Oslo\r\nb;NA;No;|;1;;NA\r\n"),
        std::string("Home_Town\tmore\tw\tTags\tnote\tbought\tprice\tID\n"
                    "Oslo\t9\t.5\tx|y\tNA\t2.0\t25e-1\ta\n\t9\t1\t\t\tno\t\tb\n")}) {
    CAPTURE(text);
    CHECK(reread(text) == rows);
  }
  const std::string shard = replace_all(kShopHeader + rows, ",", "\t");
  CHECK(reread(shard + shard) == rows + rows);

  const std::string bare = "a,2.5,x|y,NA,Oslo\nb,,,,\n";
  CHECK(reread(bare, {.needs_label = false}) == bare);
  CHECK(reread("a,2.5,,x|y,,NA,Oslo\nb,,,,,,\n", {.needs_label = false}) == bare);
  CHECK(reread("tags,price,home town\nx,1,Oslo\n", {.needs_label = false}) == ",1,x,,Oslo\n");
}

TEST_CASE("a file that disagrees with its schema is refused by the column's name", "[clicks]") {
  const std::string row = "a,2.5,yes,x|y,0.5,,Oslo\n";
  const std::vector<std::array<std::string, 3>> edits{
      {"home town", "city", "log:1: the header has no column 'home town'"},
      {"note", "price", "log:1: the header has column price twice"},
      {",w,", ",v,", "no column w, which the schema lists as weight"},
      {"bought", "click", "the label is missing: the header has no column 'bought'"},
      {kShopHeader, "a,b,c,d,e,f,g\n", "log:1: the header has no column id"},
      {kShopHeader + row, "a,2.5,yes,x,0.5,\n", "6 columns, not 7 (id to 'home town')"},
      {"2.5", "cheap", "column 2 (price): 'cheap' is not a number"},
      {"yes", "maybe", "column 3 (bought): 'maybe' is none of the label's values"},
      {"0.5", "-1", "column 5 (w): '-1' is no weight"},
      {"0.5", "", "column 5 (w): '' is no weight"},
      {"0.5", "inf", "column 5 (w): 'inf' is out of range"}};
  for (const auto& edit : edits) {
    CHECK_THROWS_WITH(reread(replace_all(kShopHeader + row, edit[0], edit[1])), says(edit[2]));
  }
  CHECK_THROWS_WITH(
      reread(replace_all(kShopHeader, "note", "n") + row, {.needs_all_columns = true}),
      says("no column note"));

  const table::Schema label_last = proposed("1,a,x,no\n2,a,x,yes\n3,b,y,no\n4,c,z,no\n");
  CHECK_THROWS_WITH(reread("1,a,no\n", {.needs_label = false}, label_last), says("add a header"));
}

TEST_CASE("names that differ in punctuation alone stay apart", "[clicks]") {
  const table::Schema schema{"y", {"f_1_1", "f_11"}, {"t"}};
  CHECK(reread("t,f_11,y,f_1_1\na,2,0,1\n", {}, schema) == "0,1,2,a\n");
}

TEST_CASE("codes keep their tokens when a file gives them decimals", "[clicks]") {
  const table::Schema schema = proposed("ad_id,y\n7,0\n-1,1\n");
  CHECK(reread("7.0;0\n-1,00;1\n07;1\nnew;1\n", {}, schema) == "7,0\n-1,1\n07,1\nnew,1\n");
  for (const std::string code : {"1,000", "1.5", "(1)"}) {
    CHECK_THROWS_WITH(reread("7;0\n" + code + ";0\n", {}, schema), says("(ad_id): '" + code));
  }
}

TEST_CASE("any column can be carried", "[clicks]") {
  const std::string row = "a,2.50,yes,x,1,n,Oslo";
  const auto carried = [&](const std::string& text, const std::string& column) {
    const std::string rows = reread(text, {.carried_column = column});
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
    table::Cursor cursor = table::read_lines(&line, separator);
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
                 source->info().separator) == 3);
  CHECK_THROWS_WITH(table::detect_layout(*open("tags,price"), schema, options),
                    says("no column 'home town'"));
  CHECK_FALSE(open("a,b")->info().has_names());
}

TEST_CASE("the proposal tells numbers from codes, ids and lists", "[clicks]") {
  CHECK(guessed("age", {"{R}", "NA"}) == "numeric");
  CHECK(guessed("price", {"1,{R}", "$5"}) == "numeric");  // To be refused, not taken for tokens.
  CHECK(guessed("adID", {"3", "17"}) == "categorical");
  CHECK(guessed("area", {"01234", "90210"}) == "categorical");
  CHECK(guessed("area", {"10115", "90210"}) == "categorical");
  CHECK(guessed("site_hash_of", {"12345678", "1234e567"}) == "categorical");
  CHECK(guessed("city", {"New York", "Oslo", "San Jose", "Paris, Texas"}) == "categorical");
  CHECK(guessed("row", {"{N}"}) == "id");
  CHECK(guessed("request", {"r{R}"}) == "id");
  CHECK(guessed("size", {"{R}"}) == "numeric");
  CHECK(guessed("at", {"{N}.5"}) == "numeric");
  CHECK(guessed("tags", {"1|2", "{R}"}) == "multi-valued");
  CHECK(guessed("tags", {"a,b", "b,c", "a", "c,a,b"}) == "multi-valued");
  CHECK(guessed("weight", {"1", "0.5"}) == "weight");
  CHECK(guessed("unused", {""}) == "ignored");
}

TEST_CASE("the proposal ignores a column that gives the label away", "[clicks]") {
  CHECK(guessed("click_time", {"t{R}", "", ""}) == "ignored");
  CHECK(guessed("dwell", {"1{R}", "0", "0"}) == "ignored");
  CHECK(guessed("page", {"thanks", "home", "search"}) == "ignored");
  CHECK(guessed("page", {"thanks", "home", "search", "home"}) == "categorical");
}

TEST_CASE("the proposal finds the header, the label and the marks of missing values", "[clicks]") {
  const std::string rows = lines([](int row) {
    return fmt::format("{}, {}, {}, {}", row % 9 == 0 ? "NA" : std::to_string(row % 50),
                       std::array{"?", "None", "cook"}[row % 3], "mf"[row % 2],
                       row % 5 == 0 ? "rich" : "poor");
  });
  const table::Schema bare = proposed(rows);
  CHECK(bare.label == "column_4");
  CHECK(bare.separator == ',');
  CHECK(bare.label_values.positive == std::vector<std::string>{"rich"});
  CHECK(bare.missing_values == std::vector<std::string>{"?"});
  CHECK(bare.missing_numbers == std::vector<std::string>{"NA"});
  CHECK(proposal("0,1,2,3\n" + rows) == proposal(rows));

  const std::string named = "Report,,,\n\nage,job,sex,income\n" + rows;
  CHECK_THROWS_WITH(proposed(named),
                    says("'sex', 'income' could each be") && says("--label-column"));
  CHECK(proposed(named, {.label_column = "income"}).numbers == std::vector<std::string>{"age"});
  CHECK(proposed(named, {.label_column = "4", .ignored_columns = {"sex"}}).ignored.front() ==
        "sex");
  CHECK_THROWS_WITH(proposed(named, {.label_column = "age"}), says("so it is no label"));
  CHECK_THROWS_WITH(proposed("a,a,y\n1,2,0\n"), says("column a twice"));
  CHECK(proposed("s,y\na,1\nb,1\na,-1\n").label_values.positive == std::vector<std::string>{"1"});
}

TEST_CASE("Criteo's rows get Criteo's schema, also with a column too many", "[clicks]") {
  const std::string rows = ctr::SyntheticLog{}.text({0, 50});
  CHECK(proposed(rows).is_criteo());
  CHECK(proposed("7\t" + replace_all(rows, "\n", "\n7\t")).is_criteo());
  CHECK_FALSE(proposed(rows, {.label_column = "1"}).is_criteo());
}

}  // namespace rondo::test
