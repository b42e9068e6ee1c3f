// Writes tables as pandas, Spark, Hive and spreadsheets do, and checks that each reads back the
// same, in one pass and however it is divided among readers.
#include <array>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "io/row_reader.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/labels.hpp"
#include "table/column_names.hpp"
#include "table/row_writer.hpp"
#include "table/sources/text.hpp"

namespace rondo::test {
namespace {

using TextRow = std::vector<std::string>;
using TextRows = std::vector<TextRow>;

enum class Writer { rfc, quotes_all, spark, pandas_escapes, escapes_only };

std::string spell_cell(std::string cell, char separator, Writer writer) {
  const auto has_any = [&](const std::string& some) {
    return cell.find_first_of(some) != std::string::npos;
  };
  const bool must_quote =
      has_any({separator, '\n'}) || (writer != Writer::pandas_escapes && has_any("\""));
  if (writer == Writer::rfc || writer == Writer::quotes_all) {
    if (!must_quote && writer == Writer::rfc) return cell;
    return '"' + replace_all(cell, "\"", "\"\"") + '"';
  }
  if (writer == Writer::spark && !must_quote) return cell;
  cell = replace_all(replace_all(cell, "\\", "\\\\"), "\"", "\\\"");
  if (writer != Writer::escapes_only) return must_quote ? '"' + cell + '"' : cell;
  return replace_all(replace_all(cell, "\n", "\\\n"), std::string{separator},
                     std::string{'\\', separator});
}

std::string spell_row(TextRow row, char separator, Writer writer) {
  for (std::string& cell : row) cell = spell_cell(cell, separator, writer);
  return fmt::to_string(fmt::join(row, io::spelling_of(separator)));
}

/// Returns rows of a label and of free text, in which one piece in `rarity` is awkward.
TextRows awkward_rows(Dice& dice, std::size_t count, std::size_t width, std::size_t rarity) {
  constexpr auto pieces =
      std::to_array<std::string_view>({"\"", "\"Best\" one", "5\" nail", "\n", "\n\n", ",", ", x",
                                       ";", "|", "C:\\dir\\", "\\N", "é"});
  TextRows rows(count);
  for (TextRow& row : rows) {
    row.push_back(std::to_string(dice.below(2)));
    while (row.size() < width) {
      std::string& cell = row.emplace_back();
      for (std::size_t n = dice.below(4); n > 0; --n) {
        cell += dice.below(rarity) == 0 ? pieces.at(dice.below(pieces.size())) : "word";
      }
    }
  }
  return rows;
}

/// A text, opened as the schema proposal or graph import would.
struct OpenedText {
  explicit OpenedText(const std::string& text, bool is_read_once = false, io::Dialect usual = {})
      : input{"log", io::File::open(folder.write("log", text).path())} {
    const auto no_verdict = [](io::Cells) { return std::optional<bool>(); };
    source = table::open_source(
        input, {{.usual = usual, .is_header = no_verdict, .is_usual_name = table::is_label_name},
                is_read_once});
  }

  /// Calls `visit` with each row, and throws at a malformed one.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (table::Cursor row(*source, {0, source->info().chunks}); row.next();) {
      if (!row.decode()) throw bad_input("{}: {}", source->place(row.record()), row.note().problem);
      visit(row);
    }
  }

  TextRows rows() const {
    TextRows all;
    for_each([&](table::Cursor& row) {
      TextRow& cells = all.emplace_back();
      while (cells.size() < row.width()) cells.emplace_back(row.text(cells.size()));
    });
    return all;
  }

  /// Returns the numbers in a column, with "?" for each cell that is refused.
  std::string numbers(std::size_t column) const {
    std::vector<std::string> all;
    for_each([&](table::Cursor& row) {
      const io::Number number = row.number(column);
      all.push_back(number.problem.empty() ? fmt::to_string(number.value) : "?");
    });
    return fmt::to_string(fmt::join(all, " "));
  }

