// Checks the reading of lines, cells and numbers, and the detection of the separator and the
// header.
#include "core/text.hpp"

#include <fmt/ranges.h>

#include "io/cell_splitter.hpp"
#include "io/line_reader.hpp"
#include "io/text_form.hpp"
#include "io/text_output.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

TEST_CASE("readers of adjacent byte ranges meet every line once", "[io]") {
  constexpr std::size_t limit = 100;
  const TempFolder folder;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    std::string text = "header\n";
    const std::size_t begin = text.size();
    std::vector<std::pair<std::size_t, std::string>> expected;
    for (std::size_t count = dice.below(3000) + 1; count > 0; --count) {
      const std::size_t length = dice.chance(0.001F) ? 150'000 : dice.below(limit + 10);
      const std::string line(count == 1 ? length + 1 : length, static_cast<char>('a' + count % 26));
      expected.emplace_back(text.size(), line.substr(0, limit + 1));
      text += line + '\n';
    }
    const bool ends_in_newline = dice.chance(0.5);
    if (!ends_in_newline) text.pop_back();
    const io::File file = folder.write("lines", text);

    std::vector<std::pair<std::size_t, std::string>> found;
    bool was_terminated = false;
    const Range whole{begin, text.size()};
    const std::size_t readers = 1 + dice.below(seed % 2 == 0 ? 3 : 500);
    for (std::size_t reader = 0; reader < readers; ++reader) {
      io::LineReader lines(file, whole, whole.share(reader, readers), limit);
      while (const auto line = lines.next()) {
        found.emplace_back(line->offset, line->text);
        was_terminated = line->is_terminated;
      }
    }
    REQUIRE((found == expected));
    if (expected.back().second.size() <= limit) REQUIRE(was_terminated == ends_in_newline);
  }
}

TEST_CASE("cells survive quoting and padding", "[io]") {
  const char separator = GENERATE('\t', ',', ';');
  io::CellSplitter splitter(separator);
  Dice dice(separator);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::string> cells(1 + dice.below(round % 2 == 0 ? 6 : 60));
    const bool is_plain = round % 3 == 0;
    std::vector<std::string> spelled;
    for (std::string& cell : cells) {
      for (std::size_t n = dice.below(5); n > 0; --n)
        cell += "ab1\",;\t\xC3"[dice.below(is_plain ? 3 : 8)];
      const bool quoted =
          !is_plain && (cell.find_first_of("\",;\t") != std::string::npos || dice.chance(0.1F));
      const std::string pad = dice.chance(0.1F) ? " " : "";
      spelled.push_back(quoted ? fmt::format("{0}\"{1}\"{0}", pad, replace_all(cell, "\"", "\"\""))
                               : fmt::format("{0}{1}{0}", pad, cell));
    }
    const std::string line = fmt::format("{}{}", fmt::join(spelled, std::string(1, separator)),
                                         dice.chance(0.5) ? "\r" : "");
    CAPTURE(line);
    REQUIRE(splitter.split(line).empty());
    REQUIRE(std::vector<std::string>(splitter.cells().begin(), splitter.cells().end()) == cells);
  }
}

TEST_CASE("the separator, the title and the header are detected", "[io]") {
  const auto form_of = [](std::string_view text) {
    const auto no_verdict = [](io::Cells) { return std::optional<bool>(); };
    const io::TextForm form =
        io::detect_form(text, {.allows_spaces = true, .width = 2, .is_header = no_verdict});
    return fmt::format("{} {} {} {}", form.dialect.separator, form.width,
                       std::ranges::count(text.substr(0, form.top.begin), '\n'),
                       !form.names.empty());
  };
  CHECK(form_of("1,2\n3,4") == ", 2 0 false");
  CHECK(form_of("u,v\nid,id\n1,2\n3,4") == ", 2 0 false");
  CHECK(form_of("0,5;1,5\n2,5;3,5") == "; 2 0 false");
  CHECK(form_of("a\t[1, 2]\nb\t[3, 4]") == "\t 2 0 false");
  CHECK(form_of("My list of edges\nu v\n1 2\n2 3") == "  2 1 true");
  CHECK(form_of("Report|2024||\nname|a|b|c\nx|1|2|3\ny|4|5|6\nz|7|8|9") == "| 4 1 true");
  CHECK(form_of("name,size,,\nx,1,,\ny,2,,") == ", 4 0 true");
  CHECK(form_of("1::Heat (1995)::Action|Crime\n2::Up, Up (2009)::Comedy") == ": 3 0 false");
  CHECK(form_of("fe80::1 fe80::2\nfe80::2 fe80::3") == "  2 0 false");
}

