// Checks that a click log yields each row once a pass, in an order that depends on neither the
// ranks nor the files.
#include <numeric>

#include <fmt/ranges.h>

#include "ctr/data/batch_reader.hpp"
#include "ctr/data/ordered_text.hpp"
#include "ctr/data/token_counter.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/labels.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

using Numbers = std::vector<std::size_t>;

/// Passes a row's only numeric cell through. That cell holds the row's number, so a batch shows
/// which rows it has.
const table::Transform& transform() {
  static const auto instance =
      table::Transform::hashing({labels("label"), {"number"}, {"a", "b", "c"}},
                                {{table::NumberEncoding::Rule::minmax, 0, 1}}, 100);
  return instance;
}

std::string rows_text(Range rows, bool is_messy = false) {
  Dice dice(rows.begin);
  std::string text;
  for (std::size_t row = rows.begin; row < rows.end; ++row) {
    if (is_messy && row > rows.begin && dice.chance(0.02F))
      text += dice.chance(0.5) ? "\n" : "junk\n";
    text += fmt::format("{}\t{}\tx\ty\t{}\n", row % 2, row, std::string(1 + dice.below(90), 'z'));
  }
  return text;
}

ctr::ClickLog open_log(const comm::Communicator& all, const comm::Communicator& readers,
                       const std::vector<std::string>& texts, const ctr::ReadOptions& options = {},
                       const table::Transform& encoding = transform()) {
  const TempFolder folder;
  ctr::InputFiles input{readers, {}};
  for (const std::string& text : texts) {
    const std::string name = fmt::format("part{}", input.files.size());
    input.files.push_back({name, folder.write(name, text)});
  }
  ctr::LogScanner scanner(all, std::move(input), encoding.schema(), options);
  return {scanner, encoding};
}

/// Collective. Returns the rows that all ranks get in these steps, in order.
Numbers rows_of(const ctr::ClickLog& log, const ctr::OrderOptions& order, Range steps) {
  ctr::BatchReader reader(log, order);
  Numbers all;
  for (std::size_t step = steps.begin; step < steps.end; ++step) {
    ctr::Batch batch;
    reader.read(step, batch);
    const Numbers mine(batch.floats.begin(), batch.floats.begin() + batch.size());
    const auto parity = [](std::size_t row) { return float(row % 2); };
    CHECK(std::ranges::equal(mine, batch.labels, {}, parity));
    const Numbers in_step = comm::concatenate(log.world(), mine);
    CHECK(in_step.size() == batch.examples_in_step);
    all.insert(all.end(), in_step.begin(), in_step.end());
  }
  return all;
}