  TempFolder folder;
  table::InputFile input;
  std::unique_ptr<table::Source> source;
};

/// Returns where each row starts, as `readers` readers of adjacent ranges find it.
std::vector<std::size_t> row_starts(const io::File& file, const io::CellSplitter& splitter,
                                    std::size_t readers) {
  const Range whole{0, file.size()};
  std::vector<std::size_t> starts;
  for (std::size_t reader = 0; reader < readers; ++reader) {
    io::RowReader rows(file, whole, whole.share(reader, readers), splitter);
    while (const auto row = rows.next()) starts.push_back(row->offset);
  }
  return starts;
}

std::string repeated(std::string_view text, std::size_t times) {
  return fmt::to_string(fmt::join(std::vector(times, text), ""));
}

}  // namespace

TEST_CASE("a table reads back the same from every dialect", "[text]") {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    Dice dice(seed);
    const char separator = io::kSeparators[seed % 6];
    const auto writer = static_cast<Writer>(seed / 6 % 5);
    const std::size_t width = 3 + dice.below(3);
    TextRows rows = awkward_rows(dice, seed % 29 == 0 ? 2500 : 30, width, 2 + dice.below(30));
    rows[dice.below(rows.size())].back() =
        "say \"so\", please";  // This shows how quotes are written.
    TextRow names{"click", "title", "two\nlines", "a \"b\"", "e"};
    names.resize(width);

    const std::string_view end = dice.chance(0.3F) ? "\r\n" : "\n";
    std::string text = spell_row(names, separator, writer).append(end);
    std::vector<std::string> places;
    std::size_t lines = std::ranges::count(text, '\n');
    for (const TextRow& row : rows) {
      places.push_back(fmt::format("log:{}", lines + 1));
      const std::string spelled = spell_row(row, separator, writer).append(end);
      lines += std::ranges::count(spelled, '\n');
      text += spelled;
    }
    CAPTURE(seed, text.substr(0, 700));
    for (const bool is_read_once : {false, true}) {
      const OpenedText opened(text, is_read_once);
      REQUIRE(opened.source->info().column_names == names);
      std::size_t count = 0;
      opened.for_each([&](table::Cursor& row) {
        TextRow cells;
        while (cells.size() < row.width()) cells.emplace_back(row.text(cells.size()));
        if (cells != rows.at(count)) REQUIRE(cells == rows[count]);
        if (opened.source->place(row.record()) != places[count++]) FAIL(places[count - 1]);
      });
      REQUIRE(count == rows.size());
    }
  }
}

TEST_CASE("any division of a file gives the same rows, even if the file is damaged", "[text]") {
  const TempFolder folder;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const char separator = io::kSeparators[seed % 6];
    const auto writer = static_cast<Writer>(seed / 6 % 5);
    const std::size_t width = 2 + dice.below(10);
    TextRows rows = awkward_rows(dice, 4000 / width, width, std::size_t{1} << dice.below(12));
    rows[dice.below(rows.size())].back() = repeated("a long text\n", dice.below(1000));
    std::string text;
    std::vector<std::size_t> expected;
    for (TextRow& row : rows) {
      if (seed % 11 == 0) row.back() = '\n' + row.back() + '\n';
      expected.push_back(text.size());
      text += spell_row(row, separator, writer) + '\n';
    }
    const bool is_damaged = seed >= 30;
    for (std::size_t n = is_damaged ? dice.below(100) : 0; n > 0; --n) {
      text.insert(text.find(separator, dice.below(text.size() - 500)) % text.size() + dice.below(2),
                  1, "\"\"\"\\\n"[dice.below(5)]);
    }
    CAPTURE(seed);
    const io::File file = folder.write("rows", text);
    const io::CellSplitter splitter({separator, writer >= Writer::spark}, width);
    const std::vector<std::size_t> starts = row_starts(file, splitter, 1);
    if (!is_damaged) REQUIRE((starts == expected));
    REQUIRE((row_starts(file, splitter, 2 + dice.below(20)) == starts));
  }
}

