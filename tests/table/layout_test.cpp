// Checks that every accepted spelling of a click log gives the same rows, and that any other is
// refused with its cause.
#include "table/layout.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "ctr/data/synthetic.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/labels.hpp"
#include "support/text_log.hpp"
#include "table/row_writer.hpp"

namespace rondo::test {
namespace {

using Cells = std::vector<std::string>;
using Table = std::vector<Cells>;

Cells split(const std::string& text, char separator) {
  Cells cells(1);
  for (const char c : text) {
    if (c == separator) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  return cells;
}

Table sample(std::size_t rows = 60, std::uint64_t seed = 0) {
  Table table;
  for (const std::string& line : split(ctr::SyntheticLog{seed}.text({0, rows}), '\n')) {
    if (!line.empty()) table.push_back(split(line, '\t'));
  }
  return table;
}

std::string join(const Table& table, std::string_view separator = "\t",
                 std::string_view end = "\n") {
  std::string text;
  for (const Cells& cells : table) text += fmt::format("{}{}", fmt::join(cells, separator), end);
  return text;
}

Cells numbered(std::string_view stem, int first, int count) {
  Cells names;
  for (int i = first; i < first + count; ++i) names.push_back(fmt::format("{}{}", stem, i));
  return names;
}

Cells header(const std::string& label, std::string_view number, std::string_view token, int first) {
  Cells names = numbered(number, first, 13);
  names.insert(names.begin(), label);
  for (const std::string& name : numbered(token, first, 26)) names.push_back(name);
  return names;
}

Table with_header(Table table, const Cells& names = header("label", "I", "C", 1)) {
  table.insert(table.begin(), names);
  return table;
}

template <class Change>
Table each_row(Table table, const Change& change) {
  for (Cells& cells : table) change(cells);
  return table;
}

/// Returns the file's rows in the standard form. Throws at a bad one.
std::string read(const std::string& text, const table::LayoutOptions& options = {},
                 const table::Schema& schema = table::Schema::criteo()) {
  const table::RowWriter writer(schema, options.needs_label);
  std::string rows;
  for_each_row(text, schema, options, [&](table::Row row) {
    row.standard_text = {};  // So that the parsed values show.
    writer.append(rows, row);
  });
  return rows;
}

Table with_decimals(const Table& table, std::string_view decimals) {
  return each_row(table, [&](Cells& cells) {
    for (std::size_t i = 0; i < 14; ++i) {
      if (!cells[i].empty()) cells[i] += decimals;
    }
  });
}

/// Returns the rows as someone might have saved them.
std::string respell(const Table& clean, Dice& dice) {
  const std::string separator(1, "\t,;|"[dice.below(4)]);
  Table table = clean;
  if (dice.chance(0.3F)) table = with_decimals(table, separator == ";" ? ",0" : ".0");
  std::string text = dice.chance(0.2F) ? "\xEF\xBB\xBF" : "";
  if (dice.chance(0.6F)) {
    table = with_header(
        table, dice.chance(0.5) ? header("Label", "I", "C", 1) : header("click", "i", "c", 1));
    if (dice.chance(0.3F)) text += "Clicks, December; all sites\n\n";
    if (dice.chance(0.3F)) {
      const std::size_t turn = dice.below(40);
      table = each_row(table, [&](Cells& c) { std::rotate(c.data(), &c[turn], c.data() + 40); });
    }
    if (dice.chance(0.3F)) table = each_row(table, [](Cells& c) { c.insert(c.begin(), "Id"); });
  }
  if (dice.chance(0.2F)) {
    table = each_row(table, [](Cells& cells) {
      for (std::string& cell : cells) cell = fmt::format("\"{}\"", cell);
    });
  }
  if (dice.chance(0.3F))
    table.insert(table.begin() + int(dice.below(table.size())), Cells(1 + 39 * dice.below(2)));
  const std::string between = dice.chance(0.2F) ? separator + " " : separator;
  text += join(table, between, dice.chance(0.5) ? "\r\n" : "\n");
  if (dice.chance(0.3F)) text.pop_back();
  return text;
}

const auto strip_tabs = [](Cells& cells) {
  while (cells.back().empty()) cells.pop_back();
};
const auto drop_label = [](Cells& cells) { cells.erase(cells.begin()); };

}  // namespace

TEST_CASE("any mix of spellings gives the same rows", "[clicks]") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Dice dice(seed);
    const Table clean = sample(1 + dice.below(30), seed);
    const std::string text = respell(clean, dice);
    CAPTURE(seed, text.substr(0, 800));
    REQUIRE((read(text) == join(clean)));
  }
}