Numbers first_numbers(std::size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

TEST_CASE("a step's rows depend on neither the ranks nor the files", "[ctr]") {
  constexpr std::size_t rows = 5003;  // 11 steps a pass, the last with fewer rows than ranks.
  const ctr::OrderOptions order{500, 1700, Random(9)};
  const comm::Communicator alone = world().split(world().rank());
  const auto one_file = open_log(alone, alone, {rows_text({0, rows})});
  const auto several_files = open_log(world(), world(),
                                      {rows_text({0, 1}), "label\tnumber\ta\tb\tc\n",
                                       rows_text({1, 3000}, true), rows_text({3000, rows}, true)},
                                      {.skips_bad_rows = true});

  const Numbers first = rows_of(several_files, order, {0, 11});
  const Numbers second = rows_of(several_files, order, {11, 22});
  CHECK((first == rows_of(one_file, order, {0, 11})));
  CHECK((sorted(first) == first_numbers(rows)));
  CHECK((sorted(second) == first_numbers(rows)));
  CHECK((first != second));
  CHECK((first != rows_of(one_file, {500, 1700, Random(10)}, {0, 11})));
  // As after a resume in the middle of a window.
  CHECK((rows_of(several_files, order, {15, 22}) == Numbers(second.begin() + 2000, second.end())));
  CHECK((rows_of(several_files, {500, 1700, std::nullopt}, {0, 11}) == first_numbers(rows)));
}

TEST_CASE("a batch that fills its window is fetched from the ranks that hold it", "[ctr]") {
  constexpr std::size_t rows = 5003;
  const ctr::OrderOptions order{1200, 1700, Random(9)};
  comm::Limits limits = world().limits();
  limits.most_direct_ranks = GENERATE(64, 2);
  const comm::Communicator all = world().with(limits);
  const comm::Communicator alone = world().split(world().rank());
  const auto log = open_log(all, all, {rows_text({0, 3000}), rows_text({3000, rows})});
  const Numbers pass = rows_of(log, order, {5, 10});
  CHECK((pass == rows_of(open_log(alone, alone, {rows_text({0, rows})}), order, {5, 10})));
  CHECK((sorted(pass) == first_numbers(rows) && pass != first_numbers(rows)));

  // Several steps at once give the same rows, and end with their pass.
  ctr::BatchReader reader(log, order);
  REQUIRE((reader.load(7, 9) == Range{7, 10}));
  ctr::Batch batch;
  reader.decode(8, batch);
  const Numbers mine(batch.floats.begin(), batch.floats.begin() + batch.size());
  CHECK((comm::concatenate(all, mine) == Numbers(pass.begin() + 3600, pass.begin() + 4800)));
}

TEST_CASE("uneven files of ranks or hosts give full steps, and every row once a pass", "[ctr]") {
  const bool per_host = GENERATE(false, true);
  const std::size_t group = per_host ? cluster().host_index : world().rank();
  const std::size_t groups = per_host ? cluster().hosts : world().size();
  constexpr std::array<std::size_t, 6> starts{0, 1300, 1301, 1340, 3000, 3007};
  const auto log = open_log(world(), world().split(static_cast<int>(group)),
                            {rows_text({starts.at(group), starts.at(group + 1)})});
  const std::size_t rows = starts.at(groups);
  const std::size_t steps = ceil_div(rows, 100);
  CHECK(log.counts().rows == rows);
  const ctr::OrderOptions order{100, GENERATE(100U, 450U), Random(1)};
  CHECK((sorted(rows_of(log, order, {steps, 2 * steps})) == first_numbers(rows)));
}

TEST_CASE("the two parts of a split log have each row once", "[ctr]") {
  constexpr std::size_t rows = 3001;
  const auto log = open_log(world(), world(), {rows_text({0, 7}), rows_text({7, rows}, true)},
                            {.skips_bad_rows = true});
  const std::size_t count = GENERATE(1, 300, 1777, 3000);
  for (const auto& selection :
       {ctr::RowSelection::last(count, rows), ctr::RowSelection::stratified(count, rows, 4)}) {
    const auto [training, validation] = log.split(selection);
    Numbers held = rows_of(validation, {100, 300, std::nullopt}, {0, ceil_div(count, 100)});
    CHECK(held.size() == count);
    CHECK(
        std::cmp_equal(validation.counts().clicks,
                       std::ranges::count_if(held, [](std::size_t row) { return row % 2 == 1; })));
    const Numbers others =
        rows_of(training, {100, 300, Random(1)}, {0, ceil_div(rows - count, 100)});
    held.insert(held.end(), others.begin(), others.end());
    CHECK((sorted(held) == first_numbers(rows)));
  }
}

TEST_CASE("a pass uses each row once, however often its rows move between groups", "[ctr]") {
  constexpr std::size_t rows = 4321;
  const bool shuffles = GENERATE(false, true);
  const ctr::OrderOptions options{100, 700, shuffles ? std::optional(Random(3)) : std::nullopt};
  // The second pass has the steps from 44 to 88.
  const std::vector<ctr::RowDistribution> history{
      {0, {1000, 3321}}, {53, {1, 2000, 2320}}, {54, {rows}}, {79, {4000, 300, 21}}};
  Numbers used;
  for (std::size_t i = 0; i < history.size(); ++i) {
    const Range steps{i == 0 ? 44 : history[i].first_step,
                      i + 1 < history.size() ? history[i + 1].first_step : 88};
    std::size_t first_row = 0;
    for (std::size_t group = 0; group < history[i].group_rows.size(); ++group) {
      const std::size_t own_rows = history[i].group_rows[group];
      ctr::RestOfPass rest =
          i > 0 ? ctr::RestOfPass::plan(std::span(history).first(i + 1), group, options)
                : ctr::RestOfPass{{0, 88},
                                  ctr::RowRuns({{0, own_rows}}),
                                  ctr::DataOrder(history[i].group_rows, group, options)};
      CHECK(rest.steps.end == 88);
      for (std::size_t step = steps.begin - rest.steps.begin; step < steps.end - rest.steps.begin;
           ++step) {
        const Range window = rest.order.window_of(step);
        const std::size_t first = rest.order.positions(window).begin;
        const std::vector<std::uint32_t> shuffle = rest.order.shuffle(window);
        const Range positions = rest.order.positions({step, step + 1});
        for (std::size_t at = positions.begin; at < positions.end; ++at) {
          const Range position = Range{0, 1}.moved_by(first + shuffle[at - first]);
          used.push_back(first_row +
                         rest.rows.at(rest.order.rows_at(step, position)).front().begin);
        }
      }
      first_row += own_rows;
    }
  }
  CHECK((sorted(used) == first_numbers(rows)));
}

TEST_CASE("lists and wide ids come through the disk and the shuffle as they were encoded",
          "[ctr]") {
  // These sizes need ids of one to four bytes.
  const std::size_t table_rows = GENERATE(as<std::size_t>(), 200, 60'000, 1'000'001, 4'000'000'000);
  const auto encoding =
      table::Transform::hashing({labels("label"), {"number"}, {"a"}, {{"first"}, {"second"}}},
                                {{table::NumberEncoding::Rule::minmax, 0, 1}}, table_rows);
  // One rank's records then exceed what stays in memory.
  const std::size_t rows = table_rows > 1'000'001 ? 3000 : 300;
  const auto list_of = [](std::size_t row) {
    std::vector<std::string> values(row % 7 == 0 ? 900 : 1 + row % 3);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::to_string((row + i) % 10);
    return values;
  };
  std::string text;
  for (std::size_t row = 0; row < rows; ++row)
    text += fmt::format("1\t{0}\ta{0}\t{1}\tb{0}\n", row, fmt::join(list_of(row), "|"));
  const auto id_of = [&](std::size_t field, const std::string& token) {
    return static_cast<RowId>(scale_below(table::key_of(field, token), table_rows));
  };

  const auto log = open_log(world(), world(), {text}, {}, encoding);
  ctr::BatchReader reader(log, {100, 1000, Random(2)});
  ctr::Batch batch;
  std::uint64_t intact = 0;
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    reader.read(step, batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto row = static_cast<std::size_t>(batch.floats[i]);
      const auto in_first = [&](const std::string& value) { return id_of(1, value); };
      const bool is_intact =
          batch.ids[i] == id_of(0, fmt::format("a{}", row)) &&
          std::ranges::equal(batch.bag(i, 0), list_of(row), {}, {}, in_first) &&
          std::ranges::equal(batch.bag(i, 1), std::array{id_of(2, fmt::format("b{}", row))});
      intact += is_intact ? 1 : 0;
    }
  }
  CHECK(comm::sum(world(), intact) == rows);
}