TEST_CASE("bare quotes and backslashes are text", "[text]") {
  const TextRow titles{"\"Best\" laptop", "\"lone", "5\" nail",       "\"again", "size 5\"", "\\N",
                       "C:\\dir\\",       "a\\\\b", R"(\\host\share)"};
  for (const std::string_view separator : {"\t", "\x01", "::", "|", ","}) {
    for (const bool is_last : {false, true}) {
      std::string text = fmt::format("click{0}a{0}b\n", separator);
      TextRows rows;
      for (const std::string& title : titles) {
        if (separator == "," && (title == "\"lone" || title == "\"again")) continue;
        rows.push_back({"1", is_last ? "x" : title, is_last ? title : "x"});
        text += fmt::format("{}\n", fmt::join(rows.back(), separator));
      }
      CAPTURE(text);
      CHECK(OpenedText(text).rows() == rows);
      CHECK(OpenedText(text, /*is_read_once=*/true).rows() == rows);
    }
  }
}

TEST_CASE("a quote that is not closed is reported where it opens", "[text]") {
  const std::string plain = repeated("0,plain,2\n", 40);
  const std::string start = "click,title,n\n1,\"two\nlines\",2\n" + plain + "1,\"open,3\n";
  for (const std::string& rest : {std::string(), plain, "0,\"next\",2\n" + plain,
                                  plain + "0,size 5\",2\n", std::string("0,a,5\"\n")}) {
    for (const bool is_read_once : {false, true}) {
      CHECK_THROWS_WITH(OpenedText(start + rest, is_read_once).rows(),
                        says("log:44: column 2: the quote that opens this cell is not closed"));
    }
  }
}

TEST_CASE("a column shows its decimal mark", "[text]") {
  const bool is_read_once = GENERATE(false, true);
  const auto numbers = [&](const std::string& text, io::Dialect usual = {}) {
    return OpenedText(text, is_read_once, usual).numbers(1);
  };
  CHECK(numbers("y;x\n1;91.382\n0;90.5\n") == "91.382 90.5");
  CHECK(numbers("y;x\n1;91.382\n0;1234.567\n") == "91.382 1234.567");
  CHECK(numbers("y;x\n1;91,382\n0;0,123\n1;1.234,5\n") == "91.382 0.123 1234.5");
  CHECK(numbers("y\tx\n1\t91,382\n0\t2,5\n") == "91.382 2.5");
  CHECK(numbers("y,x\n1,\"1,234.5\"\n0,1.382\n") == "1234.5 1.382");
  CHECK(numbers("y;x;z\n1;1.382;2.5\n0;950;3\n") == "? 950");
  CHECK(numbers("y;x\n1;1.382\n0;2,5\n") == "? 2.5");
  CHECK(numbers("y\tx\n1\t1,382\n0\t950\n") == "? 950");
  CHECK(numbers("y\tx\n1\t2,5\n0\t1,2,3\n") == "? ?");

  // One value far down the file is enough.
  const std::string filler(500, 'x');
  const std::string late =
      "y;x;z\n" + repeated(fmt::format("1;91.382;{}\n", filler), 5000) + "0;90.5;x\n";
  CHECK(numbers(late).starts_with("91.382 91.382"));

  // A small file follows the one that the model was trained on, unless it shows otherwise.
  const io::Dialect usual = OpenedText("y;x\n1;90.5\n", is_read_once).source->info().dialect;
  CHECK(numbers("y;x\n1;91.382\n", usual) == "91.382");
  CHECK(numbers("y;x;z\n1;91.382;2,5\n", usual) == "?");
  CHECK(!OpenedText("y;x;z\n1;1.382;2.5\n", is_read_once).source->info().dialect.decimal_mark);
}

