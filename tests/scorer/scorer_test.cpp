// Checks the installed scorer against the predictions of `rondo ctr infer`, and on bad rows.
#include "rondo/scorer.hpp"

#include <fstream>
#include <future>

#include "core/text.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

// A model with an id, a weight, each kind of number and a bag, and what `ctr infer` printed for
// these rows.
const std::string kFolder = RONDO_FIXTURES "/format-2/";
const std::string kModel = kFolder + "vocabulary";

std::vector<std::string> lines_in(const std::string& name) {
  std::vector<std::string> lines;
  std::ifstream file(kFolder + name);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::vector<float> inferred() {
  std::vector<float> clicks;
  for (const std::string& line : lines_in("vocabulary/predictions.txt"))
    clicks.push_back(std::stof(line.substr(line.find('\t'))));
  return clicks;
}

}  // namespace

TEST_CASE("threads that share a scorer get infer's predictions, in batches of any size",
          "[scorer]") {
  const Scorer scorer(kModel, Scorer::Label::present);
  const std::vector<std::string> lines = lines_in("rows.txt");
  const std::vector<float> clicks = inferred();
  const auto worst_error = [&](std::uint64_t seed) {
    Dice dice(seed);
    double worst = 0;
    for (const std::size_t count : {1, 600, 0, 7, 40, 256, 2}) {
      std::vector<std::string_view> rows;
      std::vector<float> expected;
      while (rows.size() < count) {
        const std::size_t row = dice.below(lines.size());
        rows.emplace_back(lines[row]);
        expected.push_back(clicks[row]);
      }
      std::vector<float> actual(count);
      scorer.score(rows.data(), count, actual.data());
      worst = std::max(worst, relative_error(actual, expected));
    }
    return worst;
  };
  std::vector<std::future<double>> threads;
  for (std::uint64_t seed = 0; seed < 6; ++seed)
    threads.push_back(std::async(std::launch::async, worst_error, seed));
  for (std::future<double>& thread : threads) CHECK(thread.get() < 1e-5);
}

TEST_CASE("a scorer takes rows without a label, or by a header, and outlives a bad one",
          "[scorer]") {
  const std::string line = lines_in("rows.txt").front();
  const std::vector<std::string_view> c = split_at(line, "\t");
  const Scorer plain(kModel);
  const Scorer by_name(kModel, "tags,City,visits,age,price");
  const std::string bare =
      fmt::format("{}\t{}\t{}\t{}\t{}\t{}\r\n", c[0], c[3], c[4], c[5], c[6], c[7]);
  const std::string reversed = fmt::format("{},{},{},{},{}", c[7], c[6], c[5], c[4], c[3]);

  CHECK_THROWS_WITH(plain.score(line), "row 1: the row has 8 columns, not 6");
  CHECK_THROWS_WITH(plain.score(bare + bare), "row 1: it has several lines");
  CHECK_THROWS_WITH(by_name.score("a,b,1,2,1x"), "row 1: column 5 (price): '1x' is not a number");
  CHECK(std::abs(plain.score(bare) - inferred().front()) < 1e-6);
  CHECK(std::abs(by_name.score(reversed) - inferred().front()) < 1e-6);
  CHECK_THROWS_AS(Scorer(kModel, "tags,city"), std::runtime_error);
  CHECK_THROWS_AS(Scorer(kFolder + "models"), std::runtime_error);
}

TEST_CASE("a scorer counts the values of a list that it has no room for", "[scorer]") {
  const Scorer scorer(kModel, "price,age,visits,city,tags");
  std::string tags = "a";
  while (scorer.surplus_values() == 0 && tags.size() < 100)
    scorer.score("1,2,3,x," + (tags += "|a"));
  CHECK(scorer.surplus_values() == 1);
  scorer.score("1,2,3,x," + tags + "|b|c");
  CHECK(scorer.surplus_values() == 4);
}

TEST_CASE("a scorer takes a row of empty cells, but no empty line", "[scorer]") {
  const Scorer scorer(kModel, "price,age,visits,city,tags,note");
  CHECK(scorer.score(",,,,,") == scorer.score(",,,,,unused"));
  CHECK_THROWS_WITH(scorer.score("\n"), "row 1: it is empty");
}

}  // namespace rondo::test
