// The sketches by which sites agree on quantiles and means.
#include "ctr/data/sketch.hpp"

#include <numeric>

#include "support/catch.hpp"

namespace rondo::test {

TEST_CASE("a sketch of few distinct values is exact, and leaves out empty cells", "[clicks]") {
  const ctr::Sketch sketch = ctr::Sketch::of({7, 1, std::nan(""), 1, 3}, 2, 3);
  CHECK(sketch.sample(2, 100) == std::vector<double>{1, 1, 3, 7});
  CHECK(sketch.sample(1, 5) == std::vector<double>{1, 1, 1, 1, 3});
}

TEST_CASE("merged sketches keep the quantiles, the mean and a frequent value", "[clicks]") {
  std::vector<double> low(2000);
  std::vector<double> high(1000);
  std::iota(low.begin() + 1000, low.end(), 1);
  std::iota(high.begin(), high.end(), 1001);
  ctr::Sketch sketch = ctr::Sketch::of(high, 2, 50);
  sketch.add(ctr::Sketch::of(low, 1, 50));
  CHECK(sketch.points.size() <= 100);

  const std::vector<double> sample = sketch.sample(1, 10'000);
  REQUIRE(sample.size() == 4000);
  CHECK(std::ranges::count(sample, 0.0) == 1000);
  CHECK(std::abs(sample[1500] - 500) < 25);
  CHECK(std::abs(sample[3000] - 1500) < 25);
  CHECK(std::abs(std::reduce(sample.begin(), sample.end()) - (500'500 + 2 * 1'500'500)) < 1e-3);
}

}  // namespace rondo::test
