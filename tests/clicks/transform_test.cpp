#include "rondo/clicks/transform.hpp"

#include <set>

#include "rondo/io/array_file.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

using clicks::key_of;
using clicks::Transform;
using Rule = clicks::NumberEncoding::Rule;

constexpr double kEmpty = std::numeric_limits<double>::quiet_NaN();

std::pair<std::vector<float>, std::vector<RowId>> encode(const Transform& transform,
                                                         const clicks::Row& row) {
  std::vector<float> numbers(row.numbers.size());
  std::vector<RowId> ids(row.tokens.size());
  transform.encode(row, numbers, ids);
  return {numbers, ids};
}

}  // namespace

// Stored models depend on these. They come from the xxhash package for Python.
TEST_CASE("the token hash never changes", "[clicks]") {
  CHECK(key_of(0, "") == 0x2d06800538d394c2);
  CHECK(key_of(0, "68fd1e64") == 0xb0431058060b4d);
  CHECK(key_of(25, "68fd1e64") == 0x741b262dc64c295a);
  const auto transform =
      Transform::hashing(clicks::Schema::criteo(), {13, clicks::NumberEncoding{}}, 1'000'001);
  CHECK(encode(transform, {0, std::vector<double>(13), {26, "68fd1e64"}}).second[25] == 453539);
}

TEST_CASE("short tokens of different fields do not share keys", "[clicks]") {
  std::set<clicks::TokenKey> keys;
  for (std::size_t i = 0; i < 26'000; ++i) keys.insert(key_of(i % 26, std::to_string(i / 26)));
  CHECK(keys.size() == 26'000);
}

TEST_CASE("numbers follow their rule", "[clicks]") {
  const auto transform =
      Transform::hashing({"y", {"a", "b", "c"}, {"t"}},
                         {{Rule::log1p}, {Rule::minmax, -3, 7}, {Rule::minmax, 5, 5}}, 9);
  const auto numbers = [&](double x) { return encode(transform, {0, {x, x, x}, {""}}).first; };
  CHECK(numbers(kEmpty) == std::vector<float>{0, 0, 0});
  CHECK(numbers(-3) == std::vector<float>{0, 0, -8});
  CHECK(numbers(17) == std::vector<float>{float(std::log(18.0)), 2, 12});
  for (const double x : {0.5, 4095.0, 4096.0, 1e30}) CHECK(numbers(x)[0] == float(std::log1p(x)));
}

TEST_CASE("a vocabulary gives each token a row, and the rest one a field, stored or not",
          "[clicks]") {
  const auto made = Transform::with_vocabularies(
      {"y", {"n"}, {"site", "none", "city"}}, {{Rule::minmax, 0.1, 0.7}},
      {{key_of(0, "a"), key_of(0, "")}, {}, {key_of(2, "a")}});
  const TempFolder folder;
  io::ArrayFileWriter writer(folder.path() / "t.h5", io::kTransformFormat);
  made.save(writer);
  writer.commit();
  io::ArrayFileReader reader(folder.path() / "t.h5");
  const auto loaded = Transform::load(reader);

  CHECK(loaded.digest() == made.digest());
  for (const Transform* transform : {&made, &loaded}) {
    CHECK(transform->table_rows() == 6);
    CHECK(encode(*transform, {0, {1}, {"a", "a", "a"}}).second == std::vector<RowId>{1, 3, 5});
    CHECK(encode(*transform, {0, {1}, {"", "", ""}}).second == std::vector<RowId>{2, 3, 4});
    CHECK(encode(*transform, {0, {0.4}, {"b", "b", "b"}}) ==
          std::pair(std::vector{0.5F}, std::vector<RowId>{0, 3, 4}));
  }
}

}  // namespace rondo::test
