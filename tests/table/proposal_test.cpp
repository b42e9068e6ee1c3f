// Checks what the proposal takes columns for, on made-up columns whose nature is known.
#include "table/proposal/proposal.hpp"

#include <cmath>
#include <functional>

#include "core/log.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "ctr/data/synthetic.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "table/proposal/column_profile.hpp"
#include "table/proposal/leaks.hpp"
#include "table/proposal/sample.hpp"

namespace rondo::test {
namespace {

std::vector<table::InputFile> input_files(const std::vector<std::string>& texts) {
  std::vector<table::InputFile> files;
  files.reserve(texts.size());
  for (const std::string& text : texts) files.push_back({"log", TempFolder().write("log", text)});
  return files;
}

std::string proposal(const std::string& text, const table::ProposalOptions& options = {}) {
  log::set_enabled(false);
  return table::propose_schema(input_files({text}), options);
}

table::Schema proposed(const std::string& text, const table::ProposalOptions& options = {}) {
  return table::SchemaFile::parse(proposal(text, options), "proposal").schema;
}

template <class Line>
std::string lines(int count, const Line& line) {
  std::string text;
  for (int row = 0; row < count; ++row) text += line(row) + '\n';
  return text;
}

/// Returns a whole number below `bound` that is fixed by `key`, and differs from stream to stream.
std::int64_t dice(int stream, std::int64_t key, std::int64_t bound) {
  return static_cast<std::int64_t>(Random(stream).below(key, bound));
}

/// Returns a click rate that belongs to this value alone.
double own_rate(std::int64_t value) { return Random(7).uniform(value); }

/// A column with a label for each row.
struct MadeUp {
  struct Cell {
    template <class T>
    Cell(const T& value, double click_rate = 0.3) : text(fmt::to_string(value)), rate(click_rate) {}

    std::string text;
    double rate;
  };

  explicit MadeUp(const std::function<Cell(int)>& cell_in, int rows = 4000) {
    for (int row = 0; row < rows; ++row) {
      const Cell cell = cell_in(row);
      cells.push_back(cell.text);
      classes.push_back(Random(9).uniform(row) < cell.rate ? 1 : 0);
    }
  }

  table::ColumnProfile profile() const {
    return {std::vector<std::string_view>(cells.begin(), cells.end()), io::DecimalMark::point, {}};
  }
  bool leaks() const { return !find_leak(profile().values(), classes).empty(); }

