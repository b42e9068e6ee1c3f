// Checks that each spelling of a time, a list or a vector gives the same value.
#include <cmath>

#include <fmt/ranges.h>

#include "support/catch.hpp"
#include "table/cells/amounts.hpp"
#include "table/cells/lists.hpp"
#include "table/cells/times.hpp"

namespace rondo::test {
namespace {

using table::TimeFormat;

/// Returns the time in its standard spelling, or the problem.
std::string time_in(std::string_view cell, TimeFormat format = TimeFormat::automatic) {
  const io::Number time = table::parse_time(cell, format);
  return time.problem.empty() ? table::format_time(time.value) : std::string(time.problem);
}

std::vector<std::string> items_in(std::string_view cell, char separator = '|') {
  table::ListSplitter splitter;
  CHECK(splitter.split(cell, separator).empty());
  return {splitter.items().begin(), splitter.items().end()};
}

std::string vector_in(std::string_view cell) {
  std::vector<float> values;
  const std::string_view problem = table::ListSplitter().parse_vector(cell, values);
  return problem.empty() ? fmt::to_string(fmt::join(values, " ")) : std::string(problem);
}

}  // namespace

TEST_CASE("a time is the same in every spelling and unit", "[clicks]") {
  for (const char* cell : {"2024-05-21 13:45:00",
                           "2024-05-21T13:45:00.999Z",
                           "2024-05-21T15:45+02:00",
                           "2024-05-21 05:45:00 -0800",
                           "2024-05-21 19:15:00+05:30",
                           "2024-05-21 13:45:00+00",
                           "2024/5/21 13:45",
                           "20240521T134500",
                           "21.05.2024 13:45:00,5",
                           "5/21/24 1:45 PM",
                           "21-05-2024 13:45",
                           "Tue, 21 May 2024 13:45:00 GMT",
                           "May 21st, 2024 at 1:45pm",
                           "21/May/2024:13:45:00 +0000",
                           "Tue May 21 13:45:00 +0000 2024",
                           "21-MAY-24 13:45",
                           "1716299100",
                           "1716299100.75",
                           "1716299100999",
                           "1716299100000000",
                           "1716299100999999999",
                           "1.7162991e+09",
                           "202405211345",
                           "20240521134500"}) {
    CAPTURE(cell);
    CHECK(time_in(cell) == "2024-05-21 13:45:00");
  }
  CHECK(table::hour_of(1716299100) == 13);
  CHECK(table::weekday_of(1716299100) == 1);
  CHECK(time_in("20240229") == "2024-02-29");
  CHECK(time_in("12:30 am") == "1970-01-01 00:30:00");
  CHECK(time_in("-1") == "1969-12-31 23:59:59");
  CHECK_THAT(time_in("45433.5"), says("may count days"));
  CHECK_THAT(time_in("1e999"), says("is not a date"));
  CHECK(table::hour_of(-1) == 23);
  CHECK(time_in("14102103", TimeFormat::yymmddhh) == "2014-10-21 03:00:00");
  CHECK(time_in("2014102103", TimeFormat::yyyymmddhh) == "2014-10-21 03:00:00");
  CHECK(time_in("1716299100", TimeFormat::yyyymmddhh) == "2024-05-21 13:45:00");
  for (const char* cell :
       {"2023-02-29", "20241301", "2024-05-21 25:00", "May", "1.2.10", "2024-05", "1e30", "x1"}) {
    CHECK(time_in(cell) == "is not a date or a time");
  }
}

TEST_CASE("the order of day and month is never guessed", "[clicks]") {
  CHECK_THAT(time_in("01/02/2024"), says("may have the day or the month first"));
  CHECK(time_in("01/02/2024", TimeFormat::day_first) == "2024-02-01");
  CHECK(time_in("01/02/2024", TimeFormat::month_first) == "2024-01-02");
  CHECK_THAT(time_in("02/13/2024", TimeFormat::day_first), says("has the month first"));
}

TEST_CASE("a list is the same in every spelling", "[clicks]") {
  using Items = std::vector<std::string>;
  for (const char* cell : {"7|12", "[7, 12]", "[ 7\n 12]", "[ 7. 12.]", "{7,NULL,12}", "(7, 12)",
                           "['7', '12']", "[7.0,12.0]", "ARRAY[7,12]",
                           "array([ 7, 12], dtype=int32)", "[np.int64(7), np.int64(12)]"}) {
    CAPTURE(cell);
    CHECK(items_in(cell) == Items{"7", "12"});
  }
  const Items odd{"a, b|c", "it's", "é😀", "\"\\"};
  for (const char* cell :
       {R"(['a, b|c', "it's", 'é😀', '"\\'])", R"(['a, b|c' 'it\'s' None '\xe9\U0001f600' '"\\'])",
        R"(["a, b|c","it's","\u00e9\ud83d\ude00","\"\\"])", R"({"a, b|c",it's,é😀,"\"\\"})",
        R"(ARRAY['a, b|c','it''s','é😀','"\\'])"}) {
    CAPTURE(cell);
    CHECK(items_in(cell) == odd);
  }
  CHECK(items_in(table::join_list(std::vector<std::string_view>(odd.begin(), odd.end()), '|')) ==
        odd);
  CHECK(items_in("[New York]") == Items{"New York"});
  CHECK(items_in("[a]|[b]") == Items{"[a]", "[b]"});
  CHECK(items_in("(none)") == Items{"(none)"});
  CHECK(items_in("{}").empty());
  CHECK_THAT(std::string(table::ListSplitter().split("[1 2 ... 9]", '|')), says("NumPy"));
}

TEST_CASE("a vector is the same in every spelling, and may have gaps", "[clicks]") {
  for (const char* cell : {"[1, null, -0.25]", "[ 1.00e+00\n nan -2.50e-01]", "{1,NULL,-.25}",
                           "(True, None, -0.25)", "1,,-0.25", "1 NA  -0.25"}) {
    CAPTURE(cell);
    CHECK(vector_in(cell) == "1 nan -0.25");
  }
  CHECK_THAT(vector_in("[0.1 0.2 ... 0.9]"), says("NumPy"));
  CHECK_THAT(vector_in("[[1, 2], [3, 4]]"), says("not a flat list"));
  CHECK_THAT(vector_in("[1, inf]"), says("finite"));
}

TEST_CASE("an amount is its number, unless its digits may or may not be grouped", "[clicks]") {
  const auto amount = [](std::string_view cell, io::DecimalMark mark = io::DecimalMark::point) {
    const std::optional<io::Number> number = table::parse_amount(cell, mark);
    return number && number->problem.empty() ? fmt::to_string(number->value) : "refused";
  };
  CHECK(amount("$1,141.32") == "1141.32");
  CHECK(amount("$1,234,567") == "1234567");
  CHECK(amount("£1,141") == "1141");
  CHECK(amount("$3.499") == "3.499");
  CHECK(amount("22.4%") == "22.4");
  CHECK(amount("1.141,5 €") == "1141.5");
  CHECK(amount("1,141 €", io::DecimalMark::comma) == "1.141");
  CHECK(amount("$1.141", io::DecimalMark::comma) == "refused");
  for (const char* cell : {"-$5", "$-5", "($5.00)", "-5 %"}) CHECK(amount(cell) == "-5");
  for (const char* cell : {"1.141 €", "1,141%", "$", "$$", "$5%", "-$-5", "$12x", "(5)", "$1,2,3"})
    CHECK(amount(cell) == "refused");
}

}  // namespace rondo::test