TEST_CASE("broken lines are named", "[io]") {
  io::CellSplitter splitter(',');
  CHECK_THAT(std::string(splitter.split("a,\"b")), says("not closed"));
  CHECK_THAT(std::string(splitter.split("\"a,a\"b,c")), says("follows a closing quote"));
  CHECK_THAT(std::string(splitter.split("a\rb")), says("carriage return"));
  CHECK_THAT(std::string(splitter.split("a,b\nc,d")), says("several lines"));
  CHECK_THAT(std::string(splitter.split(std::string(io::kMaxRowBytes + 1, 'x'))), says("16 MiB"));
  CHECK_THAT(std::string(splitter.split(std::string_view("a\0b", 3))), says("zero byte"));
}

TEST_CASE("numbers are read as people write them, or refused", "[io]") {
  const std::vector<std::tuple<std::string, char, double>> good{
      {"260", '\t', 260},      {"260.0", ',', 260},
      {"-1", '\t', -1},        {"+7", ',', 7},
      {"1.5E+3", ',', 1500},   {"007", '\t', 7},
      {"260,0", ';', 260},     {"0,125", ';', 0.125},
      {"2.5", ';', 2.5},       {"1.382", ',', 1.382},
      {"1382,000", ';', 1382}, {"12345678901234567890123", '\t', 1.2345678901234568e22}};
  for (const auto& [cell, separator, value] : good) {
    const io::Number number = io::parse_number(cell, io::Dialect{separator}.usual_mark());
    CHECK(std::string(number.problem).empty());
    CHECK(number.value == value);
  }
  for (const char* cell :
       {"abc", "1x", "1 2", "1,5", "nan", "inf", "1e39", "1e999", "0x10", "-", "+", "+-1", "."}) {
    CAPTURE(cell);
    CHECK_FALSE(io::parse_number(cell).problem.empty());
  }
  for (const char* cell : {"1.382", "1,382", "-12.500", "1.38,5", "1,2,3", "1.234.567"}) {
    CAPTURE(cell);
    CHECK_FALSE(io::parse_number(cell, io::DecimalMark::point_or_comma).problem.empty());
  }
}

TEST_CASE("the fast path for short numbers agrees with the general one", "[io]") {
  Dice dice(0);
  for (int round = 0; round < 20'000; ++round) {
    std::string cell;
    for (std::size_t n = dice.below(10); n > 0; --n) {
      cell += dice.chance(0.9F) ? "0123456789"[dice.below(10)] : "--/:.a\xB9\xFF"[dice.below(8)];
    }
    const io::Number fast = io::parse_number(cell);
    const io::Number general = io::parse_any_number(cell);
    if (fast.problem != general.problem || fast.value != general.value) FAIL(cell);
  }
  CHECK(io::parse_number("-9999999").value == -9'999'999);
}

TEST_CASE("an output that is not committed leaves the old file alone", "[io]") {
  const TempFolder folder;
  const io::Path path = folder.path() / "out.txt";
  io::write_text(path, "old");
  io::TextOutput(path).write("newer");
  CHECK(std::filesystem::file_size(path) == 3);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  CHECK_THROWS_WITH(io::write_text("/dev/full", "text"), says("No space left"));
}

}  // namespace rondo::test