  std::vector<std::string> cells;
  std::vector<std::int32_t> classes;
};
using MadeCell = MadeUp::Cell;

/// Returns a few words on what the column is taken for.
std::string guessed(const std::function<MadeCell(int)>& cell_in, int rows = 4000) {
  const MadeUp column(cell_in, rows);
  const table::Guess guess = column.profile().guess(column.classes);
  if (guess.use != table::Guess::Use::feature)
    return guess.use == table::Guess::Use::id ? "id" : "useless";
  if (guess.holds_codes || guess.holds_booleans) return guess.holds_codes ? "codes" : "boolean";
  if (guess.kind == table::Kind::time)
    return name_of(guess.time.format) + ": " + guess.time.parts.describe();
  if (guess.kind == table::Kind::vector) return fmt::format("vector of {}", guess.vector.length);
  if (guess.kind != table::Kind::bag) return std::string(name_of(guess.kind));
  return guess.bag.holds_words ? "words" : fmt::format("list by {}", guess.bag.separator);
}

/// Cycles through these cells, in which {R} is a number below 200.
std::string guessed_cycle(const std::vector<std::string>& cells) {
  return guessed(
      [&](int row) {
        return replace_all(cells[row % cells.size()], "{R}", fmt::to_string(dice(0, row, 200)));
      },
      200);
}

}  // namespace

TEST_CASE("whole numbers are codes only where the rows show it", "[clicks]") {
  const auto user = [](int row) { return dice(0, row, 200); };
  CHECK(guessed([&](int row) { return MadeCell(user(row), own_rate(user(row))); }) == "codes");
  CHECK(guessed([&](int row) { return MadeCell(user(row), double(user(row)) / 200); }) ==
        "numeric");
  CHECK(guessed([&](int row) {
          return MadeCell(user(row), std::abs(double(user(row)) / 100 - 1));
        }) == "numeric");
  CHECK(guessed(user) == "numeric");
  // These ids tell nothing about the label, but some are far more popular than their neighbours.
  const auto popular = [](int row) { return dice(1, dice(0, row, 1 + dice(2, row, 300)), 1000); };
  CHECK(guessed(popular) == "codes");
  CHECK(guessed([&](int row) { return 10 * popular(row); }) == "numeric");
  CHECK(guessed([](int row) { return dice(0, row, 1 + dice(1, row, 30)); }) == "numeric");
  CHECK(guessed([&](int row) { return std::int64_t(Random(1).bits(user(row))); }) == "codes");
  CHECK(guessed([&](int row) { return std::int32_t(Random(1).bits(user(row))); }) == "codes");
  CHECK(guessed_cycle({"01234", "90210"}) == "codes");
  CHECK(guessed_cycle({"10115", "90210"}) == "codes");
  CHECK(guessed_cycle({"2023", "2024"}) == "numeric");
  CHECK(guessed_cycle({"{R}", "NA"}) == "numeric");
  CHECK(guessed_cycle({"1,{R}", "$5"}) == "numeric");  // To be refused, not taken for tokens.
  CHECK(guessed([&](int row) { return fmt::format("${}", popular(row)); }) == "numeric");
  CHECK(guessed([&](int row) { return popular(row) - 300; }) == "numeric");
  CHECK(guessed_cycle({"12345678", "1234e567"}) == "categorical");
  CHECK(guessed_cycle({"True", "false", "1.0", "NA"}) == "boolean");
  CHECK(guessed_cycle({"t", "y", "n"}) == "categorical");
}

TEST_CASE("words that recur among many numbers are missing numbers, at any share", "[clicks]") {
  for (const int period : {2, 15, 200}) {
    const table::Schema schema =
        proposed("income,stars,y\n" + lines(1000, [&](int row) {
                   if (row % period == 0) return fmt::format("unknown,unrated,{}", dice(1, row, 2));
                   return fmt::format("{}.5,{},{}", dice(0, row, 500), row % 5, dice(1, row, 2));
                 }));
    CHECK(schema.numbers == std::vector<std::string>{"income"});
    CHECK(schema.missing_numbers == std::vector<std::string>{"unknown"});
  }
  const MadeUp typos([](int row) {
    return row == 1         ? "two"
           : row % 500 == 0 ? "12x"
           : row % 3 == 0   ? "not known"
                            : fmt::to_string(row);
  });
  CHECK(typos.profile().missing_words() == std::vector<std::string>{"not known"});
  CHECK(guessed_cycle({"{R}", "A{R}", "other"}) == "categorical");
}

TEST_CASE("a column that names its rows, or never varies, is no feature", "[clicks]") {
  CHECK(guessed([](int row) { return row; }) == "id");
  CHECK(guessed([](int row) { return row * 77 % 4000; }) == "id");
  CHECK(guessed([](int row) { return dice(0, row, 1'000'000'000); }) == "id");
  CHECK(guessed([](int row) { return fmt::format("r{}", row * 77 % 4000); }) == "id");
  CHECK(guessed([](int row) {
          const std::int64_t amount = dice(0, row, 1'000'000'000);
          return MadeCell(amount, double(amount) / 1e9);
        }) == "numeric");
  CHECK(guessed_cycle({""}) == "useless");
  CHECK(guessed_cycle({"web"}) == "useless");
  CHECK(guessed_cycle({"web", ""}) == "categorical");
}

TEST_CASE("a time gives the parts that can recur, and a large id stays an id", "[clicks]") {
  constexpr std::int64_t start = 1'700'000'000;
  const auto event = [](int row) { return start + row * 1001; };
  const auto opened = [](int row) { return double(86'400 * (19'000 + dice(0, row, 400))); };
  CHECK(guessed(event) == "automatic: hour and weekday");
  CHECK(guessed([&](int row) { return event(row) * 1'000'000'000; }) ==
        "automatic: hour and weekday");
  CHECK(guessed([&](int row) { return MadeCell(event(row), row / 4000.0); }) ==
        "automatic: hour, weekday and order");
  CHECK(guessed([](int row) { return start + row * 61; }) == "automatic: hour");
  CHECK(guessed([](int row) { return start + row * 2; }) == "useless");
  CHECK(guessed(opened) == "automatic: weekday and order");
  CHECK(guessed([&](int row) { return replace_all(table::format_time(opened(row)), "-", ""); }) ==
        "automatic: weekday and order");
  CHECK(guessed([](int row) { return 14102100 + row / 480 * 100 + row / 20 % 24; }) ==
        "yymmddhh: hour and weekday");
  CHECK(guessed_cycle({"01/02/2024", "25/06/2024"}) == "day-first: weekday and order");
  CHECK(guessed_cycle({"01/02/2024", "06/26/2024"}) == "month-first: weekday and order");
  CHECK(guessed_cycle({"01/02/2024", "03/06/2024"}) == "automatic: weekday and order");
  CHECK(guessed_cycle({"24/05/01", "24/05/02"}) == "categorical");
  CHECK(guessed_cycle({"1.2.10", "1.3.11"}) == "categorical");
  CHECK(guessed([](int row) { return start + dice(1, dice(0, row, 100), 100'000'000); }) ==
        "codes");
  CHECK(guessed([](int row) { return start + row / 40 * 100'003; }) ==
        "automatic: hour, weekday and value");
}

TEST_CASE("cells with several values are vectors, lists or free text", "[clicks]") {
  for (const char* cell :
       {"[0.{R}, 1.5]", "[0.{R} 1.5]", "{0.{R},NULL}", "(0.{R}, 1)", "0.125,0.{R}"}) {
    CHECK(guessed_cycle({cell, ""}) == "vector of 2");
  }
  CHECK(guessed_cycle({"[0, 1, 0]", "[1, 0, 0]"}) == "vector of 3");
  CHECK(guessed_cycle({"[{R}, 500, 900]"}) == "list by ,");
  CHECK(guessed_cycle({"[{R}]", "[1 2]", "[]"}) == "list by ,");
  CHECK(guessed_cycle({"1|2", "{R}"}) == "list by |");
  CHECK(guessed_cycle({"a,b", "b,c", "a", "c,a,b"}) == "list by ,");
  CHECK(guessed_cycle({"1,250.50", "2,100.25"}) == "numeric");
  CHECK(guessed_cycle({"New York", "Oslo", "San Jose", "Paris, Texas"}) == "categorical");
  const auto review = [](int row) {
    return fmt::format("Order {} was {}!", row, row % 2 == 0 ? "good" : "bad");
  };
  CHECK(guessed([&](int row) { return MadeCell(review(row), 0.3 + 0.2 * (row % 2)); }) == "words");
  CHECK(guessed(review) == "useless");
}

TEST_CASE("a leak is found, and a strong or rare feature is not taken for one", "[clicks]") {
  // In these, every third row is a click.
  const auto leaks = [](const std::function<std::string(int, bool)>& cell_in, int rows = 3000) {
    return MadeUp(
               [&](int row) { return MadeCell(cell_in(row, row % 3 == 0), row % 3 == 0 ? 1 : 0); },
               rows)
        .leaks();
  };
  const auto bought = [](int row, bool is_click) { return is_click && row % 20 == 0 ? "5" : "0"; };
  CHECK(leaks(bought));
  CHECK_FALSE(leaks(bought, 600));
  CHECK(leaks([](int row, bool is_click) {
    return is_click && row % 4 == 0 ? fmt::format("t{}", row) : "";
  }));
  CHECK(leaks([](int row, bool is_click) { return !is_click && row % 2 == 0 ? "bounced" : ""; }));
  CHECK_FALSE(
      leaks([](int row, bool is_click) { return !is_click && row % 20 == 0 ? "robot" : ""; }));
  CHECK(leaks(
      [](int row, bool is_click) { return fmt::to_string(is_click && row % 2 == 0 ? row : -1); }));
  CHECK(leaks(
      [](int row, bool is_click) { return fmt::to_string(row / 3000.0 + (is_click ? 2 : 1)); }));
  CHECK(leaks(
      [](int row, bool is_click) { return fmt::format("page{}", row % 5 + (is_click ? 5 : 0)); }));
  CHECK_FALSE(
      leaks([](int row, bool is_click) { return is_click != (row % 29 == 0) ? "1" : "0"; }));

  // With balanced labels, a category that rules out the slightly smaller class is no leak.
  const auto balanced = [](const std::function<int(int)>& unusual) {
    return MadeUp([&](int row) {
      return MadeCell(row % 100 < 13 ? unusual(row) : 2, row % 100 < 48 ? 0 : 1);
    });
  };
  CHECK_FALSE(balanced([](int) { return 3; }).leaks());
  CHECK(balanced([](int row) { return row; }).leaks());

  std::vector<std::int32_t> classes(900);
  for (int row = 0; row < 900; ++row) classes[row] = row % 2 == 0 ? table::kNoClass : row % 9;
  CHECK_FALSE(
      find_leak(MadeUp([](int row) { return row % 9; }, 900).profile().values(), classes).empty());
  CHECK(find_leak(MadeUp([](int row) { return row % 27 == 1; }, 900).profile().values(), classes)
            .empty());
}

TEST_CASE("the proposal heeds names only for the label and an unmistakable weight", "[clicks]") {
  const std::string rows = lines(200, [](int row) {
    return fmt::format("{0},r{0},{1},{1},{2:d},{2:d},secret{3}", row, row % 7, row % 3 == 0,
                       row % 5);
  });
  const std::string log = "n,request,weight,sample_weight,bought,click,email\n" + rows;
  const table::Schema schema = proposed(log, {.ignored_columns = {"email"}});
  CHECK(schema.id == "n");
  CHECK(schema.weight == "sample_weight");
  CHECK(schema.numbers == std::vector<std::string>{"weight"});
  CHECK(schema.ignored == std::vector<std::string>{"request", "bought", "email"});
  CHECK(proposal(log, {.ignored_columns = {"email"}}).find("secret") == std::string::npos);
  CHECK(proposed(log, {.kept_columns = {"bought", "2"}}).ignored.empty());
  CHECK_THROWS_WITH(proposed(log, {.kept_columns = {"sold"}}), says("no column 'sold' to keep"));
  CHECK_THROWS_WITH(proposed("is_member,seconds\n0,1.5\n1,2.5\n0,3.5\n"),
                    says("'is_member' has two values") && says("--label-column"));
}

TEST_CASE("the sample comes from all over a log, however that is divided", "[clicks]") {
  const auto part = [](int first, int count) {
    return "n,y\n" + lines(count, [&](int row) { return fmt::format("{},0", first + row); });
  };
  const table::Sample whole(input_files({part(0, 70'000)}));
  const table::Sample divided(input_files({part(0, 0), part(0, 69'999), "y;n\n0;69999\n"}));
  const std::vector<std::string_view> cells = whole.cells(0);
  CHECK((cells == divided.cells(0)));
  CHECK_FALSE(whole.is_whole());
  CHECK(std::abs(io::parse_number(cells[cells.size() / 2]).value - 35'000) < 1000);
}

TEST_CASE("the proposal finds the header, the label and the marks of missing values", "[clicks]") {
  const std::string rows = lines(200, [](int row) {
    return fmt::format("{}, {}, {}, {}", row % 9 == 0 ? "NA" : std::to_string(row % 47),
                       std::array{"?", "None", "cook"}[row % 3], "mf"[row % 2],
                       row % 5 == 0 ? "rich" : "poor");
  });
  const table::Schema bare = proposed(rows);
  CHECK(bare.labels[0].name == "column_4");
  CHECK(bare.dialect.separator == ',');
  CHECK(bare.labels[0].values.positive == std::vector<std::string>{"rich"});
  CHECK(bare.missing_values == std::vector<std::string>{"?"});
  CHECK(proposal("0,1,2,3\n" + rows) == proposal(rows));

  const std::string named = "Report,,,\n\nage,job,sex,income\n" + rows;
  CHECK_THROWS_WITH(proposed(named),
                    says("'sex', 'income' could each be") && says("--label-column"));
  CHECK(proposed(named, {.label_columns = {"income"}}).numbers == std::vector<std::string>{"age"});
  CHECK(proposed(named, {.label_columns = {"4"}, .ignored_columns = {"sex"}}).ignored.front() ==
        "sex");
  CHECK_THROWS_WITH(proposed(named, {.label_columns = {"age"}}),
                    says("say which with --objective"));
  CHECK_THROWS_WITH(proposed("a,a,y\n1,2,0\n"), says("column a twice"));
  CHECK(proposed("s,y\na,1\nb,1\na,-1\n").labels[0].values.positive ==
        std::vector<std::string>{"1"});
}

TEST_CASE("a label's values decide its objective, or else the proposal asks", "[clicks]") {
  const auto objective_of = [](const auto& label, std::vector<std::string> objectives = {}) {
    const std::string rows =
        lines(600, [&](int row) { return fmt::format("{},{}", label(row), dice(1, row, 5)); });
    return proposed("v,x\n" + rows, {.label_columns = {"v"}, .objectives = std::move(objectives)})
        .labels[0]
        .objective();
  };
  const auto rating = [](int row) { return 1 + row % 5; };
  const auto share = [](int row) { return own_rate(row); };
  CHECK(objective_of([](int row) { return row % 2; }) == "binary");
  CHECK(objective_of([](int row) { return "abc"[row % 3]; }) == "multiclass");
  CHECK(objective_of([](int row) { return own_rate(row) - 0.5; }) == "regression");
  CHECK(objective_of([](int row) { return 18 + row % 60; }) == "regression");
  CHECK(objective_of([](int row) {
          return row % 3 > 0 ? 0 : 1 / std::pow(own_rate(row) + 0.01, 2);
        }) == "tweedie");
  CHECK(objective_of(share) == "soft");
  CHECK(objective_of(share, {"binary"}) == "soft");
  CHECK(objective_of(share, {"regression"}) == "regression");
  CHECK(objective_of(rating, {"multiclass"}) == "multiclass");
  CHECK_THROWS_WITH(objective_of(rating), says("--objective regression or --objective multiclass"));
  CHECK_THROWS_WITH(objective_of([](int row) { return row % 47; }), says("say which"));
  CHECK_THROWS_WITH(objective_of([](int row) { return fmt::format("id{}", row); }),
                    says("so it is no label"));
  CHECK_THROWS_WITH(objective_of([](int row) { return "abc"[row % 3]; }, {"regression"}),
                    says("must be numbers, but 'a' is not a number"));
}

TEST_CASE("several labels keep the user's order, and may have gaps", "[clicks]") {
  const std::string rows = lines(300, [](int row) {
    return fmt::format("{},{},{}", std::array{"1", "", "0", "NA", "None"}[row % 5],
                       std::array{"none", "like", "share", ""}[dice(2, row, 4)], dice(1, row, 5));
  });
  const table::Schema schema = proposed("buy,act,x\n" + rows, {.label_columns = {"act", "buy"}});
  CHECK(schema.labels[0].classes.all() == std::vector<std::string>{"like", "none", "share"});
  CHECK(schema.labels[1].objective() == "binary");
  CHECK(schema.columns()[0] == table::Column{table::Kind::label, 1, "buy"});
}

TEST_CASE("Criteo's rows get Criteo's schema, also with a column too many", "[clicks]") {
  const std::string rows = ctr::SyntheticLog{}.text({0, 50});
  CHECK(proposed(rows).is_criteo());
  CHECK(proposed("7\t" + replace_all(rows, "\n", "\n7\t")).is_criteo());
  CHECK_FALSE(proposed(rows, {.label_columns = {"1"}}).is_criteo());
}

}  // namespace rondo::test
