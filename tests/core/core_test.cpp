// Tests ranges, bfloat16, de-duplication, random numbers, threads and text.
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "core/bfloat16.hpp"
#include "core/id_set.hpp"
#include "core/matrix_view.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

TEST_CASE("shares tile a range evenly, and part_of finds them again", "[core]") {
  const std::size_t size = GENERATE(0, 1, 4, 7, 100);
  const std::size_t parts = GENERATE(1, 3, 7, 11);
  const Range whole{5, 5 + size};
  std::size_t next = whole.begin;
  for (std::size_t part = 0; part < parts; ++part) {
    const Range share = whole.share(part, parts);
    REQUIRE(share.begin == next);
    REQUIRE(share.size() - size / parts <= 1);
    for (; next < share.end; ++next) REQUIRE(whole.part_of(next, parts) == part);
  }
  REQUIRE(next == whole.end);
}

TEST_CASE("bf16 rounds to nearest, ties to even, and keeps NaN", "[core]") {
  CHECK(float(BFloat16(1 + 0x1p-8F)) == 1);
  CHECK(float(BFloat16(1 + 0x3p-8F)) == 1 + 0x1p-6F);
  CHECK(float(BFloat16(-1 - 0x1.1p-8F)) == -1 - 0x1p-7F);
  CHECK(std::isnan(float(BFloat16(std::bit_cast<float>(0x7FFF'FFFFU)))));
}

TEST_CASE("an IdSet keeps each id once, and says where", "[core]") {
  Dice dice(1);
  IdSet set;
  for (const std::size_t size : {1000, 0, 1, 5000}) {
    std::vector<RowId> ids(size);
    for (RowId& id : ids) id = static_cast<RowId>(dice.below(700) << 12U);
    std::vector<std::uint32_t> positions(size);
    set.assign(ids, positions);
    REQUIRE(set.distinct().size() == std::set(ids.begin(), ids.end()).size());
    for (std::size_t i = 0; i < size; ++i) REQUIRE(set.distinct()[positions[i]] == ids[i]);
  }
}

TEST_CASE("many threads de-duplicate as one does", "[core]") {
  Dice dice(2);
  std::vector<RowId> ids(GENERATE(9000, 70'001));
  const std::size_t range = GENERATE(1, 3000, 1'000'000);
  for (RowId& id : ids) id = static_cast<RowId>(dice.below(range));
  const auto on = [&](int threads) {
    set_thread_count(threads);
    IdSet set;
    std::vector<std::uint32_t> positions(ids.size());
    set.assign(ids, positions);
    return std::pair(std::vector(set.distinct().begin(), set.distinct().end()), positions);
  };
  CHECK((on(7) == on(1)));
}

TEST_CASE("normal draws have the right moments", "[core]") {
  std::vector<float> values(100'001);
  Random(3).fill_normal(values, 2);
  const auto count = static_cast<double>(values.size());
  CHECK(std::abs(std::reduce(values.begin(), values.end(), 0.0) / count) < 0.02);
  CHECK(std::abs(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                 4) < 0.06);
}

TEST_CASE("every permutation is about equally likely", "[core]") {
  std::map<std::array<std::uint32_t, 3>, int> counts;
  for (std::uint64_t draw = 0; draw < 6000; ++draw) {
    std::array<std::uint32_t, 3> order{};
    Random(0).fork(draw).fill_permutation(order);
    ++counts[order];
  }
  REQUIRE(counts.size() == 6);
  for (const auto& entry : counts) CHECK(std::abs(entry.second - 1000) < 120);
}

TEST_CASE("the lowest thread's exception reaches the caller", "[core]") {
  set_thread_count(3);
  const auto fail = [](std::size_t thread) {
    if (thread > 0) throw failure("thread {}", thread);
  };
  CHECK_THROWS_WITH(on_threads(3, fail), "thread 1");
}

TEST_CASE("text for messages is short and harmless", "[core]") {
  CHECK(quote("a\033[2Jb") == "'a\\x1b[2Jb'");
  CHECK(quote(std::string(500, 'x')).size() < 50);
  CHECK(count_of(1, "row") == "1 row");
  CHECK(count_of(1234567, "pass") == "1,234,567 passes");
}

TEST_CASE("slices of a matrix without storage have none", "[core]") {
  const MatrixView<float> empty{nullptr, 0, 8};
  CHECK(empty.slice_columns({2, 4}).data == nullptr);
  CHECK(Tensor::of(empty).slice_columns({2, 4}).data == nullptr);
}

TEST_CASE("inside a parallel region, a thread gets no further threads", "[core]") {
  set_thread_count(2);
  std::array<std::size_t, 2> counts{};
  on_threads(2, [&](std::size_t thread) {
    set_thread_count(3);
    counts.at(thread) = thread_count();
  });
  CHECK(counts == std::array<std::size_t, 2>{1, 1});
}

}  // namespace rondo::test