TEST_CASE("numbered headers are no rows", "[clicks]") {
  for (const Cells& names : {numbered("", 0, 40), numbered("_", 1, 40), numbered("_c", 0, 40),
                             header("label", "I", "C", 0), header("y", "int_", "cat_", 0)}) {
    CAPTURE(names[1]);
    CHECK(read(join(with_header(sample(), names), ",")) == join(sample()));
  }
}

TEST_CASE("lost tabs and spare separators at the ends of lines change nothing", "[clicks]") {
  const Table table = sample();
  REQUIRE(join(each_row(table, strip_tabs)) != join(table));
  CHECK(read(join(each_row(table, strip_tabs))) == join(table));
  CHECK(read(join(table, ",", ",\n")) == join(table));
  CHECK(read(join(with_header(table), ";", ";;\r\n")) == join(table));
}

TEST_CASE("a file with only a header, or nothing, has no rows", "[clicks]") {
  for (const std::string& text :
       {std::string(), std::string("\n \n"), join(with_header({}), ",")}) {
    CHECK(read(text).empty());
  }
}

TEST_CASE("rows without a label serve inference alone", "[clicks]") {
  const Table bare = each_row(sample(), drop_label);
  const Table named = each_row(with_header(sample()), [](Cells& cells) { cells[0] = "Id"; });
  for (const std::string& text : {join(bare), join(each_row(bare, strip_tabs)), join(named, ",")}) {
    CHECK(read(text, {.needs_label = false}) == join(bare));
    CHECK_THROWS_WITH(read(text), says("the label is missing"));
  }
  CHECK(read(join(sample()), {.needs_label = false}) == join(bare));

  const auto blank_label = [](Cells& cells) { cells[0].clear(); };
  CHECK(read(join(each_row(sample(), blank_label)), {.needs_label = false}) == join(bare));
  const std::string total = fmt::format("{}Total{:\t<39}\n", join(sample()), "");
  CHECK_THROWS_WITH(read(total, {.needs_label = false}), says("log:61: column 1 (label): 'Total'"));

  const std::string id_last = join(each_row(bare, [](Cells& cells) { cells.emplace_back("7"); }));
  CHECK_THROWS_WITH(read(id_last, {.needs_label = false}), says("column 1 holds no labels"));
  CHECK(read(id_last, {.needs_label = false, .ignored_columns = {"40"}}) == join(bare));
}

TEST_CASE("options resolve what is ambiguous", "[clicks]") {
  const std::string indexed = join(each_row(sample(), [](Cells& c) { c.insert(c.begin(), "1"); }));
  CHECK_THROWS_WITH(read(indexed), says("41 columns") && says("--ignore-columns"));
  CHECK(read(indexed, {.ignored_columns = {"1"}}) == join(sample()));
  CHECK_THROWS_WITH(read(join(sample()), {.ignored_columns = {"Id"}}), says("no column 'Id'"));

  const std::string marked = join(each_row(sample(), [](Cells& cells) {
    std::ranges::replace(cells, std::string(), std::string("NA"));
  }));
  CHECK(read(marked) != join(sample()));  // NA is empty among numbers, but it is a token.
  table::Schema schema = table::Schema::criteo();
  schema.missing_values = {"NA"};
  CHECK(read(marked, {}, schema) == join(sample()));
}

TEST_CASE("rows without a header may lack the ignored columns", "[clicks]") {
  table::Schema schema{labels("y")};
  schema.order = {table::Kind::label};
  schema.add(table::Kind::ignored, "email");
  schema.add(table::Kind::number, "n");
  schema.add(table::Kind::token, "t");
  schema.add(table::Kind::ignored, "day");
  const std::string rows = "1\t2\ta\n0\t3\tb\n";
  CHECK(read("1,x@y,2,a,mon\n0,,3,b,tue\n", {}, schema) == rows);
  CHECK(read(rows, {}, schema) == rows);
  CHECK(read("2,a\n3,b\n", {.needs_label = false}, schema) == "2\ta\n3\tb\n");

  const table::Schema tokens{.labels = labels("y"), .tokens = {"a", "b"}, .ignored = {"day"}};
  CHECK(read("u,v,mon\n", {.needs_label = false}, tokens) == "u\tv\n");
  CHECK_THROWS_WITH(read("1,u,v\n", {.needs_label = false}, tokens), says("add a header"));
}

