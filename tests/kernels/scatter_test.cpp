// Tests the kernels that many threads share through buckets, against their results on one thread.
#include <numeric>

#include "core/parallel.hpp"
#include "kernels/aggregate.hpp"
#include "kernels/rows.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

TEST_CASE("sums of rows have the same bits on any number of threads", "[kernels]") {
  constexpr std::size_t examples = 3001;
  constexpr std::size_t fields = 7;
  const std::size_t width = GENERATE(1, 11);
  const std::size_t rows = GENERATE(3, 20'005);
  Dice dice(width);
  std::vector<std::uint32_t> index(examples * fields);
  for (std::uint32_t& row : index) row = static_cast<std::uint32_t>(dice.below(rows));
  std::vector<float> values(examples * (fields * width + 2));
  Random(1).fill_normal(values, 1);
  const MatrixView<float> source{values.data(), examples, fields * width, fields * width + 2};
  const auto on = [&](int threads) {
    set_thread_count(threads);
    std::vector<float> sums(rows * width, 99);
    kernels::sum_rows(Tensor::of(source), index, {sums.data(), rows, width});
    return sums;
  };
  CHECK((on(6) == on(1)));
  CHECK((on(2) == on(1)));
}

TEST_CASE("reversed edges have the same order on any number of threads", "[kernels]") {
  constexpr std::size_t targets = 4000;
  const std::size_t sources = GENERATE(2, 9, 5003);
  Dice dice(sources);
  std::vector<std::size_t> starts{0};
  while (starts.size() <= targets) starts.push_back(starts.back() + dice.below(12));
  const std::size_t edges = starts.back();
  std::vector<std::uint32_t> ends(edges);
  for (std::uint32_t& source : ends) source = static_cast<std::uint32_t>(dice.below(sources));
  std::vector<float> weights(edges);
  std::iota(weights.begin(), weights.end(), 0.0F);
  const IndexedRows input{{nullptr, Precision::fp32, sources, 1}, nullptr, sources};
  const auto on = [&](int threads) {
    set_thread_count(threads);
    std::tuple result{std::vector<std::size_t>(sources + 1), std::vector<std::uint32_t>(edges),
                      std::vector<float>(edges), std::vector<std::size_t>(edges)};
    auto& [new_starts, rows, new_weights, ids] = result;
    kernels::reverse_edges({starts.data(), ends.data(), weights.data(), edges}, targets, input,
                           {new_starts, rows, new_weights}, ids);
    return result;
  };
  CHECK((on(7) == on(1)));
}

}  // namespace rondo::test
