// Checks how a transform encodes numbers and tokens, and that saving and extending it keep that.
#include "table/transform.hpp"

#include <numeric>
#include <set>

#include "io/array_file.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/labels.hpp"

namespace rondo::test {
namespace {

using table::key_of;
using table::Transform;
using Rule = table::NumberEncoding::Rule;

constexpr double kEmpty = std::numeric_limits<double>::quiet_NaN();

std::pair<std::vector<float>, std::vector<RowId>> encode(const Transform& transform,
                                                         const table::Row& row) {
  std::vector<float> numbers(transform.shape().numbers);
  std::vector<RowId> ids(transform.shape().singles);
  transform.encode_singles(row, numbers, ids);
  for (std::size_t bag = 0; bag < row.bags.size(); ++bag) transform.encode_bag(row, bag, ids);
  return {numbers, ids};
}

Transform stored_and_loaded(const Transform& transform) {
  const TempFolder folder;
  io::ArrayFileWriter writer(folder.path() / "t.h5", io::kTransformFormat);
  transform.save(writer);
  writer.commit();
  io::ArrayFileReader reader(folder.path() / "t.h5");
  return Transform::load(reader);
}

std::vector<table::TokenKey> vocabulary(std::size_t field,
                                        const std::vector<std::string_view>& tokens) {
  std::set<table::TokenKey> keys;
  for (const std::string_view token : tokens) keys.insert(key_of(field, token));
  return {keys.begin(), keys.end()};
}

}  // namespace

// Stored models depend on these. They come from the xxhash package for Python.
TEST_CASE("the token hash never changes", "[clicks]") {
  CHECK(key_of(0, "") == 0x2d06800538d394c2);
  CHECK(key_of(0, "68fd1e64") == 0xb0431058060b4d);
  CHECK(key_of(25, "68fd1e64") == 0x741b262dc64c295a);
  const auto transform =
      Transform::hashing(table::Schema::criteo(), {13, table::NumberEncoding{}}, 1'000'001);
  CHECK(encode(transform, {{}, std::vector<double>(13), {26, "68fd1e64"}}).second[25] == 453539);
}

TEST_CASE("short tokens of different fields do not share keys", "[clicks]") {
  std::set<table::TokenKey> keys;
  for (std::size_t i = 0; i < 26'000; ++i) keys.insert(key_of(i % 26, std::to_string(i / 26)));
  CHECK(keys.size() == 26'000);
}

TEST_CASE("numbers follow their rule", "[clicks]") {
  const auto transform =
      Transform::hashing({labels("y"), {"a", "b", "c"}, {"t"}},
                         {{Rule::log1p}, {Rule::minmax, -3, 7}, {Rule::minmax, 5, 5}}, 9);
  const auto numbers = [&](double x) { return encode(transform, {{}, {x, x, x}, {""}}).first; };
  CHECK(numbers(kEmpty) == std::vector<float>{0, 0, 0});
  CHECK(numbers(-3) == std::vector<float>{0, 0, -8});
  CHECK(numbers(17) == std::vector<float>{float(std::log(18.0)), 2, 12});
  for (const double x : {0.5, 4095.0, 4096.0, 1e30}) CHECK(numbers(x)[0] == float(std::log1p(x)));
}

TEST_CASE("a vocabulary gives each token a row, and the rest one a field, stored or not",
          "[clicks]") {
  const auto made = Transform::with_vocabularies(
      {labels("y"), {"n"}, {"site", "none", "city"}}, {.numbers = {{Rule::minmax, 0.1, 0.7}}},
      {{key_of(0, "a"), key_of(0, "")}, {}, {key_of(2, "a")}});
  const Transform loaded = stored_and_loaded(made);

  CHECK(loaded.digest() == made.digest());
  for (const Transform* transform : {&made, &loaded}) {
    CHECK(transform->table_rows() == 6);
    CHECK(encode(*transform, {{}, {1}, {"a", "a", "a"}}).second == std::vector<RowId>{1, 3, 5});
    CHECK(encode(*transform, {{}, {1}, {"", "", ""}}).second == std::vector<RowId>{2, 3, 4});
    CHECK(encode(*transform, {{}, {0.4}, {"b", "b", "b"}}) ==
          std::pair(std::vector{0.5F}, std::vector<RowId>{0, 3, 4}));
  }
}

TEST_CASE("numbers fall into their buckets", "[clicks]") {
  const table::NumberEncoding log_square{Rule::log_square};
  const std::map<double, int> buckets{{-3, -3}, {0, 0},    {2, 2},     {2.5, 0},
                                      {3, 1},   {100, 21}, {5000, 72}, {1e38, 7655}};
  for (const auto& entry : buckets) CHECK(log_square.bucket_of(entry.first) == entry.second);
  CHECK(log_square.bucket_of(kEmpty) == 0);

  const table::NumberEncoding quantiles{.rule = Rule::quantiles, .edges = {1, 5}};
  CHECK(quantiles.bucket_of(0.9) == 0);
  CHECK(quantiles.bucket_of(1) == 1);
  CHECK(quantiles.bucket_of(1e9) == 2);
  CHECK_FALSE(quantiles.bucket_of(kEmpty));
}

TEST_CASE("quantiles share out what a frequent value leaves", "[clicks]") {
  using Edges = std::vector<double>;
  Edges values(100);
  std::iota(values.begin(), values.end(), 1);
  CHECK(table::quantile_edges(values, 4, 1) == Edges{26, 51, 76});
  CHECK(table::quantile_edges(values, 4, 40) == Edges{41});
  CHECK(table::quantile_edges(values, 1, 1).empty());
  values.insert(values.begin(), 900, 0);
  CHECK(table::quantile_edges(values, 5, 1) == Edges{1, 26, 51, 76});
  CHECK(table::quantile_edges(Edges{1, 2, 2, 2, 3}, 64, 1) == Edges{2, 3});
  CHECK(table::quantile_edges({}, 64, 1).empty());
}

TEST_CASE("buckets follow the tokens, and bags follow them", "[clicks]") {
  table::Schema schema{labels("y"), {"bucketed", "scaled"}, {"a/b"}, {{"a", ',', 3}}, "w", "id"};
  schema.dialect = {':', true, io::DecimalMark::comma};
  schema.codes = {0};
  schema.labels[0].values = {{"yes"}, {"no"}};
  const Transform made = Transform::with_vocabularies(
      schema, {.numbers = {{.rule = Rule::quantiles, .edges = {0.1}}, {Rule::minmax, 0, 4}}},
      {vocabulary(0, {"t"}), vocabulary(1, {"1"}), vocabulary(2, {"x"})});
  const Transform transform = stored_and_loaded(made);
  CHECK(transform.digest() == made.digest());
  CHECK(transform.schema().columns() == schema.columns());
  CHECK(transform.schema().dialect == schema.dialect);
  CHECK(transform.shape() == InputShape{2, 1, {3}, {}, {"a/b", "bucketed", "a"}});
  CHECK(transform.field_names() == std::vector<std::string>{"a/b", "bucketed", "a"});
  CHECK(transform.number_names() == std::vector<std::string>{"scaled"});

  const auto expect = [](std::vector<float> floats, std::vector<RowId> ids) {
    return std::pair(std::move(floats), std::move(ids));
  };
  CHECK(encode(transform, {{}, {0.1, 1}, {"t"}, {{"x", "new"}}}) == expect({0.25}, {1, 3, 5, 4}));
  CHECK(encode(transform, {{}, {kEmpty, kEmpty}, {"new"}, {{""}}}) == expect({0}, {0, 2, 4}));
  CHECK(encode(transform, {{}, {1, 4}, {"t"}, {{"p", "q", "x", "x"}}}) ==
        expect({1}, {1, 3, 4, 4, 5}));
}

TEST_CASE("an extended transform finds each token's older row", "[clicks]") {
  const table::NumberEncoding cut{.rule = Rule::quantiles, .edges = {5}};
  const Transform older = Transform::with_vocabularies(
      {labels("y"), {"n"}, {"site", "city"}}, {.numbers = {cut}},
      {vocabulary(0, {"a", "b"}), vocabulary(1, {"x"}), vocabulary(2, {"0", "1"})});
  const Transform newer = Transform::with_vocabularies(
      {labels("y"), {"n"}, {"city", "site"}},
      {.numbers = {{.rule = Rule::quantiles, .edges = {1, 2}}}},
      {vocabulary(0, {"y"}), vocabulary(1, {"b", "c"}), vocabulary(2, {"0", "1", "2"})});
  const Transform both = older.extended_by(newer, 9);
  CHECK(both.table_rows() == older.table_rows() + 2);

  const std::vector<RowId> older_rows = both.rows_in(older).rows;
  std::set<RowId> used;
  for (const char* site : {"a", "b", "c", "other"}) {
    for (const char* city : {"x", "y", "other"}) {
      const table::Row row{{}, {*city == 'x' ? 3.0 : 7.0}, {site, city}};
      std::vector<RowId> ids = encode(both, row).second;
      used.insert(ids.begin(), ids.end());
      for (RowId& id : ids) id = older_rows[id];
      CHECK(ids == encode(older, row).second);
    }
  }
  CHECK(used.size() == both.table_rows() - 1);  // No number was empty.

  CHECK_THROWS_WITH(
      older.extended_by(Transform::hashing({labels("y"), {"n"}, {"site"}}, {cut}, 9), 9),
      says("column 'city' is categorical in the older transform, but absent"));
  CHECK_THROWS_WITH(newer.rows_in(older), says("column 'n'"));
}

TEST_CASE("a history keeps its newest values, and has the rows of its column", "[clicks]") {
  const bool has_newest_first = GENERATE(false, true);
  const table::Bag seen{
      .name = "seen", .max_values = 3, .history_of = "item", .has_newest_first = has_newest_first};
  const Transform transform = stored_and_loaded(
      Transform::with_vocabularies({labels("y"), {}, {"user", "item"}, {seen}}, {},
                                   {vocabulary(0, {"a"}), vocabulary(1, {"a", "b"}), {}}));
  CHECK(transform.shape().histories == std::vector<InputShape::History>{{0, 1}});
  const auto item = [&](std::string_view token) { return transform.row_of(1, key_of(1, token)); };
  const auto history = [&](std::vector<std::string_view> values) {
    std::vector<RowId> ids;
    transform.encode_bag({.bags = {std::move(values)}}, 0, ids);
    return ids;
  };
  const RowId unknown = transform.rare_row(1);
  CHECK(history({"a", "b", "new", "b"}) == (has_newest_first
                                                ? std::vector{item("a"), item("b"), unknown}
                                                : std::vector{item("b"), unknown, item("b")}));
  CHECK(history({""}) == std::vector{transform.rare_row(2)});
}

TEST_CASE("times and vectors are encoded alike when stored or extended", "[clicks]") {
  table::Schema schema{.labels = labels("y"),
                       .times = {{.name = "at", .parts = {.weekday = false, .order = true}}},
                       .vectors = {{"v", 2}}};
  const auto fitted = [&](std::string_view hour, double edge, std::vector<std::uint32_t> counts) {
    Transform transform = Transform::with_vocabularies(
        schema,
        {.times = {{.rule = Rule::quantiles, .edges = {edge}}}, .vectors = {{{1, 10}, {2, 5}}}},
        {vocabulary(0, {hour}), vocabulary(1, {"1"}), vocabulary(2, {"1"})});
    transform.set_record({std::move(counts), {{"v", {.rows = std::size_t(edge)}}}});
    return stored_and_loaded(transform);
  };
  const Transform older = fitted("1", 100, {1, 2, 3, 4, 5, 6});
  CHECK(older.field_names() == std::vector<std::string>{"at:hour", "at:order", "v:presence"});
  CHECK(older.number_names() == std::vector<std::string>{"v[0]", "v[1]"});
  const table::Row row{.times = {3600}, .vectors = {{0, 1e9}}};
  CHECK(encode(older, row) == std::pair(std::vector{-0.5F, 6.0F}, std::vector<RowId>{1, 3, 5}));
  CHECK(encode(older, {.times = {kEmpty}, .vectors = {{}}}) ==
        std::pair(std::vector{0.0F, 0.0F}, std::vector<RowId>{0, 2, 4}));

  const Transform both = older.extended_by(fitted("2", 9000, {10, 20, 30, 40, 50, 60}), 9);
  CHECK(both.record().statistics.at("v").rows == 9000);
  std::vector<std::uint32_t> counts;
  std::vector<RowId> older_rows;
  for (const RowId id : encode(both, row).second) {
    counts.push_back(both.record().token_counts[id]);
    older_rows.push_back(both.rows_in(older).rows[id]);
  }
  CHECK(counts == std::vector<std::uint32_t>{2, 4, 66});
  CHECK(older_rows == encode(older, row).second);
  CHECK(both.record().token_counts[encode(both, {.times = {7200}, .vectors = {{}}}).second[0]] ==
        20);
  schema.vectors[0].length = 3;
  CHECK_THROWS_WITH(older.extended_by(Transform::hashing(schema, {}, 9), 9),
                    says("'v' has 2 numbers in the older"));
}

}  // namespace rondo::test