TEST_CASE("files that were joined may repeat their header", "[clicks]") {
  const std::string part = "\xEF\xBB\xBF" + join(with_header(sample()), ",");
  CHECK(read(part + part) == join(sample()) + join(sample()));
}

TEST_CASE("a separator inside cells does not split the rows", "[clicks]") {
  const table::Schema one{labels("y"), {}, {"city"}};
  CHECK(read("city\nParis, Texas\nParis, France\n", {.needs_label = false}, one) ==
        "Paris, Texas\nParis, France\n");
  const table::Schema three{labels("y"), {"n"}, {"a", "b"}};
  CHECK(read("1,2,x|y,z\n0,3,x|y,z\n", {}, three) == "1\t2\tx|y\tz\n0\t3\tx|y\tz\n");
  CHECK(read("1;2,5;x,y;z,z,z\n", {}, three) == "1\t2.5\tx,y\tz,z,z\n");
}

TEST_CASE("a bad row is named by line, column and cause", "[clicks]") {
  const auto with = [](std::size_t column, const std::string& cell) {
    Table table = sample();
    table[6][column] = cell;
    return join(table);
  };
  CHECK_THROWS_WITH(read(with(0, "2")), says("log:7: column 1 (label): '2' is neither 0 nor 1"));
  CHECK_THROWS_WITH(read(with(0, "")), says("log:7: column 1 (label): '' is a missing label"));
  CHECK_THROWS_WITH(read(with(5, "12x")), says("log:7: column 6 (I5): '12x' is not a number"));
  CHECK_THROWS_WITH(read(with(20, "a\tb")), says("log:7: the row has 41 columns, not 40"));
  CHECK_THROWS_WITH(read(with(20, std::string(io::kMaxRowBytes, 'x'))),
                    says("log:7: the line is longer"));

  // A row of the wrong width above the header is no title.
  CHECK_THROWS_WITH(
      read(join(each_row(sample(1), drop_label), ",") + join(with_header(sample()), ",")),
      says("log:1: the row has 39 columns"));

  Table table = sample();
  table[6].resize(30);  // Other lines of this file still end in tabs.
  CHECK_THROWS_WITH(read(join(table)), says("log:7: the row has 30 columns"));
  for (Cells& cells : table) cells.back() = "filled";
  CHECK_THROWS_WITH(read(join(table)), says("log:7: the row has 30 columns"));
  const std::string stripped = join(each_row(sample(), strip_tabs));
  CHECK_THROWS_WITH(read(stripped.substr(0, stripped.size() - 40)), says("truncated"));
}

TEST_CASE("a file that cannot be read says why", "[clicks]") {
  Table twice = with_header(sample());
  twice[0][20] = "C1";
  const auto lacks_last = [](Cells& cells) { cells.pop_back(); };
  const std::vector<std::pair<std::string, std::string>> cases{
      {join(sample(), "\t", "\r"), "CR alone"},
      {std::string("\xFF\xFE"
                   "0\0\t\0",
                   6),
       "UTF-16"},
      {join(sample(), " "), "separated by tabs"},
      {"click:0 dense_feature:0.0 dense_feature:0.1 1:737395\n", "PaddlePaddle's slot format"},
      {"1 0:0:0.3651 2:1163:0.3651\n", "libffm"},
      {join(twice), "column C1 twice"},
      {join(each_row(with_header(sample()), lacks_last)), "no column C26"},
      {join(each_row(sample(), lacks_last)), "add a header"},
      {join(with_header(sample(), Cells(40, "name"))), "names are unknown"}};
  for (const auto& entry : cases) CHECK_THROWS_WITH(read(entry.first), says(entry.second));
}

TEST_CASE("damage never crashes the parser, and what it accepts reads back the same", "[clicks]") {
  int accepted = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Dice dice(seed);
    std::string text = seed % 2 == 0 ? join(sample(4)) : join(with_header(sample(3)), ",");
    for (std::size_t n = 1 + dice.below(3); n > 0; --n) {
      text.replace(dice.below(text.size()), dice.below(3), dice.below(3),
                   "\t,;\"\n\r -.0x\xFF"[dice.below(13)]);
    }
    std::string rows;
    try {
      rows = read(text);
    } catch (const Error&) {
      continue;
    }
    CAPTURE(seed, text);
    REQUIRE(read(rows) == rows);
    ++accepted;
  }
  CHECK(accepted > 300);
}

}  // namespace rondo::test