TEST_CASE("text that waited on disk keeps its place among that of all ranks", "[ctr]") {
  const TempFolder folder;
  ctr::OrderedText ordered(world(), folder.path());
  for (int wave = 0; wave < 2; ++wave) {
    for (const char round : {'a', 'b', 'c'}) {
      if (round != 'a') ordered.set_aside();
      ordered.text(0, round == 'b' ? 1 : 0) += fmt::format("{}{}{} ", wave, world().rank(), round);
    }
    std::array<std::string, 2> written;
    ordered.flush([&](std::size_t file, std::string_view text) { written.at(file) += text; });
    std::array<std::string, 2> expected;
    for (int rank = 0; world().is_root() && rank < world().size(); ++rank) {
      expected[0] += fmt::format("{0}{1}a {0}{1}c ", wave, rank);
      expected[1] += fmt::format("{}{}b ", wave, rank);
    }
    CHECK(written == expected);
  }
}

TEST_CASE("the first bad row is reported with its line, whichever rank finds it", "[ctr]") {
  for (const std::size_t good : {1, 700, 2900, 5999}) {
    const std::string text = fmt::format("label\tnumber\ta\tb\tc\n\n{}7\t1\tx\ty\tz\n{}junk\n",
                                         rows_text({0, good}), rows_text({good, 6000}));
    CHECK_THROWS_WITH(open_log(world(), world(), {rows_text({0, 900}), text}),
                      says(fmt::format("part1:{}: column 1", good + 3)));
  }
}

TEST_CASE("token counts are exact, though they pass through caches, ranks and disk", "[ctr]") {
  constexpr std::size_t tokens = 400'000;
  const TempFolder folder;
  ctr::TokenCounter counter(world(), tokens, io::File::scratch(folder.path()), 9000);
  std::map<std::pair<std::size_t, table::TokenKey>, std::size_t> counts;
  Dice dice(0);
  for (std::size_t i = 0; i < tokens; ++i) {
    const std::size_t field = dice.below(2);
    const auto key = table::key_of(field, std::to_string(dice.below(1 + dice.below(100'000))));
    ++counts[{field, key}];
    if (i % world().size() == std::size_t(world().rank())) counter.add(0, field, key);
    if (i % 50'000 == 0) counter.spill();
  }
  std::vector<std::vector<table::TokenKey>> expected(2);
  std::vector<std::vector<std::uint32_t>> expected_counts(2);
  for (const auto& [token, count] : counts) {
    if (count < 3) continue;
    expected[token.first].push_back(token.second);
    expected_counts[token.first].push_back(static_cast<std::uint32_t>(count));
  }
  const auto vocabularies = std::move(counter).finish(std::vector<std::size_t>{3, 3});
  CHECK((vocabularies.keys == expected));
  CHECK((vocabularies.counts == expected_counts));
}

}  // namespace rondo::test