TEST_CASE("a small file has the escapes of a large one", "[text]") {
  const io::Dialect usual = OpenedText("y,x\n1,5\\\" nail\n").source->info().dialect;
  const std::string small = "y,x\n1,C:\\\\dir\n";
  CHECK(OpenedText(small, false, usual).rows() == TextRows{{"1", "C:\\dir"}});
  CHECK(OpenedText(small).rows() == TextRows{{"1", "C:\\\\dir"}});
}

TEST_CASE("written rows are read back in their schema's dialect", "[text]") {
  for (const io::Dialect dialect : {io::Dialect{'\t'}, {'\t', true}, {',', true}}) {
    const table::RowWriter writer({.labels = labels("y"), .tokens = {"x"}, .dialect = dialect},
                                  true);
    for (const std::string cell : {R"(\\host\dir\)", R"(5\" nail)", "\"a\"\tb", "\\N"}) {
      std::string text = writer.header();
      writer.append(text, {.labels = {1}, .tokens = {cell}});
      CHECK(OpenedText(text, false, dialect).rows() == TextRows{{"1", cell}});
    }
  }
}

TEST_CASE("a header is told from a row", "[text]") {
  const auto names = [](const std::string& text) {
    return fmt::to_string(fmt::join(OpenedText(text).source->info().column_names, " "));
  };
  const std::string rows = "1,101,7,2.5,1\n" + repeated("0,3,205,1.5,1\n1,4,9,3,1\n0,5,8,7,1\n", 9);
  CHECK(names("click,101,205,price,301\n" + rows) == "click 101 205 price 301");
  CHECK(names("bought,2021,2022,2023,2024\n" + rows) == "bought 2021 2022 2023 2024");
  CHECK(names("click,price\n") == "click price");
  CHECK(names("\"a\",\"click\"\n\"1\",2.5,0\n\"2\",3.5,1\n") == " a click");
  CHECK(names(rows).empty());
  CHECK(names("1,oops,7,2.5,1\n" + rows).empty());
}

TEST_CASE("a row may hold long vectors", "[text]") {
  const std::string vector = '[' + repeated("-0.12345678901234567, ", 4095) + "1]";
  const TextRows rows(3, {"1", vector, vector, vector, vector});
  for (const char separator : {',', '\t'}) {
    std::string text = spell_row({"click", "a", "b", "c", "d"}, separator, Writer::rfc) + '\n';
    for (const TextRow& row : rows) text += spell_row(row, separator, Writer::rfc) + '\n';
    CHECK((OpenedText(text).rows() == rows));
  }
}

TEST_CASE("another format is refused by its name", "[text]") {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> files{
      {"%%MatrixMarket matrix coordinate pattern general\n% note\n3 3 1\n1 2\n", "Matrix Market"},
      {"% note\n\n@RELATION iris\n@ATTRIBUTE a REAL\n", "ARFF"},
      {"{\"click\":1,\"a\":2}\n{\"click\":0,\"a\":3}\n", "JSON Lines"},
      {"1 3:0.5 7:1 9:1\n0 2:1 7:1 8:1\n", "libsvm"},
      {"<?xml version=\"1.0\"?>\n<graphml>\n", "GraphML"},
      {"digraph G {\na -> b\n}\n", "DOT"},
      {"ORC\n\x06\n\x02\0\0"s, "ORC"},
      {"Obj\x01\x04\x16"
       "avro.schema",
       "Avro"},
      {"ARROW1\0\0\xFF\xFF"s, "Feather"},
      {"\xFF\xFEy\0,\0x\0"s, "UTF-16"}};
  for (const auto& file : files) {
    CHECK_THROWS_WITH(OpenedText(file.first), says(file.second));
    CHECK_THROWS_WITH(OpenedText(file.first, /*is_read_once=*/true), says(file.second));
  }
  CHECK_THROWS_WITH(OpenedText("PK\x03\x04\x14\0"s), says("xlsx"));
  CHECK_THROWS_WITH(OpenedText("click  age\n    1   25\n    0    7\n"), says("fixed widths"));
  CHECK(OpenedText("ORCID,click\n7,1\n").source->info().has_names());
}

}  // namespace rondo::test
